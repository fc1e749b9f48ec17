package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1/lobbyv1connect"
	"github.com/lobbynode/lobbynode/internal/gateway/socket"
)

// applyShortLease is apply with a lease that a test can outlast.
func (n *node) applyShortLease() { n.applyLease("3s") }

func (n *node) applyLease(ttl string) {
	n.t.Helper()
	n.call(n.root, "ClusterService/ApplyGame", obj{"file": "[lobby]\nlease_ttl = \"" + ttl + "\"\nwait_timeout = \"10m\"\n"}).ok()
}

func (s *testSocket) createRoom(request obj) (id string) {
	s.n.t.Helper()
	return s.call("RoomService/CreateRoom", request).has("error", "<nil>").str("body.room.id")
}

func (s *testSocket) join(roomID string) {
	s.n.t.Helper()
	s.call("RoomService/JoinRoom", obj{"roomId": roomID}).has("error", "<nil>")
}

// tell reports a player's connection as the game server would.
func (h *host) tell(ticket answer, state agentv1.ConnectionState) {
	h.n.t.Helper()
	claims := verify(h.n.t, h.n.get(h.n.URL()+"/.well-known/jwks.json").body, ticket.str("update.ticket.token"))
	err := h.report(h.n.t.Context(), &agentv1.ReportRequest{
		InstanceId: claims.InstanceID, Started: true,
		Match: &agentv1.MatchProgress{MatchId: claims.MatchID, Connections: []*agentv1.Connection{
			{PlayerId: claims.PlayerID, Generation: claims.Gen, State: state},
		}},
	})
	if err != nil {
		h.n.t.Fatal(err)
	}
}

func TestSocketPushesTheSessionAndRoom(t *testing.T) {
	n := start(t)
	ana, ben := n.connect(n.login("ana")), n.connect(n.login("ben"))
	ana.await().has("update.session.playerId", "ana", "update.session.roomId", "")

	id := ana.createRoom(obj{"private": true})
	ana.await("update", "*").has("update.session.roomId", id)
	code := ana.await("update", "*").has("update.room.id", id).str("update.room.code")
	ben.call("RoomService/JoinRoom", obj{"code": code})
	ana.await("update.room.members.1.playerId", "ben")
	ben.await("update.room.members.1.playerId", "ben")

	ben.skipped = nil
	ana.call("RoomService/CloseRoom", obj{"roomId": id})
	ben.await("update", "*").has("update.room.closedReason", "closed_by_owner")
	ben.await("update", "*").has("update.session.roomId", "", "update.session.leftReason", "closed_by_owner")
}

func TestSocketPushesMessagesToMembersOnly(t *testing.T) {
	n := start(t)
	benToken := n.login("ben")
	ana, ben := n.connect(n.login("ana")), n.connect(benToken)
	id := ana.createRoom(nil)
	ben.join(id)
	for i, text := range []string{"<b>hi</b>", "two"} {
		ana.call("RoomService/SendRoomMessage", obj{"roomId": id, "text": text}).has("error", "<nil>")
		ben.await("update.messages", "*").has("update.messages.messages.0.text", text, "update.messages.messages.0.number", strconv.Itoa(i+1))
	}
	n.connect(benToken).await("update.messages.roomId", id).has("update.messages.messages.1.text", "two")

	ana.call("RoomService/KickMember", obj{"roomId": id, "playerId": "ben"}).has("error", "<nil>")
	ana.call("RoomService/SendRoomMessage", obj{"roomId": id, "text": "gone"}).has("error", "<nil>")
	ben.await("update.session.leftReason", "kicked")
	ben.await("update.room.id", ben.createRoom(nil))
	if ben.passedOver("update.messages") > 0 {
		t.Errorf("a kicked player got %q", ben.bodies())
	}
}

