//go:build jepsen

package jepsen

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/test/jepsen-lite/history"
)

const (
	// hold is how long a fault lasts, unless it says otherwise.
	hold = 3 * time.Second
	// calm is the time between one recovery and the next fault.
	calm = 700 * time.Millisecond
	// effectLimit is how long a fault may take to have its effect.
	effectLimit = 30 * time.Second
)

// A fault is a kind of harm.
type fault struct {
	kind, class string
	// inject does the harm, and returns the function that ends it. One or the
	// other must set the trial's Evidence.
	inject       func(*trial) (heal func() error, err error)
	needsSandbox bool
	// needsVoters means that it can have its effect only if no voter is missing.
	needsVoters bool
	// alone means that it times calls, which any other fault could hold up.
	alone bool
	// once means that it cannot be undone, and so is made only in the first pass.
	once bool
	hold time.Duration
}

// brief is the hold of a fault whose effect has been waited for already.
const brief = time.Second

func allFaults() []fault {
	faults := []fault{
		{kind: "kill-one", class: history.Node, inject: kill(one)},
		{kind: "kill-majority", class: history.Quorum, inject: kill(majority)},
		{kind: "kill-all", class: history.Quorum, inject: kill(everyone), hold: leaseTTL + time.Second},
		{kind: "pause-one", class: history.Node, inject: pause(one)},
		{kind: "pause-majority", class: history.Quorum, inject: pause(majority)},
		{kind: "power-cut-one", class: history.Node, inject: cutNodesPower(one), needsSandbox: true, hold: brief},
		{kind: "power-cut-majority", class: history.Quorum, inject: cutNodesPower(majority), needsSandbox: true, hold: brief},
		{kind: "power-cut-all", class: history.Quorum, inject: cutNodesPower(everyone), needsSandbox: true, hold: brief},
		{kind: "disk-full", class: history.Node, inject: fillDisk, hold: brief},
		{kind: "disk-slow", class: history.Node, inject: slowDisk},
		{kind: "disks-stall", class: history.Quorum, inject: stallEveryDisk, needsVoters: true, alone: true, hold: brief},
		{kind: "leader-stalls", class: history.Node, inject: stallLeader, needsVoters: true, alone: true, hold: brief},
		{kind: "election-timeout", class: history.Node, inject: raiseTimeout, needsVoters: true, alone: true, hold: brief},
		{kind: "disk-hung", class: history.Node, inject: hangDisk, hold: brief},
		{kind: "torn-write", class: history.Node, inject: tearWrite, hold: brief},
		{kind: "torn-log-tail", class: history.Node, inject: damage(logFiles, tearLastEntry), hold: brief},
		{kind: "truncated-log", class: history.Node, inject: damage(logFiles, truncate), hold: brief},
		{kind: "damaged-snapshot", class: history.Node, inject: damage("snapshots/*/state.bin", flipBit), hold: brief},
		{kind: "damaged-snapshot-meta", class: history.Node, inject: damage("snapshots/*/meta.json", truncate), hold: brief},
		{kind: "diverged-leader", class: history.Node, inject: diverge(true), hold: brief, needsVoters: true},
		{kind: "diverged-follower", class: history.Node, inject: diverge(false), hold: brief, needsVoters: true},
		{kind: "split", class: history.Quorum, inject: splitAtRandom, hold: brief, needsVoters: true, once: true},

		{kind: "isolate-leader", class: history.Link, inject: partition(isolated), needsSandbox: true},
		{kind: "halves", class: history.Link, inject: partition(halves), needsSandbox: true},
		{kind: "bridge", class: history.Link, inject: partition(bridged), needsSandbox: true},
		{kind: "one-way", class: history.Link, inject: partition(oneWay), needsSandbox: true},
		{kind: "flapping", class: history.Link, inject: flap, needsSandbox: true, hold: 5 * time.Second},
		{kind: "long-partition", class: history.Link, inject: partitionForLong, needsSandbox: true, hold: 62 * time.Second},
		{kind: "delay", class: history.Link, inject: delay, needsSandbox: true},
		{kind: "loss", class: history.Link, inject: lose, needsSandbox: true},

		{kind: "agent-cut", class: history.Agent, inject: againstAgent(cutAgent), needsSandbox: true},
		{kind: "agent-lost", class: history.Agent, inject: againstAgent(loseAgent), needsSandbox: true, hold: brief},
		{kind: "agent-kill", class: history.Agent, inject: againstAgent(killAgent)},
		{kind: "agent-pause", class: history.Agent, inject: againstAgent(pauseAgent)},
		{kind: "agent-power-cut", class: history.Game, inject: cutHostPower, needsSandbox: true, hold: brief},
		{kind: "agent-disk-full", class: history.Game, inject: fillHostDisk, needsSandbox: true, alone: true, hold: brief},
		{kind: "game-kill", class: history.Game, inject: killGame, hold: brief},
		{kind: "clock-forward", class: history.Clock, inject: jumpClock(+time.Hour)},
		{kind: "clock-back", class: history.Clock, inject: jumpClock(-time.Hour)},

		{kind: "add-nodes", class: history.Membership, inject: addNodes(2), hold: brief},
		{kind: "remove-nodes", class: history.Membership, inject: removeNodes, hold: brief},
		{kind: "five-voters", class: history.Membership, inject: setVoters(5), hold: brief},
		{kind: "three-voters", class: history.Membership, inject: setVoters(3), hold: brief},
		{kind: "wipe-node", class: history.Membership, inject: wipeNode, hold: brief},
		{kind: "diverged-snapshot", class: history.Membership, inject: divergeInSnapshot, hold: brief},
		{kind: "replace-node", class: history.Membership, inject: replaceNode, hold: brief},
		{kind: "late-return", class: history.Membership, inject: returnLate, hold: brief},
		{kind: "lose-zone", class: history.Membership, inject: loseZone, hold: brief},
	}
	for _, point := range []faultpoint.Point{
		faultpoint.BeforeAppend, faultpoint.AfterAppend, faultpoint.AfterCommit, faultpoint.BeforeDelivery,
		faultpoint.AfterDelivery, faultpoint.MidSnapshot, faultpoint.MidCompaction, faultpoint.MidInstall,
	} {
		faults = append(faults, fault{
			kind: "crash-" + string(point), class: history.Node, inject: crashAt(point), hold: brief, needsVoters: point == faultpoint.MidInstall,
		})
	}
	return faults
}

// choose returns the faults that a list names, or all if it is empty.
func choose(list string) (faults []fault, err error) {
	all := allFaults()
	for kind := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		i := slices.IndexFunc(all, func(f fault) bool { return f.kind == kind })
		if i < 0 {
			return nil, fmt.Errorf("-faults: there is no %q; the kinds are %s", kind, strings.Join(kinds(all), ", "))
		}
		faults = append(faults, all[i])
	}
	if faults == nil {
		return all, nil
	}
	return faults, nil
}

func kinds(faults []fault) (names []string) {
	for _, f := range faults {
		names = append(names, f.kind)
	}
	return names
}

func those(faults []fault, keep func(fault) bool) []fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !keep(f) })
}

func withoutSandbox(faults []fault) (possible []fault, leftOut []string) {
	return those(faults, func(f fault) bool { return !f.needsSandbox }), kinds(those(faults, func(f fault) bool { return f.needsSandbox }))
}

// makeFaults plays a cluster's first hand, and then more until the time is up or
// it fails to recover.
func (r *run) makeFaults(cluster string, faults []fault, duration time.Duration) {
	r.sleep(2 * time.Second)
	for pass := 0; pass == 0 || r.rec.Now() < duration; pass++ {
		for i, round := range deal(faults, random(r.seed, "deal", pass))[cluster] {
			left := duration - r.rec.Now()
			if pass > 0 && left <= 0 {
				return
			}
			if pass > 0 && len(faults) > 1 && slices.ContainsFunc(round.layered, func(f fault) bool { return f.long() && f.hold > left }) {
				continue
			}
			if !r.play(round, fmt.Sprint(pass, "/", i)) {
				return
			}
		}
		if faults = those(faults, func(f fault) bool { return !f.once }); len(faults) == 0 {
			return
		}
	}
}

// play makes a round's faults, and reports whether the cluster recovered from them.
func (r *run) play(round round, name string) (recovered bool) {
	if round.change == nil {
		defer r.sleep(calm)
		r.harm(round, name)
		return r.recover()
	}
	change := r.inject(*round.change, name)
	r.harm(round, name)
	// Service must be back as soon as the other faults end, whatever is still missing or moving.
	recovered = r.recover()
	change.finish()
	return recovered && change.Failure == "" && r.recover()
}

func (r *run) harm(round round, name string) {
	var trials []*trial
	for _, f := range round.layered {
		trials = append(trials, r.inject(f, name))
	}
	var alongside sync.WaitGroup
	alongside.Go(func() {
		for i, f := range round.alongside {
			if i > 0 {
				r.sleep(calm)
			}
			r.inject(f, name).finish()
		}
	})
	for i, t := range trials {
		if i > 0 {
			r.sleep(brief)
		}
		t.finish()
	}
	alongside.Wait()
}

// A trial is one occurrence of a fault.
type trial struct {
	*run
	history.Fault
	rng   *rand.Rand
	heal  func() error
	until time.Time
}

func (r *run) inject(f fault, round string) *trial {
	t := &trial{run: r, rng: random(r.seed, round, f.kind), Fault: history.Fault{Kind: f.kind, Class: f.class, Start: r.rec.Now()}}
	var err error
	t.heal, err = f.inject(t)
	t.note(err)
	t.until = time.Now().Add(cmp.Or(f.hold, hold))
	return t
}

// begin marks the moment of the harm, after any wait for a target.
func (t *trial) begin(target ...string) { t.Target, t.Start = strings.Join(target, ","), t.rec.Now() }

func (t *trial) finish() {
	if t.sleep(time.Until(t.until)); t.heal != nil {
		t.note(t.heal())
	}
	t.End = t.rec.Now()
	t.rec.Fault(t.Fault)
	t.t.Logf("%6.1fs %-22s %-12s %.120s", t.Start.Seconds(), t.Kind, t.Target, cmp.Or(t.Failure, t.Evidence))
}

func (t *trial) note(err error) {
	if err != nil {
		t.Failure = cmp.Or(t.Failure, err.Error())
	}
}

// awaitEffect waits for evidence, and keeps it.
func (t *trial) awaitEffect(look func(context.Context) (evidence string, err error)) error {
	return t.await(effectLimit, func(ctx context.Context) error {
		evidence, err := look(ctx)
		if err != nil {
			return fmt.Errorf("it did not take effect: %w", err)
		}
		t.Evidence = evidence
		return nil
	})
}
