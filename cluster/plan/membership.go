package plan

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// ClusterOf returns a membership as the planner sees it, but for the leaders.
func ClusterOf(m *pb.Membership, health func(node string) Health) Cluster {
	c := Cluster{Voters: int(m.Voters)}
	for _, n := range m.Nodes {
		node := Node{ID: n.Id, Zone: n.Zone, Health: health(n.Id), Draining: n.Draining, Removing: n.Removing}
		if n.LostAt != 0 && node.Health == Down {
			node.Health = Lost
		}
		c.Nodes = append(c.Nodes, node)
	}
	for g, set := range m.Shards {
		c.Shards = append(c.Shards, Shard{
			Voters: nodes.Holders(set.Voters), Moving: set.Moving, Leaving: nodes.Holders(set.Leaving), Forking: nodes.Forking(m, fsm.Shard(g)),
		})
	}
	return c
}
