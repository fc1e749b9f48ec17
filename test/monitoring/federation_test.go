//go:build prometheus

package monitoring

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/rig"
)

var bin rig.Binaries

func TestMain(m *testing.M) { os.Exit(rig.Main(m, &bin, rig.BuildOptions{})) }

// Nothing in it times out during the test.
const game = `
lobby = {lease_ttl = "1h", wait_timeout = "1h", host_lost_timeout = "1h", metrics_interval = "1s"}
fleet.arena = {command = ['$STUNT'], transport = "tcp", reservation_timeout = "1h", failure_threshold = 100}
mode.duel = {fleets = ["arena"], team_size = 1, queue_timeout = "1h"}
mode.squad = {fleets = ["arena"], team_size = 4, queue_timeout = "1h"}`

// A site is a cluster and its Prometheus.
type site struct {
	*rig.Cluster
	*prometheus
	players int
}

func startSite(t *testing.T, cfg rig.Config) *site {
	cfg.Binaries, cfg.Shards, cfg.Game = bin, 2, game+"\n[login.own]\nsecret = '"+strings.Repeat("s", 32)+"'\n"
	s := &site{Cluster: rig.New(t, cfg)}
	var ops []string
	for _, n := range s.Nodes {
		ops = append(ops, n.OpsURL)
	}
	s.prometheus = startPrometheus(t, "cluster.yml", ops...)
	return s
}

func TestTwoClustersFederate(t *testing.T) {
	t.Parallel()
	big := startSite(t, rig.Config{
		Nodes: []rig.Spec{{Zone: "a"}, {Zone: "b"}, {Zone: "c"}}, Spares: []rig.Spec{{Zone: "d"}},
		Agents: []rig.Spec{{Flags: []string{"--zone", "b", "--region", "eu"}}},
	})
	small := startSite(t, rig.Config{Nodes: make([]rig.Spec, 1), Agents: make([]rig.Spec, 1)})
	global := startPrometheus(t, "global.yml", big.address, small.address)

	status, err := big.WaitSettled(rig.Context(t))
	check(t, err)
	big.reaches(`sum(up)`, 4)
	big.reaches(fmt.Sprintf(`count(count by (role) (up{cluster=%q,zone="b"}))`, status.ClusterId), 2)
	small.reaches(`sum(up)`, 2)
	big.play(12)
	small.play(3)
	totalsAgree(t, global, big, small)
	big.reaches(`count(ALERTS{alertname="LobbynodeNodeDown"}) or vector(0)`, 0)

	dead := big.failOver()
	big.reaches(`ALERTS{alertname="LobbynodeNodeDown",alertstate="firing"}`, 1)
	global.reaches(`global:lobbynode_nodes:sum{state="down"}`, 1)
	big.play(2)
	totalsAgree(t, global, big, small)
	big.reaches(`max(cluster:lobbynode_raft_lag_entries:max) > bool 0`, 1)
	big.summariesAgree()

	big.replace(dead)
	totalsAgree(t, global, big, small)
	dashboardHasData(t, global)
	big.exportsWhatTheManualSays()

	// A cluster that is out of sight leaves the totals at once, and says so.
	check(t, small.Kill())
	global.reaches(`ALERTS{alertname="LobbynodeClusterUnreachable",alertstate="firing"}`, 1)
	totalsAgree(t, global, big)
}

func (s *site) login() *client.Client {
	s.players++
	player, err := s.Admin.Login(rig.Context(s.t), &lobbyv1.LoginRequest{PlayerId: fmt.Sprint("player-", s.players)})
	check(s.t, err)
	return player
}

// play adds open rooms, a closed one, a match and a player who stays in a queue.
func (s *site) play(rooms int) {
	ctx := rig.Context(s.t)
	for n := range rooms + 1 {
		player := s.login()
		made, err := player.Rooms().CreateRoom(ctx, &lobbyv1.CreateRoomRequest{})
		if err == nil && n == rooms {
			_, err = player.Rooms().LeaveRoom(ctx, &lobbyv1.LeaveRoomRequest{RoomId: made.Room.Id})
		}
		check(s.t, err)
	}
	if _, err := s.login().LoginWithToken(ctx, &lobbyv1.LoginWithTokenRequest{Token: "forged"}); err == nil {
		s.t.Error("a forged token logged in")
	}
	before := s.counts().Rooms["in_game"]
	for _, mode := range []string{"duel", "duel", "squad"} {
		_, err := s.login().Rooms().QuickPlay(ctx, &lobbyv1.QuickPlayRequest{Mode: mode})
		check(s.t, err)
	}
	rig.Eventually(s.t, func() error {
		if got := s.counts().Rooms["in_game"]; got != before+2 {
			return fmt.Errorf("%d rooms are in game, want %d", got, before+2)
		}
		return nil
	})
}

// counts returns the API's, from a moment when they leave no shard out.
func (s *site) counts() (counts *lobbyv1.Counts) {
	rig.Eventually(s.t, func() error {
		status, err := s.Status(s.t.Context())
		counts = status.GetCounts()
		return err
	})
	return counts
}

// totals returns what each global query should give.
func totals(all ...*lobbyv1.Counts) map[string]float64 {
	want := map[string]float64{}
	add := func(name, label string, counts map[string]int32) {
		for value, n := range counts {
			want[fmt.Sprintf("sum(global:lobbynode_%s:sum)", name)] += float64(n)
			want[fmt.Sprintf("sum(global:lobbynode_%s:sum{%s=%q})", name, label, value)] += float64(n)
		}
	}
	for _, c := range all {
		want["global:lobbynode_sessions:sum"] += float64(c.Sessions)
		add("rooms", "state", c.Rooms)
		add("instances", "state", c.Instances)
		add("seats", "state", c.Seats)
		add("hosts", "state", c.Hosts)
		add("matches", "phase", c.Matches)
		add("queue_players", "mode", c.QueuedPlayers)
	}
	return want
}

