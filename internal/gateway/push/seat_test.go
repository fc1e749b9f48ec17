package push

import (
	"context"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// seatless counts the calls for a seat, and has none to give.
type seatless struct {
	Tickets
	asked int
}

func (s *seatless) OwnTicket(context.Context, *rpc.Call) (*lobbyv1.Ticket, uint64, error) {
	s.asked++
	return nil, 0, refusal.New(refuse.NoSeat, "no")
}

func TestALatecomerWhoWasTurnedAwayAsksAgainOnlyWhenTheirRoomChanges(t *testing.T) {
	tickets := &seatless{}
	f := (&Feeds{Parts: Parts{Tickets: tickets}}).New(&rpc.Call{}, Form{}, func() {})
	for i, step := range []struct {
		room    string
		version uint64
		asked   int
	}{{"a", 1, 1}, {"a", 1, 1}, {"a", 2, 2}, {"b", 2, 3}} {
		f.roomID, f.roomVersion = step.room, step.version
		f.askForSeat(t.Context(), &sharedInstance{admission: admission{matchID: "world", admitting: true}, version: uint64(i + 1), freeSeats: 1})
		if tickets.asked != step.asked {
			t.Fatalf("step %d: asked %d times, want %d", i, tickets.asked, step.asked)
		}
	}
}
