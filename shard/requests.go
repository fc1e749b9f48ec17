package shard

import (
	"context"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// pageBytes closes a page of a scan. One row may overshoot it.
const pageBytes = 512 << 10

// Call proposes a call whose origin is in this shard, and waits for its answer,
// which may come many entries later. The answer must not be modified.
func (r *Replica) Call(ctx context.Context, e *pb.Envelope) (*pb.Answer, error) {
	req := &request{call: e, callID: fsm.CallID(e.Call), size: e.SizeVT()}
	if err := r.await(ctx, req); err != nil {
		return nil, err
	}
	return req.answer, nil
}

func (r *Replica) renewInLog(ctx context.Context, renewals []*pb.Renewal) ([]fsm.Row, []bool, error) {
	req := renewalRequest(renewals)
	if err := r.await(ctx, req); err != nil {
		return nil, nil, err
	}
	return req.rows, req.renewed, nil
}

// RenewInPassing renews leases in the next entry, and does not bring that forward. It is at most a tick away.
func (r *Replica) RenewInPassing(ctx context.Context, renewals []*pb.Renewal) error {
	req := renewalRequest(renewals)
	req.ridesAlong = true
	return r.await(ctx, req)
}

func renewalRequest(renewals []*pb.Renewal) *request {
	req := &request{renewals: renewals}
	for _, renewal := range renewals {
		req.size += max(len(renewal.Key), laneBytes/laneRequests) // Each counts as a request.
	}
	return req
}

// write has an entry proposed, for whatever the term is holding, and waits until it is applied.
func (r *Replica) write(ctx context.Context) error {
	return r.await(ctx, &request{renewals: []*pb.Renewal{}}) // Renewals are never shed.
}

func (r *Replica) await(ctx context.Context, req *request) error {
	t := r.term.Load()
	if t == nil {
		return ErrNotLeader
	}
	if err := t.owns(req); err != nil {
		return err
	}
	req.done = make(chan struct{})
	if err := t.queue.add(req); err != nil {
		r.metrics.shed.Inc()
		return err
	}
	select {
	case <-req.done:
		return nil
	case <-ctx.Done():
		t.queue.withdraw(req)
		return ctx.Err()
	case <-t.ctx.Done():
		if t.queue.withdraw(req) {
			return ErrTermEnded
		}
		return ErrNotLeader
	}
}

// Scan returns a page of at most limit rows that have the prefix and sort after
// `after`, and whether there are more. A leader that has just been deposed can
// still answer, so the page may be stale.
func (r *Replica) Scan(prefix, after fsm.Key, limit int) (rows []fsm.Row, more bool, err error) {
	if r.term.Load() == nil {
		return nil, false, ErrNotLeader
	}
	bytes := 0
	for row := range r.state.freeze().Scan(prefix, after) {
		if len(rows) >= limit || bytes >= pageBytes {
			return rows, true, nil
		}
		rows = append(rows, row)
		bytes += len(row.Key) + len(row.Data)
	}
	return rows, false, nil
}

// Find is [Replica.Scan] for the entities past a place that a query selects. It holds
// up the next entry meanwhile, as a frozen index would make every later step copy.
func (r *Replica) Find(q *fsm.Query, after fsm.Place, limit int) (hits []fsm.Hit, more bool, err error) {
	if r.term.Load() == nil {
		return nil, false, ErrNotLeader
	}
	r.state.read(func(m *fsm.Machine) {
		bytes := 0
		for hit := range m.Find(q, after, limit) {
			if more = len(hits) >= limit || bytes >= pageBytes; more {
				return
			}
			hits, bytes = append(hits, hit), bytes+len(hit.Key)+len(hit.Data)
		}
	})
	return hits, more, nil
}
