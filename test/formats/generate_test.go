//go:build fixture

package formats

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/test/rig"
)

func TestWriteFixture(t *testing.T) {
	node, fault := faulty(t)
	l := start(t, rig.Config{Nodes: []rig.Spec{node}, Shards: fixtureLayout.Shards})
	l.run("Restored.", "backup", "restore", l.save()) // A restore leaves a record.
	l.run("is now 1s", "nodes", "election-timeout", "1s")
	_, err := l.AddAgent(l.ctx, rig.Spec{Flags: []string{"--region", "eu"}})
	l.check(err)
	going := l.addHostOnNotice()
	s := newScene(l)
	s.strand(going)

	// Everything happens twice, so that both the snapshots and the logs have it.
	s.populate(early)
	s.populateConduct(early)
	s.pushBuilds(early)
	s.queueForRole(early)
	s.gatherLobby(early)
	s.gatherCrowds(early)
	s.awaitHostDemand()
	s.snapshot(fault(faultpoint.SnapshotBytes))
	s.populate("late")
	s.run("The cluster has 4 data shards.", "shards", "split")
	s.run("", "hosts", "drain", going.id, "--within", "100h")
	s.populateConduct("late")
	s.pushBuilds("late")
	s.queueForRole("late")
	s.gatherLobby("late")
	s.gatherCrowds("late")
	server := l.play(unreported, "zed")
	dir, want := t.TempDir(), fixture{expectations: s.describe()}
	l.run("Saved", "backup", "save", filepath.Join(dir, "backup"))

	s.crash(server)
	want.Shards = l.replay(l.Nodes[0].DataDir, fixtureLayout)
	for name, path := range fixturePaths(l) {
		l.check(os.Rename(path, filepath.Join(dir, name)))
	}
	l.writeJSON(filepath.Join(dir, "credentials.json"), s.credentials)
	l.writeJSON(fixtureFile(fsm.Format, "json"), want)
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	l.check(cmp.Or(w.AddFS(os.DirFS(dir)), w.Close()))
	l.check(os.WriteFile(fixtureFile(fsm.Format, "zip"), archive.Bytes(), 0o644))
}

// A hostOnNotice is in the fixture's cluster, but its agent's directory is not in the fixture.
type hostOnNotice struct {
	id    string
	agent *rig.Agent
}

// addHostOnNotice must come before any fleet, so that the host never has a server.
func (l *lobby) addHostOnNotice() hostOnNotice {
	agent, err := l.AddAgent(l.ctx, rig.Spec{Flags: []string{
		"--allow-builds", "--label", "tier=slow", "--machine", "rack-1", "--public-address", "127.0.0.1,going.invalid", "--probe-url", "https://going.invalid/probe",
	}})
	l.check(err)
	l.run("", "hosts", "drain", "--within", "150h", "--data-dir", agent.DataDir, "--key-file", agent.KeyFile)
	hosts := ask(l, l.Admin.Fleets().ListHosts, &lobbyv1.ListHostsRequest{}).Hosts
	return hostOnNotice{hosts[slices.IndexFunc(hosts, (*lobbyv1.Host).GetDraining)].Id, agent}
}

// strand leaves the host unreachable, which it stays for the scene's host_lost_timeout.
func (s *scene) strand(going hostOnNotice) {
	s.check(going.agent.Terminate())
	s.eventually(func() error {
		hosts := ask(s.lobby, s.Admin.Fleets().ListHosts, &lobbyv1.ListHostsRequest{}).Hosts
		return unless(slices.ContainsFunc(hosts, func(h *lobbyv1.Host) bool {
			return h.Id == going.id && h.State == lobbyv1.HostState_HOST_STATE_UNREACHABLE
		}), "the hosts are %v", hosts)
	})
}

// idleModes have the keys that no mode in play has.
const idleModes = `[mode.split]
fleets = ['arena', 'warm']
weights = { arena = 90, warm = 10 }
team_size = 2
rating = 'elo'
max_team_gap = 50
min_team_size = 1
equal_teams = true
start_short_after = '30s'
next_region_after = '10s'
gather = '1s'
abandon_cooldown = ['5m']
[mode.squads]
fleets = ['arena']
teams = 4
team_size = 2
min_players = 4
fill_teams_first = true
start_short_after = '30s'
`

// logins are never asked, and would find nothing listening.
const logins = `[login.studio]
issuer = 'studio'
jwks_url = 'http://127.0.0.1:1/keys'
audiences = ['arena']
claims = { project = 'ours' }
attributes = { elo = 'rating' }
[login.steam]
app_id = 480
api_key = '00000000000000000000000000000000'
api_url = 'http://127.0.0.1:1'
`

// sizedFleet has every key that sizes a pool, and those that no running fleet has. It suits no host.
const sizedFleet = `[fleet.sized]
command = ['$STUNT']
warm_pool = 'auto'
warm_min = 1
host_labels.tier = 'fast'
region.eu = { warm_pool = '20%', max_instances = 2 }
region.us = { warm_pool = 1 }
schedule = [{ cron = '0 18 * * *', zone = 'Europe/Berlin', for = '4h', warm_min = 2, region = 'eu' }]
workdir = 'private'
writable = ['cfg/*']
collect = ['replays/*.dem']
collect_limit = '1MiB'
collect_log = false
auto_rollback = false
stop_signal = 'INT'
stop_command = 'quit'
stdin = 'tty'
`

