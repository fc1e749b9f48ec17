package push

import (
	"context"
	"slices"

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
}

func (p place) id() string {
	if p.seat == nil {
		return ""
	}
	return p.instance.id
}

// ticketState is what a feed has asked for.
type ticketState struct {
	// The last ticket that was sent.
	instanceID, matchID, address string
	generation                   uint64
	// spentPromise is the last promise that it has no more use for.
	spentPromise *pb.Promise
	// The state of the room in which the player was refused a seat, and that of the
	// instance at which one was last asked for.
	turnedAway roomState
	askedAt    uint64
}

type roomState struct {
	id      string
	version uint64
}

// covers reports whether the last ticket was for this seat, and has not been voided.
// It goes by the seat's present state alone, since a feed can skip any other.
func (t *ticketState) covers(at place) bool {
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
		if inst == nil || err != nil {
			return place{}, false, err
		}
		latecomer := !isLive(seat) && instance.MayEnter(seat) && r != nil && r.InstanceId == id && r.MatchId == inst.matchID
		if followed.waitForSeat(latecomer); isLive(seat) {
			return place{inst, seat}, true, nil
		}
		if latecomer {
			at.instance = inst
		}
	}
	return at, true, nil
}

// pushTicket sends one ticket for each seat, when it first finds the seat unused,
// and another if that one is voided or its host moves. Asking is harmless: only the use of a ticket
// supersedes older ones.
func (f *Feed) pushTicket(ctx context.Context, at place, send sendFunc) error {
	t := &f.tickets
	if at.seat == nil {
		t.instanceID = ""
		f.askForSeat(ctx, at.instance)
		return nil
	}
	if t.covers(at) || !at.instance.admitting || at.seat.State == lobbyv1.SeatState_SEAT_STATE_CONNECTED {
		return nil
	}
	ticket, generation := f.signPromise(ctx, at)
	if ticket == nil {
		if awaitsPromise(at.seat) {
			return nil
		}
		var refused refuse.Reason
		if ticket, generation, refused = f.askTicket(ctx); refused == refuse.VersionMismatch {
			return nil // Only another login can change that, and it brings another feed.
		}
	}
	if ticket.GetInstanceId() != at.instance.id {
		// The cluster is busy, or the seat or the session has changed and we shall hear.
		f.tryAgainSoon()
		return nil
	}
	t.instanceID, t.matchID, t.address, t.generation = ticket.InstanceId, at.instance.matchID, at.instance.address, generation
	return send(&Update{Update: &lobbyv1.Update{Kind: &lobbyv1.Update_Ticket{Ticket: ticket}}})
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
	switch _, _, reason := f.askTicket(ctx); reason {
	case "", refuse.InstanceFull:
		t.askedAt = inst.version
	case refuse.NoSeat, refuse.Banned, refuse.TooLarge:
		t.turnedAway = now
	default:
		f.tryAgainSoon()
	}
}

func (f *Feed) askTicket(ctx context.Context) (ticket *lobbyv1.Ticket, generation uint64, _ refuse.Reason) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	ticket, generation, err := f.feeds.Tickets.OwnTicket(ctx, f.c)
	if err != nil {
		return nil, 0, fault.Explain(ctx, err).Reason
	}
	return ticket, generation, ""
}
