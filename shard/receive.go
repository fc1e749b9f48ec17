package shard

import (
	"context"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
)

// answeredWait is the longest that a delivery waits for an entry to ride on, once all its
// callers have their answers. Their next calls often bring one.
const answeredWait = 2 * time.Millisecond

// Receive applies batches from another shard, and returns the last that this
// shard has applied.
func (r *Replica) Receive(ctx context.Context, d *pb.Delivery) (uint64, error) {
	req := &request{delivery: d, size: d.SizeVT()}
	if t := r.term.Load(); t != nil {
		req.ridesAlong = !t.answerEarly(d)
	}
	if err := r.await(ctx, req); err != nil {
		return 0, err
	}
	return req.received, nil
}

// answerEarly gives out the answers that are final in a delivery, and reports whether anyone still waits for it.
func (t *term) answerEarly(d *pb.Delivery) (urgent bool) {
	var answers []*pb.Answer
	t.r.state.read(func(m *fsm.Machine) { answers, urgent = t.early.Take(m, d) })
	// A lock that was taken under a later leader is not among those that it inherited.
	if len(answers) == 0 || !t.r.leads(t.number) {
		return true
	}
	t.answerAhead(answers)
	// A player's socket tells them of their new room only once their own row has it.
	return urgent || slices.ContainsFunc(answers, func(a *pb.Answer) bool { return t.watches.follow(fsm.Key(a.Call.Origin)) })
}

// answerAhead gives callers answers that are final, though this shard's log has yet to store them.
func (t *term) answerAhead(answers []*pb.Answer) {
	faultpoint.Crash(faultpoint.AfterCommit)
	t.r.metrics.pending.Set(float64(t.queue.answer(answers)))
}

// deliveriesDue returns how soon the deliveries need an entry, if there are any.
func (q *queue) deliveriesDue() (wait time.Duration, waiting bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.deliveries.requests) == 0 || q.urgentDeliveries {
		return 0, q.urgentDeliveries
	}
	if len(q.reads.requests) > 0 { // One may be of a row that they are behind on.
		return 0, true
	}
	return answeredWait - time.Since(q.deliveries.requests[0].added), true
}
