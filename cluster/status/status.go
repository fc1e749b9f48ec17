// Package status asks the nodes how they are, and works out what that means for an
// operator: whether replicas agree, which nodes are safe to stop, and what has yet to
// move. It needs no quorum. It is part of lobbynode's implementation, not its public
// API.
package status

import (
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/load"
	"github.com/lobbynode/lobbynode/fsm"
)

// A Cluster is one node's account of the cluster.
type Cluster struct {
	// ClusterID is empty, as is Shards, until the cluster has formed.
	ClusterID string
	// Nodes is sorted by ID.
	Nodes []Node
	// Shards is indexed by shard, so the control shard is first.
	Shards []Shard
	// Voters is how many a shard should have, given enough nodes.
	Voters int
	// ElectionTimeout is the silence after which a shard replaces its leader.
	ElectionTimeout time.Duration
	// Unsettled is empty if every voter is working and nothing is due to move.
	// Otherwise it gives one reason why not.
	Unsettled string
	// Splitting reports that the data shards have been doubled, and some have work left.
	Splitting bool
	// SplitAdvice says why the data shards should be doubled, if they should.
	SplitAdvice string
}

// A Node describes one node.
type Node struct {
	ID, PeerAddress, APIAddress, Zone string
	// Alive reports that the node answered just now.
	Alive bool
	// MinFormat and MaxFormat bound the formats that its build supports. For a
	// node that is down, they are those of the build that it last ran.
	MinFormat, MaxFormat uint32
	State                NodeState
	// Stopping reports that it is stepping down.
	Stopping bool
	// Replicas and Leaders count the shards that it holds, and that it leads.
	Replicas, Leaders int
	// Load is the sum of the loads of those that it leads.
	Load float64
	// Needed is empty if it is safe to stop the node. Otherwise it says why not.
	Needed string
	// Delays is nil if it did not answer.
	Delays *lobbyv1.NodeDelays
	// Store is nil if it did not answer, or has none.
	Store *lobbyv1.NodeStore
}

// A Shard describes one shard.
type Shard struct {
	Shard fsm.Shard
	// Leader is a node ID. With no leader it is empty, as are Gauges and Outbox.
	Leader string
	Voters []string
	// Joining are the nodes that a replica is moving to, until it votes, and Leaving
	// those that one is moving from.
	Joining, Leaving []string
	Term             uint64
	Gauges           map[fsm.Gauge]int
	// Load is how much of a core it takes to lead.
	Load load.Load
	// Outbox counts the batches that other shards have yet to acknowledge.
	Outbox int
	// Format is the one in use, as the leader has it.
	Format uint32
	// Shards is the number of data shards that the leader goes by.
	Shards int
	// Replicas has those that answered, sorted by node.
	Replicas []Replica
	// Agree reports that all of Replicas reached one same position and had the
	// same hash there. It is false if one differs, or is too far behind to tell.
	Agree bool
}

// A Replica describes one replica of a shard.
type Replica struct {
	Node string
	// Applied is a count of log entries, and Hash is the state's hash after them.
	// Both are from the position at which the shard's replicas were compared,
	// unless this one could not reach it.
	Applied, Hash uint64
	// Current reports that it reached that position.
	Current bool
}
