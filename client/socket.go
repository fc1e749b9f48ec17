package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

const (
	// A socket reconnects after a random part of a pause that doubles between
	// these. The longest leaves time for several tries within a lease.
	firstRedial   = 200 * time.Millisecond
	longestRedial = 2 * time.Second
	// A connection that has lasted steadyAfter starts the pauses afresh.
	steadyAfter = 5 * time.Second
)

// ErrClosed is why a [Socket] ended, if that was [Socket.Close].
var ErrClosed = errors.New("the socket is closed")

// A Socket is a lasting connection to a cluster. When its node dies or goes
// silent, it moves to another, for as long as that takes. It ends when it is
// closed, or when its session or key does. A player's also moves when a crowded node
// asks it to, and stays connected meanwhile.
//
// Its Client's calls travel over it, many at once, as do those of the players that
// a backend gets from [Client.Login] or [Client.As]. While it is down, they go by HTTP.
//
// A player's socket keeps their lease, calls TouchRoom each minute while they own
// a peer-hosted game, and follows their [State]. It is safe for concurrent use.
type Socket struct {
	*Client

	link    atomic.Pointer[link] // nil until a node has accepted the credential
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	view    view
	// receiving is held for each update, and while one link takes over from another.
	receiving sync.Mutex
}

// Connect opens a socket with c's credential. It returns once a node has accepted
// that and has sent a player's session, or fails as a call does. ctx bounds only
// this wait. The caller must close the socket.
func (c *Client) Connect(ctx context.Context) (*Socket, error) { return c.connect(ctx, time.Minute) }

func (c *Client) connect(ctx context.Context, touchInterval time.Duration) (*Socket, error) {
	s := &Socket{}
	s.Client = &Client{nodes: c.nodes, key: c.key, socket: s, latencies: c.latencies}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.workers.Go(s.stayConnected)
	if isSession(s.key) {
		s.workers.Go(func() { s.keepTouching(touchInterval) })
	}
	ctx, cancel := context.WithTimeout(ctx, c.nodes.retryFor)
	defer cancel()
	_, err := s.Wait(ctx, func(state State) bool { return state.Connected })
	if err == nil {
		return s, nil
	}
	if s.Err() == nil {
		err = connect.NewError(connect.CodeUnavailable, fmt.Errorf("no node took the socket: %w", errors.Join(err, s.view.lastFailure())))
	}
	s.Close()
	return nil, err
}

// Close ends the socket. The session lasts until its lease does, so that the
// player can come back; to end it at once, call Logout first.
func (s *Socket) Close() {
	s.end(ErrClosed)
	s.workers.Wait()
}

// Done is closed when the socket has ended for good.
func (s *Socket) Done() <-chan struct{} { return s.life.Done() }

// Err returns nil until the socket has ended, and then why: [ErrSessionReplaced],
// [ErrSessionExpired], [ErrBadCredentials], [ErrWrongRole] or [ErrClosed].
func (s *Socket) Err() error { return context.Cause(s.life) }

func isSession(credential string) bool { return strings.HasPrefix(credential, "lns_") }

// reserveLink returns the socket's link, with a slot reserved, if it can take the call.
func (c *call) reserveLink(ctx context.Context) *link {
	s, credential := c.from.socket, c.from.key
	if s == nil || ctx.Err() != nil || len(c.body) > maxSocketBody || hasCredential(c.request.Header()) {
		return nil
	}
	l := s.link.Load()
	if l == nil || credential != s.key && (isSession(s.key) || !isSession(credential)) || !l.reserve() {
		return nil
	}
	return l
}

func (c *call) overSocket(ctx context.Context, l *link) (connect.AnyResponse, error) {
	frame := &lobbyv1.ClientFrame{Method: strings.TrimPrefix(c.request.Spec().Procedure, "/"), Body: c.body}
	if c.write {
		frame.AgeMs = new(c.ageMs())
	}
	if c.from.key != c.from.socket.key {
		frame.Credential = c.from.key
	}
	body, err := l.call(ctx, frame)
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&payload{body: body}), nil
}

func (s *Socket) stayConnected() {
	node, pause := s.nodes.preferred.Load(), firstRedial
	for s.Err() == nil {
		began := time.Now()
		lost, err := s.follow(node)
		s.view.disconnected(err)
		switch Refusal(Reason(err)) {
		case ErrSessionReplaced, ErrSessionExpired, ErrBadCredentials, ErrWrongRole:
			s.end(typed(err))
		}
		if s.Err() != nil {
			return
		}
		if time.Since(began) >= steadyAfter {
			pause = firstRedial
		}
		node = s.nodes.after(lost)
		sleep(s.life, RetryAfter(err)+rand.N(pause))
		pause = min(2*pause, longestRedial)
	}
}

// follow uses one node, and those that it is asked to move to, for as long as it can. It
// returns the last of them, and why that was lost.
func (s *Socket) follow(node int64) (int64, error) {
	maxCalls := maxBackendCalls
	if isSession(s.key) {
		maxCalls = maxPlayerCalls
	}
	first, err := dialLink(s.life, s.nodes, node, maxCalls)
	if err != nil {
		return node, err
	}
	s.workers.Go(func() {
		var accepted sync.Once
		first.run(s.greeting(0), func(frame *lobbyv1.ServerFrame) {
			if frame.Id == pingID {
				accepted.Do(func() { s.link.Store(first) })
			}
			s.receive(first, frame)
		})
	})
	for l := first; ; {
		select {
		case move := <-l.asked:
			l = s.move(l, move)
		case <-l.finished:
			return l.node, context.Cause(l.done)
		}
	}
}

func (s *Socket) greeting(below uint32) *lobbyv1.ClientFrame {
	player := isSession(s.key)
	return &lobbyv1.ClientFrame{Id: pingID, Credential: s.key, Deltas: player, Movable: player, Below: below}
}

// receive takes a frame into the view, unless another link has taken over.
func (s *Socket) receive(from *link, frame *lobbyv1.ServerFrame) {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	switch {
	case s.link.Load() != from:
	case frame.Update.GetRoom() != nil || frame.Update.GetDelta() != nil:
		s.view.setRoom(from.room)
	case frame.Update != nil:
		s.view.apply(frame.Update)
	case !isSession(s.key):
		s.view.connected()
	}
}

func (s *Socket) keepTouching(interval time.Duration) {
	for sleep(s.life, interval); s.Err() == nil; sleep(s.life, interval) {
		session, room, _ := s.view.outline()
		s.touchIfHost(s.life, session.GetPlayerId(), room)
	}
}
