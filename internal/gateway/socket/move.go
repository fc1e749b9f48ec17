package socket

import (
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/spread"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// These are how the metrics know the sockets that a move closes. Neither is a failure.
const (
	closedMoved       = "moved"
	closedMoveRefused = "move_refused"
)

// A mobility is a socket's part in spreading the nodes' load.
type mobility struct {
	// client is nil unless the socket is movable. Only the reader uses it and closed.
	client *spread.Client
	// closed is set if a move ends the socket. Its player then has another.
	closed string
	// ready says that this is a good moment to ask, and is under the socket's lock.
	ready bool
}

// askToMove reports whether it has. It does not wait for the write.
func (s *socket) askToMove(m *lobbyv1.Move) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.move.ready && s.start(func() { _ = s.write(s.encoding().Move(m)) })
}

func (s *socket) setReadyToMove(ready bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.move.ready = ready
}

// arrive admits a socket that has a node already, if this one has fewer than below.
func (s *socket) arrive(below uint32) error {
	err := s.server.Load.CheckMove()
	if err == nil {
		err = s.place.Identify(s.owner.Caller, int(below))
	}
	if why, refused := refusal.In(err); refused {
		s.move.closed = closedMoveRefused
		return fault.Of(why)
	}
	return err
}

// depart returns what ends a socket from which another has taken over.
func (s *socket) depart() error {
	s.move.closed = closedMoved
	return fault.Of(refusal.New(fault.Unavailable, "the client has moved to another node"))
}
