package status

import (
	"fmt"
	"slices"

	"github.com/lobbynode/lobbynode/cluster/load"
	"github.com/lobbynode/lobbynode/cluster/plan"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A NodeState says what is to become of a node, whether or not it is alive.
type NodeState string

// The states of a node.
const (
	// Joining is not in the membership yet.
	Joining  NodeState = "joining"
	Active   NodeState = "active"
	Draining NodeState = "draining"
	Drained  NodeState = "drained"
	Removing NodeState = "removing"
	// Lost has been down for longer than the grace period.
	Lost NodeState = "lost"
)

// Node returns the status of one node, or nil.
func (c *Cluster) Node(id string) *Node {
	if i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.ID == id }); i >= 0 {
		return &c.Nodes[i]
	}
	return nil
}

// HasQuorum reports whether the shard has a leader, or enough voters to elect one.
func (s *Shard) HasQuorum() bool {
	answering := 0
	for _, r := range s.Replicas {
		if slices.Contains(s.Voters, r.Node) {
			answering++
		}
	}
	return s.Leader != "" || answering > len(s.Voters)/2
}

// interpret adds what follows from the nodes' accounts and the membership together.
func (c *Cluster) interpret(membership *pb.Membership, loads map[fsm.Shard]load.Load) {
	c.Voters, c.ElectionTimeout = int(membership.Voters), nodes.ElectionTimeout(membership)
	for i, set := range membership.Shards {
		s := &c.Shards[i]
		s.Joining = slices.DeleteFunc(nodes.Holders(set.Voters), func(id string) bool { return slices.Contains(s.Voters, id) })
		s.Leaving, s.Load = nodes.Holders(set.Leaving), loads[s.Shard]
	}
	for i := range c.Nodes {
		n := &c.Nodes[i]
		n.Replicas = nodes.Held(membership, n.ID)
		n.State, n.Needed = n.state(nodes.Find(membership, n.ID)), c.needs(n.ID)
		for _, s := range c.Shards {
			if s.Leader == n.ID {
				n.Leaders, n.Load = n.Leaders+1, n.Load+s.Load.Total
			}
		}
	}
	planned := c.planned(membership)
	c.Unsettled = c.unsettled(membership, planned)
	if c.Splitting = membership.Splitting; !c.Splitting {
		c.SplitAdvice = plan.SplitAdvice(planned)
	}
}

// SplitDone counts the data shards that have done their part of the last split.
func (c *Cluster) SplitDone() (done int) {
	for _, s := range c.Shards {
		if s.Shard != fsm.Control && s.Shards == len(c.Shards)-1 {
			done++
		}
	}
	return done
}

// planned returns the cluster as the planner will see it, once every node that is alive is steady.
func (c *Cluster) planned(membership *pb.Membership) plan.Cluster {
	planned := plan.ClusterOf(membership, func(id string) plan.Health {
		if n := c.Node(id); n != nil && n.Alive {
			return plan.Steady
		}
		return plan.Down
	})
	for i, s := range c.Shards {
		g := &planned.Shards[i]
		g.Leader, g.Load, g.Matching = s.Leader, s.Load.Total, s.Load.Matching
	}
	return planned
}

func (n *Node) state(entry *pb.ClusterNode) NodeState {
	switch {
	case entry == nil:
		return Joining
	case entry.Removing:
		return Removing
	case entry.Draining && (n.Replicas > 0 || n.Store.GetUnsettledReason() != ""):
		return Draining
	case entry.Draining:
		return Drained
	case entry.LostAt != 0 && !n.Alive:
		return Lost
	}
	return Active
}

// working counts a shard's voters that have caught up and are not stopping, but for one.
func (c *Cluster) working(s Shard, except string) (count int) {
	for _, r := range s.Replicas {
		if r.Current && r.Node != except && slices.Contains(s.Voters, r.Node) && !c.Node(r.Node).Stopping {
			count++
		}
	}
	return count
}

// needs says why the cluster cannot do without a node now, or returns "".
func (c *Cluster) needs(node string) string {
	for _, s := range c.Shards {
		switch left := c.working(s, node); {
		case !slices.Contains(s.Voters, node) && !slices.Contains(s.Joining, node):
		case s.Leader == "":
			return fmt.Sprintf("shard %d has no leader", s.Shard)
		case left <= len(s.Voters)/2:
			return fmt.Sprintf("shard %d would have %d of its %d voters working", s.Shard, left, len(s.Voters))
		case left <= (len(s.Voters)+1)/2 && slices.Contains(s.Joining, node):
			return fmt.Sprintf("shard %d is about to count on it", s.Shard)
		}
	}
	return ""
}

// unsettled names something that the cluster has yet to do or is waiting for, or returns "".
func (c *Cluster) unsettled(membership *pb.Membership, planned plan.Cluster) string {
	if membership.Revision == 0 {
		return "the cluster has yet to record its nodes"
	}
	for _, n := range c.Nodes {
		switch {
		case n.Alive && n.State == Joining:
			return fmt.Sprintf("node %s is joining", n.ID)
		case !n.Alive && n.State == Active:
			return fmt.Sprintf("node %s is down", n.ID)
		}
	}
	if membership.Splitting {
		return "the shards are splitting"
	}
	for i, s := range c.Shards {
		switch {
		case s.Leader == "":
			return fmt.Sprintf("shard %d has no leader", s.Shard)
		case membership.Shards[i].Moving:
			return fmt.Sprintf("shard %d is moving", s.Shard)
		}
	}
	if len(plan.Moves(planned)) > 0 {
		return "replicas are about to move"
	}
	for _, s := range c.Shards {
		if working := c.working(s, ""); working < len(s.Voters) {
			return fmt.Sprintf("shard %d has %d of its %d voters working", s.Shard, working, len(s.Voters))
		}
	}
	for _, n := range c.Nodes {
		switch {
		case n.Store.GetUnsettledReason() != "":
			return fmt.Sprintf("node %s %s", n.ID, n.Store.UnsettledReason)
		case n.State == Removing && n.Replicas == 0:
			return fmt.Sprintf("node %s is about to leave", n.ID)
		case n.State == Draining || n.State == Removing:
			return fmt.Sprintf("node %s is %s, and no other node can take its replicas yet", n.ID, n.State)
		}
	}
	if len(plan.Handovers(planned)) > 0 {
		return "leaders are about to move"
	}
	return ""
}
