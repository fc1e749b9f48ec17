package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lobbynode/lobbynode/cluster/salvage"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/tally"
)

// split doubles the shards, and waits until the running nodes know that it is done.
func (f *fixture) split(n *Node) {
	f.Helper()
	from := n.Shards()
	f.eventually("the split to be decided", func() bool { return n.Split(f.ctx, from) == nil })
	f.eventually("the split to finish", func() bool {
		return !slices.ContainsFunc(f.running(), func(n *Node) bool { return n.Shards() != 2*from || n.Membership().Splitting })
	})
}

// tallies returns the key of one in each shard of a layout.
func tallies(shards int) (keys []fsm.Key) {
	layout := fsm.Layout{Shards: shards}
	for _, g := range layout.All()[1:] {
		keys = append(keys, tally.In(layout, g))
	}
	return keys
}

func (f *fixture) addToEach(n *Node, keys []fsm.Key, want uint64) {
	f.Helper()
	for _, k := range keys {
		if got := f.add(n, k, &tally.Add{}); got != want {
			f.Errorf("%s counts %d, want %d", k, got, want)
		}
	}
}

func TestSplitsLoseAndRepeatNothing(t *testing.T) {
	f := newFixture(t)
	all, keys := f.found(3), tallies(8)
	first := tally.Call(keys[7], &tally.Add{})
	_, err := all[0].Call(f.ctx, first)
	f.must(err)

	// Each tally is counted by its own calls, and by those that its neighbour passes on.
	working, stop := context.WithCancel(f.ctx)
	defer stop()
	var workers, watchers sync.WaitGroup
	want, seen := make([]atomic.Uint64, len(keys)), make([]atomic.Uint64, len(keys))
	want[7].Add(1)
	watching, stopWatching := context.WithCancel(f.ctx)
	defer watchers.Wait()
	defer stopWatching()
	for i, k := range keys {
		n, next := all[i%len(all)], (i+3)%len(keys)
		workers.Go(func() {
			for working.Err() == nil && !f.Failed() {
				f.add(n, k, &tally.Add{Then: keys[next].ID()})
				want[next].Add(1)
				if least := want[i].Add(1); f.count(n, k) < least {
					f.Errorf("a read of %s misses some of %d writes", k, least)
				}
				if _, renewed, err := n.Renew(f.ctx, k, 1); err != nil || !renewed {
					f.Errorf("the lease of %s was not renewed: %v", k, err)
				}
			}
		})
		watchers.Go(func() {
			for row, err := range n.Watch(watching, k) {
				if now := tally.Count(row.Data); err == nil && seen[i].Swap(now) > now {
					f.Errorf("a watch of %s went back to %d", k, now)
				}
			}
		})
	}
	progress := func() {
		for i := range want {
			before := want[i].Load()
			f.eventually("more calls", func() bool { return want[i].Load() > before+1 || f.Failed() })
		}
	}
	for _, n := range all[:2] {
		progress()
		f.split(n)
	}
	progress()
	stop()
	workers.Wait()

	for i, k := range keys {
		if got := f.count(all[2], k); got != want[i].Load() {
			t.Errorf("%s counts %d after %d calls", k, got, want[i].Load())
		}
		f.eventually("a watch to reach the end", func() bool { return seen[i].Load() == want[i].Load() || f.Failed() })
	}
	if answer, err := all[1].Call(f.ctx, first); err != nil || tally.Count(answer.Body) != 1 {
		t.Errorf("a retry from before the splits got %v, %v", answer, err)
	}
	if s := f.settled(); len(s.Shards) != 9 {
		t.Errorf("there are %d shards, want 8 and the control shard", len(s.Shards))
	}
	if err := all[0].Split(f.ctx, 4); err != nil || all[0].Shards() != 8 {
		t.Errorf("a repeated split left %d shards: %v", all[0].Shards(), err)
	}
}

