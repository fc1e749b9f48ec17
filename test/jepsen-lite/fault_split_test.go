//go:build jepsen

package jepsen

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/test/jepsen-lite/history"
	"github.com/lobbynode/lobbynode/test/jepsen-lite/network"
	"github.com/lobbynode/lobbynode/test/jepsen-lite/report"
	"github.com/lobbynode/lobbynode/test/rig"
)

var splits = flag.Bool("splits", false, "run TestSplits, which takes a cluster from 2 shards on three nodes to 16 on six")

// splitSteps are the crash points of a split, in order.
var splitSteps = []faultpoint.Point{
	faultpoint.AfterDecision, faultpoint.BeforeFork, faultpoint.AfterFork, faultpoint.BeforeChild,
	faultpoint.MidBase, faultpoint.AfterBase, faultpoint.BeforeFinish,
}

func TestSplits(t *testing.T) {
	if !*splits {
		t.Skip("it takes minutes; give -splits")
	}
	if why := network.Unavailable(); why != nil && !network.Inside() {
		t.Fatalf("partitions need a sandbox: %v", why)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*overtime)
	defer cancel()
	if !network.Inside() {
		prepare(t)
		inSandbox(ctx, t, "-splits")
		return
	}
	net, err := network.New(slices.Concat(machineNames, agentNames)...)
	must(t, err)
	r, err := start(ctx, t, net, *outDir+"/splitting", *seed, inZones(net, binariesIn(*outDir)), func(c *rig.Config) { c.Shards = 2 })
	must(t, err)
	defer r.close()

	stopWorkloads := r.startWorkloads()
	r.sleep(5 * time.Second)
	for i, round := range splittingRounds() {
		// A split waits for moves, and a move for the voter that the round cuts off.
		if err := r.awaitSettled(); err != nil {
			t.Errorf("the cluster did not settle before round %d: %v", i, err)
			break
		}
		if !r.play(round, fmt.Sprint(i)) {
			break
		}
	}
	stopWorkloads()
	r.judge(settings(0), report.Page{Replay: fmt.Sprintf("make jepsen ARGS='-run TestSplits -splits -seed %d'", *seed)})
	if status := r.latest.Load(); len(status.Shards) != 16 || len(status.Nodes) != 6 {
		t.Errorf("the cluster ended with %d shards on %d nodes, want 16 on 6", len(status.Shards), len(status.Nodes))
	}
}

func splittingRounds() []round {
	named := func(list string) []fault {
		faults, _ := choose(list)
		return faults
	}
	split := func(inject injector) []fault {
		return []fault{{kind: "split", class: history.Quorum, inject: inject, hold: brief}}
	}
	grow := fault{kind: "add-nodes", class: history.Membership, inject: addNodes(3), hold: brief}
	return []round{
		{layered: split(splitCrashing(splitSteps...))},
		{change: &grow, layered: named("kill-one")},
		// The leader that is cut off comes back to a split that it knows nothing of.
		{layered: slices.Concat(named("isolate-leader"), split(splitCrashing(faultpoint.AfterFork, faultpoint.MidBase)))},
		{layered: named("power-cut-all")},
		{layered: slices.Concat(named("flapping"), split(splitWithoutOne)), alongside: named("agent-kill")},
		{layered: named("kill-majority,halves")},
	}
}

// splitAtRandom crashes the nodes at one step.
func splitAtRandom(t *trial) (func() error, error) { return splitCrashing(pick(t.rng, splitSteps))(t) }

// splitCrashing doubles the shards, while each node loses power, and starts again, the first
// time that it reaches each of some steps. It fails if no node reaches one of them.
func splitCrashing(steps ...faultpoint.Point) injector {
	return func(t *trial) (func() error, error) {
		nodes := t.present()
		t.begin(names(nodes)...)
		var err error
		for _, step := range steps {
			err = errors.Join(err, each(nodes, func(n *rig.Node) error { return hooksOf(n).arm(step) }))
		}
		reviving, stop := context.WithCancel(t.ctx)
		var revivers sync.WaitGroup
		failures := make([]error, len(nodes))
		for i, n := range nodes {
			revivers.Go(func() { failures[i] = t.keepReviving(reviving, n, steps) })
		}
		shards, splitErr := t.split()
		return func() error {
			err := errors.Join(t.awaitSplit(shards), t.awaitEffect(func(context.Context) (string, error) {
				var crashes []int
				for _, step := range steps {
					crashes = append(crashes, hits(nodes, step))
				}
				if i := slices.Index(crashes, 0); i >= 0 {
					return "", fmt.Errorf("no node has reached %s", steps[i])
				}
				return fmt.Sprintf("%d shards, after %v crashes at %v", shards, crashes, steps), nil
			}))
			for _, step := range steps {
				err = errors.Join(err, each(nodes, func(n *rig.Node) error { return hooksOf(n).disarm(step) }))
			}
			t.sleep(calm) // for a node that has just reached one to be gone
			stop()
			revivers.Wait()
			return errors.Join(err, errors.Join(failures...))
		}, errors.Join(err, splitErr)
	}
}

// hits counts how often nodes have reached some points.
func hits(nodes []*rig.Node, points ...faultpoint.Point) (count int) {
	for _, n := range nodes {
		for _, p := range points {
			if hooksOf(n).hit(p) == nil {
				count++
			}
		}
	}
	return count
}

// keepReviving starts a node again after each crash at one of the steps, and after no other exit.
func (t *trial) keepReviving(ctx context.Context, n *rig.Node, steps []faultpoint.Point) error {
	for revived, last := 0, false; !last; t.sleep(20 * time.Millisecond) {
		last = ctx.Err() != nil
		if running, crashes := n.Running(), hits([]*rig.Node{n}, steps...); !running && crashes > revived {
			revived = crashes
			if disk := t.disks[n.Name]; disk != nil {
				if err := errors.Join(disk.CutPower(), disk.RestorePower()); err != nil {
					return err
				}
			}
			if err := n.Start(); err != nil {
				return err
			}
		}
	}
	return nil
}

// splitWithoutOne keeps a node down until the others have compacted the fork out of their logs.
func splitWithoutOne(t *trial) (func() error, error) {
	parent := t.dataShard()
	nodes := t.lineUp(parent)
	voters := nodes[:t.voters.Load()]
	t.begin(voters[0].Name)
	comeBack, err := t.sendAway(voters[0]), voters[0].Stop()
	shards, splitErr := t.split()
	return func() error {
		err := errors.Join(t.awaitSplit(shards), voters[0].Kill(), t.outrun(parent, voters[1:]), voters[0].Start())
		comeBack()
		t.Evidence = fmt.Sprintf("%d shards, and shard %d has been compacted past its fork", shards, parent)
		return err
	}, errors.Join(err, splitErr)
}

// split returns the new count, once some node has said that the split is decided.
func (t *trial) split() (int, error) {
	req := &lobbyv1.SplitShardsRequest{Shards: 2 * int32(t.shards())}
	return int(req.Shards), t.await(2*rebuildLimit, func(ctx context.Context) error {
		doors := t.openDoors()
		if len(doors) == 0 {
			return errors.New("no node is running")
		}
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		_, err := t.doors[pick(t.rng, doors)].As(t.RootKey).Nodes().SplitShards(ctx, req)
		return err
	})
}

func (t *trial) awaitSplit(shards int) error {
	return t.awaitStatus(func(status *lobbyv1.GetStatusResponse) error {
		if len(status.Shards) != shards || status.Split != nil {
			return fmt.Errorf("the split into %d has not finished: there are %d shards, and %s", shards, len(status.Shards), status.UnsettledReason)
		}
		return nil
	})
}
