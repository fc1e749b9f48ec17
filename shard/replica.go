package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/shard/storage"
)

// closeGrace is how long a replica that is stopping lets its last entry commit.
const closeGrace = 500 * time.Millisecond

// A Replica is this node's member of one shard. It is safe for concurrent use.
type Replica struct {
	cfg       Config
	log       *slog.Logger
	metrics   shardMetrics
	disk      disk
	state     *state
	network   *raftNetwork
	raft      *raft.Raft
	snapshots *snapshots
	// base is the state that the replica was forked with, until that is saved.
	base *fsm.View
	// shards is the number of data shards that the cluster is known to have.
	shards atomic.Int64
	// shutdown remembers its first future, since only that one waits for Raft's goroutines.
	shutdown func() raft.Future

	// term is set while the replica leads and has applied all earlier terms.
	term atomic.Pointer[term]
	// won is the number of the last such term. Only the leading goroutine uses it.
	won uint64
	// roleChanged tells the leading goroutine to look at Raft again.
	roleChanged signal
	timekeeper  timekeeper
	tuning      sync.Mutex
	// steering is held for a change of members or of leader.
	steering sync.Mutex

	cancel context.CancelFunc
	wg     sync.WaitGroup
}

// A signal wakes one goroutine, and never blocks the sender.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Open starts a replica from its directory. It takes over cfg.Network. Once
// ctx ends the replica serves nothing, but must still be closed.
func Open(ctx context.Context, cfg Config) (*Replica, error) {
	cfg.Limits = cfg.Limits.withDefaults()
	r := &Replica{
		cfg: cfg, log: cfg.Log.With("shard", uint32(cfg.Shard)),
		metrics: cfg.Metrics.of(cfg.Shard), roleChanged: newSignal(),
	}
	r.shards.Store(int64(cfg.Layout.Shards))
	ctx, r.cancel = context.WithCancel(ctx)
	if err := r.startRaft(ctx); err != nil {
		r.cancel()
		cfg.Network.Close()
		return nil, fmt.Errorf("shard %d: %w", cfg.Shard, err)
	}
	r.timekeeper.r, r.timekeeper.opened, r.timekeeper.looked = r, time.Now(), time.Now()
	// With the timekeeper gone, only closing the network deposes a leader that cannot
	// commit. Whoever waits for that commit may be what keeps Close from being called.
	context.AfterFunc(ctx, func() { time.AfterFunc(closeGrace, func() { r.network.Close() }) })
	r.wg.Go(func() { r.monitor(ctx) })
	r.wg.Go(func() { r.lead(ctx) })
	r.wg.Go(func() { r.compact(ctx) })
	r.wg.Go(func() { r.audit(ctx) })
	return r, nil
}

func (r *Replica) startRaft(ctx context.Context) (err error) {
	logger := newRaftLogger(r.log)
	r.disk, err = storage.Open(storage.Config{
		Dir: r.cfg.Dir, Log: logger, Fail: r.fail, Appends: prometheus.ObserverFunc(r.appended), BeforeWrite: r.cfg.beforeWrite,
		MayOverlap: func(logs []*raft.Log) bool { return r.network.mayOverlap(logs) },
	})
	if err != nil {
		return err
	}
	r.snapshots = newSnapshots(ctx, r.disk.Snapshots())
	machine, err := r.firstState()
	if err != nil {
		return errors.Join(err, r.disk.Close())
	}
	if r.cfg.Fork != nil && r.cfg.Favoured {
		r.cfg.Network = newborn{r.cfg.Network, time.Now().Add(headStart)}
	}
	r.cfg.Fork = nil
	stores := raftDisk{r.disk, r.shutDownRaft, func(index uint64) { r.network.peers.storing(index) }}
	cache, _ := raft.NewLogCache(cachedEntries, stores) // It refuses only a size below one.
	r.state = newState(machine, r.cfg.Shard, r.cfg.Limits.SnapshotBytes, r.fail)
	r.state.forked, r.state.relaid = r.forked, r.cfg.OnLayout
	r.network = newRaftNetwork(r.cfg.Network, logger, r.metrics.installs, r.disk.WaitSynced)
	config := raftConfig(r.cfg.Node)
	config.Logger, config.NoSnapshotRestoreOnStart = logger, !r.Based()
	if r.raft, err = raft.NewRaft(config, r.state, cache, stores, r.snapshots, r.network); err != nil {
		r.network.Close()
		r.disk.Close()
		if cause := r.state.err(); cause != nil {
			return cause
		}
		return fmt.Errorf("cannot load %s: %w; %s", r.cfg.Dir, err, storage.RebuildAdvice)
	}
	r.shutdown = sync.OnceValue(r.raft.Shutdown)
	r.network.raft.Store(r.raft)
	return nil
}

