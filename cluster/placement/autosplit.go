package placement

import (
	"context"
	"slices"

	"github.com/lobbynode/lobbynode/cluster/plan"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// canSplit is false in format 1, when some replica may not have the rule.
func (r *reconciler) canSplit() bool {
	control := r.Replicas()[fsm.Control]
	return control != nil && control.Status().Format > 1
}

// splitForNewNodes doubles the data shards if some node has none to lead, and reports
// whether it did. A split cannot be undone, so load is no cause: on a node that is short of
// CPU, every shard looks busy however often it is split.
func (r *reconciler) splitForNewNodes(ctx context.Context, membership *pb.Membership, c plan.Cluster) bool {
	if !r.AutoSplit || membership.Splitting || !plan.TooFewShards(c) || !r.canSplit() ||
		slices.ContainsFunc(c.Shards, func(g plan.Shard) bool { return g.Moving || g.Leader == "" }) ||
		slices.ContainsFunc(c.Nodes, func(n plan.Node) bool { return n.Health == plan.Down || n.Health == plan.Unsteady }) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	from := nodes.Layout(membership).Shards
	if err := r.Membership.Propose(ctx, &pb.SplitShards{From: uint32(from)}); err != nil {
		r.Log.Debug("cannot split the shards", "event", "auto_split_failed", "error", err)
		return false
	}
	r.Log.Info("splitting the shards, as there are too few for the nodes", "event", "auto_split", "shards", 2*from)
	return true
}
