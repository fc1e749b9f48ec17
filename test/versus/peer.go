package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/coder/websocket"

	"github.com/lobbynode/lobbynode/test/rig"
)

// A peer is the one process of another lobby server, on loopback.
type peer struct {
	*rig.Process
	block   *rig.Block
	address string
	// web keeps its connections, as our backend does for its logins.
	web *http.Client
}

func newPeer(ports int) (*peer, error) {
	block, err := rig.Claim(ports)
	return &peer{Process: new(rig.Process), block: block, web: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4 * callers}}}, err
}

// serve starts the process, and returns once it lets a player log in.
func (p *peer) serve(ctx context.Context, v venue) error {
	if err := p.Start(); err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) error {
		if !p.Running() {
			return fmt.Errorf("%s has exited, so %w\n%s", p.Name, rig.ErrNever, p.Tail(10))
		}
		first, err := v.login(ctx, 0)
		if err == nil {
			first.hangUp()
		}
		return err
	})
}

func (p *peer) pids() []int { return []int{p.PID()} }

func (p *peer) terms(context.Context) (uint64, error) { return 0, nil }

func (p *peer) close() error {
	p.web.CloseIdleConnections()
	defer p.block.Release()
	return p.Kill()
}

// post sends JSON, and decodes the answer.
func (p *peer) post(ctx context.Context, path, authorization, body string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+p.address+path, bytes.NewReader([]byte(body)))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {authorization}, "Content-Type": {"application/json"}}
	response, err := p.web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s with %s: %s", p.Name, path, response.Status, text)
	}
	return json.Unmarshal(text, answer)
}

// A line is a socket to a peer, and what has been said on it. One goroutine waits on it at a time.
type line struct {
	conn    *websocket.Conn
	changed chan struct{}
	ended   chan struct{}

	mu      sync.Mutex
	failure error
	// These are written by receive, and read by the conditions of until.
	members      int
	heard, match string
}

// dial calls receive for each message, under the line's lock.
func (p *peer) dial(ctx context.Context, path string, receive func(*line, []byte) error) (*line, error) {
	conn, _, err := websocket.Dial(ctx, "ws://"+p.address+path, &websocket.DialOptions{HTTPClient: upgrader}) //nolint:bodyclose // Dial does.
	if err != nil {
		return nil, err
	}
	l := &line{conn: conn, changed: make(chan struct{}, 1), ended: make(chan struct{})}
	go func() {
		defer close(l.ended)
		for err := error(nil); err == nil; {
			var message []byte
			_, message, err = conn.Read(context.Background())
			l.mu.Lock()
			if err == nil {
				err = receive(l, message)
			}
			l.failure = err
			l.mu.Unlock()
			select {
			case l.changed <- struct{}{}:
			default:
			}
		}
	}()
	return l, nil
}

// upgrader goes through no proxy.
var upgrader = &http.Client{Transport: new(http.Transport)}

// send takes no context, which would cost a timer. It ends when the socket does.
func (l *line) send(message []byte) error {
	return l.conn.Write(context.Background(), websocket.MessageBinary, message)
}

func (l *line) until(ctx context.Context, done func() bool) error {
	for {
		l.mu.Lock()
		ok, err := done(), l.failure
		l.mu.Unlock()
		if ok {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-l.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *line) sees(ctx context.Context, members int) error {
	return l.until(ctx, func() bool { return l.members == members })
}

func (l *line) hears(ctx context.Context, text string) error {
	return l.until(ctx, func() bool { return l.heard == text })
}

func (l *line) matched(ctx context.Context) (match string, err error) {
	err = l.until(ctx, func() bool {
		match = l.match
		return match != ""
	})
	return match, err
}

func (l *line) hangUp() {
	if l != nil {
		_ = l.conn.CloseNow() // It may be closed already.
		<-l.ended
	}
}