// awaitHostDemand returns once the planner has stored its first figures.
func (s *scene) awaitHostDemand() {
	s.eventually(func() error {
		if len(ask(s.lobby, s.Admin.Fleets().GetHostDemand, &lobbyv1.GetHostDemandRequest{}).Regions) == 0 {
			return errors.New("no region has a demand for hosts")
		}
		return nil
	})
}

const lobbyKeys = `[lobby]
max_rooms = 1000
file_storage = '1GiB'
file_retention = '12h'
host_headroom = '50%'
host_shrink_delay = '1h'`

// pushBuilds leaves a build that a fleet wants, the name of one that was removed, and one that was rolled back.
func (s *scene) pushBuilds(era string) {
	dir := s.t.TempDir()
	s.check(os.WriteFile(filepath.Join(dir, "server"), []byte("#!/bin/sh\n# "+era), 0o755))
	s.run("Pushed", "builds", "push", dir, "--name", era)
	s.run("Pushed", "builds", "push", dir, "--name", "removed-"+era)
	s.run("Removed", "builds", "remove", "removed-"+era)
	s.applySceneGame("[lobby]", lobbyKeys, "fleets = ['none']", "fleets = ['none', 'sized']",
		"[fleet.warm]", heroes+logins+sizedFleet+idleModes+crowdMode+
			"[fleet.pushed]\nbuild = '"+era+"'\ncommand = ['server']\n[fleet.warm]\nenv.ERA = '"+era+"'")
	ask(s.lobby, s.Admin.Fleets().RollBackFleet, &lobbyv1.RollBackFleetRequest{Name: "warm"})
	s.questions = append(s.questions, "admin BuildService/ListBuilds {}", "admin ClusterService/GetGame {}", "admin ClusterService/ListGameVersions {}")
}

// populateConduct leaves an event, a cooldown, a ban and a notification.
func (s *scene) populateConduct(era string) {
	s.applySceneGame("[lobby]", "[lobby]\nmax_rooms = 1000\nevents = ['player.declined']", "accept_timeout = '1h'", "accept_timeout = '1h'\ndecline_cooldown = ['24h']")
	era = "conduct-" + era // The queue matches them with nobody else.
	decliner, banned := s.player("decliner", era), s.player("banned", era)
	s.startRoom(decliner, "ranked", true)
	s.startRoom(banned, "ranked", true)
	ask(s.lobby, decliner.Rooms().CancelStart, &lobbyv1.CancelStartRequest{RoomId: s.awaitOffer(decliner).RoomId})
	ask(s.lobby, s.Admin.Sessions().BanPlayer, &lobbyv1.BanPlayerRequest{
		PlayerId: "banned-" + era, Scope: lobbyv1.BanScope_BAN_SCOPE_QUEUES, Until: timestamppb.New(time.Now().AddDate(90, 0, 0)), Reason: "rude",
	})
	ask(s.lobby, s.Admin.Sessions().NotifyPlayer, &lobbyv1.NotifyPlayerRequest{PlayerId: "banned-" + era, Subject: "warning", Text: "Be kind."})
	s.refuse(fmt.Sprintf(`decliner-%s RoomService/QuickPlay {"mode":"ranked"}`, era), "cooldown")
	s.refuse(fmt.Sprintf(`banned-%s RoomService/QuickPlay {"mode":"ranked"}`, era), "player_banned")
}

const heroes = `[mode.heroes]
fleets = ['arena']
team_size = 2
roles = { tank = 1, damage = 1 }
avoid = 'blocked'
spectators = 1
common = ['maps']
pass = ['era']
join_cutoff = '5m'
max_latency = [{ limit = '50ms' }, { limit = '90ms', after = '1m' }]
rule = [{ name = 'era', require = 'a.era == b.era', until = '1h' }]
matcher = 'external'
queue_timeout = '24h'
`

// queueForRole leaves a ticket with a profile, in a queue that misses roles and its matcher.
func (s *scene) queueForRole(era string) {
	tank, err := s.Admin.Login(s.ctx, &lobbyv1.LoginRequest{
		PlayerId: "tank-" + era, Attributes: client.Attributes(map[string]any{"era": era, "blocked": []string{"zed"}}),
	})
	s.check(err)
	ask(s.lobby, tank.Rooms().QuickPlay, &lobbyv1.QuickPlayRequest{Mode: "heroes", Member: &lobbyv1.MemberOptions{
		Roles: []string{"tank"}, Preferences: client.Attributes(map[string][]string{"maps": {"mesa", "docks"}}),
	}})
	s.eventually(func() error {
		return unless(len(s.roomOf(tank).Queue.GetMissingRoles()) > 0, "the room has not heard from its queue")
	})
}

