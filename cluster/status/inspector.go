package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/cluster/discovery"
	"github.com/lobbynode/lobbynode/cluster/load"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
)

const (
	// inspectTimeout bounds a poll, and each of the two rounds of a status.
	inspectTimeout = time.Second
	// catchUpTimeout is how long a replica has to reach its leader's position.
	catchUpTimeout = 700 * time.Millisecond
)

// A Membership is this node's copy of it.
type Membership interface {
	ClusterID() string
	Latest() *pb.Membership
	Learn(*pb.Membership)
}

// A Router reaches every node, this one included.
type Router interface {
	AskAll(ctx context.Context, nodes []string, req *wire.Request) ([]*wire.Reply, []error)
}

// An Inspector asks the nodes about their replicas.
type Inspector struct {
	Membership Membership
	Router     Router
	// Self describes this node, and Peers lists the others.
	Self  func() *wire.Member
	Peers func() []discovery.Peer
}

// Status reports what it has heard within a few seconds. Nodes that are down leave
// gaps, not an error.
func (in *Inspector) Status(ctx context.Context) Cluster {
	membership := in.Membership.Latest()
	c := in.statusBy(ctx, membership)
	// Whoever has just changed the membership must not be told that all is settled.
	if latest := in.Membership.Latest(); latest.GetRevision() > membership.GetRevision() {
		return in.statusBy(ctx, latest)
	}
	return c
}

// members returns every node that has not been removed, sorted by ID.
func (in *Inspector) members(membership *pb.Membership) []*wire.Member {
	all := []*wire.Member{in.Self()}
	for _, p := range in.Peers() {
		all = append(all, p.Member)
	}
	slices.SortFunc(all, func(a, b *wire.Member) int { return cmp.Compare(a.Id, b.Id) })
	return slices.DeleteFunc(all, func(m *wire.Member) bool { return nodes.Removed(membership, m.Id) })
}

func (in *Inspector) statusBy(ctx context.Context, membership *pb.Membership) Cluster {
	c := Cluster{ClusterID: in.Membership.ClusterID(), Unsettled: "the cluster has not formed"}
	for id, set := range membership.GetShards() {
		c.Shards = append(c.Shards, Shard{Shard: fsm.Shard(id), Voters: slices.Sorted(slices.Values(nodes.Holders(set.Voters)))})
	}
	for _, m := range in.members(membership) {
		c.Nodes = append(c.Nodes, Node{
			ID: m.Id, PeerAddress: m.PeerAddress, APIAddress: m.ApiAddress, Zone: m.Zone, Alive: true, State: Joining,
			MinFormat: m.MinFormat, MaxFormat: m.MaxFormat,
		})
	}

	// Replicas are always moving, so first find how far each shard has got, and
	// then ask all of its replicas for their hashes at that point.
	positions := make([]uint64, len(c.Shards))
	answers := in.inspect(ctx, &c, nil, func(node string, r *wire.Replica) {
		positions[r.Shard] = max(positions[r.Shard], r.Applied)
		c.Shards[r.Shard].hear(node, r)
	})
	in.inspect(ctx, &c, positions, func(node string, r *wire.Replica) {
		s := &c.Shards[r.Shard]
		if !slices.Contains(s.Voters, node) && nodes.On(nodes.Listed(membership.Shards[r.Shard]), node) == "" {
			return // It has moved, and is about to be deleted.
		}
		if r.Compared {
			r.Applied = positions[r.Shard]
		}
		s.Agree = r.Compared && (len(s.Replicas) == 0 || s.Agree && r.Hash == s.Replicas[0].Hash)
		s.Replicas = append(s.Replicas, Replica{node, r.Applied, r.Hash, r.Compared})
	})
	if membership != nil {
		c.interpret(membership, load.Sum(answers))
	}
	return c
}

// inspect asks the nodes that are taken to be alive, marks those that are not,
// and passes on each replica's account, in the order of the nodes. It returns the nodes' own.
func (in *Inspector) inspect(ctx context.Context, c *Cluster, positions []uint64, each func(node string, r *wire.Replica)) map[string]*wire.NodeInfo {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	var ids []string
	for _, n := range c.Nodes {
		if n.Alive {
			ids = append(ids, n.ID)
		}
	}
	survey := &wire.Survey{Cluster: c.ClusterID, Revision: in.Membership.Latest().GetRevision()}
	replies, errs := in.Router.AskAll(ctx, ids, &wire.Request{Kind: &wire.Request_Inspect{Inspect: &wire.Inspection{Positions: positions, Survey: survey}}})
	answers := map[string]*wire.NodeInfo{}
	for i, reply := range replies {
		answers[ids[i]] = reply.GetNode()
		n := c.Node(ids[i])
		// A node that answered the first round has shown that it is alive.
		n.Alive = errs[i] == nil || positions != nil
		n.hear(reply.GetNode())
		in.Membership.Learn(reply.GetNode().GetMembership())
		for _, r := range reply.GetReplicas() {
			if int(r.Shard) < len(c.Shards) {
				each(n.ID, r)
			}
		}
	}
	return answers
}

// hear takes in a node's own account, which may be nil. Its formats outrank those
// from gossip, which may be of the build that it ran before a rollback.
func (n *Node) hear(info *wire.NodeInfo) {
	n.Delays = cmp.Or(info.GetDelays(), n.Delays)
	n.Stopping = n.Stopping || info.GetStopping()
	n.Store = cmp.Or(info.GetStore(), n.Store)
	if m := info.GetMember(); m != nil {
		n.MinFormat, n.MaxFormat = m.MinFormat, m.MaxFormat
	}
}

// hear takes in one replica's account. A deposed leader may still claim its
// title, so only the highest term counts.
func (s *Shard) hear(node string, r *wire.Replica) {
	if r.Term > s.Term {
		*s = Shard{Shard: s.Shard, Voters: s.Voters, Term: r.Term}
	}
	if !r.Leading || r.Term < s.Term {
		return
	}
	s.Leader, s.Voters, s.Outbox = node, slices.Sorted(slices.Values(nodes.Holders(r.Voters))), int(r.Outbox)
	s.Format, s.Gauges = r.Format, map[fsm.Gauge]int{}
	s.Shards = int(r.Shards)
	addGauges(s.Gauges, r)
}

func addGauges(sum map[fsm.Gauge]int, r *wire.Replica) {
	for _, v := range r.GetGauges() {
		sum[fsm.Gauge{Name: v.Name, Labels: [2]string{v.FirstLabel, v.SecondLabel}}] += int(v.Value)
	}
}

// Describe answers an inspector for a node's replicas. Each gives its hash at its
// shard's position, if one is asked for and it can get there in time.
func Describe(ctx context.Context, replicas map[fsm.Shard]*shard.Replica, positions []uint64) (all []*wire.Replica) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	for id, replica := range replicas {
		s := replica.Status()
		r := &wire.Replica{
			Shard: uint32(id), Term: s.Term, Voters: s.Voters, Applied: s.Applied, Hash: s.Hash,
			Leading: s.Leading, Outbox: uint64(s.Outbox), Format: s.Format, Shards: uint32(s.Layout.Shards),
		}
		for gauge, value := range s.Gauges {
			r.Gauges = append(r.Gauges, &wire.Gauge{Name: gauge.Name, FirstLabel: gauge.Labels[0], SecondLabel: gauge.Labels[1], Value: int64(value)})
		}
		if int(id) < len(positions) {
			if hash, ok := replica.HashAt(ctx, positions[id]); ok {
				r.Hash, r.Compared = hash, true
			}
		}
		all = append(all, r)
	}
	return all
}
