package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/test/populate"
	"github.com/lobbynode/lobbynode/test/rig"
	"github.com/lobbynode/lobbynode/test/rig/issuer"
)

const (
	roomName = "the den"
	backupID = "sweep"
	// home is the region of every host but those that the dimension of regions adds.
	home = "home"
	// few is the size of whatever the scene's dimension does not grow.
	few = 10
)

// rare is the metadata of the scene's own room, and of no other.
func rare() map[string]string { return map[string]string{"map": "rare", "level": "99"} }

// A scene is a cluster of one node, which is then grown in one dimension. Whichever that is,
// it has one of each thing that a call can be about.
type scene struct {
	*populate.Lobby
	t      *testing.T
	ctx    context.Context
	issuer *issuer.Issuer

	// game is the file that is applied.
	game   string
	shards int
	// buildFiles is how many files a build has when it is pushed.
	buildFiles int

	// room waits, and ticket is in the queue.
	room, ticket *populate.Room
	world        *populate.World
	// finished had a match that is over, and filed one that has left files.
	finished, filed *lobbyv1.Instance
	hostID          string
	// backup was saved when that was the only finished match.
	backup *lobbyv1.SaveBackupResponse

	// answer is the response to the measured call, for those that undo it.
	answer proto.Message
	undos  []func()
}

func newScene(t *testing.T, bin rig.Binaries) *scene {
	s := &scene{t: t, ctx: t.Context(), issuer: issuer.Start(t), game: game(), shards: cluster.DefaultShards, buildFiles: 1}
	c := rig.New(t, rig.Config{Binaries: bin, Nodes: []rig.Spec{{Flags: append(s.issuer.Flags(), "--guest-logins")}}})
	s.Lobby = populate.On(t, c)
	// Only a new cluster can begin a restore. This one never ends, so more can always be restored.
	s.do(byAdmin(beginRestore()))
	s.do(byAdmin(s.pushed(buildName)))
	s.check(s.Apply(s.ctx, s.game))
	s.addHosts(1, 64, atHome)

	var err error
	s.room, err = s.NamedRoom(s.ctx, &lobbyv1.JoinOrCreateRoomRequest{Name: roomName, Mode: careful, Metadata: rare()})
	s.check(err)
	s.fillRoom(s.room, few)
	waiting, err := s.Tickets(s.ctx, 1)
	s.check(err)
	over, err := s.History(s.ctx, 1)
	s.check(err)
	s.ticket, s.finished, s.hostID = waiting[0], over[0], over[0].HostId
	s.leaveFiles(s.finished, 1)
	rig.Eventually(t, func() error {
		if s.backup = s.do(byAdmin(&lobbyv1.SaveBackupRequest{})).(*lobbyv1.SaveBackupResponse); len(s.backup.Matches) == 0 {
			return errors.New("the backup has no match")
		}
		if len(s.do(byAdmin(&lobbyv1.ListEventsRequest{})).(*lobbyv1.ListEventsResponse).Events) == 0 {
			return errors.New("no event is listed")
		}
		return nil
	})
	s.world = s.newWorld(few)
	return s
}

func atHome(int) string { return home }

func (s *scene) addHosts(n, capacity int, region func(i int) string) {
	s.check(s.Hosts.AddAs(s.ctx, n, func(i int) *agentv1.RegisterRequest {
		return &agentv1.RegisterRequest{Capacity: int32(capacity), Region: region(i), ProbePort: 7310, AllowsBuilds: true, Labels: []string{"tier=fast"}}
	}))
}

func beginRestore() *lobbyv1.BeginRestoreRequest {
	return &lobbyv1.BeginRestoreRequest{BackupId: backupID, Format: 1, Matches: 1_000_000}
}

func (s *scene) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// do makes a call that is not measured.
func (s *scene) do(c call) proto.Message {
	s.t.Helper()
	response := c.newResponse()
	if err := s.Backend().As(s.credential(c)).Call(s.ctx, c.procedure(), c.request, response); err != nil {
		s.t.Fatalf("%s, which is not the call measured: %v", c.method().Name(), err)
	}
	return response
}

func (s *scene) credential(c call) string { return cmp.Or(c.key, s.RootKey) }

// undo makes a call after the measured one. The latest goes first, as with defer.
func (s *scene) undo(c call) { s.later(func() { s.do(c) }) }

func (s *scene) later(f func()) { s.undos = append(s.undos, f) }

func (s *scene) tidy() {
	undos := s.undos
	s.undos = nil
	for _, undo := range slices.Backward(undos) {
		undo()
	}
}

// A call within one shard is a third of the commits of one across two. That would hide any
// growth if it were left to chance, so players have one shard, and matches with their
// instances another.
const playersShard, matchesShard fsm.Shard = 1, 2