func TestScansAndParkedCallsGoOnThroughASplit(t *testing.T) {
	f := newFixture(t)
	n := f.found(1)[0]
	var want, got []fsm.Key
	var adding sync.WaitGroup
	for i := range 200 {
		k := tally.Tag.Key(fmt.Sprintf("%03d", i))
		want = append(want, k)
		adding.Go(func() { f.add(n, k, &tally.Add{}) })
	}
	adding.Wait()
	moved, answered := tally.In(testLayout.Split(), 4), make(chan error, 1)
	waiting, giveUp := context.WithCancel(f.ctx)
	go func() {
		_, err := n.Call(waiting, tally.Call(moved, &tally.Add{Park: true}))
		answered <- err
	}()
	f.eventually("a call to be parked", func() bool { return f.count(n, moved) == 1 })
	want = append(want, moved)
	slices.Sort(want)

	for row, err := range n.Scan(f.ctx, tally.Tag.Prefix(), "") {
		f.must(err)
		if got = append(got, row.Key); len(got) == 10 {
			f.split(n)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the scan gave %v, want %v", got, want)
	}
	if count := f.count(n, moved); count != 1 {
		t.Errorf("the parked call ran %d times", count)
	}
	giveUp()
	if err := <-answered; !errors.Is(err, context.Canceled) {
		t.Errorf("the parked call ended by itself: %v", err)
	}
}

func TestANodeThatMissedSplitsCatchesUp(t *testing.T) {
	for name, snapshotBytes := range map[string]int{"by the log": 0, "by snapshots": 1 << 10} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			all, keys := f.found(3, func(c *Config) { c.limits.SnapshotBytes = snapshotBytes }), tallies(8)
			f.addToEach(all[0], keys, 1)
			f.kill(all[2])
			f.split(all[0])
			f.split(all[1])
			const rounds = 12
			for count := range uint64(rounds) {
				f.addToEach(all[0], keys, count+2)
			}
			late := f.restart(all[2])
			f.settled()
			f.kill(all[0])
			f.addToEach(late, keys, rounds+2)
		})
	}
}

func TestAChildWithNoBaseIsForkedAgain(t *testing.T) {
	f := newFixture(t)
	n, keys := f.found(1)[0], tallies(8)
	for count := range uint64(2) {
		f.addToEach(n, keys, count+1)
		f.split(n)
	}
	f.addToEach(n, keys, 3)
	f.kill(n)
	// These are the files that a crash leaves while the bases are being written.
	for child := 3; child <= 8; child++ {
		f.must(os.RemoveAll(filepath.Join(n.dir.ReplicaPath(fsm.Shard(child)), "snapshots")))
	}
	f.salvages(n, 8, keys, 3)
	n = f.restart(n)
	f.addToEach(n, keys, 4)
	f.kill(n)

	// It is now whole without its parent.
	f.must(os.RemoveAll(n.dir.ReplicaPath(1)))
	f.salvages(n, 8, keys[1:], 4)
}

func TestSalvageFinishesASplit(t *testing.T) {
	f := newFixture(t)
	n, keys := f.found(1)[0], tallies(4)
	f.addToEach(n, keys, 1)
	f.eventually("a membership", func() bool { return n.Membership().Revision > 0 })
	f.kill(n)
	var before *pb.Membership
	f.editIdentity(n.cfg, func(id *wire.Identity) { before = id.Membership })
	f.editIdentity(n.cfg, func(id *wire.Identity) { nodes.Double(id.Membership) })
	f.salvages(n, 4, keys, 1)

	// The reverse: the shards have split, and the node has recorded nothing of it.
	f.editIdentity(n.cfg, func(id *wire.Identity) { id.Membership = before })
	n = f.restart(n)
	f.split(n)
	f.kill(n)
	f.editIdentity(n.cfg, func(id *wire.Identity) { id.Membership, id.Replicas = before, []uint32{0, 1, 2} })
	f.salvages(n, 4, keys, 1)
}

// salvages checks that a stopped node's directory has each tally, in its shard of a layout.
func (f *fixture) salvages(n *Node, shards int, keys []fsm.Key, want uint64) {
	f.Helper()
	remains, err := salvage.Read([]string{n.cfg.DataDir}, n.cfg.Rules)
	f.must(err)
	if len(remains.Shards) != shards+1 {
		f.Fatalf("salvaged %d data shards, want %d", len(remains.Shards)-1, shards)
	}
	for _, k := range keys {
		s := remains.Shards[fsm.Layout{Shards: shards}.ShardOf(k)]
		if !s.Whole {
			f.Fatalf("the shard of %s is not whole: %v", k, remains.Unreadable)
		}
		if rows := slices.Collect(s.State.Scan(tally.Tag.Prefix(), "")); len(rows) != 1 || rows[0].Key != k || tally.Count(rows[0].Data) != want {
			f.Errorf("the shard of %s has %v, want only that, with a count of %d", k, rows, want)
		}
	}
}

func TestShardsSettingOutlivesASplit(t *testing.T) {
	f := newFixture(t)
	n := f.found(1)[0]
	f.split(n)
	for _, shards := range []int{0, 2, 4} {
		cfg := f.config(0)
		cfg.Shards = shards
		f.start(cfg)
	}
	f.ready()
	f.calm()
	f.kill(n)
	for _, shards := range []int{1, 3, 8} {
		cfg := n.cfg
		cfg.Shards = shards
		f.refused(cfg, "the cluster has 4")
	}
}
