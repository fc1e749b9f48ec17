package push

import (
	"context"
	"slices"
	"strings"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/instance"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
)

// A place is the player's newest seat. If they have none, seat is nil, and
// instance is nil or the one on which their room is playing and which they have not left.
type place struct {
	instance *sharedInstance
	seat     *pb.Seat
	// coming is the match that their room has just entered, while its instance's row is on its way.
	coming string
}

func (p place) id() string {
	if p.seat == nil {
		return ""
	}
	return p.instance.id
}

// ticketState is what a feed has asked for.
type ticketState struct {
	sent issued
	// spentPromise is the last promise that it has no more use for.
	spentPromise *pb.Promise
	// askedAhead is the last match for which it asked ahead of the instance's row.
	askedAhead string
	// The state of the room in which the player was refused a seat, and that of the
	// instance at which one was last asked for.
	turnedAway roomState
	askedAt    uint64
}

type roomState struct {
	id      string
	version uint64
}

// issued is what a ticket was for.
type issued struct {
	instanceID, matchID, address string
	generation                   uint64
}

// covers reports whether the ticket was for this seat, and has not been voided.
// It goes by the seat's present state alone, since a feed can skip any other.
func (t issued) covers(at place) bool {
	s := at.seat
	// A seat that is reserved with every ticket used has been left and given anew.
	anew := s.State == lobbyv1.SeatState_SEAT_STATE_RESERVED && max(s.Generation, t.generation) <= s.ConnectedGeneration
	return t.instanceID == at.instance.id && t.matchID == at.instance.matchID && t.address == at.instance.address &&
		t.generation >= s.MinGeneration && !anew
}

func (f *Feed) followInstances(ids []string) {
	f.instances = slices.DeleteFunc(f.instances, func(i *follower) bool {
		unwanted := !slices.Contains(ids, i.id)
		if unwanted {
			f.feeds.instances.unfollow(i)
		}
		return unwanted
	})
	for _, id := range ids {
		if f.instance(id) == nil {
			f.instances = append(f.instances, f.feeds.instances.follow(f.feeds.Rows, id, f.c.Caller.ID, f.wake))
		}
	}
}

func (f *Feed) instance(id string) *follower {
	for _, i := range f.instances {
		if i.id == id {
			return i
		}
	}
	return nil
}

// findSeat agrees with GetSession. The answer is not known until the instances'
// rows have arrived.
func (f *Feed) findSeat(r *pb.Room) (at place, known bool, err error) {
	ids := f.player.Seats
	if len(ids) == 0 && r != nil && r.InstanceId != "" {
		ids = []string{r.InstanceId}
	}
	f.followInstances(ids)
	for _, id := range slices.Backward(ids) {
		followed := f.instance(id)
		inst, seat, err := followed.look()
		if err != nil || inst == nil && id != r.GetInstanceId() {
			return place{}, false, err
		}
		if inst == nil {
			return place{coming: r.MatchId}, false, nil
		}
		latecomer := !isLive(seat) && instance.MayEnter(seat) && r != nil && r.InstanceId == id && r.MatchId == inst.matchID
		if followed.waitForSeat(latecomer); isLive(seat) {
			return place{instance: inst, seat: seat}, true, nil
		}
		if latecomer {
			at.instance = inst
		}
	}
	return at, true, nil
}

// askAhead gets a ticket while the instance's row is on its way, which saves a round trip
// between nodes. It returns none unless a connected player's room has just entered a match.
func (f *Feed) askAhead(ctx context.Context, at place) (g grant, asked bool) {
	if !f.greeted || at.coming == "" || at.coming == f.tickets.askedAhead || f.promise() != nil {
		return grant{}, false
	}
	f.tickets.askedAhead = at.coming
	g, _ = f.askTicket(ctx)
	return g, true
}

// pushTicket sends one ticket for each seat, when it first finds the seat unused,
// and another if that one is voided or its host moves. Asking is harmless: only the use of a ticket
// supersedes older ones. It asks unless the grant that it is given will do.
func (f *Feed) pushTicket(ctx context.Context, at place, g grant, send sendFunc) error {
	t := &f.tickets
	if at.seat == nil {
		t.sent = issued{}
		f.askForSeat(ctx, at.instance)
		return nil
	}
	if t.sent.covers(at) || at.seat.State == lobbyv1.SeatState_SEAT_STATE_CONNECTED {
		return nil
	}
	if !g.issued().covers(at) {
		g = f.signPromise(ctx, at)
	}
	if g.Ticket == nil {
		if !at.instance.admitting || awaitsPromise(at.seat) {
			return nil
		}
		var refused refuse.Reason
		if g, refused = f.askTicket(ctx); refused == refuse.VersionMismatch {
			return nil // Only another login can change that, and it brings another feed.
		}
	}
	if g.GetInstanceId() != at.instance.id {
		// The cluster is busy, or the seat or the session has changed and we shall hear.
		f.tryAgainSoon()
		return nil
	}
	t.sent = issued{at.instance.id, at.instance.matchID, at.instance.address, g.generation}
	return send(&Update{Update: &lobbyv1.Update{Kind: &lobbyv1.Update_Ticket{Ticket: g.Ticket}}})
}

// hasSeatFor reports whether a seat is free of the kind that the player has in their room.
func (f *Feed) hasSeatFor(inst *sharedInstance) bool {
	if f.room != nil && f.room.spectates(f.c.Caller.ID) {
		return inst.freeToWatch > 0
	}
	return inst.freeSeats > 0
}

// askForSeat seats a player who joined their room during its match, as soon as
// there is space. Their ticket follows like any other, behind news of the seat.
func (f *Feed) askForSeat(ctx context.Context, inst *sharedInstance) {
	t, now := &f.tickets, roomState{f.roomID, f.roomVersion}
	if inst == nil || !inst.admitting || t.turnedAway == now || t.askedAt == inst.version || !f.hasSeatFor(inst) {
		return
	}
	switch _, reason := f.askTicket(ctx); reason {
	case "", refuse.InstanceFull:
		t.askedAt = inst.version
	case refuse.NoSeat, refuse.Banned, refuse.TooLarge:
		t.turnedAway = now
	default:
		f.tryAgainSoon()
	}
}

// A grant is a ticket and its generation. The zero value is none, and covers no seat.
type grant struct {
	*lobbyv1.Ticket
	generation uint64
}

func (g grant) issued() issued {
	return issued{g.GetInstanceId(), g.GetMatchId(), strings.Join(g.GetAddresses(), ","), g.generation}
}

func (f *Feed) askTicket(ctx context.Context) (grant, refuse.Reason) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	ticket, generation, err := f.feeds.Tickets.OwnTicket(ctx, f.c)
	if err != nil {
		return grant{}, fault.Explain(ctx, err).Reason
	}
	return grant{ticket, generation}, ""
}
