package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/lobbynode/lobbynode/internal/h2c"
)

const (
	headerTimeout  = 10 * time.Second
	readTimeout    = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 32 << 10
	// An HTTP/2 peer that is silent this long is pinged, so that the streams of
	// a host that lost power do not stay open.
	pingAfter = 30 * time.Second
	// maxStreams lets an agent watch each of 4,096 instances on one connection.
	maxStreams = 8192
	// drainTimeout is how long requests in flight get to finish at shutdown.
	drainTimeout = 3 * time.Second
)

// listen binds a port. Its errors name the flag that sets it.
func listen(bind string, port int, flag string) (net.Listener, error) {
	address := net.JoinHostPort(bind, strconv.Itoa(port))
	l, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is in use, perhaps by another lobbynode: stop that program, or choose another port with %s", address, flag)
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %s; check --bind and %s: %w", address, flag, err)
	}
	return l, nil
}

// dialable returns the address at which this machine reaches its own listener.
func dialable(l net.Listener) string {
	address := *l.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return address.String()
}

// A service is an HTTP server and the goroutine that runs it.
type service struct {
	server http.Server
	url    string
	done   chan struct{}
	err    error // why it stopped by itself; set before done closes
}

// serve speaks HTTP/1.1, which WebSockets need, and HTTP/2, both in the clear if
// secure is nil. It sets no deadline on a response, which would cut off streams
// and profiles: handlers set their own.
func serve(l net.Listener, handler http.Handler, secure *tls.Config, log *slog.Logger) *service {
	s := &service{
		url:  "http://" + dialable(l),
		done: make(chan struct{}),
		server: http.Server{
			Handler:           handler,
			TLSConfig:         secure,
			ReadHeaderTimeout: headerTimeout,
			ReadTimeout:       readTimeout,
			IdleTimeout:       idleTimeout,
			MaxHeaderBytes:    maxHeaderBytes,
			HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: maxStreams, SendPingTimeout: pingAfter},
			ErrorLog:          stdlog.New(&errorLog{log: log, often: rate.Sometimes{First: 10, Interval: 10 * time.Second}}, "", 0),
		},
	}
	run := s.server.Serve
	if secure == nil {
		h2c.Enable(&s.server)
		l = h2c.Buffered(l)
	} else {
		s.url, run = "https://"+dialable(l), func(l net.Listener) error { return s.server.ServeTLS(l, "", "") }
	}
	go func() {
		defer close(s.done)
		if err := run(l); !errors.Is(err, http.ErrServerClosed) {
			s.err = fmt.Errorf("serving %s: %w", s.url, err)
		}
	}()
	return s
}

// errorLog takes net/http's complaints. Any stranger can cause one, as with a
// failed handshake, so most of a flood is dropped. A panic never is.
type errorLog struct {
	log   *slog.Logger
	often rate.Sometimes
}

func (e *errorLog) Write(p []byte) (int, error) {
	text := strings.TrimSpace(string(p))
	warn := func() { e.log.Warn(text, "event", "http_error") }
	if strings.Contains(text, ": panic serving ") {
		warn()
	} else {
		e.often.Do(warn)
	}
	return len(p), nil
}

func (s *service) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	err := s.server.Shutdown(ctx)
	if err != nil {
		err = s.server.Close()
	}
	<-s.done
	return err
}
