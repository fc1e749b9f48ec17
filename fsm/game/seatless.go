package game

import (
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

// Seatless returns how a call about a seat ends when there is no such seat.
func Seatless(m *pb.ForSeat) error {
	switch m.Action {
	case pb.ForSeat_ACTION_CLEAR:
		return nil
	case pb.ForSeat_ACTION_CONSUME:
		return refuse.NoReconnect.Because("no seat is held for player %q", m.PlayerId)
	}
	return refuse.NoSeat.Because("player %q has no seat in a running match", m.PlayerId)
}
