package cluster

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/shard/tally"
)

func (f *fixture) awaitCount(w *watch.Watcher, want uint64) {
	f.Helper()
	f.eventually(fmt.Sprintf("the row to reach %d", want), func() bool {
		s := w.Latest()
		return s != nil && tally.Count(s.Row.Data) == want
	})
}

func TestSubscriberMissesNothingThroughChurnAndLeaderLoss(t *testing.T) {
	f := newFixture(t)
	f.found(3)
	leader := f.leader(1)
	n := f.other(leader)

	var w atomic.Pointer[watch.Watcher]
	var newest atomic.Uint64
	w.Store(n.Subscribe(one, func() {
		if w := w.Load(); w != nil {
			if version := w.Latest().Row.Version; newest.Swap(version) >= version && version > 0 {
				t.Errorf("version %d came twice or late", version)
			}
		}
	}))
	neighbour := one + "x"
	for testLayout.ShardOf(neighbour) != 1 {
		neighbour += "x"
	}
	// Each edit abandons a request, whose reply may be on its way with news.
	stop := keepCalling(1, func() {
		passing := n.Subscribe(neighbour, func() {})
		f.count(n, one)
		passing.Stop()
	})
	defer stop()
	for i := range 40 {
		if i == 20 {
			f.kill(leader)
		}
		f.awaitCount(w.Load(), f.add(n, one, &tally.Add{}))
	}
}

func TestWatchSurvivesFailover(t *testing.T) {
	f := newFixture(t)
	f.found(3)
	leader := f.leader(1)
	n := f.other(leader)
	shared := n.Subscribe(one, func() {})
	defer shared.Stop()

	want := uint64(0) // It begins absent.
	for row, err := range n.Watch(f.ctx, one) {
		f.must(err)
		if got := tally.Count(row.Data); got != want || row.Exists() != (want > 0) {
			t.Fatalf("saw %d, want %d", got, want)
		}
		if want >= 9 {
			break
		}
		if want == 3 {
			f.kill(leader)
		}
		for range 3 { // The watcher is busy, so it sees only the last.
			want = f.add(n, one, &tally.Add{})
		}
		f.awaitCount(shared, want)
	}
}

func TestWaitingWatchersFollowTheNextLeader(t *testing.T) {
	f := newFixture(t)
	f.found(3)
	leader := f.leader(1)
	var watching, done sync.WaitGroup
	for _, n := range []*Node{f.other(leader), f.start(f.config(0))} {
		watching.Add(1)
		done.Go(func() {
			for row, err := range n.Watch(f.ctx, one) {
				if err != nil {
					t.Error(err)
				}
				if row.Exists() {
					return
				}
				watching.Done()
			}
		})
	}
	watching.Wait()
	f.kill(leader)
	f.add(f.running()[0], one, &tally.Add{})
	done.Wait()
}

func TestSetHearsOfEachOfManyRows(t *testing.T) {
	f := newFixture(t)
	n := f.found(1)[0]
	set := watch.NewSet(n)
	defer set.Close()
	take := func(want int) map[fsm.Key]uint64 {
		counts := map[fsm.Key]uint64{}
		for len(counts) < want {
			select {
			case <-set.Changed():
			case <-f.ctx.Done():
				t.Fatalf("heard of %d rows of %d", len(counts), want)
			}
			for _, state := range set.Take() {
				counts[state.Row.Key] = tally.Count(state.Row.Data)
			}
		}
		return counts
	}
	const rows = 6000 // several requests' worth for each shard
	row := func(i int) fsm.Key { return one + fsm.Key(fmt.Sprint(i)) }
	for i := range rows {
		set.Add(row(i))
	}
	take(rows)

	set.Drop(row(1))
	f.add(n, row(1), &tally.Add{})
	f.add(n, row(2), &tally.Add{})
	if got := take(1); len(got) != 1 || got[row(2)] != 1 {
		t.Errorf("heard of %v", got)
	}
}

func TestNodeOfFormat1CanWatchARow(t *testing.T) {
	f := newFixture(t)
	leader := f.found(1)[0]
	old := f.start(f.config(0))
	f.ready()
	next := func(last *wire.Reply) *wire.Reply {
		req := &wire.Next{Key: []byte(one), Version: last.GetRow().GetVersion(), Entries: last.GetEntries()}
		reply, err := old.router.Send(f.ctx, &wire.Request{Shard: 1, Kind: &wire.Request_Next{Next: req}})
		f.must(err)
		return reply
	}
	f.add(leader, one, &tally.Add{})
	f.add(leader, one, &tally.Add{})
	first := next(nil)

	var adding sync.WaitGroup
	defer adding.Wait()
	adding.Go(func() {
		f.add(leader, two, &tally.Add{}) // Meanwhile the request begins to wait.
		f.add(leader, one, &tally.Add{})
	})
	second := next(first)
	if tally.Count(first.Row.Data) != 2 || tally.Count(second.Row.Data) != 3 || second.Entries <= first.Entries {
		t.Errorf("got %v, and then %v", first, second)
	}
}
