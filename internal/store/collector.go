package store

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunkdir"
	"github.com/lobbynode/lobbynode/internal/store/collect"
	"github.com/lobbynode/lobbynode/internal/store/copies"
)

const (
	// grace is how long a chunk that no root reaches is kept after it was last put or asked about.
	grace = 6 * time.Hour
	// collectEvery is the time between collections, and between passes of the healer when
	// nothing has happened. A disk that has no room is collected every collectWhenFull.
	collectEvery    = time.Hour
	collectWhenFull = time.Minute
	// giveUpAfter is how long a manifest that is nowhere to be found stops collection.
	giveUpAfter = 24 * time.Hour
)

// A collector deletes the chunks on this node's disk, or in its bucket, that nothing needs.
type collector struct {
	own    *holder
	layout func() copies.Layout
	marks  []*collect.Marks
	// failure is the last collection's error, if it had one.
	failure atomic.Pointer[string]
}

func (c *collector) run(ctx context.Context) {
	// The first comes soon, or a node that is restarted often would never have one.
	due := time.Now().Add(collectEvery / 6)
	every(ctx, collectWhenFull, func() {
		room, _, _ := c.own.disk.Room() // An error counts as no room.
		full := room < chunk.BatchBytes && c.own.disk.Usage().Chunks > 0
		if now := time.Now(); now.After(due) || full {
			c.note(ctx, c.collect(ctx, now))
			due = now.Add(collectEvery)
			// After a collection, the healer sends nothing that the others have just deleted.
			c.own.healing.owed.Store(true)
		} else if err := c.own.disk.Compact(ctx); err != nil { // The healer removes chunks too.
			c.note(ctx, err)
		}
	})
}

func (c *collector) note(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		c.failure.Store(nil)
		return
	}
	c.failure.Store(new(err.Error()))
	c.own.log.Warn("cannot delete unused chunks", "event", "store_collect_failed", "error", err)
}

// collect deletes what was unreached, and had been unused for the grace period, at a time
// before the roots were listed.
func (c *collector) collect(ctx context.Context, now time.Time) error {
	sweepsBucket := c.own.bucket != nil && c.isFirst()
	if !sweepsBucket && c.own.disk.Usage().Chunks == 0 {
		return nil
	}
	for _, m := range c.marks {
		if err := m.Update(ctx); err != nil {
			return err
		}
	}
	err := c.sweepDisk(ctx, now.Add(-grace))
	if sweepsBucket {
		deleted, bucketErr := c.own.bucket.Sweep(ctx, c.reached, now.Add(-grace))
		c.own.metrics.collected.Add(float64(deleted))
		err = errors.Join(err, bucketErr)
	}
	return err
}

func (c *collector) reached(d chunk.Digest) bool {
	return slices.ContainsFunc(c.marks, func(m *collect.Marks) bool { return m.Reached(d) })
}

// isFirst picks one node to sweep the bucket.
func (c *collector) isFirst() bool {
	l := c.layout()
	first := slices.IndexFunc(l.Nodes, func(n copies.Node) bool { return n.Up })
	return first >= 0 && l.Nodes[first].ID == l.Self
}

func (c *collector) sweepDisk(ctx context.Context, before time.Time) error {
	for part := range chunkdir.Parts {
		digests, err := c.own.disk.List(part)
		if err != nil {
			return err
		}
		for _, d := range slices.DeleteFunc(digests, c.reached) {
			removed, err := c.own.disk.RemoveUnused(d, before)
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			if removed {
				c.own.metrics.collected.Inc()
			}
		}
	}
	return c.own.disk.Compact(ctx)
}
