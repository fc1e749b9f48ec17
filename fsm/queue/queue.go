// Package queue holds the rules of a mode's queue: its tickets, each a whole
// room, and the backfill requests in matches that take more players. It is part of
// lobbynode's implementation, not its public API.
//
// A queue is divided among the data shards by game version and equal_attributes, and each
// entity here is one of those partitions.
//
// The matcher chooses who plays whom, and only proposes it. These rules check
// what must hold under any algorithm, and take each ticket once.
package queue

import (
	"time"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

const (
	// MaxTickets is the most rooms that wait in one partition.
	MaxTickets = 1_000_000
	// tick is how often a queue with tickets changes, so that the matcher sees
	// their windows widen.
	tick = time.Second
	// memory is how long an empty queue remembers its typical wait.
	memory = 10 * time.Minute
	// maxReturned bounds the tickets that one step looks at, to send them back to their rooms.
	maxReturned = 1000
)

// Register adds the rules of queues.
func Register(rules *fsm.Rules) {
	e := register(rules, key.QueueTag, wake).Since(2)
	fsm.On(e, scheduled(enqueue))
	fsm.On(e, scheduled(dequeue))
	fsm.On(e, scheduled(cancel))
	fsm.On(e, scheduled(presence))
	fsm.On(e, scheduled(lineUp))
	fsm.On(e, scheduled(takeProposals))
	fsm.On(e, scheduled(vacancies))
	fsm.On(e, scheduled(closeBackfill))
	fsm.On(e, scheduled(takeOver))
	registerFormat1(rules)
}

func register(rules *fsm.Rules, tag fsm.Tag, wake func(*fsm.Tx, *pb.Queue)) fsm.Entity[pb.Queue] {
	e := fsm.Register(rules, fsm.Kind[pb.Queue]{Tag: tag, Due: (*pb.Queue).GetDeadline, Wake: wake, Count: count})
	// The matcher follows these.
	fsm.Attach(e, key.Tickets)
	fsm.Attach(e, key.BackfillRequests)
	return e
}

// scheduled derives the deadline after a rule.
func scheduled[P any](rule func(*fsm.Tx, *pb.Queue, P)) func(*fsm.Tx, *pb.Queue, P) error {
	return func(tx *fsm.Tx, q *pb.Queue, m P) error {
		before := q.Revision
		if rule(tx, q, m); q.Revision != before {
			schedule(tx, q)
		}
		return nil
	}
}

func schedule(tx *fsm.Tx, q *pb.Queue) {
	switch q.Mode = key.ModeOf(tx.Key()); {
	case q.Tickets > 0:
		q.Deadline = fsm.Earliest(q.Deadline, fsm.After(tx.Now(), tick))
	case q.TypicalWait != nil:
		q.Deadline = fsm.After(tx.Now(), memory)
	case q.MatcherUntil > tx.Now():
		q.Deadline = q.MatcherUntil
	case q.BackfillRequests > 0:
		q.Deadline = 0 // They hang on their matches.
	default:
		q.Reset()
	}
}

func wake(tx *fsm.Tx, q *pb.Queue) {
	if q.Tickets == 0 {
		q.TypicalWait, q.Matched, q.Roles = nil, 0, nil
	}
	q.Deadline = 0
	if mode, err := settings.Enter(tx, q.Mode, settings.EntryQueue); err == nil {
		noteMatcher(tx, q, mode)
		returnOutdated(tx, q, mode)
		tellSomeRooms(tx, q, mode)
	} else {
		for n := 0; n < maxReturned && q.Tickets > 0; n++ {
			t := key.Tickets.First(tx, "")
			remove(tx, q, t)
			parties.Tell(tx, party(t, 0), &pb.MatchNews{Kind: pb.MatchNews_KIND_FAILED, Reason: err.Reason})
		}
	}
	q.Revision++
	schedule(tx, q)
}

func enqueue(tx *fsm.Tx, q *pb.Queue, t *pb.Ticket) {
	if q.Tickets >= MaxTickets {
		parties.Tell(tx, party(t, 0), &pb.MatchNews{Kind: pb.MatchNews_KIND_FAILED, Reason: reasons.QueueFull})
		return
	}
	if t.Since == nil {
		t.Since, t.Waited = new(tx.Now()-t.Waited), 0
	}
	key.Tickets.Put(tx, t.RoomId, t)
	q.Tickets, q.Players, q.Revision = q.Tickets+1, q.Players+int32(len(t.PlayerIds)), q.Revision+1
	countRoles(q, t, +1)
	mode := settings.Find(settings.Of(tx).Modes, key.ModeOf(tx.Key()))
	noteTraits(q, mode, t)
	noteMissing(q, mode)
	noteMatcher(tx, q, mode)
	if q.TypicalWait != nil || len(mode.GetRoles()) > 0 || q.NoMatcher { // Or else there is nothing to tell.
		tellOutlook(tx, q, mode, t)
	}
}

func presence(tx *fsm.Tx, q *pb.Queue, m *pb.Presence) {
	if t := find(tx, m); t != nil && t.Away != m.Away {
		countRoles(q, t, -1)
		t.Away = m.Away
		countRoles(q, t, +1)
		key.Tickets.Put(tx, t.RoomId, t)
		q.Revision++
	}
}

func dequeue(tx *fsm.Tx, q *pb.Queue, m *pb.Dequeue) {
	if t := find(tx, m); t != nil {
		remove(tx, q, t)
	}
}

// cancel decides between a CancelStart and a lineup. If the lineup came first, the call follows
// the news of it: back to a room that has not heard, and then on to the match.
func cancel(tx *fsm.Tx, q *pb.Queue, c *pb.Cancel) {
	if c.MatchId != "" {
		tx.Pass(key.Match(c.MatchId), c)
		return
	}
	if t := key.Tickets.Get(tx, c.RoomId); t != nil {
		remove(tx, q, t)
	}
	tx.Pass(key.Room(c.RoomId), c)
}

// find returns the ticket of an attempt, or nil if it has left the queue.
func find(tx *fsm.Tx, a parties.Attempt) *pb.Ticket {
	if t := key.Tickets.Get(tx, a.GetRoomId()); t != nil && parties.Same(t, a) {
		return t
	}
	return nil
}

func remove(tx *fsm.Tx, q *pb.Queue, t *pb.Ticket) {
	key.Tickets.Delete(tx, t.RoomId)
	countRoles(q, t, -1)
	q.Tickets, q.Players, q.Revision = q.Tickets-1, q.Players-int32(len(t.PlayerIds)), q.Revision+1
}

func party(t *pb.Ticket, team int32) *pb.Party {
	return &pb.Party{RoomId: t.RoomId, Attempt: t.Attempt, Since: t.GetSince(), PlayerIds: t.PlayerIds, Team: team, Profiles: t.Profiles, Passed: t.Passed}
}

func count(q *pb.Queue, add func(fsm.Gauge, int)) {
	add(fsm.Gauge{Name: telemetry.GaugeQueuePlayers, Labels: [2]string{q.Mode}}, int(q.Players))
	add(fsm.Gauge{Name: telemetry.GaugeBackfillRequests, Labels: [2]string{q.Mode}}, int(q.BackfillRequests))
	if q.NoMatcher {
		add(fsm.Gauge{Name: telemetry.GaugeWithoutMatcher, Labels: [2]string{q.Mode}}, int(q.Players))
	}
}
