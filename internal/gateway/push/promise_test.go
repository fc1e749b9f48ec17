package push

import (
	"context"
	"strings"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// ticketOffice says in each ticket how it was come by.
type ticketOffice struct{}

func (ticketOffice) OwnTicket(context.Context, *rpc.Call) (*lobbyv1.Ticket, uint64, error) {
	return &lobbyv1.Ticket{InstanceId: "i", Token: "asked"}, 9, nil
}

func (ticketOffice) SignTicket(_ context.Context, g *pb.Grant) (*lobbyv1.Ticket, error) {
	return &lobbyv1.Ticket{InstanceId: g.InstanceId, Token: "promised"}, nil
}

func TestAPromiseIsSentOnceAndOnlyToItsOwnSession(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Feed, *pb.Seat)
		want   string
	}{
		"as it comes":            {func(*Feed, *pb.Seat) {}, "promised"},
		"the instance has heard": {func(_ *Feed, s *pb.Seat) { s.Promised, s.Generation, s.Announced = 0, 7, true }, "promised"},
		"it is on its way":       {func(f *Feed, _ *pb.Seat) { f.player.Promise = nil }, ""},
		"it never came":          {func(f *Feed, s *pb.Seat) { f.player.Promise, s.Announced = nil, true }, "asked"},
		"an earlier session's":   {func(f *Feed, s *pb.Seat) { f.c.Caller.Epoch, s.Announced = 4, true }, "asked"},
		"older than the feed":    {func(f *Feed, s *pb.Seat) { f.spendPromise(); s.Announced = true }, "asked"},
		"voided":                 {func(_ *Feed, s *pb.Seat) { s.MinGeneration, s.Announced = 8, true }, "asked"},
	} {
		f := (&Feeds{Parts: Parts{Tickets: ticketOffice{}}}).New(&rpc.Call{}, Form{}, func() {})
		f.c.Caller.Epoch, f.player = 3, &pb.Player{Promise: &pb.Promise{InstanceId: "i", Generation: 7, Epoch: 3}}
		row := &pb.Instance{Id: "i", Allocation: &pb.Allocation{}, Build: &pb.Build{Settings: &pb.FleetSettings{}}}
		at := place{
			instance: &sharedInstance{admission: admission{id: "i", admitting: true}, row: row},
			seat:     &pb.Seat{State: lobbyv1.SeatState_SEAT_STATE_RESERVED, Attempt: 1, Promised: 7},
		}
		c.change(f, at.seat)
		var sent []string
		for range 2 {
			_ = f.pushTicket(t.Context(), at, grant{}, func(u *Update) error { sent = append(sent, u.GetTicket().Token); return nil })
		}
		if strings.Join(sent, "") != c.want {
			t.Errorf("%s: sent %q, want %q", name, sent, c.want)
		}
	}
}
