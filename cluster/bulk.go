package cluster

import (
	"math"

	"github.com/lobbynode/lobbynode/cluster/discovery"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/transport"
)

// These channels are no replica's, as their low bits are past the last shard.
const (
	bulkChannel = math.MaxUint32 - 1 - iota
	pulseChannel
)

// Bulk returns the node's share of the peer port for large transfers, whose connections carry
// nothing else. It is called once. A node of format 1 refuses them.
func (n *Node) Bulk() *transport.Stream { return n.transport.Stream(bulkChannel) }

// Membership returns the latest that this node has seen, which must not be modified. It is
// nil until the cluster has formed.
func (n *Node) Membership() *pb.Membership { return n.membership.Latest() }

// Alive returns the other nodes that gossip takes to be up.
func (n *Node) Alive() []discovery.Peer { return n.book.Alive() }
