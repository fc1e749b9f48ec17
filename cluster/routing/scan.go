package routing

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Most scans stop early, so each shard's pages start small and double.
const (
	firstPageRows   = 32
	largestPageRows = 1024
)

// A cursor is a scan's place in one shard.
type cursor struct {
	layout fsm.Layout
	shard  fsm.Shard
	scan   *wire.Scan // for the next page
	page   []fsm.Hit
	more   bool
}

// Scan yields the rows that have the prefix and sort after `after`, in key
// order, fetching pages as it goes. It is not a snapshot. An error ends it.
func (r *Router) Scan(ctx context.Context, prefix, after fsm.Key) iter.Seq2[fsm.Row, error] {
	return func(yield func(fsm.Row, error) bool) {
		scan := &wire.Scan{Prefix: []byte(prefix), After: []byte(after), Limit: firstPageRows}
		r.merge(ctx, scan, func(hit fsm.Hit, err error) bool { return yield(hit.Row, err) })
	}
}

// Find is [Router.Scan] for the entities past a place that a query selects, in its order.
// Expect is about how many the caller will take. A leader of format 1 gives the kind's
// other entities too, so the caller must check each with [fsm.Rules.Selects].
func (r *Router) Find(ctx context.Context, q *fsm.Query, after fsm.Place, expect int) iter.Seq2[fsm.Hit, error] {
	return func(yield func(fsm.Hit, error) bool) {
		// Each shard gives its share, and enough more that few are asked twice.
		share := expect / max(len(r.Layout().Holding(q.Prefix())), 1)
		r.merge(ctx, scanFor(q, after, min(share+share/3+3, expect, largestPageRows)), yield)
	}
}

// FindFirst returns, in the query's order, the first entity that it selects in each shard.
func (r *Router) FindFirst(ctx context.Context, q *fsm.Query) (hits []fsm.Hit, err error) {
	cursors, err := r.openCursors(ctx, scanFor(q, fsm.Place{}, 1))
	for _, c := range cursors {
		hits = append(hits, c.page...)
	}
	slices.SortFunc(hits, func(a, b fsm.Hit) int { return a.Place().Compare(b.Place()) })
	return hits, err
}

func scanFor(q *fsm.Query, after fsm.Place, limit int) *wire.Scan {
	return &wire.Scan{Prefix: []byte(q.Prefix()), After: []byte(after.Key), AfterRank: after.Rank, Query: (*pb.Query)(q), Limit: uint32(max(limit, 1))}
}

// merge yields every shard's pages as one sequence. After a split, it goes on from the
// last that it yielded, in the new shards.
func (r *Router) merge(ctx context.Context, first *wire.Scan, yield func(fsm.Hit, error) bool) {
	cursors, err := r.openCursors(ctx, first)
	for err == nil {
		if cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return len(c.page) == 0 }); len(cursors) == 0 {
			return
		}
		c := slices.MinFunc(cursors, func(a, b *cursor) int { return a.page[0].Place().Compare(b.page[0].Place()) })
		hit := c.page[0]
		if !yield(hit, nil) {
			return
		}
		if c.page = c.page[1:]; len(c.page) == 0 && c.more {
			err = r.fetch(ctx, c)
		}
		if errors.Is(err, ErrSplit) {
			cursors, err = r.openCursors(ctx, following(first, hit, first.Limit))
		}
	}
	yield(fsm.Hit{}, err)
}

func (r *Router) openCursors(ctx context.Context, first *wire.Scan) ([]*cursor, error) {
	if err := cmp.Or(checkKey(fsm.Key(first.Prefix)), checkKey(fsm.Key(first.After))); err != nil {
		return nil, err
	}
	t, err := r.awaitTable(ctx, fsm.Control)
	if err != nil {
		return nil, err
	}
	shards := t.layout.Holding(fsm.Key(first.Prefix))
	cursors, errs := make([]*cursor, len(shards)), make([]error, len(shards))
	var fetches sync.WaitGroup
	for i, s := range shards {
		cursors[i] = &cursor{layout: t.layout, shard: s, scan: first}
		fetches.Go(func() { errs[i] = r.fetch(ctx, cursors[i]) })
	}
	fetches.Wait()
	if err := cmp.Or(errs...); !errors.Is(err, ErrSplit) {
		return cursors, err
	}
	return r.openCursors(ctx, first)
}

func (r *Router) fetch(ctx context.Context, c *cursor) error {
	reply, err := r.Send(ctx, &wire.Request{Shard: uint32(c.shard), Shards: uint32(c.layout.Shards), Kind: &wire.Request_Scan{Scan: c.scan}})
	if err != nil {
		return err
	}
	if c.scan.Query.GetOrder() != 0 && !reply.Indexed {
		return ErrNoOrder
	}
	c.page, c.more = make([]fsm.Hit, len(reply.Page)), reply.More
	for i, row := range reply.Page {
		c.page[i].Row = fsm.RowFromProto(row)
	}
	for i, rank := range reply.Ranks {
		c.page[i].Rank = rank
	}
	if c.more {
		c.scan = following(c.scan, c.page[len(c.page)-1], min(2*c.scan.Limit, largestPageRows))
	}
	return nil
}

// following returns the scan for the page that follows a hit.
func following(scan *wire.Scan, last fsm.Hit, limit uint32) *wire.Scan {
	return &wire.Scan{Prefix: scan.Prefix, After: []byte(last.Key), AfterRank: last.Rank, Query: scan.Query, Limit: limit}
}
