//go:build jepsen

package jepsen

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/test/rig"
)

type injector = func(*trial) (heal func() error, err error)

// lineUp returns the nodes that are present: a shard's leader, its other voters, and
// then the rest, as far as other faults let that be known.
func (t *trial) lineUp(shard int) []*rig.Node {
	nodes, status := shuffled(t.rng, t.present()), t.latest.Load()
	s := shardsOf(status)[shard]
	order := slices.Concat(t.nodesOf(status, s.Leader), shuffled(t.rng, t.nodesOf(status, s.Voters...)), nodes)
	slices.SortFunc(nodes, func(a, b *rig.Node) int { return slices.Index(order, a) - slices.Index(order, b) })
	return nodes
}

// A count says how many of a line-up to harm.
type count func(*trial) int

func one(*trial) int        { return 1 }
func majority(t *trial) int { return int(t.voters.Load())/2 + 1 }
func everyone(t *trial) int { return len(t.present()) }

func (t *trial) shards() int    { return len(t.latest.Load().Shards) }
func (t *trial) anyShard() int  { return t.rng.IntN(t.shards() + 1) }
func (t *trial) dataShard() int { return 1 + t.rng.IntN(t.shards()) }

func names(nodes []*rig.Node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.Name)
	}
	return list
}

func each(nodes []*rig.Node, do func(*rig.Node) error) (err error) {
	for _, n := range nodes {
		err = errors.Join(err, do(n))
	}
	return err
}

func kill(some count) injector {
	return func(t *trial) (func() error, error) {
		nodes := t.lineUp(t.anyShard())[:some(t)]
		t.begin(names(nodes)...)
		err := each(nodes, func(n *rig.Node) error { return t.sigkill(n.Process) })
		return func() error { return each(nodes, (*rig.Node).Start) }, err
	}
}

func (t *trial) sigkill(p *rig.Process) error {
	if !p.Running() {
		return fmt.Errorf("%s had exited already", p.Tail(3))
	}
	err := p.Kill()
	t.Evidence = fmt.Sprint(p.Wait())
	return err
}

func pause(some count) injector {
	return func(t *trial) (func() error, error) {
		nodes := t.lineUp(t.anyShard())[:some(t)]
		t.begin(names(nodes)...)
		err := each(nodes, func(n *rig.Node) error { return t.sigstop(n.Process, n.URL) })
		return func() error { return each(nodes, (*rig.Node).Cont) }, err
	}
}

func (t *trial) sigstop(p *rig.Process, url string) error {
	if err := p.Stop(); err != nil {
		return err
	}
	return t.awaitEffect(func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		if _, err := rig.Get(ctx, url+"/livez"); !errors.Is(err, context.DeadlineExceeded) {
			return "", errors.Join(errors.New("/livez does not hang"), err)
		}
		return "/livez hangs", nil
	})
}

// awaitExit waits for a node to end by itself.
func (t *trial) awaitExit(n *rig.Node) error {
	return t.await(effectLimit, func(context.Context) error {
		if n.Running() {
			return fmt.Errorf("%s is still running: %s", n.Name, n.Tail(10))
		}
		return nil
	})
}

// awaitLoudExit waits for a node to fail, with last words that name the trouble
// and say what to do.
func (t *trial) awaitLoudExit(n *rig.Node, phrases ...string) error {
	if err := t.awaitExit(n); err != nil {
		return err
	}
	_, words, _ := strings.Cut(strings.TrimSpace(n.Tail(1)), "\n")
	for _, phrase := range phrases {
		if n.Wait() == nil || !strings.Contains(words, phrase) {
			return fmt.Errorf("it ended (%v) without saying %q: %s", n.Wait(), phrase, n.Tail(5)) //nolint:errorlint // it may be nil
		}
	}
	t.Evidence = strings.ReplaceAll(words, t.Dir, "…")
	return nil
}

// revive returns the healing of a fault that ends a node.
func revive(n *rig.Node, points ...faultpoint.Point) func() error {
	return func() (err error) {
		for _, p := range points {
			err = errors.Join(err, hooksOf(n).disarm(p))
		}
		return errors.Join(err, hooksOf(n).set(faultpoint.SnapshotBytes, snapshotBytes), n.Restart())
	}
}

// hurrySnapshots has a node take one after every few entries.
func hurrySnapshots(n *rig.Node) error { return hooksOf(n).set(faultpoint.SnapshotBytes, 8<<10) }

func crashAt(point faultpoint.Point) injector {
	return func(t *trial) (heal func() error, err error) {
		shard := t.dataShard()
		nodes := t.lineUp(shard)
		n := nodes[0]
		t.begin(n.Name)
		switch point {
		case faultpoint.MidSnapshot, faultpoint.MidCompaction:
			err = errors.Join(hooksOf(n).arm(point), hurrySnapshots(n))
		case faultpoint.MidInstall:
			err = errors.Join(n.Kill(), t.outrun(shard, nodes[1:min(int(t.voters.Load()), len(nodes))]), hooksOf(n).arm(point), n.Start())
		default:
			err = hooksOf(n).arm(point)
		}
		if err = errors.Join(err, t.awaitExit(n), hooksOf(n).hit(point)); err == nil {
			t.Evidence = fmt.Sprint("reached the point; ", n.Wait())
		}
		return revive(n, point), err
	}
}

// outrun has nodes compact a shard's log until one that is down will need a snapshot.
func (t *trial) outrun(shard int, nodes []*rig.Node) error {
	const snapshots = 4
	return errors.Join(each(nodes, hurrySnapshots), each(nodes, func(n *rig.Node) error {
		want := math.Inf(1)
		return t.await(effectLimit, func(ctx context.Context) error {
			metrics, err := rig.Scrape(ctx, n.OpsURL)
			taken := metrics[fmt.Sprintf(`lobbynode_raft_snapshots_total{shard="%d"}`, shard)]
			if err == nil {
				want = min(want, taken+snapshots)
			}
			if taken < want {
				return errors.Join(fmt.Errorf("%s takes too few snapshots", n.Name), err)
			}
			return nil
		})
	}), each(nodes, func(n *rig.Node) error { return hooksOf(n).set(faultpoint.SnapshotBytes, snapshotBytes) }))
}

// diverge corrupts one replica's memory. That node must stop, and the others serve on.
func diverge(leader bool) injector {
	return func(t *trial) (func() error, error) {
		shard := t.dataShard()
		nodes, point := t.lineUp(shard), faultpoint.Diverge+faultpoint.Point(fmt.Sprint(shard))
		if !leader {
			nodes[0], nodes[1] = nodes[1], nodes[0]
		}
		odd := hooksOf(nodes[0])
		// A snapshot would keep the wrong state, which is for [divergeInSnapshot].
		err := odd.set(faultpoint.SnapshotBytes, math.MaxInt32)
		t.sleep(200 * time.Millisecond)
		t.begin(nodes[0].Name)
		err = errors.Join(err, odd.arm(point), t.awaitLoudExit(nodes[0], "state differs", "restart"))
		return revive(nodes[0], point), errors.Join(err, each(nodes[1:], func(n *rig.Node) error {
			return t.await(recoveryLimit, n.WaitReady)
		}))
	}
}

// divergeInSnapshot has a replica save its wrong state before it notices. A restart then
// cures nothing: the node must stop again, and following its advice must work.
func divergeInSnapshot(t *trial) (func() error, error) {
	if err := t.awaitSettled(); err != nil {
		return nil, err
	}
	shard := t.dataShard()
	n, point := t.lineUp(shard)[1], faultpoint.Diverge+faultpoint.Point(fmt.Sprint(shard))
	odd := hooksOf(n)
	t.begin(n.Name)
	err := errors.Join(odd.arm(faultpoint.Unnoticed), odd.arm(point),
		t.await(effectLimit, func(context.Context) error { return odd.hit(faultpoint.Unnoticed) }),
		t.outrun(shard, []*rig.Node{n}), n.Kill(), odd.reset())
	for range 2 {
		err = errors.Join(err, n.Start(), t.awaitLoudExit(n, "state differs", "start it as a new node"))
	}
	return func() error { return t.rebuilt(n) }, errors.Join(err, n.Wipe(), n.Start(), t.awaitReplicas(n))
}

// jumpClock sets every node's wall clock wrong, each by a different amount, so
// that it jumps again at any election.
func jumpClock(by time.Duration) injector {
	return func(t *trial) (func() error, error) {
		const point = faultpoint.WallSkew
		t.begin(names(t.Nodes)...)
		err := each(t.Nodes, func(n *rig.Node) error { return hooksOf(n).set(point, int64(by)*(1+t.rng.Int64N(100))) })
		return func() error {
			return errors.Join(t.awaitEffect(func(context.Context) (string, error) {
				if !slices.ContainsFunc(t.Nodes, func(n *rig.Node) bool { return hooksOf(n).hit(point) == nil }) {
					return "", errors.New("no node has read its clock")
				}
				return "entries were misdated", nil
			}), each(t.Nodes, func(n *rig.Node) error {
				return errors.Join(hooksOf(n).disarm(point), hooksOf(n).disarm(point+faultpoint.Hit))
			}))
		}, err
	}
}
