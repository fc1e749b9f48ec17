package replicas

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
)

// forkCheck is how often the children of a split are looked at, until each stands alone.
const forkCheck = 50 * time.Millisecond

// forks are the children whose parents on this node keep their logs for them.
type forks struct {
	mu      sync.Mutex
	byChild map[fsm.Shard]*shard.Fork

	// oneBase has bases written in turn, which leaves the disk and the cores to the logs.
	oneBase sync.Mutex
	saving  sync.WaitGroup
}

func (f *forks) add(fork *shard.Fork) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byChild[fork.Shard()] = fork
}

func (f *forks) all() map[fsm.Shard]*shard.Fork {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.byChild)
}

func (f *forks) release(child fsm.Shard, fork *shard.Fork) {
	fork.Release()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byChild[child] == fork {
		delete(f.byChild, child)
	}
}

// followForks starts the children that have been forked here, and releases the parents of
// those that no longer need them. A fork waits until the membership has its child. One that
// is replayed after the child has had a leader is not used: that leader sends a snapshot.
//
// A parent is kept until its child is on a majority of disks, and not only on this one.
// Otherwise its snapshot could take the other voters past the fork, and leave one copy.
func (s *Set) followForks(ctx context.Context, m *pb.Membership) error {
	born := map[fsm.Shard]*shard.Fork{}
	for id, fork := range s.forks.all() {
		switch child := s.Get(id); {
		case int(id) >= len(m.Shards):
		case child == nil && m.Shards[id].Forking && s.wanted(m, id) != "":
			born[id] = fork
		case child == nil || child.Based() && (child.Established() || !m.Shards[id].Forking):
			s.forks.release(id, fork)
		}
	}
	if len(born) == 0 {
		return nil
	}
	// Their players are waiting, so the children share each wait for the disk.
	err := atOnce(born, func(id fsm.Shard, fork *shard.Fork) error {
		return s.cfg.Disk.CreateFork(id, m.Shards[id].Voters, fork.Index)
	})
	if err != nil {
		return err
	}
	faultpoint.Crash(faultpoint.BeforeChild)
	names := map[fsm.Shard]string{}
	for id := range born {
		names[id] = s.wanted(m, id)
	}
	if err := s.cfg.Disk.RecordReplicas(names); err != nil {
		return err
	}
	return atOnce(born, func(id fsm.Shard, fork *shard.Fork) error { return s.openChild(ctx, id, fork) })
}

func (s *Set) openChild(ctx context.Context, id fsm.Shard, fork *shard.Fork) error {
	if err := s.open(ctx, id, fork); err != nil {
		return err
	}
	s.cfg.Shared.Log.Info("forked a replica", "event", "replica_forked", "shard", uint32(id))
	child := s.Get(id)
	s.forks.saving.Go(func() {
		s.forks.oneBase.Lock()
		defer s.forks.oneBase.Unlock()
		if ctx.Err() != nil {
			return // The next start forks it again.
		}
		if err := child.SaveBase(); err != nil {
			s.cfg.Shared.Fail(err)
		}
	})
	return nil
}

// reopenChild starts a replica that stopped before its base was saved. Its parent must not be open.
func (s *Set) reopenChild(ctx context.Context, id fsm.Shard) error {
	fork, err := s.lineage().Refork(id)
	if err == nil {
		err = s.open(ctx, id, fork)
	}
	if err != nil {
		return err
	}
	s.cfg.Shared.Log.Info("forked a replica again, from its parent's log", "event", "replica_reforked", "shard", uint32(id))
	return s.Get(id).SaveBase()
}

// awaitsFork reports whether a child is still to come from its parent on this node. If the
// parent has passed the fork by a snapshot, the child begins empty, like any that moves here.
func (s *Set) awaitsFork(m *pb.Membership, id fsm.Shard) bool {
	if !m.Shards[id].Forking {
		return false
	}
	parent := s.Get(s.lineage().Parent(id))
	// In this order, since a fork is added before its parent's new layout can be read.
	return parent == nil || parent.Layout().Shards < int(id) || s.forks.all()[id] != nil
}

// splitting reports whether there is a child to look at again soon.
func (s *Set) splitting(m *pb.Membership) bool {
	return len(s.forks.all()) > 0 || slices.ContainsFunc(m.Shards, (*pb.ReplicaSet).GetForking)
}

// wanted returns the name of the replica of a shard that this node should hold, or "".
func (s *Set) wanted(m *pb.Membership, id fsm.Shard) string {
	return nodes.On(nodes.Listed(m.Shards[id]), s.cfg.Disk.Identity().Node)
}

func (s *Set) lineage() shard.Lineage {
	return shard.Lineage{Rules: s.cfg.Shared.Rules, Founded: s.cfg.Disk.Identity().Bootstrap.Layout(), Dir: s.cfg.Disk.ReplicaPath}
}

// atOnce does something for each of some shards, all at the same time.
func atOnce[T any](all map[fsm.Shard]T, do func(fsm.Shard, T) error) error {
	errs := make([]error, fsm.MaxShards+1)
	var doing sync.WaitGroup
	for id, v := range all {
		doing.Go(func() { errs[id] = do(id, v) })
	}
	doing.Wait()
	return errors.Join(errs...)
}
