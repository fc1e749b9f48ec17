package push

import (
	"context"

	"github.com/lobbynode/lobbynode/fsm/instance"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A player whom the queue sends to a running match finds their first ticket in their own
// row, as a promise. It takes no call.

// promise returns the one that this feed may yet send, or nil.
func (f *Feed) promise() *pb.Promise {
	p, spent := f.player.GetPromise(), f.tickets.spentPromise
	if p == nil || p.Epoch != f.c.Caller.Epoch || p.InstanceId == spent.GetInstanceId() && p.Generation == spent.Generation {
		return nil
	}
	return p
}

func (f *Feed) spendPromise() { f.tickets.spentPromise = f.player.Promise }

// signPromise returns no ticket unless the promise is good for this place.
func (f *Feed) signPromise(ctx context.Context, at place) grant {
	g := instance.Promised(at.instance.row, at.seat, f.promise())
	if g == nil {
		return grant{}
	}
	f.spendPromise()
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	ticket, err := f.feeds.Tickets.SignTicket(ctx, g)
	if err != nil {
		return grant{} // The feed asks for another.
	}
	return grant{ticket, g.Generation}
}

// awaitsPromise reports whether a seat's promise is still on its way. Either that or the
// room's verdict will wake the feed.
func awaitsPromise(s *pb.Seat) bool { return s.Promised != 0 && seats.Offered(s) }
