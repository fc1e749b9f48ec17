package shard

import (
	"context"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
)

// A Reading is a row, and the number of entries that had been applied when it
// was read. That orders readings even of a row that is absent.
type Reading struct {
	Row     fsm.Row
	SubRows []fsm.Row
	Entries uint64
}

// Get reads a row once a majority has shown, later than this call, that the replica still
// leads, so the read is linearizable. The next entry shows that, if one is due anyway.
// Sub-rows are named as for [fsm.Machine.SubRows], and read at the same moment. It also
// waits for any call of that entity's that may have been answered early.
func (r *Replica) Get(ctx context.Context, k fsm.Key, subRows ...fsm.Key) (Reading, error) {
	req := &request{key: k, subRows: subRows}
	if err := r.await(ctx, req); err != nil {
		return Reading{}, err
	}
	return req.reading, nil
}

// read serves the reads that are waiting, and writes nothing. No entry is in flight meanwhile.
func (t *term) read(reads []*request) error {
	if err := t.verify(t.ctx); err != nil {
		return err
	}
	if t.r.state.dispute.open() {
		return errDisputed
	}
	t.r.state.read(func(m *fsm.Machine) { t.finishReads(m, reads, min(time.Since(t.proposed), fsm.MaxElapsed)) })
	return nil
}

// finishReads ends some reads, and those that were left earlier. It keeps any whose row is behind
// an answer. Their clock is as far ahead of the log's as an entry would take it.
func (t *term) finishReads(m *fsm.Machine, reads []*request, ahead time.Duration) {
	reads, t.heldReads = append(reads, t.queue.stillWanted(t.heldReads)...), nil
	entries := m.Position().Entries
	for _, r := range reads {
		if t.early.Behind(r.key) {
			t.heldReads = append(t.heldReads, r)
			continue
		}
		r.reading = Reading{m.Get(r.key), m.SubRows(r.subRows), entries}
		r.reading.Row.ReadAt = fsm.After(m.Now(), ahead)
		close(r.done)
	}
}

// takeReads returns none only if none is wanted.
func (q *queue) takeReads() (reads []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(reads) == 0 && len(q.reads.requests) > 0 {
		reads = q.reads.take()
	}
	return reads
}

func (q *queue) stillWanted(requests []*request) []*request {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.DeleteFunc(requests, func(r *request) bool { return r.withdrawn })
}
