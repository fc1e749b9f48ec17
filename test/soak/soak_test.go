//go:build soak

package soak

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/test/rig"
)

const (
	matches = 1000
	warmUp  = 200
	// Each agent has few ports, so that both are kept busy and every port is reused often.
	portsPerAgent = 8

	game = `
[fleet.arena]
command           = ['$STUNT']
transport         = 'tcp'
max_instances     = 16
probe_interval    = '500ms'
failure_threshold = 4
set_match_timeout = '2s'
stop_grace        = '500ms'

[mode.duel]
fleets    = ['arena']
team_size = 1
`
)

var bin rig.Binaries

func TestMain(m *testing.M) { os.Exit(rig.Main(m, &bin, rig.BuildOptions{})) }

// A fate is what the server of a match does, and the outcome that must follow.
type fate struct {
	// early happens to the first server, before it acknowledges the match.
	early, ending  string
	outcome, cause string
}

const result = `result {"winner":0}`

func fateOf(n int) fate {
	if n%10 != 9 {
		return fate{"", result, "settled", ""}
	}
	return []fate{
		{"", "exit 139", "settlement_missing", "exited"},
		{"", "hang", "settlement_missing", "unresponsive"},
		{"", "fork; exit 1", "settlement_missing", "exited"},
		{"exit 2", result, "settled", ""},
		{"hang", result, "settled", ""},
	}[n/10%5]
}

func TestAThousandMatchesLeaveNothingBehind(t *testing.T) {
	agent := rig.Spec{Ports: portsPerAgent}
	c := rig.New(t, rig.Config{Binaries: bin, Nodes: make([]rig.Spec, 3), Agents: []rig.Spec{agent, agent}, Game: game})
	began := time.Now()
	warm := playAndRest(t, c, 0, warmUp)
	end := playAndRest(t, c, warmUp, matches)
	t.Logf("%d matches in %v", matches, time.Since(began).Round(time.Second))
	checkOutcomes(t, c)

	spawns := 0.0
	for i, a := range c.Agents {
		checkFlat(t, a.Name, warm[i], end[i])
		spawns += end[i]["lobbynode_spawns_total"]
	}
	// A server that fails before its match is replaced: two of the five faults.
	if want := float64(matches + matches/10*2/5); spawns != want {
		t.Errorf("%v servers were started, want %v", spawns, want)
	}
}

// playAndRest plays a run of matches, waits until nothing is left of them, and
// returns each agent's metrics.
func playAndRest(t *testing.T, c *rig.Cluster, from, to int) (metrics []rig.Metrics) {
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(2 * portsPerAgent)
	for n := from; n < to && ctx.Err() == nil; n++ {
		group.Go(func() error {
			if err := play(ctx, c, n); err != nil {
				return fmt.Errorf("match %d: %w", n, err)
			}
			return nil
		})
	}
	must(t, group.Wait())
	must(t, c.WaitClean(rig.Context(t)))
	for _, a := range c.Agents {
		metrics = append(metrics, measure(t, a))
	}
	return metrics
}

// measure adds the live heap to an agent's metrics. The heap gauge would
// count the garbage that measuring makes; the profile's figure is read before it.
func measure(t *testing.T, a *rig.Agent) rig.Metrics {
	m, err := rig.Scrape(rig.Context(t), a.OpsURL)
	must(t, err)
	var profile string
	for range 3 { // Pools take two collections to empty.
		profile, err = rig.Get(rig.Context(t), a.OpsURL+"/debug/pprof/heap?gc=1&debug=1")
		must(t, err)
	}
	var live float64
	_, figure, _ := strings.Cut(profile, "# HeapAlloc =")
	_, err = fmt.Sscan(figure, &live)
	must(t, err)
	m["live_heap_bytes"] = live
	return m
}

