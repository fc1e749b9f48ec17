package shard

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Each kind of request has its own share of an entry, so that a flood of calls
// cannot delay a heartbeat. One request may overshoot the bytes.
const (
	laneBytes    = 512 << 10
	laneRequests = 4096
)

// maxQueueDelay is how far behind a leader can be and still take new work.
const maxQueueDelay = time.Second

// A request waits for an entry. With no call, renewal or delivery, it is a read.
type request struct {
	call     *pb.Envelope
	callID   string
	renewals []*pb.Renewal
	delivery *pb.Delivery
	key      fsm.Key
	subRows  []fsm.Key
	size     int
	// ridesAlong is for a delivery that can wait for an entry, and for renewals that can and need no results.
	ridesAlong bool

	// Guarded by the queue's lock.
	added               time.Time
	proposed, withdrawn bool

	// The results are set before done is closed.
	done     chan struct{}
	answer   *pb.Answer
	reading  Reading
	rows     []fsm.Row
	renewed  []bool
	received uint64
}

// A lane is a line of requests of one kind.
type lane struct {
	requests []*request
	bytes    int
}

func (l *lane) push(r *request) {
	r.added = time.Now()
	l.requests = append(l.requests, r)
	l.bytes += r.size
}

// behind reports whether more is waiting than one entry takes, and has been for
// too long. One slow write with a short line after it is not overload.
func (l *lane) behind() bool {
	return (len(l.requests) >= laneRequests || l.bytes >= laneBytes) && time.Since(l.requests[0].added) > maxQueueDelay
}

// take removes one entry's share, and drops requests whose callers have left.
func (l *lane) take() []*request {
	n, bytes := 0, 0
	for ; n < min(len(l.requests), laneRequests) && bytes < laneBytes; n++ {
		r := l.requests[n]
		r.proposed = !r.withdrawn
		bytes += r.size
	}
	taken := slices.Clone(l.requests[:n])
	l.requests, l.bytes = slices.Delete(l.requests, 0, n), l.bytes-bytes
	return slices.DeleteFunc(taken, func(r *request) bool { return r.withdrawn })
}

// A queue holds a term's requests, from their arrival to their results.
type queue struct {
	limits Limits
	layout fsm.Layout
	added  signal

	mu sync.Mutex
	// calls is new work. Idempotent calls, and those that finish or free something, are ongoing.
	calls, ongoing, renewals, deliveries, reads lane
	acks                                        []*pb.Ack
	// urgentAck says that a call waits for one of those to be in the log.
	urgentAck bool
	// urgentRenewals says that some do not ride along, or were more than the last entry took.
	urgentRenewals bool
	// proposed holds the calls that await answers, by call ID. A call and its
	// retries can wait together.
	proposed map[string][]*request
	pending  int
	// urgentDeliveries says that some do not ride along.
	urgentDeliveries bool
	// backlog is the length of the outbox to each shard.
	backlog      []int
	totalBacklog int
}

func newQueue(limits Limits, layout fsm.Layout) *queue {
	return &queue{
		limits: limits, layout: layout, added: newSignal(),
		proposed: map[string][]*request{}, backlog: make([]int, layout.Shards+1),
	}
}

func (q *queue) add(r *request) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case r.call != nil:
		l, err := q.admit(r.call)
		if err != nil {
			return err
		}
		l.push(r)
	case r.renewals != nil:
		q.renewals.push(r)
		q.urgentRenewals = q.urgentRenewals || !r.ridesAlong
	case r.delivery != nil:
		q.deliveries.push(r)
		q.urgentDeliveries = q.urgentDeliveries || !r.ridesAlong
	default:
		q.reads.push(r)
	}
	q.added.raise()
	return nil
}

// admit chooses a call's lane, or sheds it. Shedding anything but calls would let
// one slow shard expire healthy players in the others. Ongoing calls may go twice
// as far, so that a shard which is full of new work can still be emptied.
func (q *queue) admit(e *pb.Envelope) (*lane, error) {
	l, share := &q.calls, 1
	if e.Call.GetOngoing() {
		l, share = &q.ongoing, 2
	}
	switch to := q.layout.ShardOf(fsm.Key(e.To)); {
	case e.Call.GetIdempotent():
		return &q.ongoing, nil
	case len(l.requests) >= q.limits.Queued || l.bytes >= q.limits.QueuedBytes || l == &q.calls && l.behind():
		return nil, fmt.Errorf("%w: %d calls are waiting to be written", ErrOverloaded, len(l.requests))
	case len(l.requests)+q.pending >= share*q.limits.Pending:
		return nil, fmt.Errorf("%w: %d calls are waiting for answers", ErrOverloaded, share*q.limits.Pending)
	case q.backlog[to] >= share*q.limits.Backlog:
		return nil, fmt.Errorf("%w: shard %d is not keeping up", ErrOverloaded, to)
	case q.totalBacklog >= share*q.limits.TotalBacklog:
		return nil, fmt.Errorf("%w: other shards are not keeping up", ErrOverloaded)
	}
	return l, nil
}