func (s *scene) newPlayerID() string { return s.newID(key.Player, playersShard) }

func (s *scene) newMatchID() string { return s.newID(key.Match, matchesShard) }

func (s *scene) newID(row func(id string) fsm.Key, in fsm.Shard) string {
	for {
		if id := s.NewPlayerID(); (fsm.Layout{Shards: s.shards}).ShardOf(row(id)) == in {
			return id
		}
	}
}

// player logs a new player in, until the call is over.
func (s *scene) player() populate.Player {
	id := s.newPlayerID()
	session, err := s.Backend().Login(s.ctx, &lobbyv1.LoginRequest{PlayerId: id})
	s.check(err)
	s.undo(byAdmin(&lobbyv1.RevokeSessionRequest{PlayerId: id}))
	return populate.Player{ID: id, Client: session}
}

// guest is a new player in the room.
func (s *scene) guest() populate.Player {
	p := s.player()
	s.do(by(p, &lobbyv1.JoinRoomRequest{RoomId: s.room.ID}))
	return p
}

// rivals are new players who are matched with each other, and with nobody else.
func (s *scene) rivals(n int) []populate.Player {
	rivals, err := s.Rivals(s.ctx, n)
	s.check(err)
	for _, p := range rivals {
		s.undo(byAdmin(&lobbyv1.RevokeSessionRequest{PlayerId: p.ID}))
	}
	return rivals
}

// queued is the room of a new player in the queue.
func (s *scene) queued(p populate.Player) *populate.Room {
	room, err := s.Queue(s.ctx, p)
	s.check(err)
	return room
}

// quickPlay is the room of a player who has queued for a mode.
func (s *scene) quickPlay(p populate.Player, request *lobbyv1.QuickPlayRequest) *lobbyv1.Room {
	return s.do(by(p, request)).(*lobbyv1.QuickPlayResponse).Room
}

// awaitMatch returns once a player's room is in a match, with the call that stops it.
func (s *scene) awaitMatch(p populate.Player, roomID string) (stop call) {
	s.await(roomID, "playing", func(r *lobbyv1.Room) bool { return r.State == lobbyv1.RoomState_ROOM_STATE_IN_GAME })
	ticket := s.do(by(p, &lobbyv1.GetJoinTicketRequest{})).(*lobbyv1.GetJoinTicketResponse).Ticket
	return byAdmin(&lobbyv1.StopInstanceRequest{InstanceId: ticket.InstanceId})
}

// inLine is a new player whose match waits for a fleet that is full.
func (s *scene) inLine() populate.Player {
	p := s.player()
	s.quickPlay(p, &lobbyv1.QuickPlayRequest{Mode: starved})
	rig.Eventually(s.t, func() error {
		if e := s.do(byAdmin(&lobbyv1.ExplainPlayerRequest{PlayerId: p.ID})).(*lobbyv1.ExplainPlayerResponse); e.Fleet.GetWaiting() == 0 {
			return errors.New(e.Summary)
		}
		return nil
	})
	return p
}

// await returns a room once it is as wanted.
func (s *scene) await(id, what string, wanted func(*lobbyv1.Room) bool) (room *lobbyv1.Room) {
	rig.Eventually(s.t, func() error {
		if room = s.do(byAdmin(&lobbyv1.GetRoomRequest{RoomId: id})).(*lobbyv1.GetRoomResponse).Room; !wanted(room) {
			return fmt.Errorf("room %s is %v, and not %s", id, room.State, what)
		}
		return nil
	})
	return room
}

func (s *scene) newWorld(size int) *populate.World {
	world, err := s.NamedWorld(s.ctx, s.newMatchID())
	s.check(err)
	s.check(world.Grow(s.ctx, size))
	return world
}

// seatless is a new player, who loses any seat that the call gives them in the world.
func (s *scene) seatless() populate.Player {
	p := s.player()
	s.undo(byAdmin(&lobbyv1.ReleaseSlotsRequest{InstanceId: s.world.InstanceID, PlayerIds: []string{p.ID}}))
	return p
}

// invited is a new player with a reserved seat in the world.
func (s *scene) invited() populate.Resident {
	r, err := s.world.Invite(s.ctx, s.seatless())
	s.check(err)
	return r
}

// resident is a new player who is connected to the world.
func (s *scene) resident() populate.Resident {
	r := s.invited()
	s.check(s.world.Server.Connect(s.ctx, r.Connection))
	return r
}

// dropped is a new player whose seat in the world is held.
func (s *scene) dropped() populate.Player {
	r := s.resident()
	s.check(s.world.Server.Disconnect(s.ctx, r.Connection))
	return r.Player
}
