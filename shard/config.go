// Package shard runs one replica of one shard: Raft, around an [fsm.Machine]. It
// is part of lobbynode's implementation, not its public API.
//
// While a replica leads, it keeps one entry in flight, and that entry carries
// everything that was waiting: calls, renewals, deliveries from other shards,
// acknowledgements and the step of the log clock. Reads write nothing.
// All that a leader holds in memory belongs to its term and ends with it;
// callers then resend to the next leader, and stored answers make that safe.
package shard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

var (
	// ErrNotLeader means that nothing was proposed, because the replica does not lead.
	ErrNotLeader = errors.New("not the leader")
	// ErrOverloaded means that the call was not proposed, because of a limit.
	ErrOverloaded = errors.New("overloaded")
	// ErrTermEnded means that a request was proposed and may yet take effect.
	ErrTermEnded = errors.New("the leader's term ended")
)

// A Network connects a replica to the others of its shard. Its addresses are
// replicas' names, and closing it must drop its connections.
type Network interface {
	net.Listener
	Dial(node string) (net.Conn, error)
}

// Config describes one replica. Favoured and the fields after it are optional.
type Config struct {
	// Dir is a directory that [storage.Create] has prepared.
	Dir string
	// Node is the replica's name in its shard, which no other may ever have had.
	Node  string
	Shard fsm.Shard
	// Layout is the one that the cluster was founded with.
	Layout  fsm.Layout
	Rules   *fsm.Rules
	Network Network
	Log     *slog.Logger
	Metrics *Metrics

	// Deliver takes batches to another shard's leader, trying until ctx ends.
	// It returns the last batch that the shard has applied.
	Deliver func(ctx context.Context, to fsm.Shard, d *pb.Delivery) (uint64, error)
	// Compare calls [Replica.Compare] on another node. It returns nil if there is no answer.
	Compare func(ctx context.Context, node string, shard fsm.Shard, mine *pb.Position) *pb.Position
	// OnLeader is told when another node, or this one, is found to lead. It must not block.
	OnLeader func(node string)
	// OnFork is given each child that the replica forks, and OnLayout is told of each new
	// layout that its state takes. They must not block, or use the replica.
	OnFork   func(*Fork)
	OnLayout func()
	// Fail is told why the replica cannot go on. It must not block.
	Fail func(error)

	// Favoured gives the replica a head start in the first election after it
	// opens. That spreads leaders without transfers.
	Favoured bool
	// Replicas counts those that the node holds.
	Replicas func() int
	// Fork is the state of a replica whose directory [storage.CreateFork] has prepared, until
	// [Replica.SaveBase] has saved it. The replica takes it over.
	Fork *Fork
	// Format is the least that the replica gives an entry when it leads. It is the
	// one that the cluster was founded with, so a new shard never runs an older one.
	Format uint32
	// OnEvent gets the events of the entries that this replica proposed. It must not block.
	OnEvent func(fsm.Event)
	// OnApplied is told how long each of those entries took to apply. It must not block.
	OnApplied func(shard fsm.Shard, took time.Duration)
	// Lead runs for each term that this replica leads, until ctx ends. A split ends it
	// too, and it then runs again under the new layout.
	Lead   func(ctx context.Context, shard fsm.Shard)
	Limits Limits
	// ElectionTimeout returns the cluster's setting, and OnAppend is told how long each
	// synced write of the log took. They must not block.
	ElectionTimeout func() time.Duration
	OnAppend        func(time.Duration)

	// beforeWrite lets a test delay or fail the disk's writes.
	beforeWrite func() error
}

// Limits bounds a replica. A zero field takes its default.
type Limits struct {
	// Queued and QueuedBytes bound the calls that wait for an entry, and Pending
	// those that have no answer yet.
	Queued, QueuedBytes, Pending int
	// Backlog is the length of an outbox, in batches, at which calls addressed to
	// its shard are refused. TotalBacklog, over all outboxes, refuses any call.
	Backlog, TotalBacklog int
	// SnapshotBytes is the least growth of the log that causes a snapshot.
	SnapshotBytes int
	// DiskStall is how long a write may take before the replica gives up.
	DiskStall time.Duration
}

func (l Limits) withDefaults() Limits {
	return Limits{
		Queued:        cmp.Or(l.Queued, 8192),
		QueuedBytes:   cmp.Or(l.QueuedBytes, 32<<20),
		Pending:       cmp.Or(l.Pending, 65536),
		Backlog:       cmp.Or(l.Backlog, 4096),
		TotalBacklog:  cmp.Or(l.TotalBacklog, 65536),
		SnapshotBytes: cmp.Or(l.SnapshotBytes, 16<<20),
		DiskStall:     cmp.Or(l.DiskStall, 20*time.Second),
	}
}