// withdraw forgets a request whose caller has left, and reports whether it had
// been proposed.
func (q *queue) withdraw(r *request) (proposed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r.withdrawn = true
	same := q.proposed[r.callID]
	if i := slices.Index(same, r); i >= 0 {
		q.pending--
		if len(same) == 1 {
			delete(q.proposed, r.callID)
		} else {
			q.proposed[r.callID] = slices.Delete(same, i, i+1)
		}
	}
	return r.proposed
}

// acknowledge puts a shard's receipt in the next entry.
func (q *queue) acknowledge(to fsm.Shard, seq uint64, urgent bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.acks = slices.DeleteFunc(q.acks, func(a *pb.Ack) bool { return a.To == uint32(to) })
	q.acks = append(q.acks, &pb.Ack{To: uint32(to), Seq: seq})
	q.urgentAck = q.urgentAck || urgent
	q.added.raise()
}

// waiting reports whether anything needs an entry now, and whether anything can ride on a later one.
func (q *queue) waiting() (requests, riders bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.urgentAck || q.urgentRenewals || len(q.calls.requests)+len(q.ongoing.requests) > 0, len(q.acks)+len(q.renewals.requests) > 0
}

// callWaits reports whether a call has arrived since the last entry was taken.
func (q *queue) callWaits() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.calls.requests)+len(q.ongoing.requests) > 0
}

// setBacklog records the length of one outbox, and returns that of all.
func (q *queue) setBacklog(to fsm.Shard, batches int) (total int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.totalBacklog += batches - q.backlog[to]
	q.backlog[to] = batches
	return q.totalBacklog
}

// A batch is an entry, and the requests that end when it applies.
type batch struct {
	entry                       *pb.Entry
	renewals, deliveries, reads []*request
}

func (q *queue) take() batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := batch{&pb.Entry{Acks: q.acks}, q.renewals.take(), q.deliveries.take(), q.reads.take()}
	q.acks, q.urgentAck, q.urgentRenewals = nil, false, len(q.renewals.requests) > 0
	q.urgentDeliveries = len(q.deliveries.requests) > 0
	for _, r := range b.renewals {
		b.entry.Renewals = append(b.entry.Renewals, r.renewals...)
	}
	slices.SortStableFunc(b.deliveries, func(x, y *request) int { return cmp.Compare(firstBatch(x.delivery), firstBatch(y.delivery)) })
	for _, r := range b.deliveries {
		b.entry.Deliveries = append(b.entry.Deliveries, r.delivery)
	}
	for _, r := range append(q.ongoing.take(), q.calls.take()...) {
		b.entry.Calls = append(b.entry.Calls, fsm.Older(r.call, time.Since(r.added)))
		q.proposed[r.callID] = append(q.proposed[r.callID], r)
		q.pending++
	}
	return b
}

// firstBatch puts a sender's deliveries back in order, if one overtook another.
func firstBatch(d *pb.Delivery) uint64 {
	if len(d.Batches) == 0 {
		return 0
	}
	return d.Batches[0].Seq
}

func (t *term) finish(b batch, m *fsm.Machine, renewed []bool) {
	t.early.Settle(m)
	for _, r := range b.deliveries {
		r.received, _ = m.Receipt(r.delivery) // With no receipt, its sender tries again.
		close(r.done)
	}
	for _, r := range b.renewals {
		n := len(r.renewals)
		if r.renewed, renewed = renewed[:n:n], renewed[n:]; !r.ridesAlong {
			r.rows = make([]fsm.Row, n)
			for i, renewal := range r.renewals {
				r.rows[i] = m.Get(fsm.Key(renewal.Key))
				r.rows[i].Behind = t.early.Behind(r.rows[i].Key)
			}
		}
		close(r.done)
	}
	t.finishReads(m, b.reads, 0)
}

// answer ends calls, and returns how many still wait.
func (q *queue) answer(answers []*pb.Answer) (pending int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, a := range answers {
		id := fsm.CallID(a.Call)
		for _, r := range q.proposed[id] {
			r.answer = a
			close(r.done)
			q.pending--
		}
		delete(q.proposed, id)
	}
	return q.pending
}
