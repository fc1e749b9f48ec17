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
		err := s.feed.CatchUp(s.ctx, func(u *push.Update) error {
			if err := s.server.Keys.Recheck(s.owner.Credential); err != nil {
				return err
			}
			return s.write(u.Frame(s.encoding()))
		})
		if err != nil {
			s.end(err)
		}
		s.setLease(s.feed.Lease())
		s.setReadyToMove(!s.feed.Entering())
	}
}

func (s *socket) pushDue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pushes.running, s.pushes.due = s.pushes.due && s.ending == "", false
	return s.pushes.running
}
