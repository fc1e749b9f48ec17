package routing

import (
	"context"
	"fmt"
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A table has a route to each shard of one layout. The first has none.
type table struct {
	layout fsm.Layout
	routes []*route // by shard
	// replaced is closed once there is a table with more shards.
	replaced chan struct{}
}

// SetMembership says which nodes hold each shard. Calls must not overlap.
func (r *Router) SetMembership(m *pb.Membership) {
	old := r.table.Load()
	t := &table{layout: nodes.Layout(m), routes: slices.Clone(old.routes), replaced: make(chan struct{})}
	for s, set := range m.Shards {
		if s == len(t.routes) {
			t.routes = append(t.routes, newRoute())
			if set.Forking { // Its parent's leader will lead it.
				t.routes[s].guess, _ = t.routes[s-t.layout.Shards/2].current()
			}
		}
		t.routes[s].setHolders(nodes.Holders(nodes.Listed(set)))
	}
	if len(t.routes) > len(old.routes) {
		r.table.Store(t)
		close(old.replaced)
	}
}

// SetLeader passes on which node a local replica has found to lead its shard.
func (r *Router) SetLeader(s fsm.Shard, node string) {
	if t := r.table.Load(); int(s) < len(t.routes) {
		t.routes[s].observe(node)
	}
}

// Layout has no shards until the cluster has formed.
func (r *Router) Layout() fsm.Layout { return r.table.Load().layout }

// awaitTable waits for the cluster to form, and to have a shard.
func (r *Router) awaitTable(ctx context.Context, s fsm.Shard) (*table, error) {
	for {
		t := r.table.Load()
		if int(s) < len(t.routes) {
			return t, nil
		}
		select {
		case <-t.replaced:
		case <-ctx.Done():
			if len(t.routes) > 0 {
				return nil, fmt.Errorf("%w: this node has yet to learn of shard %d: %w", ErrUnavailable, s, ctx.Err())
			}
			return nil, fmt.Errorf("%w: the cluster has not formed yet: %w", ErrUnavailable, ctx.Err())
		case <-r.ctx.Done():
			return nil, ErrStopped
		}
	}
}
