// Package replicas runs the replicas that one node holds, and creates and deletes them
// as the membership says. It is part of lobbynode's implementation, not its public API.
package replicas

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
	"github.com/lobbynode/lobbynode/transport"
)

// removalGrace is how long a removed node goes on serving, so that whoever removed
// it through its own API sees the end.
const removalGrace = 3 * time.Second

// A Disk is the node's directory.
type Disk interface {
	Identity() *wire.Identity
	ReplicaPath(fsm.Shard) string
	AddReplica(s fsm.Shard, name string) error
	CreateFork(s fsm.Shard, voters []string, parentIndex uint64) error
	RecordReplicas(names map[fsm.Shard]string) error
	DropReplica(fsm.Shard) error
	CheckNotRemoved() error
}

// A Router carries the replicas' requests, and learns from them who leads.
type Router interface {
	Layout() fsm.Layout
	Send(context.Context, *wire.Request) (*wire.Reply, error)
	Ask(ctx context.Context, node string, req *wire.Request) (*wire.Reply, error)
	SetLeader(s fsm.Shard, node string)
}

// A Transport carries Raft's connections.
type Transport interface {
	Stream(channel uint32) *transport.Stream
}

// Config is what a [Set] is made from.
type Config struct {
	Disk      Disk
	Router    Router
	Transport Transport
	// Shared has the settings that are the same for every replica: Rules, Log,
	// Metrics, Fail, OnEvent, OnLayout, Lead and Limits.
	Shared shard.Config
}

// A Set is the replicas that one node holds. Get, All and Wake may be called at any
// time. Open, Run and Close follow each other.
type Set struct {
	cfg   Config
	held  [fsm.MaxShards + 1]atomic.Pointer[shard.Replica]
	woken chan struct{}
	forks forks
}

// NewSet returns a set that has no replica until it is opened.
func NewSet(cfg Config) *Set {
	return &Set{cfg: cfg, woken: make(chan struct{}, 1), forks: forks{byChild: map[fsm.Shard]*shard.Fork{}}}
}

// Get returns nil if the node holds no replica of the shard.
func (s *Set) Get(id fsm.Shard) *shard.Replica {
	if int(id) >= len(s.held) {
		return nil
	}
	return s.held[id].Load()
}

// All returns the replicas by shard.
func (s *Set) All() map[fsm.Shard]*shard.Replica {
	all := map[fsm.Shard]*shard.Replica{}
	for id := range s.held {
		if r := s.held[id].Load(); r != nil {
			all[fsm.Shard(id)] = r
		}
	}
	return all
}

// Open starts the replicas that the directory holds. They serve until ctx ends.
func (s *Set) Open(ctx context.Context) error {
	// Children go first, since one may need to read its parent's log.
	for _, id := range slices.Backward(slices.Sorted(slices.Values(s.cfg.Disk.Identity().Replicas))) {
		err := s.open(ctx, fsm.Shard(id), nil)
		if errors.Is(err, shard.ErrNoBase) {
			err = s.reopenChild(ctx, fsm.Shard(id))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// open starts a replica from its directory, or if there is one, from a fork.
func (s *Set) open(ctx context.Context, id fsm.Shard, fork *shard.Fork) error {
	identity := s.cfg.Disk.Identity()
	c := s.cfg.Shared
	c.Dir, c.Node, c.Shard = s.cfg.Disk.ReplicaPath(id), identity.ReplicaName(id), id
	c.Layout = identity.Bootstrap.Layout()
	c.OnFork = func(fork *shard.Fork) {
		s.forks.add(fork)
		s.wake()
	}
	c.Network, c.Deliver, c.Compare = newNetwork(s.cfg.Transport, id, c.Node), s.deliver, s.compare
	c.OnLeader = func(leader string) { s.cfg.Router.SetLeader(id, nodes.Holder(leader)) }
	c.Favoured = identity.LatestMembership().Shards[id].Voters[0] == c.Node
	if c.Fork = fork; fork != nil {
		c.Favoured = fork.Led
	}
	c.Format = identity.Bootstrap.Format
	replica, err := shard.Open(ctx, c)
	if err == nil {
		s.held[id].Store(replica)
		replica.SetLayout(s.cfg.Router.Layout())
	}
	return err
}

// Wake tells the set that the directory has a newer membership, and the router too.
func (s *Set) Wake() {
	for _, replica := range s.All() {
		replica.SetLayout(s.cfg.Router.Layout())
	}
	s.wake()
}

func (s *Set) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// Run creates and deletes replicas as the directory's membership says, until ctx
// ends. An error means that the node cannot go on.
func (s *Set) Run(ctx context.Context) error {
	for {
		m, removed := s.cfg.Disk.Identity().LatestMembership(), s.cfg.Disk.CheckNotRemoved()
		if err := s.followForks(ctx, m); err != nil {
			return err
		}
		for _, id := range nodes.Layout(m).All() {
			if err := s.keep(ctx, m, id); err != nil {
				return err
			}
		}
		var graceOver, again <-chan time.Time
		if removed != nil {
			graceOver = time.After(removalGrace)
		} else if s.splitting(m) {
			again = time.After(forkCheck)
		}
		select {
		case <-s.woken:
		case <-again:
		case <-graceOver:
			return removed
		case <-ctx.Done():
			return nil
		}
	}
}

// keep makes the shard's replica here the one that the membership wants, if any.
func (s *Set) keep(ctx context.Context, m *pb.Membership, id fsm.Shard) error {
	held, wanted, log := s.cfg.Disk.Identity().ReplicaName(id), s.wanted(m, id), s.cfg.Shared.Log
	if held == wanted || s.awaitsFork(m, id) {
		return nil
	}
	if held != "" {
		// It may be saving its base, or be needed for a child's.
		if s.forks.saving.Wait(); ctx.Err() != nil {
			return nil //nolint:nilerr // the node is stopping
		}
		if err := s.held[id].Swap(nil).Close(); err != nil {
			return err
		}
		s.cfg.Shared.Metrics.Forget(id)
		if err := s.cfg.Disk.DropReplica(id); err != nil {
			return err
		}
		log.Info("deleted a replica that has moved", "event", "replica_deleted", "shard", uint32(id), "replica", held)
	}
	if wanted == "" {
		return nil
	}
	if err := s.cfg.Disk.AddReplica(id, wanted); err != nil {
		return err
	}
	log.Info("created a replica", "event", "replica_created", "shard", uint32(id), "replica", wanted)
	return s.open(ctx, id, nil)
}

// Close closes every replica, all at once.
func (s *Set) Close() error {
	s.forks.saving.Wait()
	return atOnce(s.All(), func(_ fsm.Shard, r *shard.Replica) error { return r.Close() })
}

func (s *Set) deliver(ctx context.Context, to fsm.Shard, d *pb.Delivery) (uint64, error) {
	reply, err := s.cfg.Router.Send(ctx, &wire.Request{Shard: uint32(to), Kind: &wire.Request_Deliver{Deliver: d}})
	return reply.GetReceived(), err
}

func (s *Set) compare(ctx context.Context, replica string, id fsm.Shard, mine *pb.Position) *pb.Position {
	// A node that does not answer has no say.
	reply, _ := s.cfg.Router.Ask(ctx, nodes.Holder(replica), &wire.Request{Shard: uint32(id), Kind: &wire.Request_Compare{Compare: mine}})
	return reply.GetPosition()
}
