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
	_, err := l.AddAgent(l.ctx, rig.Spec{})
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
	s.awaitHostDemand()
	s.snapshot(fault(faultpoint.SnapshotBytes))
	s.populate("late")
	s.run("", "hosts", "drain", going.id, "--within", "100h")
	s.populateConduct("late")
	s.pushBuilds("late")
	s.queueForRole("late")
	s.gatherLobby("late")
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
	agent, err := l.AddAgent(l.ctx, rig.Spec{})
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

const weighedMode = `[mode.split]
fleets = ['arena', 'warm']
weights = { arena = 90, warm = 10 }
team_size = 1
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

// sizedFleet has every key that sizes a pool, and suits no host.
const sizedFleet = `[fleet.sized]
command = ['$STUNT']
warm_pool = 'auto'
warm_min = 1
host_labels.tier = 'fast'
region.eu = { warm_pool = '20%', max_instances = 2 }
schedule = [{ cron = '0 18 * * *', zone = 'Europe/Berlin', for = '4h', warm_min = 2 }]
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

// pushBuilds leaves a build that a fleet wants, the name of one that was removed, and one that was rolled back.
func (s *scene) pushBuilds(era string) {
	dir := s.t.TempDir()
	s.check(os.WriteFile(filepath.Join(dir, "server"), []byte("#!/bin/sh\n# "+era), 0o755))
	s.run("Pushed", "builds", "push", dir, "--name", era)
	s.run("Pushed", "builds", "push", dir, "--name", "removed-"+era)
	s.run("Removed", "builds", "remove", "removed-"+era)
	s.applySceneGame("[lobby]", "[lobby]\nmax_rooms = 1000", "[fleet.warm]", heroes+logins+sizedFleet+weighedMode+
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
	ask(s.lobby, s.Admin.Sessions().NotifyPlayer, &lobbyv1.NotifyPlayerRequest{PlayerId: "banned-" + era, Subject: "warning"})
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
