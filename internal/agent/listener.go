package agent

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/lobbynode/lobbynode/api/control"
)

// The limits on a connection that has not said HELLO.
const (
	helloTimeout = 5 * time.Second
	maxHello     = 4096
	// maxStrangers is enforced by dropping the oldest, so idlers lock nobody out.
	maxStrangers = 256
)

// listener accepts control connections and hands each to its instance.
type listener struct {
	ln       net.Listener
	log      *slog.Logger
	warnings rate.Sometimes

	mu        sync.Mutex
	expected  map[string]expected
	strangers []*stranger // oldest first
}

type expected struct {
	secret string
	serve  func(l *link, attached func())
}

type stranger struct {
	conn    net.Conn
	decided chan struct{}
}

// listen opens the control port. It cannot move while games know the old one.
func (a *Agent) listen(playing int) (*listener, error) {
	kept, err := a.table.setting(controlPortKey)
	if err != nil {
		return nil, err
	}
	choices := []string{kept, strconv.Itoa(DefaultControlPort), "0"}
	advice := "free it or choose another --control-port"
	switch asked := strconv.Itoa(a.cfg.ControlPort); {
	case playing > 0 && asked != "0" && asked != kept:
		return nil, fmt.Errorf("%d running games dial control port %s; keep that --control-port until they have ended", playing, kept)
	case playing > 0:
		choices, advice = []string{kept}, fmt.Sprintf("free it, for %d running games dial it", playing)
	case asked != "0":
		choices = []string{asked}
	case kept == "":
		choices = choices[1:]
	}
	var ln net.Listener
	for _, port := range choices {
		if ln, err = net.Listen("tcp", net.JoinHostPort(loopback, port)); err == nil {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the control port is not available; %s: %w", advice, err)
	}
	if err := a.table.set(controlPortKey, strconv.Itoa(ln.Addr().(*net.TCPAddr).Port)); err != nil {
		return nil, errors.Join(err, ln.Close())
	}
	return &listener{
		ln: ln, log: a.log, expected: map[string]expected{},
		warnings: rate.Sometimes{First: 10, Interval: 10 * time.Second},
	}, nil
}

func (s *listener) addr() string { return s.ln.Addr().String() }

func (s *listener) close() { _ = s.ln.Close() }

func (s *listener) expect(instanceID, secret string, serve func(*link, func())) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expected[instanceID] = expected{secret, serve}
}

func (s *listener) forget(instanceID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.expected, instanceID)
}

func (s *listener) serve(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for ctx.Err() == nil {
		conn, err := s.ln.Accept()
		if err == nil {
			decided := s.meet(conn)
			wg.Go(func() { s.greet(ctx, conn, decided) })
		} else if pause(ctx, 100*time.Millisecond) {
			s.warn(err)
		}
	}
}

// meet counts conn among the strangers until the returned function is called.
func (s *listener) meet(conn net.Conn) (decided func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.strangers) == maxStrangers {
		_ = s.strangers[0].conn.Close()
		s.strangers = slices.Delete(s.strangers, 0, 1)
	}
	this := &stranger{conn: conn, decided: make(chan struct{})}
	s.strangers = append(s.strangers, this)
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.strangers = slices.DeleteFunc(s.strangers, func(other *stranger) bool { return other == this })
		close(this.decided)
	})
}

func (s *listener) greet(ctx context.Context, conn net.Conn, decided func()) {
	defer decided()
	defer conn.Close()
	l := newLink(conn)
	defer context.AfterFunc(ctx, l.cut)()
	_ = conn.SetReadDeadline(time.Now().Add(helloTimeout))
	line, err := l.reader.Read()
	instance, ack := s.authenticate(line, err)
	switch {
	case ack.Error == "":
		_ = conn.SetReadDeadline(time.Time{})
		l.reply(line, ack)
		instance.serve(l, decided)
	case !errors.Is(err, io.EOF) && ctx.Err() == nil:
		s.warn(ack.Err())
		l.reply(line, ack)
		l.end()
		l.write()
	}
}

func (s *listener) authenticate(line control.Line, err error) (expected, control.Ack) {
	hello, ok := line.Message.(control.Hello)
	if err != nil || !ok {
		return expected{}, refusal(control.ReasonBadRequest,
			`the first line must be HELLO {"protocol":%d,"instanceId":"…","secret":"…"}, within %v and %d bytes`,
			control.Protocol, helloTimeout, maxHello)
	}
	s.mu.Lock()
	instance, known := s.expected[hello.InstanceID]
	s.mu.Unlock()
	switch {
	case subtle.ConstantTimeCompare([]byte(hello.Secret), []byte(instance.secret)) != 1 || !known:
		return expected{}, refusal(control.ReasonBadCredentials,
			"no such instance, or the wrong secret; send the values of %s and %s", control.EnvInstanceID, control.EnvControlSecret)
	case hello.Protocol != control.Protocol:
		return expected{}, refusal(control.ReasonBadProtocol, "this agent speaks protocol %d, not %d", control.Protocol, hello.Protocol)
	}
	return instance, control.Ack{}
}

func (s *listener) warn(err error) {
	s.warnings.Do(func() { s.log.Warn("refused a control connection", "event", "control_refused", "error", err) })
}

// catchUp returns once every connection made so far has been refused or handed to
// its instance. Connections are accepted in order, so it makes one more as a marker.
func (s *listener) catchUp(ctx context.Context) {
	var dialer net.Dialer
	if marker, err := dialer.DialContext(ctx, "tcp", s.addr()); err == nil {
		_ = marker.SetDeadline(time.Now().Add(helloTimeout))
		_ = marker.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, marker)
		_ = marker.Close()
	}
	s.mu.Lock()
	strangers := slices.Clone(s.strangers)
	s.mu.Unlock()
	for _, other := range strangers {
		select {
		case <-other.decided:
		case <-ctx.Done():
		}
	}
}
