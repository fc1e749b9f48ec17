package socket

import (
	"context"
	"errors"
	"time"

	"github.com/lobbynode/lobbynode/cluster/routing"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/push"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

const (
	// A player's socket is pinged three times in a lease, but no faster than this.
	// Each ping also checks the credential, so a key's socket has them every second.
	shortestPingInterval = 50 * time.Millisecond
	keyPingInterval      = time.Second
	// Pings this far apart go out on the node's beat, so that many share one wake-up.
	alignedFrom = 8 * cadence.Beat
	// While a lease has this much left, its renewal can wait for an entry to ride on.
	ampleLease = 4 * time.Second
)

// A pulse is the state of a socket's beats, under the socket's lock. A beat is a ping, its
// answer and a renewal.
type pulse struct {
	timer *time.Timer
	// beating is set throughout a beat, and pinged while it waits for the answer.
	beating, pinged bool
	began, answered time.Time
	// lease is the length of the player's, or zero while it is suspended.
	lease   time.Duration
	renewed time.Time
}

func (p *pulse) stop() {
	if p.timer != nil {
		p.timer.Stop()
	}
}

// startPulse renews the lease at once, unless that has just been done, since a player who is
// reconnecting may have little of it left. A returning one has a room to lose. The caller holds mu.
func (s *socket) startPulse(returning bool) {
	s.pulse.beating, s.pulse.began, s.pulse.answered = true, time.Now(), time.Now()
	s.pulse.timer = time.AfterFunc(s.server.config.LongestPingInterval, s.due)
	if s.feed != nil {
		if s.pulse.lease = s.feed.Lease(); !s.feed.InRoom() {
			s.pulse.renewed = time.Now().Add(-s.feed.LeaseAge())
		}
	}
	s.renew(returning)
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

// due is the timer's. It begins a beat, or ends one that has had no answer.
func (s *socket) due() {
	s.mu.Lock()
	begins := !s.pulse.beating && s.ending == ""
	if begins {
		s.pulse.beating, s.pulse.began = true, time.Now()
		s.tasks.Add(1)
		defer s.tasks.Done()
	}
	limit := s.server.config.SilenceLimit
	silent := s.pulse.pinged && time.Since(s.pulse.answered) >= limit
	s.mu.Unlock()
	if silent {
		s.end(refusal.New(fault.Unavailable, "the client has answered no ping for %v", limit))
	} else if begins {
		s.ping()
	}
}

// pingFrame is written past the library, whose Ping keeps a goroutine and two timers until the answer.
var pingFrame = []byte{0x89, 1, '.'}

func (s *socket) ping() {
	err := s.checkOwner()
	if err == nil && s.feed != nil {
		err = s.feed.CheckUp()
	}
	if err != nil {
		s.end(err)
		return
	}
	s.mu.Lock()
	s.pulse.pinged = true
	s.setTimer(s.server.config.SilenceLimit - time.Since(s.pulse.answered))
	s.mu.Unlock()

	s.writing.Lock()
	defer s.writing.Unlock()
	if _, err := s.wire.cork.Write(pingFrame); err != nil {
		s.cut()
	}
}

// pong takes the client's answer, on the reader's goroutine, and has the lease renewed.
func (s *socket) pong(context.Context, []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pulse.pinged {
		s.pulse.pinged, s.pulse.answered = false, time.Now()
		s.renew(false)
	}
}

// setTimer leaves a closing socket's stopped. The caller holds mu.
func (s *socket) setTimer(wait time.Duration) {
	if s.ending == "" {
		s.pulse.timer.Reset(wait)
	}
}

// renew finishes a beat, now or once the lease has been renewed. It leaves a session that has
// ended to the feed. The caller holds mu.
func (s *socket) renew(returning bool) {
	began, lease := time.Now(), s.pulse.lease
	used := began.Sub(s.pulse.renewed)
	if lease == 0 || used < lease/4 {
		s.finishBeat()
		return
	}
	p := routing.Passing{
		Key: key.Player(s.owner.Caller.ID), Epoch: s.owner.Caller.Epoch,
		Deadline: began.Add(min(max(lease/3, push.Patience), rpc.DefaultTimeout)),
		Done:     func(err error) { s.renewed(began, err) },
	}
	if used < lease-ampleLease {
		s.server.Leases.RenewInPassing(p)
		return
	}
	s.start(func() {
		if returning {
			defer s.server.Load.Returning()()
		}
		ctx, cancel := context.WithDeadline(s.ctx, p.Deadline)
		defer cancel()
		_, _, err := s.server.Leases.Renew(ctx, p.Key, p.Epoch)
		p.Done(err)
	})
}

// renewed takes the outcome of a renewal. If that got no answer, the rest of the cluster may be
// running the lease down, so the client is sent there while it still has time.
func (s *socket) renewed(began time.Time, err error) {
	if errors.Is(err, context.DeadlineExceeded) {
		s.end(push.ErrCutOff)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.pulse.renewed = began
	}
	s.finishBeat()
}

// finishBeat sets the timer for the next. The caller holds mu.
func (s *socket) finishBeat() {
	wait := s.pingInterval() - time.Since(s.pulse.began)
	if s.pingInterval() >= alignedFrom {
		wait = cadence.Shorten(wait)
	}
	s.pulse.beating = false
	s.setTimer(wait)
}
