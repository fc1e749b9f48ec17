package placement

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/cluster/plan"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

const (
	// maxNodes bounds the membership. Any further node only routes, until there is room.
	maxNodes = 256
	// maxRemoved is how many removed nodes are remembered. One that slept through
	// so many later removals comes back as an empty node.
	maxRemoved = 256
)

// register adds the nodes that are new, and updates what the others say of themselves.
func register(membership *pb.Membership, answers map[string]*wire.NodeInfo) {
	for _, id := range slices.Sorted(maps.Keys(answers)) {
		if entry := nodes.Find(membership, id); entry != nil {
			answers[id].Member.Describe(entry)
		} else if !nodes.Removed(membership, id) && len(membership.Nodes) < maxNodes {
			membership.Nodes = append(membership.Nodes, answers[id].Member.Describe(new(pb.ClusterNode)))
		}
	}
	slices.SortFunc(membership.Nodes, func(a, b *pb.ClusterNode) int { return cmp.Compare(a.Id, b.Id) })
}

// prune drops the empty nodes that are being removed, or were lost before a time.
func prune(membership *pb.Membership, lostBefore time.Time, hasChunks func(node string) bool) {
	membership.Nodes = slices.DeleteFunc(membership.Nodes, func(n *pb.ClusterNode) bool {
		forgotten := n.LostAt != 0 && n.LostAt < lostBefore.UnixNano()
		if !n.Removing && !forgotten || nodes.Held(membership, n.Id) > 0 || hasChunks(n.Id) {
			return false
		}
		if n.Removing {
			membership.Removed = append(membership.Removed, n.Id)
		}
		return true
	})
	membership.Removed = membership.Removed[max(0, len(membership.Removed)-maxRemoved):]
}

// begin records a move. A node whose replica was leaving keeps that one.
func begin(set *pb.ReplicaSet, m plan.Move) {
	if m.Drop != "" {
		m.Drop = nodes.On(set.Voters, m.Drop)
		set.Leaving = append(set.Leaving, m.Drop)
	}
	if kept := nodes.On(set.Leaving, m.Add); kept != "" {
		m.Add = kept
		set.Leaving = slices.DeleteFunc(set.Leaving, func(name string) bool { return name == kept })
	} else if m.Add != "" {
		set.Generation++
		m.Add = nodes.Name(m.Add, set.Generation)
	}
	set.Voters, set.Moving = m.After(set.Voters), true
}