func TestAKickedPlayerWhoReadsSlowlyHearsNothingSaidSince(t *testing.T) {
	n := startForSlowReaders(t)
	owner := n.login("ana")
	ben, id := n.connect(n.login("ben")), n.call(owner, "RoomService/CreateRoom", obj{"private": true}).ok().str("room.id")
	ben.join(id)
	ben.stall(owner, id, func() {
		n.call(owner, "RoomService/KickMember", obj{"roomId": id, "playerId": "ben"}).ok()
		n.call(owner, "RoomService/SendRoomMessage", obj{"roomId": id, "text": "gone"}).ok()
		n.connect(owner).await("update.messages", "*") // The node has the message now.
	})
	ben.await("update.session.leftReason", "kicked")
	if ben.passedOver("update.messages") > 0 {
		t.Error("a kicked player got a message")
	}
}

func TestSocketEndsWithItsSession(t *testing.T) {
	n := start(t)
	s := n.connect(n.login("ana"))
	token := n.login("ana")
	s.closesWith("session_replaced")

	s = n.connect(token)
	logout := s.send(obj{"method": "lobby.v1.SessionService/Logout"})
	s.closesWith("session_expired")
	s.reply(logout).has("error", "<nil>")

	s = n.connect(n.login("ana"))
	n.call(n.root, "SessionService/RevokeSession", obj{"playerId": "ana"}).ok()
	s.closesWith("session_expired")
	n.awaitSockets(0)
}

func TestSocketEndsWithItsSigningKey(t *testing.T) {
	n := startWithSockets(t, socket.Config{LongestPingInterval: 100 * time.Millisecond})
	s := n.connect(n.login("ana"))
	n.call(n.root, "SigningService/RotateSigningKeys", obj{"delay": "0s"}).ok()
	eventually(t, "the old key to be retired", func() bool {
		return n.call(n.root, "SigningService/RetireSigningKeys", obj{}).at("keyIds.0") != nil
	})
	s.closesWith("bad_credentials")
}

func TestSocketRenewsTheLeaseWhilePingsAreAnswered(t *testing.T) {
	t.Parallel()
	// The longer one has time for its renewals to ride along.
	for _, lease := range []string{"3s", "7s"} {
		t.Run(lease, func(t *testing.T) { onlyAnsweredPingsRenew(start(t), lease) })
	}
}

func onlyAnsweredPingsRenew(n *node, lease string) {
	n.applyLease(lease)
	ana, ben := n.connect(n.login("ana")), n.connect(n.login("ben"))
	id := ana.createRoom(nil)
	ben.join(id)
	ben.deaf.Store(true)
	// Ana's last call came first, so without renewals her lease would end first.
	ben.await("update.session.leftReason", "lease_expired")
	n.call(n.root, "RoomService/GetRoom", obj{"roomId": id}).has("room.members.0.playerId", "ana", "room.members.1", "<nil>")
}

func TestSocketThatAnswersNoPingIsClosedAndItsLeaseEnds(t *testing.T) {
	n := startWithSockets(t, socket.Config{LongestPingInterval: 100 * time.Millisecond, SilenceLimit: 3 * time.Second})
	n.applyShortLease()
	token := n.login("ana")
	s := n.connect(token)
	id := s.createRoom(nil)
	s.deaf.Store(true)
	s.closesWith("unavailable").failed("unavailable", "no ping")
	n.awaitSockets(0)
	eventually(t, "the room to empty", func() bool {
		return n.call(n.root, "RoomService/GetRoom", obj{"roomId": id}).str("room.closedReason") == "empty"
	})
	n.call(token, "SessionService/GetSession", obj{}).has("leftReason", "lease_expired")
}