func totalsAgree(t *testing.T, global *prometheus, sites ...*site) {
	t.Helper()
	rig.Eventually(t, func() error {
		var counts []*lobbyv1.Counts
		for _, s := range sites {
			counts = append(counts, s.counts())
		}
		for query, want := range totals(counts...) {
			if err := global.is(query, want); err != nil {
				return err
			}
		}
		return nil
	})
}

// failOver kills a shard's leader, and checks every total that was recorded meanwhile.
func (s *site) failOver() *rig.Node {
	t, players := s.t, float64(s.players)
	s.reaches(`sum(lobbynode_replica_sessions)`, 3*players)
	s.reaches(`cluster:lobbynode_sessions:sum`, players)
	leader, err := s.Leader(rig.Context(t), 1)
	check(t, err)
	from, instance := time.Now(), strings.TrimPrefix(leader.OpsURL, "http://")
	check(t, leader.Kill())
	s.reaches(fmt.Sprintf(`up{instance=%q}`, instance), 0)
	s.reaches(`sum(lobbynode_sessions)`, players)
	s.reaches(`sum(cluster:lobbynode_shard_voters:sum{state="down"})`, 3)

	recorded, err := s.values(`sum(cluster:lobbynode_sessions:sum) or vector(0)`, from)
	check(t, err)
	// On a starved machine, every survivor can miss a scrape.
	scraped, err := s.values(fmt.Sprintf(`max(min_over_time(up{role="node",instance!=%q}[5s]))`, instance), from)
	check(t, err)
	if slices.Max(recorded) != players || slices.Min(recorded) != players && slices.Min(scraped) == 1 {
		t.Errorf("through the failover, %v sessions were recorded as %v", players, recorded)
	}
	return leader
}

// summariesAgree checks that each running node has the whole cluster in /metrics.json.
func (s *site) summariesAgree() {
	for _, n := range s.Nodes {
		if !n.Running() {
			continue
		}
		rig.Eventually(s.t, func() error {
			var summary struct{ Counts *lobbyv1.Counts }
			page, err := rig.Get(s.t.Context(), n.OpsURL+"/metrics.json")
			if err == nil {
				err = json.Unmarshal([]byte(page), &summary)
			}
			if got, want := summary.Counts, s.counts(); err == nil && (got.Sessions != want.Sessions || !maps.Equal(got.Rooms, want.Rooms) || !maps.Equal(got.Instances, want.Instances)) {
				err = fmt.Errorf("%s has %v, want %v", n.Name, got, want)
			}
			return err
		})
	}
}

// replace has Prometheus find a new node by itself, and see the replicas move to it.
func (s *site) replace(dead *rig.Node) {
	spare := s.Spares[0]
	check(s.t, s.AddNode(rig.Context(s.t), spare))
	check(s.t, s.RemoveNode(rig.Context(s.t), dead))
	s.reaches(`count(lobbynode_replica_applied_entries{zone="d"})`, 3)
	s.reaches(`sum(lobbynode_replica_moves_total) >= bool 3`, 1)
	s.reaches(`count(ALERTS{alertname="LobbynodeNodeDown"}) or vector(0)`, 0)
	rig.Eventually(s.t, func() error {
		page, err := rig.Get(s.t.Context(), spare.OpsURL+"/sd")
		if err == nil && (strings.Count(page, `"targets"`) != 4 || strings.Contains(page, strings.TrimPrefix(dead.OpsURL, "http://"))) {
			err = fmt.Errorf("the new node lists %s", page)
		}
		return err
	})
}

func dashboardHasData(t *testing.T, p *prometheus) {
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	text := read(t, deploy+"dashboard.json")
	check(t, json.Unmarshal([]byte(text), &dashboard))
	p.reaches(fmt.Sprintf("count(count by (cluster) (%s))", all(t, `label_values\((.+), cluster\)`, text)[0]), 2)
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 && panel.Type != "row" {
			t.Errorf("%s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			rig.Eventually(t, func() error {
				values, err := p.values(strings.ReplaceAll(target.Expr, "$cluster", ".+"), p.began)
				if err == nil && len(slices.DeleteFunc(values, math.IsNaN)) == 0 {
					err = fmt.Errorf("%s: %s has no data", panel.Title, target.Expr)
				}
				return err
			})
		}
	}
}

// exportsWhatTheManualSays also checks that no label could grow with the load.
func (s *site) exportsWhatTheManualSays() {
	urls := []string{s.Agents[0].OpsURL}
	for _, n := range s.Nodes {
		urls = append(urls, n.OpsURL)
	}
	metrics, err := rig.Scrape(rig.Context(s.t), urls...)
	check(s.t, err)
	series := strings.Join(slices.Collect(maps.Keys(metrics)), "\n")
	documented(s.t, series)
	bounded := strings.Fields("build event fleet kind le login method mode outcome phase pool_region protocol quantile reason region result shard start state version work")
	for _, label := range all(s.t, `[{,](\w+)="`, series) {
		if !slices.Contains(bounded, label) {
			s.t.Errorf("the label %s is not known to be bounded", label)
			bounded = append(bounded, label) // Once is enough.
		}
	}
	page, err := rig.Get(s.t.Context(), s.Agents[0].OpsURL+"/metrics.json")
	if err != nil || !strings.Contains(page, `"controlTimeouts"`) {
		s.t.Errorf("the agent's /metrics.json: %s %v", page, err)
	}
}
