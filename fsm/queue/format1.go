package queue

import (
	"cmp"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// In format 1 a mode's whole queue is one entity on the control shard, with today's rules.
// From format 2 on, that entity only hands over: tickets go back to their rooms, which
// queue again, and backfill requests go to their partitions.

// handedOver has the version and traits of each of those requests until its match is over,
// since that and its instance still write here.
const handedOver fsm.Table[pb.BackfillRequest, *pb.BackfillRequest] = 'h'

// placesAnywhereInFormat1 reports whether a match's shard has nothing to do with its rooms'.
func placesAnywhereInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

func registerFormat1(rules *fsm.Rules) {
	e := register(rules, key.WholeQueueTag, func(tx *fsm.Tx, q *pb.Queue) {
		if tx.Format() == 1 {
			wake(tx, q)
		} else {
			handOver(tx, q)
		}
	})
	fsm.Migrate(e, 2, handOver)
	fsm.On(e, either(enqueue, func(tx *fsm.Tx, _ *pb.Queue, t *pb.Ticket) { sendBack(tx, t) }))
	fsm.On(e, either(dequeue, dequeue))
	fsm.On(e.Since(2), either(presence, presence))
	fsm.On(e, either(lineUp, func(tx *fsm.Tx, _ *pb.Queue, _ *pb.Lineups) { tx.Reply(&pb.Matched{}) }))
	fsm.On(e, either(vacancies, func(tx *fsm.Tx, q *pb.Queue, m *pb.Vacancies) { forward(tx, q, m.MatchId, m) }))
	fsm.On(e, either(closeBackfill, func(tx *fsm.Tx, q *pb.Queue, m *pb.CloseBackfill) {
		forward(tx, q, m.MatchId, m)
		handedOver.Delete(tx, m.MatchId)
	}))
}

func either[P any](inFormat1, later func(*fsm.Tx, *pb.Queue, P)) func(*fsm.Tx, *pb.Queue, P) error {
	return func(tx *fsm.Tx, q *pb.Queue, m P) error {
		if tx.Format() == 1 {
			return scheduled(inFormat1)(tx, q, m)
		}
		later(tx, q, m)
		return nil
	}
}

// handOver leaves the requests that are full, which follow when they next have news.
func handOver(tx *fsm.Tx, q *pb.Queue) {
	for range maxReturned {
		switch {
		case q.BackfillRequests > 0: // First, so that no ticket opens a server for want of one.
			handOverRequest(tx, q, key.BackfillRequests.First(tx, ""))
		case q.Tickets > 0:
			t := key.Tickets.First(tx, "")
			remove(tx, q, t)
			sendBack(tx, t)
		default:
			q.Reset()
			return
		}
	}
	q.Deadline = nextEntry(tx)
}

// sendBack has a ticket's room queue again.
func sendBack(tx *fsm.Tx, t *pb.Ticket) {
	parties.Tell(tx, party(t, 0), &pb.MatchNews{Kind: pb.MatchNews_KIND_RETURNED})
}

func handOverRequest(tx *fsm.Tx, q *pb.Queue, req *pb.BackfillRequest) {
	forget(tx, q, req.MatchId)
	handedOver.Put(tx, req.MatchId, &pb.BackfillRequest{MatchId: req.MatchId, Version: req.Version, Traits: req.Traits})
	tx.Send(partitionOf(tx, req), &pb.Handover{Request: req, Age: tx.Now() - req.Since})
}

func forward(tx *fsm.Tx, q *pb.Queue, matchID string, m fsm.Message) {
	if req := cmp.Or(key.BackfillRequests.Get(tx, matchID), full.Get(tx, matchID)); req != nil {
		handOverRequest(tx, q, req)
	}
	if req := handedOver.Get(tx, matchID); req != nil {
		tx.Send(partitionOf(tx, req), m)
	}
}

func partitionOf(tx *fsm.Tx, req *pb.BackfillRequest) fsm.Key {
	return key.Queue(key.ModeOf(tx.Key()), parties.Partition(req.Version, req.Traits))
}

// takeOver is the partition's side.
func takeOver(tx *fsm.Tx, q *pb.Queue, m *pb.Handover) {
	m.Request.Since = tx.Now() - m.Age
	store(tx, q, m.Request)
}

// keepsOutdatedInFormat1 reports whether a ticket keeps the traits that it queued with.
func keepsOutdatedInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }
