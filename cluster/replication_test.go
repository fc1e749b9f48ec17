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
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/cluster/routing"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/shard/tally"
)

var one, two = tally.In(testLayout, 1), tally.In(testLayout, 2)

// keepCalling calls work from several goroutines until the returned function is called.
func keepCalling(workers int, work func()) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for !stopped.Load() {
				work()
			}
		})
	}
	return sync.OnceFunc(func() {
		stopped.Store(true)
		wg.Wait()
	})
}

func TestCallsAcrossShardsApplyOnceThroughLeaderLoss(t *testing.T) {
	f := newFixture(t)
	f.found(3)
	router := f.start(f.config(0))

	var mu sync.Mutex
	var answers []uint64
	answered := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(answers)
	}
	stop := keepCalling(16, func() {
		count := f.add(router, one, &tally.Add{Then: two.ID()})
		mu.Lock()
		defer mu.Unlock()
		answers = append(answers, count)
	})
	defer stop()
	progress := func() {
		goal := answered() + 50
		f.eventually("calls to go through", func() bool { return answered() >= goal })
	}
	for _, g := range []fsm.Shard{1, 2, 1} {
		progress()
		leader := f.leader(g)
		f.kill(leader)
		progress()
		f.restart(leader)
	}
	stop()

	slices.Sort(answers)
	for i, count := range answers {
		if count != uint64(i+1) {
			t.Fatalf("answer %d is %d: a call was lost or repeated", i+1, count)
		}
	}
	for _, g := range f.settled().Shards[1:] {
		if got := g.Gauges[tally.Total]; got != len(answers) {
			t.Errorf("shard %d counted %d of %d calls", g.Shard, got, len(answers))
		}
	}
}

func TestReadsSeeEveryAcknowledgedWrite(t *testing.T) {
	f := newFixture(t)
	f.found(3)
	leader := f.leader(1)
	writer := f.other(leader)
	reader := f.other(leader, writer)

	var floor atomic.Uint64 // the highest count that anyone has been told
	raise := func(n uint64) {
		for old := floor.Load(); old < n && !floor.CompareAndSwap(old, n); {
			old = floor.Load()
		}
	}
	defer keepCalling(2, func() { raise(f.add(writer, one, &tally.Add{})) })()
	defer keepCalling(4, func() {
		want := floor.Load()
		got := f.count(reader, one)
		if got < want {
			t.Errorf("read %d after %d had been seen", got, want)
		}
		raise(got)
	})()
	f.eventually("writes", func() bool { return floor.Load() > 50 })
	f.kill(leader)
	goal := floor.Load() + 50
	f.eventually("writes under the next leader", func() bool { return floor.Load() > goal })
}

func TestLeaderWithoutQuorumAnswersNothing(t *testing.T) {
	f := newFixture(t)
	f.found(3)
	leader := f.leader(1)
	f.kill(f.other(leader))
	f.kill(f.other(leader))

	ctx, cancel := context.WithTimeout(f.ctx, 200*time.Millisecond)
	defer cancel()
	if _, err := leader.Get(ctx, one); !errors.Is(err, routing.ErrUnavailable) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Get: %v", err)
	}
	renewed := make(chan error, 1)
	leader.RenewInPassing(routing.Passing{Key: one, Deadline: time.Now().Add(300 * time.Millisecond), Done: func(err error) { renewed <- err }})
	if err := <-renewed; !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("RenewInPassing: %v", err)
	}
	f.says(leader.Ready(ctx), "shards [0 1 2] are not ready")
	s := leader.Status(f.ctx)
	for _, n := range s.Nodes {
		if n.Alive != (n.ID == leader.ID()) {
			t.Errorf("node %+v", n)
		}
	}
	if len(s.Nodes) != 3 || len(s.Shards[1].Voters) != 3 || len(s.Shards[1].Replicas) != 1 {
		t.Errorf("status %+v", s)
	}
}

func TestRenewalsThatShareARequestGetTheirOwnAnswers(t *testing.T) {
	f := newFixture(t)
	n := f.found(1)[0]
	f.add(n, two, &tally.Add{Ttl: int64(time.Hour)})
	gone, cancel := context.WithCancel(f.ctx)
	cancel()
	var callers sync.WaitGroup
	for i := range 1024 { // several requests' worth
		callers.Go(func() {
			k, epoch := []fsm.Key{two, two + fsm.Key(fmt.Sprint(i))}[i%2], uint64(1+i%3)
			if i%5 == 0 {
				_, _, _ = n.Renew(gone, k, epoch) // Their leaving must not fail the others.
			} else if row, ok, err := n.Renew(f.ctx, k, epoch); err != nil || row.Key != k || ok != (k == two && epoch == 1) {
				t.Errorf("renewing %s in epoch %d gave %s, %v, %v", k, epoch, row.Key, ok, err)
			}
		})
	}
	callers.Wait()
}

func TestUnhurriedRenewalsShareEntries(t *testing.T) {
	f := newFixture(t)
	n := f.found(1)[0]
	f.add(n, two, &tally.Add{Ttl: int64(time.Hour)})
	began, times := time.Now(), make([]fsm.Time, 200)
	var callers sync.WaitGroup
	for i := range times {
		callers.Go(func() {
			time.Sleep(time.Duration(i) * 2 * time.Millisecond)
			row, ok, err := n.RenewUnhurried(f.ctx, two, 1)
			if times[i] = row.Renewed; err != nil || !ok || row.Renewed != row.ReadAt {
				t.Errorf("RenewUnhurried: %+v, %v, %v", row, ok, err)
			}
		})
	}
	callers.Wait()
	slices.Sort(times)
	if entries, most := len(slices.Compact(times)), 1+int(time.Since(began)/(50*time.Millisecond)); entries > most {
		t.Errorf("the renewals took %d entries, want at most %d", entries, most)
	}
}

func TestARenewalInPassingIsInTheLogWhenItIsDone(t *testing.T) {
	f := newFixture(t)
	n := f.found(1)[0]
	renew := func(epoch uint64) {
		done := make(chan error, 1)
		n.RenewInPassing(routing.Passing{Key: two, Epoch: epoch, Deadline: time.Now().Add(time.Minute), Done: func(err error) { done <- err }})
		f.must(<-done)
	}
	renew(1) // A shard with no deadline has no entries to ride on.
	f.add(n, two, &tally.Add{Ttl: int64(time.Hour)})
	var last fsm.Time
	for i, epoch := range []uint64{1, 2, 1} {
		renew(epoch)
		row, err := n.Get(f.ctx, two)
		if f.must(err); (row.Renewed > last) != (epoch == 1) {
			t.Errorf("renewal %d, in epoch %d, took the lease from %d to %d", i, epoch, last, row.Renewed)
		}
		last = row.Renewed
	}
}

func TestLeaseLapsesOnAnIdleShardUnlessRenewed(t *testing.T) {
	f := newFixture(t)
	n := f.found(1)[0]
	f.add(n, two, &tally.Add{Ttl: int64(time.Hour)})
	if row, ok, err := n.Renew(f.ctx, two, 1); err != nil || !ok || row.Renewed != row.ReadAt {
		t.Errorf("Renew: %+v, %v, %v", row, ok, err)
	}
	if row, ok, err := n.Renew(f.ctx, two, 2); err != nil || ok || !row.Exists() {
		t.Errorf("Renew with another epoch: %+v, %v, %v", row, ok, err)
	}

	const ttl = 600 * time.Millisecond
	began := time.Now()
	f.add(n, one, &tally.Add{Ttl: int64(ttl)})
	for row, err := range n.Watch(f.ctx, one) {
		if f.must(err); !row.Exists() {
			break
		}
	}
	if lasted := time.Since(began); lasted < ttl {
		t.Errorf("the lease lasted only %s", lasted)
	}
}

func TestRestartedNodeCatchesUpFromASnapshot(t *testing.T) {
	f := newFixture(t)
	f.found(3, func(c *Config) { c.limits.SnapshotBytes, c.Registry = 64<<10, prometheus.NewRegistry() })
	absent := f.other(f.leader(1))
	f.kill(absent)
	const calls = 150
	for range calls {
		f.add(f.running()[0], one, &tally.Add{Ballast: make([]byte, 16<<10)})
	}
	returned := f.restart(absent)
	f.settled()

	sent := 0.0
	for _, n := range f.running() {
		sent += f.metric(n, "lobbynode_raft_snapshots_sent_total")
	}
	if sent == 0 {
		t.Error("the log was not compacted, so no snapshot was needed")
	}

	// The whole cluster comes back from snapshots and logs, at new addresses.
	nodes := f.running()
	for _, n := range nodes {
		f.kill(n)
	}
	for _, n := range nodes {
		f.restart(n)
	}
	if got := f.count(f.running()[0], one); got != calls {
		t.Errorf("counted %d of %d", got, calls)
	}
	f.settled()

	f.kill(f.running()[slices.Index(nodes, returned)])
	f.must(os.RemoveAll(filepath.Join(returned.dir.ReplicaPath(1), "snapshots")))
	f.add(f.running()[0], one, &tally.Add{})
	f.refused(returned.cfg, "shard 1", "nor a snapshot", "as a new node")
}

