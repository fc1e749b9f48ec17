// Package nodes holds the rules of the membership: which nodes make up the cluster,
// and where its replicas should be. The rules only record intent, which package
// cluster carries out. It is part of lobbynode's implementation, not its public API.
package nodes

import (
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

// Register adds the membership's rules.
func Register(rules *fsm.Rules) {
	membership := fsm.Register(rules, fsm.Kind[pb.Membership]{Tag: key.NodesTag})
	fsm.On(membership, amend)
	fsm.On(membership.Since(2), setElectionTimeout)
	fsm.On(membership, retire)
	fsm.On(membership, reinstate)
	fsm.On(membership, setVoters)
	fsm.On(membership, split)
}

// amend takes the reconciler's next membership, if it was planned from this one.
func amend(_ *fsm.Tx, r *pb.Membership, m *pb.AmendMembership) error {
	next := m.GetMembership()
	if next.GetRevision() != r.Revision+1 {
		return refuse.WrongState.Because("membership_changed", r.Revision)
	}
	for g, set := range r.Shards {
		for _, name := range Listed(next.Shards[g]) {
			if _, generation := Split(name); generation <= set.Generation && !slices.Contains(Listed(set), name) {
				return refuse.BadRequest.Because("replica_deleted", name, g)
			}
		}
	}
	r.Revision, r.Voters, r.Nodes, r.Shards, r.Removed = next.Revision, next.Voters, next.Nodes, next.Shards, next.Removed
	r.Splitting = next.Splitting
	return nil
}

func retire(tx *fsm.Tx, r *pb.Membership, m *pb.RetireNode) error {
	n := Find(r, m.Node)
	switch {
	case n == nil && m.Remove && slices.Contains(r.Removed, m.Node):
		return nil // A repeated removal is the same removal.
	case n == nil:
		return notFound(m.Node)
	}
	for g, set := range r.Shards {
		if slices.Contains(m.WithoutQuorum, uint32(g)) && On(Listed(set), n.Id) != "" {
			return refuse.WouldLoseQuorum.Because("node_needed_for_quorum", g, n.Id)
		}
	}
	// A node that is down is no working voter, so nothing is lost with it.
	if slices.Contains(m.Down, n.Id) {
		n.LostAt = tx.Wall()
	} else if left, needed := staying(r, m), widest(r); left < needed {
		return refuse.WouldLoseQuorum.Because("too_few_nodes", n.Id, left, needed)
	}
	n.Draining, n.Removing = true, n.Removing || m.Remove
	r.Revision++
	return nil
}

// staying counts the nodes that could hold replicas after a retirement.
func staying(r *pb.Membership, m *pb.RetireNode) (count int) {
	for _, n := range r.Nodes {
		if n.Id != m.Node && !n.Draining && !slices.Contains(m.Down, n.Id) {
			count++
		}
	}
	return count
}

// widest returns the most voters that any shard has and should keep.
func widest(r *pb.Membership) (voters int) {
	for _, set := range r.Shards {
		voters = max(voters, len(set.Voters))
	}
	return min(voters, int(r.Voters))
}

func reinstate(_ *fsm.Tx, r *pb.Membership, m *pb.ReinstateNode) error {
	n := Find(r, m.Node)
	if n == nil {
		return notFound(m.Node)
	}
	n.Draining, n.Removing = false, false
	r.Revision++
	return nil
}

func setVoters(_ *fsm.Tx, r *pb.Membership, m *lobbyv1.SetVotersRequest) error {
	switch {
	case !ValidVoters(int(m.Voters)):
		return refuse.BadRequest.Because("bad_voters", m.Voters)
	case r.Revision == 0:
		return refuse.WrongState.Because("no_membership")
	}
	r.Voters = uint32(m.Voters)
	r.Revision++
	return nil
}

// ValidVoters reports whether a cluster can be set to have so many voters a shard.
// An even number would survive no more failures than the odd one below it.
func ValidVoters(n int) bool { return n == 1 || n == 3 || n == 5 }

func notFound(id string) error {
	return refuse.NodeNotFound.Because("no_such_node", id)
}
