package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/lobbynode/lobbynode/test/rig"
)

// growth measures lobbynode alone, as its players and nodes multiply.
type growth struct {
	common
	parts                         []string
	nodes, fit, check             []int
	small, large, lapsing, living int
	shards, rate                  int
	calls, instances              int
	release                       string
	lease, renew                  time.Duration

	found findings
}

// findings are the JSON file. A part that has not run, or has failed, is absent.
type findings struct {
	Machine  string           `json:"machine"`
	Calls    []callCost       `json:"calls,omitempty"`
	Control  []journeyEntries `json:"control,omitempty"`
	Nodes    []clusterCost    `json:"nodes,omitempty"`
	Lapse    *lapse           `json:"lapse,omitempty"`
	Players  []playersCost    `json:"players,omitempty"`
	Snapshot *snapshot        `json:"snapshot,omitempty"`
	Split    *split           `json:"split,omitempty"`
	Sockets  *socketsCost     `json:"sockets,omitempty"`
	Sizing   *sizing          `json:"sizing,omitempty"`
}

func measureGrowth(args []string) error {
	parts := []string{"calls", "control", "nodes", "lapse", "players", "snapshot", "split", "sockets"}
	g := &growth{parts: parts, nodes: []int{3, 6, 9}, fit: []int{5000, 30_000}, check: []int{10_000, 50_000}}
	flags := g.flags("versus growth", "bin/growth.json")
	flags.Func("parts", "run only these `parts`, with commas between: "+strings.Join(parts, ", "), choose(&g.parts, parts))
	flags.Func("nodes", "`numbers` of nodes to compare (default 3,6,9)", numbers(&g.nodes, members, 15))
	flags.Func("fit", "the two `numbers` of players in sockets from which sizing is projected (default 5000,30000)", numbers(&g.fit, partySize, 150_000))
	flags.Func("check", "`numbers` of players whose CPU it must predict (default 10000,50000)", numbers(&g.check, partySize, 150_000))
	flags.StringVar(&g.release, "release", "bin/release/lobbynode", "the last release's `program`, for control")
	flags.IntVar(&g.shards, "shards", 9, "shards in nodes")
	flags.IntVar(&g.rate, "rate", 1000, "calls a second in nodes")
	flags.IntVar(&g.calls, "calls", 10_000, "calls of each kind that concerns a player or a room")
	flags.IntVar(&g.instances, "instances", 1000, "calls of each kind that concerns an instance")
	flags.IntVar(&g.small, "small", 100_000, "the smaller number of players")
	flags.IntVar(&g.large, "large", 1_000_000, "the larger, which is also that in snapshot and split")
	flags.IntVar(&g.lapsing, "lapsing", 100_000, "players whose leases lapse together")
	flags.IntVar(&g.living, "living", 1000, "players who must outlast the lapse, the snapshot and the split")
	flags.DurationVar(&g.lease, "lease", 15*time.Second, "their lease_ttl")
	flags.DurationVar(&g.renew, "renew", 5*time.Second, "how often they renew it")
	if err := errors.Join(g.parse(flags, args), g.validate()); err != nil {
		return err
	}
	if err := readJSON(g.out, &g.found); err != nil {
		return err
	}
	ctx, stop := g.begin()
	defer stop()
	err := g.measure(ctx)
	for _, section := range g.found.sections() {
		err = errors.Join(err, section.print(os.Stdout))
	}
	return err
}

func (g *growth) validate() error {
	sizes := slices.Sorted(slices.Values(slices.Concat(g.fit, g.check)))
	for _, n := range slices.Concat([]int{g.small, g.large, g.lapsing, g.living}, sizes) {
		if n < partySize || n%partySize != 0 {
			return fmt.Errorf("-small, -large, -lapsing, -living, -fit and -check must fill rooms of %d, and %d does not", partySize, n)
		}
	}
	switch {
	case len(g.fit) != 2 || len(slices.Compact(sizes)) != len(sizes):
		return errors.New("-fit takes two numbers, and no number may come twice in it and -check")
	case g.large <= g.small:
		return errors.New("-large must be above -small")
	case min(g.calls, g.instances) < 2*serialCalls:
		return fmt.Errorf("-calls and -instances must be at least %d", 2*serialCalls)
	case min(g.shards, g.rate) < 1 || min(g.lease, g.renew) <= 0:
		return errors.New("-shards, -rate, -lease and -renew must be above zero")
	}
	return nil
}

// measure goes on after a part fails, and saves after each.
func (g *growth) measure(ctx context.Context) (failures error) {
	for _, stage := range []struct {
		parts []string
		run   func(context.Context) error
	}{
		{[]string{"calls"}, g.costCalls},
		{[]string{"control"}, g.countJourneys},
		{[]string{"nodes"}, g.costNodes},
		{[]string{"lapse"}, g.lapseTogether},
		{[]string{"players", "snapshot"}, g.growPlayers},
		{[]string{"split"}, g.splitPlayers},
		{[]string{"sockets"}, g.costSockets},
	} {
		if !slices.ContainsFunc(stage.parts, g.wants) || ctx.Err() != nil {
			continue
		}
		name := strings.Join(stage.parts, " and ")
		log.Print(name)
		g.doing = name
		if err := stage.run(ctx); err != nil {
			log.Printf("  failed: %v", err)
			failures = errors.Join(failures, fmt.Errorf("%s failed", name))
		}
		failures = errors.Join(failures, g.save())
	}
	return errors.Join(failures, context.Cause(ctx))
}

func (g *growth) wants(part string) bool { return slices.Contains(g.parts, part) }

func (g *growth) save() error {
	g.found.Machine, g.found.Sizing = g.machine, g.found.project()
	return writeJSON(g.out, g.found)
}

// growthGame lets rooms wait for ever.
func growthGame(lease time.Duration) string {
	return fmt.Sprintf("[lobby]\nlease_ttl = \"%dms\"\nwait_timeout = \"0s\"\n", lease.Milliseconds())
}

// onCluster does some work on a new cluster, and fails if that has an election.
func (g *growth) onCluster(ctx context.Context, nodes, shards int, game string, work func(*lobby) error) error {
	return g.onAnyCluster(ctx, nodes, shards, game, func(l *lobby) error {
		return steadily(ctx, l, func() error { return work(l) })
	})
}

// onAnyCluster is [growth.onCluster] for work in which leaders may change.
func (g *growth) onAnyCluster(ctx context.Context, nodes, shards int, game string, work func(*lobby) error) error {
	return g.inDir(ctx, func(dir string) error {
		l, err := g.openLobby(ctx, rig.Config{Dir: dir, Nodes: make([]rig.Spec, nodes), Shards: shards, Game: game}, overSocket)
		if err != nil {
			return err
		}
		return errors.Join(work(l), l.close())
	})
}
