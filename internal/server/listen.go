package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"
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

// serve speaks HTTP/1.1 and cleartext HTTP/2. It sets no deadline on a
// response, which would cut off streams and profiles: handlers set their own.
func serve(l net.Listener, handler http.Handler, log *slog.Logger) *service {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	s := &service{
		url:  "http://" + dialable(l),
		done: make(chan struct{}),
		server: http.Server{
			Handler:           handler,
			Protocols:         &protocols,
			ReadHeaderTimeout: headerTimeout,
			ReadTimeout:       readTimeout,
			IdleTimeout:       idleTimeout,
			MaxHeaderBytes:    maxHeaderBytes,
			HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: maxStreams, SendPingTimeout: pingAfter},
			ErrorLog:          slog.NewLogLogger(log.With("event", "http_error").Handler(), slog.LevelWarn),
		},
	}
	go func() {
		defer close(s.done)
		if err := s.server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			s.err = fmt.Errorf("serving %s: %w", s.url, err)
		}
	}()
	return s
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
