package shard

import (
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

// maxDeliveries is how many a sender has in flight. With one, each would reach the
// receiver just after the entry that answered the last, and wait out the next.
const maxDeliveries = 3

// unhurriedWait is the longest that messages which nobody waits for are kept back, to
// share a commit with others. The control shard hears from every other, so its mail waits longer.
const unhurriedWait, unhurriedControlWait = 50 * time.Millisecond, 250 * time.Millisecond

// leisurelyWait is the same for messages that usually find others to go with, if they wait long enough.
const leisurelyWait = 2 * time.Second

// heldBackPause follows a delivery that overtook none of this sender's and was skipped all the
// same. In a split, messages wait for equal layouts, and a child's for those of its parent.
const heldBackPause = 20 * time.Millisecond

// A sender takes one outbox to its shard. It starts from the last acknowledged
// batch; the receiver skips any that an earlier leader had already delivered.
type sender struct {
	*term
	to       fsm.Shard
	receipts chan receipt
	sending  sync.WaitGroup

	sent, received uint64
	inFlight       int
	// due means that the outbox may hold something that cannot wait. Until then,
	// soon and later run for anything that can.
	due         bool
	soon, later <-chan time.Time
	// lost means that a delivery failed, or overtook another and was skipped. All
	// that follow it will be skipped too, so the sender waits and starts again.
	lost  bool
	pause <-chan time.Time
}

type receipt struct {
	last, received uint64
	err            error
	// first means that no delivery was in flight before it.
	first bool
}

func (t *term) send(to fsm.Shard) {
	s := &sender{term: t, to: to, due: true, receipts: make(chan receipt, maxDeliveries)}
	defer s.sending.Wait()
	for {
		if s.lost && s.inFlight == 0 && s.pause == nil {
			s.lost, s.sent, s.due = false, s.received, true
		}
		if s.due && !s.lost && s.inFlight < maxDeliveries {
			s.due, s.soon, s.later = s.sendNext(), nil, nil
			continue
		}
		select {
		case r := <-s.receipts:
			s.take(r)
		case <-t.sendNow[to]:
			s.due = true
		case <-t.sendSoon[to]:
			if s.soon == nil {
				s.soon = time.After(s.patience())
			}
		case <-t.sendLater[to]:
			if s.later == nil {
				s.later = cadence.Next(leisurelyWait)
			}
		case <-s.soon:
			s.due = true
		case <-s.later:
			s.due = true
		case <-s.pause:
			s.pause = nil
		case <-t.ctx.Done():
			return
		}
	}
}

// patience ends at the same moments in every shard's sender to the control shard, so that
// their deliveries share its entries, however many shards there are.
func (s *sender) patience() time.Duration {
	if s.to == fsm.Control {
		return cadence.Until(unhurriedControlWait)
	}
	return unhurriedWait
}

// sendNext reports whether there was anything to send.
func (s *sender) sendNext() bool {
	var d *pb.Delivery
	s.r.state.read(func(m *fsm.Machine) { d = m.Outbox(s.to, s.sent, laneBytes) })
	if d == nil {
		return false
	}
	last, first := d.Batches[len(d.Batches)-1].Seq, s.inFlight == 0
	s.sent, s.inFlight = last, s.inFlight+1
	s.sending.Go(func() {
		faultpoint.Crash(faultpoint.BeforeDelivery)
		received, err := s.r.cfg.Deliver(s.ctx, s.to, d)
		s.receipts <- receipt{last, received, err, first}
	})
	return true
}

func (s *sender) take(r receipt) {
	s.inFlight--
	s.lost = s.lost || r.received < r.last
	switch {
	case r.err != nil && s.ctx.Err() == nil:
		s.r.log.Warn("cannot deliver to another shard", "event", "delivery_failed", "to", uint32(s.to), "error", r.err)
		s.pause = time.After(time.Second)
	case r.err == nil && r.received > s.received:
		faultpoint.Crash(faultpoint.AfterDelivery)
		s.acknowledge(r.received)
	case r.first && r.received < r.last:
		s.pause = time.After(heldBackPause)
	}
}

// acknowledge answers the calls that waited only for these batches. The receipt rides on
// the next entry, which a retry of one of them would cause.
func (s *sender) acknowledge(received uint64) {
	var answers []*pb.Answer
	var urgent bool
	s.r.state.read(func(m *fsm.Machine) { answers, urgent = m.Released(s.to, s.received, received) })
	s.received = received
	s.queue.acknowledge(s.to, received, urgent)
	if len(answers) > 0 {
		s.answerAhead(answers)
	}
}
