package client

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

var errBadMoment = errors.New("the session changed, or the first node was lost, during a move")

// move looks for a node that has fewer sockets. It returns the link that is then in use.
func (s *Socket) move(from *link, m *lobbyv1.Move) *link {
	node := from.node
	for tries := m.Tries; tries > 0 && from.done.Err() == nil; tries-- {
		node = s.nodes.next(node)
		if to := s.tryMove(from, node, m.Below); to != nil {
			// The old node answers the calls that it has, and closes the link.
			from.out <- encode(&lobbyv1.ClientFrame{Id: pingID, Moved: true})
			return to
		}
	}
	return from
}

// tryMove returns a link that has taken over, or nil.
func (s *Socket) tryMove(from *link, node int64, below uint32) *link {
	ctx, cancel := context.WithCancel(s.life)
	detach := context.AfterFunc(from.done, cancel) // Reconnecting must not wait for this try.
	defer detach()
	to, err := dialLink(ctx, s.nodes, node, maxPlayerCalls)
	if err != nil {
		cancel()
		return nil
	}
	tookOver := make(chan bool, 1)
	s.workers.Go(func() {
		defer cancel()
		defer close(tookOver)
		var greeted bool
		to.run(s.greeting(below), func(frame *lobbyv1.ServerFrame) {
			switch {
			case greeted:
				s.receive(to, frame)
			case frame.Update == nil:
			case s.takeOver(to, frame.Update.GetSession(), detach):
				greeted = true
				tookOver <- true
			default:
				to.end(errBadMoment)
			}
		})
	})
	if <-tookOver {
		return to
	}
	return nil
}

// takeOver puts a link in use if it begins where the old one has got to. Otherwise
// either could be behind, and the game might see its session go back.
func (s *Socket) takeOver(to *link, first *lobbyv1.GetSessionResponse, detach func() bool) bool {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	if session, _, _ := s.view.outline(); !proto.Equal(session, first) || !detach() {
		return false
	}
	s.link.Store(to)
	return true
}
