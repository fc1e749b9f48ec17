package e2e

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/test/rig"
)

var lopsided = flag.Bool("lopsided", false, "run TestLeadersAreTradedToSpreadMatching, which needs an idle machine")

const (
	duelQueues = 12
	duelShards = 4
)

// duels is three nodes, and two players for each of some modes.
type duels struct {
	*lobby
	modes   []string
	players []*client.Client
}

func (l *lobby) duels(modes []string) *duels {
	game := []string{longLeases, fleet("arena")}
	for _, mode := range modes {
		game = append(game, fmt.Sprintf("[mode.%s]\nfleets = ['arena']\nteam_size = 1\naccept_timeout = '5m'", mode))
	}
	l.apply(game...)
	return &duels{l, modes, l.crowd(2*len(modes), numbered)}
}

func shardOfMode(mode string) fsm.Shard {
	return fsm.Layout{Shards: duelShards}.ShardOf(key.Queue(mode, parties.Partition("", nil)))
}

// leaderOf returns the index of the node that leads a mode's queue.
func (l *lobby) leaderOf(mode string) int {
	leader, err := l.Leader(l.ctx, int(shardOfMode(mode)))
	l.check(err)
	return slices.Index(l.Nodes, leader)
}

func (d *duels) matchedSoFar() (byNode []float64) {
	for _, n := range d.Nodes {
		metrics, err := rig.Scrape(d.ctx, n.OpsURL)
		d.check(err)
		byNode = append(byNode, metrics.Sum("lobbynode_queue_wait_seconds_count"))
	}
	return byNode
}

// round makes one match in each mode, and returns how many tickets each node matched.
func (d *duels) round() []float64 {
	before := d.matchedSoFar()
	rooms := make([]string, len(d.players))
	for i, p := range d.players {
		rooms[i] = ask(d.lobby, p.Rooms().QuickPlay, &lobbyv1.QuickPlayRequest{Mode: d.modes[i/2]}).Room.Id
	}
	for _, id := range rooms {
		d.eventually(func() error { return unless(d.room(id).MatchId != "", "room %s has no match", id) })
	}
	for _, id := range rooms {
		d.closeRoom(id)
	}
	shares := d.matchedSoFar()
	for i := range shares {
		shares[i] -= before[i]
	}
	return shares
}

func TestEachNodeMatchesTheQueuesThatItLeads(t *testing.T) {
	l := start(t, 3, duelShards, rig.Spec{})
	var modes []string
	for i := range duelQueues {
		modes = append(modes, fmt.Sprint("mode", i))
	}
	d := l.duels(modes)
	// A round during which a leader changes is repeated.
	l.eventually(func() error {
		want := make([]float64, len(l.Nodes))
		for _, mode := range modes {
			want[l.leaderOf(mode)] += 2
		}
		shares := d.round()
		return unless(slices.Equal(shares, want), "the nodes matched %v tickets, and lead the queues of %v", shares, want)
	})
	l.goHome(d.players)
}

// The planner goes by the time that matching takes, which other work on the machine blurs.
func TestLeadersAreTradedToSpreadMatching(t *testing.T) {
	if !*lopsided {
		t.Skip("needs -lopsided")
	}
	l := start(t, 3, duelShards, rig.Spec{})
	l.patiently(func(ctx context.Context) error {
		_, err := l.WaitSettled(ctx)
		return err
	})
	d := l.duels(l.lopsidedModes())
	began, first := time.Now(), d.round()
	l.check(unless(slices.Max(first) > duelQueues, "the nodes matched %v tickets from the start", first))

	var shares []float64
	l.eventually(func() error {
		shares = d.round()
		return unless(slices.Max(shares) <= duelQueues, "the nodes still match %v tickets", shares)
	})
	t.Logf("the nodes matched %v tickets at first, and %v after %.1f s", first, shares, time.Since(began).Seconds())
	l.goHome(d.players)
}

// lopsidedModes puts four queues in each shard of a node that leads two, and two in each other shard.
func (l *lobby) lopsidedModes() (modes []string) {
	byShard := map[fsm.Shard][]string{}
	for i := range 100 {
		mode := fmt.Sprint("mode", i)
		byShard[shardOfMode(mode)] = append(byShard[shardOfMode(mode)], mode)
	}
	led := make([][]fsm.Shard, len(l.Nodes))
	for shard, modes := range byShard {
		node := l.leaderOf(modes[0])
		led[node] = append(led[node], shard)
	}
	slices.SortFunc(led, func(a, b []fsm.Shard) int { return len(b) - len(a) })
	for i, shard := range slices.Concat(led...) {
		modes = append(modes, byShard[shard][:[]int{4, 4, 2, 2}[i]]...)
	}
	return modes
}
