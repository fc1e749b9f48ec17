package nodes

import (
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

// split is the one step that decides a split. All that follows only rolls forward.
func split(tx *fsm.Tx, r *pb.Membership, m *pb.SplitShards) error {
	have := Layout(r).Shards
	moving := slices.IndexFunc(r.Shards, (*pb.ReplicaSet).GetMoving)
	switch {
	case tx.Format() < 2:
		return refuse.WrongState.Because("split_needs_format")
	case r.Revision == 0:
		return refuse.WrongState.Because("no_membership")
	case have == 2*int(m.From):
		return nil // A repeated split is the same split.
	case have != int(m.From):
		return refuse.WrongState.Because("wrong_shard_count", have, m.From)
	case !Layout(r).CanSplit():
		return refuse.WrongState.Because("too_many_shards", have, fsm.MaxShards)
	case r.Splitting:
		return refuse.WrongState.Because("split_under_way", have)
	case moving >= 0: // A child's first voters must be those that hold its parent.
		return refuse.WrongState.Because("shards_moving", moving)
	}
	Double(r)
	r.Revision++
	return nil
}

// Layout returns the one that a membership goes by.
func Layout(m *pb.Membership) fsm.Layout { return fsm.Layout{Shards: max(len(m.GetShards())-1, 0)} }

// Double gives each data shard a child, on the same nodes.
func Double(m *pb.Membership) {
	for _, parent := range m.Shards[1:] {
		m.Shards = append(m.Shards, &pb.ReplicaSet{Voters: slices.Clone(parent.Voters), Generation: parent.Generation, Forking: true})
	}
	m.Splitting = true
}

// Forking reports whether a shard is a child that has yet to have a leader, or the parent of one.
func Forking(m *pb.Membership, g fsm.Shard) bool {
	child := int(g) + Layout(m).Shards/2
	return m.Shards[g].Forking || g != fsm.Control && child < len(m.Shards) && m.Shards[child].Forking
}
