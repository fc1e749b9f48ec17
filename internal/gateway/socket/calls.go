package socket

import (
	"context"
	"errors"
	"time"

	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/frame"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
	"github.com/lobbynode/lobbynode/transport/stack"
)

// dispatch starts a frame's call, or answers at once. An error ends the socket.
func (s *socket) dispatch(e frame.Encoding, data []byte, allowed quota) error {
	f, err := e.Decode(data)
	if err != nil {
		return err
	}
	switch {
	case f.Greeting != frame.Greeting{}:
		return s.refuse(f.ID, refusal.New(refuse.BadRequest, "deltas, movable and below belong in a socket's first frame"), allowed)
	case f.Moved && (f.Method != "" || s.move.client == nil):
		return s.refuse(f.ID, refusal.New(refuse.BadRequest, "moved belongs in a frame with no method, on a socket that is movable"), allowed)
	case f.Moved:
		return s.depart()
	case f.Method == "":
		return s.write(s.encoding().Reply(f.ID, nil, frame.Room{}))
	}
	ctx := s.period()
	c, err := s.admit(ctx, f)
	if err == nil {
		c.Start, c.Feed, c.Terse = f.Start, s.owner.Feed, s.owner.Terse
		err = s.begin(ctx, c, f, allowed)
	}
	if err != nil {
		return s.refuse(f.ID, err, allowed)
	}
	return nil
}

// A period is a short time in which a socket's calls share one timeout.
type period struct {
	ctx    context.Context
	cancel context.CancelFunc // Its timer, or the socket's end, comes first.
	began  time.Time
}

func (s *socket) period() context.Context {
	if p := &s.current; time.Since(p.began) > rpc.DefaultTimeout/100 {
		p.began = time.Now()
		p.ctx, p.cancel = context.WithTimeoutCause(s.ctx, rpc.DefaultTimeout, fault.ErrTimedOut)
	}
	return s.current.ctx
}

// checkOwner refuses an owner whose key has been revoked. It looks once for each
// version of the keyring.
func (s *socket) checkOwner() error {
	version := s.server.Keys.Version()
	if version == s.trusted.Load() {
		return nil
	}
	err := s.server.Keys.Recheck(s.owner.Credential)
	if err == nil {
		s.trusted.Store(version)
	}
	return err
}

// admit begins a call as one that came over HTTP would.
func (s *socket) admit(ctx context.Context, f frame.Client) (*rpc.Call, error) {
	r, err := s.server.route(f.Method)
	switch {
	case err != nil:
	case f.Credential == "" || f.Credential == s.owner.Credential:
		if s.checkOwner() == nil {
			return s.server.Gate.Readmit(ctx, r, s.owner)
		}
		return s.server.Gate.Admit(ctx, r, s.from, s.owner.Credential, "") // It counts and records the refusal.
	case s.owner.Caller.Role&rpc.Backends == 0:
		err = refusal.New(refuse.WrongRole, "only a backend's socket can act for others; leave credential out")
	case !auth.IsSession(f.Credential):
		err = refusal.New(refuse.BadRequest, "after the first frame, credential must be a player's session token")
	default:
		if err = s.checkOwner(); err == nil {
			return s.server.Gate.Admit(ctx, r, s.from, f.Credential, "")
		}
	}
	return nil, err
}

func (s *socket) begin(ctx context.Context, c *rpc.Call, f frame.Client, allowed quota) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := len(f.Body.Data)
	switch {
	case s.ending != "":
		return refusal.New(fault.Unavailable, "%v, and did not begin this call", errSocketClosing)
	case s.pending.calls >= allowed.calls:
		return refusal.New(refuse.RateLimited, "this socket has its limit of %d calls pending; wait for a reply", allowed.calls)
	case s.pending.bytes+size > allowed.callBytes:
		return refusal.New(refuse.RateLimited, "this socket's pending calls would be over the limit of %d bytes; wait for a reply", allowed.callBytes)
	}
	s.pending.calls, s.pending.bytes = s.pending.calls+1, s.pending.bytes+size
	s.calls.Add(1)
	if c.Route.Waits {
		ctx = s.ctx
	}
	s.start(func() {
		stack.Grow()
		defer s.calls.Done()
		data, err := s.answer(ctx, c, f)
		s.reply(encoded{data, err, backlog{1, size}})
	})
	return nil
}

func (s *socket) answer(ctx context.Context, c *rpc.Call, f frame.Client) ([]byte, error) {
	res, err := s.server.Gate.Serve(ctx, c, f.Body, nil)
	if err != nil {
		return s.encoding().Error(f.ID, s.fail(err).OverSocket())
	}
	return s.encoding().Reply(f.ID, res, c.Room)
}

// fail is [Gate.Fail] for an error that may have been through it already.
func (s *socket) fail(err error) *fault.Failure {
	if f, ok := errors.AsType[*fault.Failure](err); ok {
		return f
	}
	return s.server.Gate.Fail(s.ctx, s.server.handshake, err)
}