// gatherLobby leaves a room with shuffled teams and a spectator, and an open and a declined invitation.
func (s *scene) gatherLobby(era string) {
	host := s.player("host", era)
	id := ask(s.lobby, host.Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Mode: "heroes"}).Room.Id
	invite := func(name string) *client.Client {
		friend := s.player(name, era)
		ask(s.lobby, host.Rooms().InvitePlayer, &lobbyv1.InvitePlayerRequest{RoomId: id, PlayerId: name + "-" + era})
		return friend
	}
	invite("invited")
	ask(s.lobby, invite("busy").Rooms().DeclineInvitation, &lobbyv1.DeclineInvitationRequest{RoomId: id})
	ask(s.lobby, invite("fan").Rooms().AcceptInvitation, &lobbyv1.AcceptInvitationRequest{RoomId: id, Spectator: true})
	ask(s.lobby, host.Rooms().ShuffleTeams, &lobbyv1.ShuffleTeamsRequest{RoomId: id})
}

// crowd is one more than a list keeps in its entity's own row.
const crowd = 33

// crowdMode has a pool that is large enough to lend its servers.
const crowdMode = `[fleet.lender]
command = ['$STUNT']
transport = 'tcp'
warm_pool = 6
max_instances = 16
warm_cooldown = '0s'
reservation_timeout = '24h'
memory = '128MiB'
cpu = 0.01
ports.query = {}
ports.admin = { public = false }
[mode.crowd]
fleets = ['lender']
teams = 1
team_size = 33
spectators = 1
backfill = true
equal_attributes = ['era']
avoid = 'blocked'
common = ['maps']
pass = ['era', 'hat']
`

// gatherCrowds leaves a room and a match whose lists are in sub-rows, and servers on loan. The match has a
// spectator and a player who was removed, and is closed to newcomers.
func (s *scene) gatherCrowds(era string) {
	login := func(role string, n int) *client.Client {
		c, err := s.Admin.Login(s.ctx, &lobbyv1.LoginRequest{PlayerId: fmt.Sprint(role, n, "-", era), Attributes: client.Attributes(map[string]string{"era": era})})
		s.check(err)
		return c
	}
	awaitPool := func() {
		s.eventually(func() error {
			fleets := ask(s.lobby, s.Admin.Fleets().ListFleets, &lobbyv1.ListFleetsRequest{}).Fleets
			return unless(slices.ContainsFunc(fleets, func(f *lobbyv1.Fleet) bool { return f.Name == "lender" && f.Idle == f.WarmPool }), "the fleets are %v", fleets)
		})
	}
	awaitPool()
	hall := ask(s.lobby, s.player("usher", era).Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: crowd}).Room.Id
	racer := s.player("racer", era)
	play := &lobbyv1.QuickPlayRequest{Mode: "crowd", Member: &lobbyv1.MemberOptions{
		Metadata: map[string]string{"hat": "red"}, Preferences: client.Attributes(map[string][]string{"maps": {"mesa"}}),
	}}
	for n := range crowd - 1 {
		ask(s.lobby, login("visitor", n).Rooms().JoinRoom, &lobbyv1.JoinRoomRequest{RoomId: hall})
		ask(s.lobby, login("racer", n).Rooms().QuickPlay, proto.CloneOf(play))
	}
	ask(s.lobby, racer.Rooms().QuickPlay, play)
	ticket := s.awaitTicket(racer)
	s.connect(ticket)
	ask(s.lobby, s.Admin.Instances().CreateJoinToken, &lobbyv1.CreateJoinTokenRequest{InstanceId: ticket.InstanceId, PlayerId: "watcher-" + era, Role: "spectator"})
	ask(s.lobby, s.Admin.Instances().SetNewcomers, &lobbyv1.SetNewcomersRequest{InstanceId: ticket.InstanceId, Closed: true})
	ask(s.lobby, s.Admin.Instances().ReleaseSlots, &lobbyv1.ReleaseSlotsRequest{InstanceId: ticket.InstanceId, PlayerIds: []string{"racer0-" + era}})
	awaitPool()
	s.questions = append(s.questions, fmt.Sprintf(`admin RoomService/GetRoom {"roomId":%q}`, hall), fmt.Sprintf(`admin InstanceService/GetInstance {"instanceId":%q}`, ticket.InstanceId))
}

// snapshot has every shard take one, by making any growth of its log enough.
func (s *scene) snapshot(point string) {
	s.awaitSteady()
	s.check(os.WriteFile(point, []byte("1"), 0o600))
	s.eventually(func() error {
		err := s.Nodes[0].WaitReady(s.ctx) // an entry in each shard
		for _, g := range fixtureLayout.All() {
			err = cmp.Or(err, unless(latestSnapshot(s.Nodes[0], g) != "", "shard %d has no snapshot", g))
		}
		return err
	})
	s.check(os.Remove(point))
}

func (l *lobby) writeJSON(path string, v any) {
	text, err := json.MarshalIndent(v, "", "\t")
	l.check(cmp.Or(err, os.WriteFile(path, append(text, '\n'), 0o644)))
}
