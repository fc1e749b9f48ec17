package cluster

import (
	"context"
	"errors"
	"iter"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

var (
	// ErrOverloaded means that no attempt at this call was proposed.
	ErrOverloaded = errors.New("overloaded")
	// ErrUnavailable means that the outcome is unknown. When a context ended
	// the wait, the error wraps the context's error too.
	ErrUnavailable = errors.New("unavailable")
	// ErrTooLarge means that a call exceeds MaxCallBytes, and was not proposed.
	ErrTooLarge = errors.New("too large")
)

// MaxCallBytes is the limit on an encoded envelope.
const MaxCallBytes = 4 << 20

// A Node is one member of a cluster. Its methods are safe for concurrent use.
type Node struct{}

// Start binds the ports and opens the directory. It does not wait for peers.
func Start(Config) (*Node, error) { return nil, ErrUnavailable }

// Close stops the node and waits for its goroutines.
func (n *Node) Close() error { return nil }

// Done is closed when the node has stopped serving, by Close or a fatal error.
func (n *Node) Done() <-chan struct{} { return nil }

// Err returns the fatal error that stopped the node, or nil.
func (n *Node) Err() error { return nil }

// ID returns the node's ID.
func (n *Node) ID() string { return "" }

// ClusterID returns the cluster's ID, or "" until the cluster has formed.
func (n *Node) ClusterID() string { return "" }

// Shards returns the number of data groups, or 0 until the cluster has formed.
func (n *Node) Shards() int { return 0 }

// PeerAddress returns the advertised HOST:PORT for Raft and forwarded calls.
func (n *Node) PeerAddress() string { return "" }

// GossipAddress returns the advertised HOST:PORT that other nodes can join.
func (n *Node) GossipAddress() string { return "" }

// Call sends a call to the leader of its origin, and resends it across
// failovers until ctx ends. A refusal by the rules is an answer, not an error.
func (n *Node) Call(context.Context, *pb.Envelope) (*pb.Answer, error) { return nil, ErrUnavailable }

// Renew renews a lease. It returns the row after the entry, and whether the
// epoch was accepted.
func (n *Node) Renew(context.Context, fsm.Key, uint64) (fsm.Row, bool, error) {
	return fsm.Row{}, false, ErrUnavailable
}

// Get reads a row, linearizably. An absent row is no error: see [fsm.Row.Exists].
func (n *Node) Get(context.Context, fsm.Key) (fsm.Row, error) { return fsm.Row{}, ErrUnavailable }

// Watch yields the current state of a row, even if absent, and then each newer
// one. It survives failovers and never goes backwards. A slow reader gets only
// the newest state. It ends with one error, when ctx ends or the node stops.
func (n *Node) Watch(context.Context, fsm.Key) iter.Seq2[fsm.Row, error] { return nil }

// Scan yields the rows that have the prefix and sort after `after`, in key
// order, fetching pages as it goes. It is not a snapshot. An error ends it.
func (n *Node) Scan(ctx context.Context, prefix, after fsm.Key) iter.Seq2[fsm.Row, error] {
	return nil
}

// Ready returns nil once a read has passed through every group. It waits for
// that until ctx ends, and then says what is missing.
func (n *Node) Ready(context.Context) error { return ErrUnavailable }

// LeaderGauges returns the gauges of the groups that this node leads, summed.
func (n *Node) LeaderGauges() map[fsm.Gauge]int { return nil }

// Status asks every node about its replicas, and reports what it has heard
// within about two seconds. Nodes that are down leave gaps, not an error.
func (n *Node) Status(context.Context) Status { return Status{} }

// Status is one node's account of the cluster.
type Status struct {
	// ClusterID is empty, as is Groups, until the cluster has formed.
	ClusterID string
	// Nodes is sorted by ID.
	Nodes []NodeStatus
	// Groups is indexed by group, so the control group is first.
	Groups []GroupStatus
}

// NodeStatus describes one node.
type NodeStatus struct {
	ID, PeerAddress, APIAddress, Zone string
	// Alive reports that the node answered just now.
	Alive bool
}

// GroupStatus describes one Raft group.
type GroupStatus struct {
	Group fsm.Group
	// Leader is a node ID. With no leader it is empty, as are Gauges and Outbox.
	Leader string
	Voters []string
	Term   uint64
	Gauges map[fsm.Gauge]int
	// Outbox counts the batches that other groups have yet to acknowledge.
	Outbox int
	// Replicas has those that answered, sorted by node.
	Replicas []ReplicaStatus
	// Agree reports that all of Replicas reached one same position and had the
	// same hash there. It is false if one differs, or is too far behind to tell.
	Agree bool
}

// ReplicaStatus describes one replica of a group.
type ReplicaStatus struct {
	Node string
	// Applied is a Raft index, and Hash is the state's hash at it. Where the
	// replicas could be compared, both are from that common position.
	Applied, Hash uint64
}