func (r *Replica) appended(seconds float64) {
	r.metrics.fsyncs.Observe(seconds)
	if r.cfg.OnAppend != nil {
		r.cfg.OnAppend(time.Duration(seconds * float64(time.Second)))
	}
}

func (r *Replica) replicasOnNode() int {
	if r.cfg.Replicas == nil {
		return 1
	}
	return r.cfg.Replicas()
}

// shutDownRaft does not wait, and reports whether Raft had started.
func (r *Replica) shutDownRaft() bool {
	started := r.network.raft.Load() != nil
	if started {
		r.shutdown()
	}
	return started
}

func raftConfig(node string) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(node)
	// The timekeeper sets these.
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = never, never, time.Minute
	// This is how long an idle follower waits to learn of a commit.
	c.CommitTimeout = 100 * time.Millisecond
	c.MaxAppendEntries = maxAppendEntries
	// Raft counts entries; compact counts bytes.
	c.SnapshotThreshold = math.MaxUint64
	c.NoLegacyTelemetry = true
	// Only Close, or a failed disk, may shut Raft down.
	c.ShutdownOnRemove = false
	return c
}

func (r *Replica) fail(err error) { r.cfg.Fail(fmt.Errorf("shard %d: %w", r.cfg.Shard, err)) }

// Close stops the replica and waits for its goroutines. If the disk has hung it
// returns an error instead, and leaves the files open: the process must exit.
func (r *Replica) Close() error {
	r.cancel()
	closed := make(chan error, 1)
	go func() {
		// Raft can leave a future unanswered when it shuts down, so those that
		// wait for one must finish first.
		r.wg.Wait()
		r.steering.Lock()
		defer r.steering.Unlock()
		err := errors.Join(r.network.Close(), r.shutdown().Error(), r.disk.Close())
		r.timekeeper.errands.Wait()
		closed <- err
	}()
	for check := time.Tick(monitorInterval); ; {
		select {
		case err := <-closed:
			return err
		case <-check:
			if err := r.disk.Stalled(r.cfg.Limits.DiskStall); err != nil {
				return err
			}
		}
	}
}

// Leader returns the node that this replica believes to lead, or "".
func (r *Replica) Leader() string {
	_, id := r.raft.LeaderWithID()
	return string(id)
}

// Status is one replica's account of its shard.
type Status struct {
	Term   uint64
	Voters []string
	// Applied counts the entries applied, and Hash is the state's hash after them.
	Applied, Hash uint64
	// Leading reports that the replica is serving as the leader.
	Leading bool
	Gauges  map[fsm.Gauge]int
	// Outbox counts the batches that other shards have yet to acknowledge.
	Outbox int
	// Format is the one that the shard has in use.
	Format uint32
	Layout fsm.Layout
}

// Status reports on the replica, which may be behind.
func (r *Replica) Status() Status {
	s := Status{Term: r.raft.CurrentTerm(), Voters: r.Membership().Voters, Leading: r.term.Load() != nil}
	r.state.read(func(m *fsm.Machine) {
		p := m.Position()
		s.Applied, s.Hash, s.Gauges, s.Format = p.Entries, p.Hash, m.Gauges(), m.Format()
		s.Layout = m.Layout()
		for _, g := range m.Layout().All() {
			s.Outbox += m.Backlog(g)
		}
	})
	return s
}

// HashAt returns the state's hash after a number of entries, waiting to get
// there until ctx ends. Only recent positions are remembered.
func (r *Replica) HashAt(ctx context.Context, entries uint64) (hash uint64, ok bool) {
	return r.state.hashAt(ctx, entries)
}
