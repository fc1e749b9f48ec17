package push

import (
	"context"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/pb"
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

// A booth numbers its tickets, which are all for one seat.
type booth struct {
	Tickets
	issued uint64
}

func (b *booth) OwnTicket(context.Context, *rpc.Call) (*lobbyv1.Ticket, uint64, error) {
	b.issued++
	return &lobbyv1.Ticket{InstanceId: "i", MatchId: "m", Addresses: []string{"here"}, Port: int32(b.issued)}, b.issued, nil
}

func TestATicketThatWasAskedForAheadIsSentOnlyIfItStillHolds(t *testing.T) {
	for name, c := range map[string]struct {
		address       string
		minGeneration uint64
		sent          int32
	}{"it holds": {"here", 0, 1}, "it has been voided": {"here", 2, 2}, "its host has moved": {"there", 0, 2}} {
		tickets := &booth{}
		f := (&Feeds{Parts: Parts{Tickets: tickets}}).New(&rpc.Call{}, Form{}, func() {})
		f.greeted = true
		ahead, _ := f.askAhead(t.Context(), place{coming: "m"})
		if _, again := f.askAhead(t.Context(), place{coming: "m"}); again {
			t.Fatal("it asked ahead twice for one match")
		}
		at := place{
			instance: &sharedInstance{admission: admission{id: "i", matchID: "m", address: c.address, admitting: true}, row: &pb.Instance{Id: "i"}},
			seat:     &pb.Seat{State: lobbyv1.SeatState_SEAT_STATE_RESERVED, MinGeneration: c.minGeneration},
		}
		var sent []int32
		for _, g := range []grant{ahead, {}} {
			_ = f.pushTicket(t.Context(), at, g, func(u *Update) error {
				sent = append(sent, u.GetTicket().Port)
				return nil
			})
		}
		if len(sent) != 1 || sent[0] != c.sent || tickets.issued != uint64(c.sent) {
			t.Errorf("%s: sent tickets %v of %d, want only number %d", name, sent, tickets.issued, c.sent)
		}
	}
}