func TestSocketPushesATicketForASeatThatWasLostAndRegainedUnseen(t *testing.T) {
	t.Parallel()
	for name, reseat := range map[string]func(h *host, ticket answer, instance string){
		"released, and then given a backend's ticket": func(h *host, _ answer, instance string) {
			h.n.call(h.n.root, "InstanceService/ReleaseSlots", obj{"instanceId": instance, "playerIds": []string{"ana"}}).ok()
			h.n.call(h.n.root, "InstanceService/CreateJoinToken", obj{"instanceId": instance, "playerId": "ana"}).ok()
		},
		"left, and then reserved": func(h *host, ticket answer, instance string) {
			h.tell(ticket, agentv1.ConnectionState_CONNECTION_STATE_LEFT)
			h.n.call(h.n.root, "InstanceService/ReserveSlots", obj{"instanceId": instance, "playerIds": []string{"ana"}}).ok()
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := startForSlowReaders(t)
			h, token := n.addHost(), n.login("ana")
			s := n.connect(token)
			instance := h.allocate("m1", "ana")
			first, id := s.await("update.ticket", "*"), s.createRoom(nil)
			s.stall(token, id, func() { reseat(h, first, instance) })
			h.tell(s.await("update.ticket", "*"), agentv1.ConnectionState_CONNECTION_STATE_CONNECTED)
			n.call(n.root, "InstanceService/GetInstance", obj{"instanceId": instance}).has("instance.seats.0.state", "SEAT_STATE_CONNECTED")
		})
	}
}

// startForSlowReaders returns a node that does not mind how long a test leaves a socket unread.
func startForSlowReaders(t *testing.T) *node {
	t.Helper()
	return startWithSockets(t, socket.Config{SilenceLimit: time.Hour})
}

// stall fills the connection with states of its room, so that the node is stuck
// sending one while something else happens.
func (s *testSocket) stall(owner, roomID string, meanwhile func()) {
	s.n.t.Helper()
	s.stalled.Lock()
	defer s.stalled.Unlock()
	s.n.call(owner, "RoomService/UpdateRoom", obj{"roomId": roomID, "metadata": ballast()}).ok()
	rooms := lobbyv1connect.NewRoomServiceClient(s.n.h2c(owner), s.n.URL()) // Protobuf is far quicker.
	for range 100 {
		if _, err := rooms.TouchRoom(s.n.t.Context(), &lobbyv1.TouchRoomRequest{RoomId: roomID}); err != nil {
			s.n.t.Fatal(err)
		}
	}
	meanwhile()
}

// ballast is metadata each byte of which is six in JSON, so that a few states of a
// room are more than the kernel holds.
func ballast() obj { return obj{"ballast": strings.Repeat("\x01", 15_000)} }

func TestSocketPushesOneTicketForEachUnusedSeat(t *testing.T) {
	n := start(t)
	h, token := n.addHost(), n.login("ana")
	s := n.connect(token)
	id := h.allocate("m1", "ana")
	s.await("update.session.instanceId", id).has("update.session.canReconnect", "false")
	ticket := s.await("update.ticket.matchId", "m1")

	h.tell(ticket, agentv1.ConnectionState_CONNECTION_STATE_CONNECTED)
	late := n.connect(token)
	late.await().has("update.session.instanceId", id)
	late.await("update.room.id", late.createRoom(nil))
	n.call(n.root, "InstanceService/GetInstance", obj{"instanceId": id}).
		has("instance.seats.0.state", "SEAT_STATE_CONNECTED", "instance.seats.0.generation", "1")

	// As when a page reloads, and its socket is back before the game server has noticed.
	h.tell(ticket, agentv1.ConnectionState_CONNECTION_STATE_DISCONNECTED)
	late.await("update.session.canReconnect", "true")
	late.await("update.ticket.matchId", "m1")
	s.await("update.session.canReconnect", "true")

	h.finish(id, "m1", `{}`)
	s.await("update.session.instanceId", "", "update.session.roomId", s.await("update.room", "*").str("update.room.id"))
	h.allocate("m2", "ana")
	s.await("update.ticket.matchId", "m2")
	if s.passedOver("update.ticket")+late.passedOver("update.ticket") > 0 {
		t.Errorf("there were spare tickets in %q and %q", s.bodies(), late.bodies())
	}
}

