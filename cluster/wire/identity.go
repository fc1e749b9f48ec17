package wire

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// DefaultVoters is how many voters a shard has, unless its founders chose otherwise.
const DefaultVoters = 3

// NewID returns a name for a node or a cluster, with 60 random bits.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// Layout returns the one that the cluster was founded with. It has no shards if c is nil.
func (c *BootstrapConfig) Layout() fsm.Layout {
	return fsm.Layout{Shards: max(len(c.GetShards())-1, 0)}
}

// VotersPerShard returns how many a shard should have at first.
func (c *BootstrapConfig) VotersPerShard() int { return cmp.Or(int(c.Voters), DefaultVoters) }

// ClusterID returns "" until the node has a cluster.
func (id *Identity) ClusterID() string { return id.Bootstrap.GetCluster() }

// ReplicaName returns the name of the node's replica of a shard, or "" if it has none.
func (id *Identity) ReplicaName(s fsm.Shard) string {
	if !slices.Contains(id.Replicas, uint32(s)) {
		return ""
	}
	return nodes.Name(id.Node, id.Generations[uint32(s)])
}

// LatestMembership returns the latest that the node has seen, or nil if it has no
// cluster. Until the control shard has recorded one, it is the founders', with
// revision zero.
func (id *Identity) LatestMembership() *pb.Membership {
	if id.Membership != nil || id.Bootstrap == nil {
		return id.Membership
	}
	first := &pb.Membership{Voters: uint32(id.Bootstrap.VotersPerShard())}
	for _, f := range id.Bootstrap.Founders {
		first.Nodes = append(first.Nodes, f.Describe(new(pb.ClusterNode)))
	}
	for _, p := range id.Bootstrap.Shards {
		first.Shards = append(first.Shards, &pb.ReplicaSet{Voters: p.Voters})
	}
	return first
}

// Describe copies what a node says of itself to its entry in the membership.
func (m *Member) Describe(entry *pb.ClusterNode) *pb.ClusterNode {
	entry.Id, entry.Boot, entry.Zone = m.Id, m.Boot, m.Zone
	entry.PeerAddress, entry.GossipAddress, entry.ApiAddress = m.PeerAddress, m.GossipAddress, m.ApiAddress
	entry.MinFormat, entry.MaxFormat = m.MinFormat, m.MaxFormat
	return entry
}

// MemberOf is the inverse of [Member.Describe].
func MemberOf(entry *pb.ClusterNode, cluster string) *Member {
	return &Member{
		Id: entry.Id, Boot: entry.Boot, Zone: entry.Zone, Cluster: cluster,
		PeerAddress: entry.PeerAddress, GossipAddress: entry.GossipAddress, ApiAddress: entry.ApiAddress,
		MinFormat: entry.MinFormat, MaxFormat: entry.MaxFormat,
	}
}

// IDs returns the IDs of some nodes, in the same order.
func IDs[M interface{ GetId() string }](members []M) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.GetId()
	}
	return ids
}