func TestScanMergesShardsInKeyOrder(t *testing.T) {
	f := newFixture(t)
	n := f.found(1)[0]
	router := f.start(f.config(0))
	var want []fsm.Key
	var adds sync.WaitGroup
	for i := range 300 {
		k := tally.Tag.Key(fmt.Sprintf("%03d", i))
		want = append(want, k)
		adds.Go(func() { f.add(n, k, &tally.Add{Ballast: make([]byte, i*100)}) })
	}
	adds.Wait()

	scan := func(prefix, after fsm.Key) (keys []fsm.Key) {
		for row, err := range router.Scan(f.ctx, prefix, after) {
			f.must(err)
			keys = append(keys, row.Key)
		}
		return keys
	}
	if got := scan(tally.Tag.Prefix(), ""); !slices.Equal(got, want) {
		t.Errorf("all: %q", got)
	}
	if got := scan(tally.Tag.Key("1"), want[149]); !slices.Equal(got, want[150:200]) {
		t.Errorf("sub-row: %q", got)
	}
	if got := scan("z/", ""); got != nil {
		t.Errorf("none: %q", got)
	}
}

func TestOverloadShedsOnlyNewCalls(t *testing.T) {
	f := newFixture(t)
	const limit = 4
	n := f.found(1, func(c *Config) { c.limits.Pending, c.Registry = limit, prometheus.NewRegistry() })[0]
	router := f.start(f.config(0))

	ctx, giveUp := context.WithCancel(f.ctx)
	defer giveUp()
	var held sync.WaitGroup
	for range limit {
		held.Go(func() {
			if _, err := router.Call(ctx, tally.Call(one, &tally.Add{Park: true})); !errors.Is(err, routing.ErrUnavailable) {
				t.Errorf("a parked call ended with %v", err)
			}
		})
	}
	f.eventually("the calls to be held", func() bool { return f.count(n, one) == limit })

	for _, via := range []*Node{n, router} {
		if _, err := via.Call(f.ctx, tally.Call(one, &tally.Add{})); !errors.Is(err, routing.ErrOverloaded) {
			t.Errorf("a call past the limit: %v", err)
		}
	}
	idempotent := tally.Call(one, &tally.Add{})
	idempotent.Call.Idempotent = true
	_, err := router.Call(f.ctx, idempotent)
	f.must(err)
	_, _, err = router.Renew(f.ctx, one, 1)
	f.must(err)
	if got := f.add(router, two, &tally.Add{Then: one.ID()}); got != limit+2 {
		t.Errorf("counted %d, want the parked calls, the idempotent one and the delivery", got)
	}

	giveUp()
	held.Wait()
	f.eventually("departed callers to free their places", func() bool {
		_, err := n.Call(f.ctx, tally.Call(one, &tally.Add{}))
		return err == nil
	})
	if shed := f.metric(n, "lobbynode_raft_overloaded_total"); shed < 2 {
		t.Errorf("counted %v refusals", shed)
	}
}

func TestUnusableRequestsAreRefusedAtOnce(t *testing.T) {
	f := newFixture(t)
	n := f.found(1)[0]
	if _, err := n.Call(f.ctx, tally.Call(one, &tally.Add{Ballast: make([]byte, routing.MaxCallBytes)})); !errors.Is(err, routing.ErrTooLarge) {
		t.Errorf("a huge call: %v", err)
	}
	if _, err := n.Get(f.ctx, fsm.Key(make([]byte, routing.MaxKeyBytes+1))); !errors.Is(err, routing.ErrTooLarge) {
		t.Errorf("a huge key: %v", err)
	}
	var err error
	for _, err = range n.Scan(f.ctx, "", fsm.Key(make([]byte, routing.MaxKeyBytes+1))) {
		break
	}
	f.says(err, "a key of")
	_, err = n.Call(f.ctx, fsm.NewEnvelope(one, &tally.Add{}, nil))
	f.says(err, "origin")
	if got := f.add(n, one, &tally.Add{Ballast: make([]byte, routing.MaxCallBytes-1024)}); got != 1 {
		t.Errorf("a call just within the limit counted %d", got)
	}
}

func TestLeadersAloneWorkAndReport(t *testing.T) {
	f := newFixture(t)
	var leading [3]atomic.Int32
	var events atomic.Int32
	nodes := f.found(3, func(c *Config) {
		c.OnEvent = func(fsm.Event) { events.Add(1) }
		c.Lead = func(ctx context.Context, g fsm.Shard) {
			leading[g].Add(1)
			defer leading[g].Add(-1)
			<-ctx.Done()
		}
	})
	each := func(want int32) func() bool {
		return func() bool {
			return leading[0].Load() == want && leading[1].Load() == want && leading[2].Load() == want
		}
	}
	for range 5 {
		f.add(nodes[0], one, &tally.Add{Then: two.ID()})
	}
	f.settled()
	if got := events.Load(); got == 0 || got > 10 { // An election may lose some.
		t.Errorf("10 adds gave %d events", got)
	}
	f.eventually("gauges to count everything once", func() bool {
		return nodes[0].Poll(t.Context()).Gauges[tally.Total] == 10
	})

	f.kill(f.leader(1))
	f.eventually("one leader's work in each shard", each(1))
	f.kill(f.running()[0])
	f.eventually("the work to end with the quorum", each(0))
}
