package queue

import (
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// When a mode's equal_attributes change, its tickets go back to their rooms, which make them
// anew for the partitions in which they now belong. They keep their waits.

// outdated reports whether a ticket was made under other equal_attributes than the mode has.
func outdated(mode *pb.ModeSettings, t *pb.Ticket) bool {
	return !slices.EqualFunc(t.Traits, mode.GetEqualAttributes(), func(trait *pb.Pair, name string) bool { return trait.Key == name })
}

// noteTraits begins a check of the tickets if one that has just arrived is outdated, as its
// room's shard had yet to hear of the change, or if those that were here before it are.
func noteTraits(q *pb.Queue, mode *pb.ModeSettings, arrived *pb.Ticket) {
	if q.Tickets == 1 {
		q.EqualAttributes = mode.GetEqualAttributes()
	}
	if outdated(mode, arrived) || !slices.Equal(q.EqualAttributes, mode.GetEqualAttributes()) {
		q.EqualAttributes, q.CheckedUpTo = mode.GetEqualAttributes(), new("")
	}
}

// returnOutdated goes on with the check. It runs at a tick, so a room and a queue that
// disagree about the game file do not keep each other busy.
func returnOutdated(tx *fsm.Tx, q *pb.Queue, mode *pb.ModeSettings) {
	if !slices.Equal(q.EqualAttributes, mode.EqualAttributes) {
		q.EqualAttributes, q.CheckedUpTo = mode.EqualAttributes, new("")
	}
	if q.CheckedUpTo == nil || keepsOutdatedInFormat1(tx) {
		return
	}
	checked := 0
	for name, t := range key.Tickets.After(tx, *q.CheckedUpTo) {
		if outdated(mode, t) {
			remove(tx, q, t)
			tx.Send(key.Player(t.PlayerIds[0]), &pb.Requeue{Party: party(t, 0), EqualAttributes: mode.EqualAttributes})
		}
		if checked++; checked == maxReturned {
			q.CheckedUpTo, q.Deadline = &name, nextEntry(tx)
			return
		}
	}
	q.CheckedUpTo = nil
}

// nextEntry returns the deadline of work that goes on as soon as others have had their turn.
func nextEntry(tx *fsm.Tx) fsm.Time { return tx.In(1) }
