package socket

import (
	"context"
	"time"

	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/push"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

const (
	// A player's socket is pinged three times in a lease, but no faster than this.
	// Each ping also checks the credential, so a key's socket has them every second.
	shortestPingInterval = 50 * time.Millisecond
	keyPingInterval      = time.Second
)

// A pulse is the state of a socket's pings, under the socket's lock.
type pulse struct {
	timer *time.Timer
	// beating says that a task has the next move, and not the timer.
	beating bool
	// lease is the length of the player's, or zero while it is suspended.
	lease time.Duration

	// Only the task touches these.
	answered, renewed time.Time
}

func (p *pulse) stop() {
	if p.timer != nil {
		p.timer.Stop()
	}
}

// startPulse renews the lease at once, since a player who is reconnecting may have
// little of it left. A returning one has a room to lose. The caller holds mu.
func (s *socket) startPulse(returning bool) {
	s.pulse.answered, s.pulse.beating = time.Now(), true
	s.pulse.timer = time.AfterFunc(s.server.config.LongestPingInterval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.pulse.beating {
			s.pulse.beating = s.start(s.beat)
		}
	})
	if s.feed != nil {
		s.pulse.lease = s.feed.Lease()
	}
	s.start(func() {
		if returning {
			defer s.server.Load.Returning()()
		}
		s.renew()
		s.rest(s.pulse.answered)
	})
}

// setLease brings the next ping forward if the lease has become shorter.
func (s *socket) setLease(lease time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.pingInterval()
	if s.pulse.lease = lease; s.pingInterval() < before && !s.pulse.beating {
		s.pulse.timer.Reset(s.pingInterval())
	}
}

func (s *socket) pingInterval() time.Duration {
	longest := s.server.config.LongestPingInterval
	switch {
	case s.feed == nil:
		return keyPingInterval
	case s.pulse.lease == 0:
		return longest
	}
	return min(max(s.pulse.lease/3, shortestPingInterval), longest)
}

// beat pings the client, and renews the lease if it answers.
func (s *socket) beat() {
	began := time.Now()
	defer s.rest(began)
	err := s.server.Keys.Recheck(s.owner.Credential)
	if err == nil && s.feed != nil {
		err = s.feed.CheckUp()
	}
	if err != nil {
		s.end(err)
		return
	}
	limit := s.server.config.SilenceLimit
	// The library drops the connection if this context ends during a write, which
	// would lose the last frames of a socket that is closing.
	ctx, cancel := context.WithDeadline(context.Background(), s.pulse.answered.Add(limit))
	defer cancel()
	if s.conn.Ping(ctx) == nil {
		s.pulse.answered = time.Now()
		s.renew()
	} else if ctx.Err() != nil {
		s.end(refusal.New(fault.Unavailable, "the client has answered no ping for %v", limit))
	}
}

// rest sets the timer for the beat after the one that began then.
func (s *socket) rest(began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pulse.beating = false; s.ending == "" {
		s.pulse.timer.Reset(s.pingInterval() - time.Since(began))
	}
}

// renew leaves a session that has ended to the feed. If it gets no answer, the rest
// of the cluster may be running the lease down, so the client is sent there while
// it still has time.
func (s *socket) renew() {
	s.mu.Lock()
	lease := s.pulse.lease
	s.mu.Unlock()
	if lease == 0 || time.Since(s.pulse.renewed) < lease/4 {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, min(max(lease/3, push.Patience), rpc.DefaultTimeout))
	defer cancel()
	began := time.Now()
	if _, _, err := s.server.Leases.Renew(ctx, key.Player(s.owner.Caller.ID), s.owner.Caller.Epoch); err == nil {
		s.pulse.renewed = began
	} else if ctx.Err() != nil {
		s.end(push.ErrCutOff)
	}
}
