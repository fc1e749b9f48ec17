package socket

import (
	"context"
	"time"

	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/frame"
	"github.com/lobbynode/lobbynode/internal/gateway/push"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// greet takes the first frame, and reports whether it authenticated.
func (s *socket) greet() bool {
	s.json.Store(true) // Whoever says nothing is probably trying it by hand.
	limit := s.server.config.HelloTimeout
	deadline := time.AfterFunc(limit, func() {
		s.end(refusal.New(fault.DeadlineExceeded, "no first frame with a credential came within %v", limit))
	})
	e, data, err := s.next(frame.Overhead)
	deadline.Stop()
	if err == nil {
		s.aside(func() { err = s.authenticate(e, data) })
	}
	return s.survives(err)
}

func (s *socket) authenticate(e frame.Encoding, data []byte) error {
	f, err := e.Decode(data)
	switch {
	case err != nil:
		return err
	case f.Method != "" || f.Moved:
		return refusal.New(refuse.BadRequest, "the first frame has only an id, a credential and perhaps deltas, movable and below; send calls after it")
	case f.Credential == "" && !s.server.Open:
		return refusal.New(refuse.BadCredentials, "the first frame needs a session token or an API key as its credential")
	}
	if err := s.adopt(f.Credential, f.Greeting); err != nil {
		return err
	}
	// A player's reply leaves with their first updates.
	if s.hold(s.encoding().Reply(f.ID, nil, frame.Room{})); s.feed == nil {
		if err := s.send(); err != nil {
			return err
		}
	}
	if f.Movable {
		s.move.client = s.server.Spreader.Add(s.askToMove)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.startPulse(f.Below == 0 && s.feed != nil && s.feed.InRoom()); s.feed != nil {
		s.pushes.due = true
		s.start(s.push)
	}
	return nil
}

// adopt gives the socket its owner.
func (s *socket) adopt(credential string, g frame.Greeting) (err error) {
	ctx, cancel := context.WithTimeoutCause(s.ctx, rpc.DefaultTimeout, fault.ErrTimedOut)
	defer cancel()
	if s.owner, err = s.server.Gate.Admit(ctx, s.server.handshake, s.from, credential, ""); err != nil {
		return err
	}
	switch {
	case !s.owner.ByPlayer() && (g.Movable || g.Below > 0):
		err = refusal.New(refuse.BadRequest, "movable and below are for a player's socket")
	case g.Below > 0:
		if err := s.arrive(g.Below); err != nil {
			return err
		}
	default:
		err = s.place.Identify(s.owner.Caller, 0)
	}
	switch {
	case err != nil:
	case s.owner.ByPlayer():
		s.startFeed(g.Deltas)
		err = s.feed.Open(ctx)
	default:
		s.owner.Terse = g.Deltas
		s.wire.readAhead()
	}
	if err != nil {
		return s.server.Gate.Fail(ctx, s.server.handshake, err)
	}
	return nil
}

func (s *socket) startFeed(deltas bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pushes.running = true // Until the reply is in line.
	s.feed = s.server.Feeds.New(s.owner, push.Form{Encoding: s.encoding(), Deltas: deltas}, s.wake)
	s.owner.Feed = s.feed
}
