package socket

import (
	"github.com/lobbynode/lobbynode/internal/gateway/push"
)

// wake has the feed's news sent. One task does that, for as long as there is more.
func (s *socket) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pushes.due = true; !s.pushes.running {
		s.pushes.running = s.start(s.push)
	}
}

func (s *socket) push() {
	for s.pushDue() {
		if err := s.feed.CatchUp(s.ctx, updates{s}); err != nil {
			s.end(err)
		}
		s.setLease(s.feed.Lease())
		s.setReadyToMove(!s.feed.Entering())
	}
}

// updates are how a feed writes to its socket. They join the line, and leave with any replies in it.
type updates struct{ *socket }

func (s updates) Add(u *push.Update) error {
	if err := s.checkOwner(); err != nil {
		return err
	}
	s.hold(u.Frame(s.encoding()))
	return nil
}

func (s updates) Flush() error { return s.send() }

func (s *socket) pushDue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pushes.running, s.pushes.due = s.pushes.due && s.ending == "", false
	return s.pushes.running
}