func play(ctx context.Context, c *rig.Cluster, n int) error {
	ctx, cancel := context.WithTimeout(ctx, rig.Patience)
	defer cancel()
	fate, id := fateOf(n), fmt.Sprint(n)
	request := &lobbyv1.AllocateInstanceRequest{Mode: "duel", MatchId: id, Players: []*lobbyv1.Entrant{{PlayerId: "a" + id}, {PlayerId: "b" + id}}}
	if fate.early != "" {
		request.Metadata = map[string]string{"stunt": fmt.Sprintf("once %s %s; accept", filepath.Join(c.Dir, id), fate.early)}
	}
	allocated, err := c.Admin.Instances().AllocateInstance(ctx, request)
	if err != nil {
		return err
	}
	var player *rig.Remote
	for _, entrant := range request.Players {
		if player, err = join(ctx, c, allocated.Instance, entrant.PlayerId); err != nil {
			return err
		}
		defer player.Close()
	}
	if err := player.Send(fate.ending); err != nil {
		return err
	}
	return rig.Until(ctx, func() error {
		got, err := c.Admin.Matches().GetMatch(ctx, &lobbyv1.GetMatchRequest{MatchId: id})
		if err == nil && got.Match.Outcome == "" {
			return fmt.Errorf("no outcome: %v", got.Match)
		}
		return err
	})
}

func join(ctx context.Context, c *rig.Cluster, i *lobbyv1.Instance, playerID string) (*rig.Remote, error) {
	granted, err := c.Admin.Instances().CreateJoinToken(ctx, &lobbyv1.CreateJoinTokenRequest{InstanceId: i.Id, PlayerId: playerID})
	if err != nil {
		return nil, err
	}
	player, err := rig.DialStunt(ctx, i.Address, i.Port)
	if err != nil {
		return nil, err
	}
	if _, err := player.Do(ctx, "join "+granted.Ticket.Token+"; move"); err != nil {
		player.Close()
		return nil, err
	}
	return player, nil
}

// checkOutcomes reads the matches as a backend would, and wants each once.
func checkOutcomes(t *testing.T, c *rig.Cluster) {
	unseen, tally := map[string]fate{}, map[string]int{}
	for n := range matches {
		unseen[fmt.Sprint(n)] = fateOf(n)
	}
	for page := (&lobbyv1.ListMatchesResponse{More: true}); page.More; {
		var err error
		page, err = c.Admin.Matches().ListMatches(rig.Context(t), &lobbyv1.ListMatchesRequest{Cursor: page.Cursor})
		must(t, err)
		for _, m := range page.Matches {
			if want, ok := unseen[m.Id]; !ok || m.Outcome != want.outcome || m.Cause != want.cause {
				t.Errorf("got %v, want it once and as %+v", m, want)
			}
			delete(unseen, m.Id)
			tally[m.Outcome+"("+m.Cause+")"]++
		}
	}
	if len(unseen) > 0 {
		t.Errorf("%d matches have no outcome", len(unseen))
	}
	t.Log("outcomes:", tally)
}

// checkFlat allows for noise. An agent starts some 400 servers after the warm-up,
// so it fails on a goroutine or descriptor leaked by one in a hundred, or on 500
// bytes leaked by each. Below that is its index of finished logs, which has a cap.
func checkFlat(t *testing.T, agent string, warm, end rig.Metrics) {
	spawns := end["lobbynode_spawns_total"] - warm["lobbynode_spawns_total"]
	t.Logf("%s started %v servers after the warm-up", agent, spawns)
	if spawns < (matches-warmUp)/4 {
		t.Errorf("%s did too little for its figures to mean anything", agent)
	}
	for _, figure := range []struct {
		name  string
		noise float64
	}{
		{"process_open_fds", 3},
		{"go_goroutines", 3},
		{"live_heap_bytes", 200 << 10},
		{"process_resident_memory_bytes", 6 << 20},
	} {
		before, after := warm[figure.name], end[figure.name]
		t.Logf("%s %-30s %9.0f after %d matches, %9.0f after %d", agent, figure.name, before, warmUp, after, matches)
		if before == 0 || after > before+figure.noise {
			t.Errorf("%s: %s is not flat", agent, figure.name)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