func TestSocketSeatsALatecomerOnceThereIsSpace(t *testing.T) {
	n := start(t, "[mode.world]", `fleets = ["arena"]`, "teams = 1", "team_size = 2", `entry = ["private"]`, "join_in_progress = true")
	n.addHost()
	ana, ben := n.connect(n.login("ana")), n.connect(n.login("ben"))
	id := ana.createRoom(obj{"mode": "world"})
	ana.call("RoomService/StartRoom", obj{"roomId": id}).has("error", "<nil>")
	ana.call("RoomService/AckStart", obj{"roomId": id}).has("error", "<nil>")
	instance := ana.await("update.ticket", "*").str("update.ticket.instanceId")
	squatter := obj{"instanceId": instance, "playerIds": []string{"cy"}}
	n.call(n.root, "InstanceService/ReserveSlots", squatter).ok()

	ben.join(id)
	ben.await("update.room.state", "ROOM_STATE_IN_GAME")
	n.call(n.root, "InstanceService/ReleaseSlots", squatter).ok()
	ben.await("update.session.instanceId", instance)
	ben.await("update.ticket.instanceId", instance)
}

func TestSlowReaderGetsTheNewestStateAndHoldsUpNobody(t *testing.T) {
	n := startForSlowReaders(t)
	ana, benToken := n.connect(n.login("ana")), n.login("ben")
	id := ana.createRoom(nil)
	n.call(benToken, "RoomService/JoinRoom", obj{"roomId": id}).ok()

	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	slow, _, err := websocket.Dial(ctx, n.URL()+"/v1/socket", nil) //nolint:bodyclose // Dial closes it.
	if err != nil {
		t.Fatal(err)
	}
	defer slow.CloseNow() //nolint:errcheck // The test is over.
	slow.SetReadLimit(-1)
	if err := slow.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"id":1,"credential":%q}`, benToken)); err != nil {
		t.Fatal(err)
	}

	const changes = 30
	for i := range changes {
		ana.call("RoomService/UpdateRoom", obj{"roomId": id, "name": strconv.Itoa(i), "metadata": ballast()}).has("error", "<nil>")
		ana.await("update.room.name", strconv.Itoa(i))
	}
	frames := 0
	for name := ""; name != strconv.Itoa(changes-1); frames++ {
		var frame struct {
			Update struct{ Room struct{ Name string } }
		}
		_, data, err := slow.Read(ctx)
		if err != nil || json.Unmarshal(data, &frame) != nil {
			t.Fatal(err)
		}
		name = frame.Update.Room.Name
	}
	if frames > changes/2 {
		t.Errorf("the slow reader was sent %d frames for %d changes", frames, changes)
	}
}

func startThreeWithSockets(t *testing.T, sockets socket.Config) (a, b, c *node) {
	t.Helper()
	t.Parallel()
	first := newConfig(t)
	first.Cluster.BootstrapExpect, first.Sockets = 3, sockets
	nodes := []*node{launch(t, first)}
	for range 2 {
		config := first
		config.Cluster.DataDir, config.Cluster.Join = t.TempDir(), []string{nodes[0].GossipAddress()}
		nodes = append(nodes, launch(t, config))
	}
	a, b, c = nodes[0].ready(), nodes[1].ready(), nodes[2].ready()
	a.apply()
	return a, b, c
}

func TestNodeWithNoQuorumLimitsPendingCallsAndSendsWatchersAway(t *testing.T) {
	// A leader with no news answers every two seconds.
	a, b, c := startThreeWithSockets(t, socket.Config{LongestPingInterval: 100 * time.Millisecond, CutOffAfter: 8 * time.Second})
	token := a.login("ana")
	s := a.connect(token)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	stream, err := lobbyv1connect.NewSessionServiceClient(a.h2c(token), a.URL()).WatchSession(ctx, &lobbyv1.WatchSessionRequest{})
	if err != nil || !stream.Receive() {
		t.Fatal("no stream:", err)
	}
	defer stream.Close()
	if err := errors.Join(b.Close(), c.Close()); err != nil {
		t.Fatal(err)
	}

	last := 0
	for range 65 {
		last = s.send(obj{"method": "lobby.v1.SessionService/Heartbeat"})
	}
	s.reply(last).failed("rate_limited", "64 calls pending")
	s.closesWith("unavailable").failed("unavailable", "cannot reach")
	for first := stream.Msg(); stream.Receive(); {
		if !proto.Equal(stream.Msg(), first) { // which is the keep-alive
			t.Errorf("the stream gave %v", stream.Msg())
		}
	}
	if !strings.Contains(fmt.Sprint(stream.Err()), "cannot reach") {
		t.Errorf("the stream gave %v, %v", stream.Msg(), stream.Err())
	}
}

func TestSocketOutlivesOtherNodesAndLeavesOneThatIsCutOff(t *testing.T) {
	a, b, c := startThreeWithSockets(t, socket.Config{})
	replaced := a.connect(a.login("ana"))
	token := b.login("ana")
	replaced.closesWith("session_replaced")

	ana := a.connect(token)
	id := ana.createRoom(nil)
	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
	b.call(b.login("ben"), "RoomService/JoinRoom", obj{"roomId": id}).ok()
	ana.await("update.room.members.1.playerId", "ben")

	a.applyShortLease()
	ana.call("RoomService/TouchRoom", obj{"roomId": id}).has("error", "<nil>")
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	ana.closesWith("unavailable").failed("unavailable", "cannot reach")
}

func TestWatchSessionStreamsTheSameUpdates(t *testing.T) {
	n := start(t)
	token := n.login("ana")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	stream, err := lobbyv1connect.NewSessionServiceClient(n.h2c(token), n.URL()).WatchSession(ctx, &lobbyv1.WatchSessionRequest{})
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	next := func() *lobbyv1.Update {
		if !stream.Receive() {
			t.Fatal(stream.Err())
		}
		return stream.Msg().Update
	}
	if first := next(); first.GetSession().GetPlayerId() != "ana" {
		t.Errorf("the first update is %v", first)
	}
	id := n.call(token, "RoomService/CreateRoom", obj{}).ok().str("room.id")
	if session, room := next(), next(); session.GetSession().GetRoomId() != id || room.GetRoom().GetId() != id {
		t.Errorf("the updates are %v and %v", session, room)
	}
	n.login("ana")
	if stream.Receive() || !strings.Contains(fmt.Sprint(stream.Err()), "logged in again") {
		t.Errorf("a replaced session's stream gave %v, %v", stream.Msg(), stream.Err())
	}
	n.awaitSockets(0)
}

func TestBatchHeartbeatAnswersForEachToken(t *testing.T) {
	n := start(t)
	replaced, ana, gone := n.login("ana"), n.login("ana"), n.login("ben")
	n.call(gone, "SessionService/Logout", obj{}).ok()
	id := n.call(ana, "RoomService/CreateRoom", obj{}).ok().str("room.id")
	tokens := []string{replaced, gone, "lns_nonsense", n.root}
	for len(tokens) < 1000 {
		tokens = append(tokens, ana)
	}
	batch := n.call(n.key("backend"), "SessionService/BatchHeartbeat", obj{"sessionTokens": tokens}).has(
		"results.0.errorReason", "session_replaced", "results.1.errorReason", "session_expired",
		"results.2.errorReason", "bad_credentials", "results.3.errorReason", "bad_credentials")
	if got := strings.Join(batch.each("results", "roomId"), ""); got != strings.Repeat(id, 996) {
		t.Errorf("the rooms are %.200s", got)
	}
	n.call(n.root, "SessionService/BatchHeartbeat", obj{"sessionTokens": append(tokens, ana)}).refused("too_large")
}
