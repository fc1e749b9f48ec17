package shard

import (
	"context"
	"io"
	"math/rand/v2"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
)

const (
	// entryOverhead stands for what an entry costs on disk beyond its data, so
	// that a log of bare ticks is compacted too.
	entryOverhead = 256
	// minTrailing keeps more entries than a deposed leader can have left
	// uncommitted. With fewer, Raft can install one snapshot over and over.
	minTrailing = 16
)

// growth measures the log since the last snapshot, and says when the next is due.
type growth struct {
	due signal

	mu             sync.Mutex
	least, limit   int
	bytes, entries int
}

func newGrowth(least int) *growth {
	g := &growth{due: newSignal(), least: least}
	g.saved(0)
	return g
}

func (g *growth) add(bytes int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.entries++
	if g.bytes += bytes + entryOverhead; g.complete() {
		g.due.raise()
	}
}

func (g *growth) complete() bool {
	return g.bytes >= faultpoint.Value(faultpoint.SnapshotBytes, g.limit)
}

// restart begins a new interval if one is complete, and returns its entries.
func (g *growth) restart() (entries int, complete bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.complete() {
		return 0, false
	}
	entries, g.entries, g.bytes = g.entries, 0, 0
	return entries, true
}

// saved lets the log grow as large as the snapshot, so that saving costs a fixed
// share of all writing. The random part keeps shards from saving together.
func (g *growth) saved(bytes int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limit = max(g.least, bytes)
	g.limit += rand.N(g.limit/4 + 1)
}

// compact takes a snapshot whenever one is due, and drops the log before the
// previous one. A follower thus has a whole interval in which to install it.
func (r *Replica) compact(ctx context.Context) {
	for {
		select {
		case <-r.state.growth.due:
		case <-ctx.Done():
			return
		}
		entries, complete := r.state.growth.restart()
		if !complete {
			continue
		}
		r.tune(func(c *raft.ReloadableConfig) { c.TrailingLogs = uint64(max(entries, minTrailing)) })
		if err := r.raft.Snapshot().Error(); err == nil { // Raft logs a failure.
			r.metrics.snapshots.Inc()
		}
	}
}

// snapshot is a frozen state, which Raft saves while entries go on applying.
type snapshot struct {
	view   *fsm.View
	growth *growth
	// written is the fault point between writing it and putting it in place.
	written faultpoint.Point
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	w := &countingWriter{w: sink}
	if err := s.view.Save(w); err != nil {
		return err
	}
	faultpoint.Crash(s.written)
	s.growth.saved(w.n)
	return nil
}

func (snapshot) Release() {}

type countingWriter struct {
	w io.Writer
	n int
}

func (c *countingWriter) Write(p []byte) (int, error) {
	c.n += len(p)
	return c.w.Write(p)
}
