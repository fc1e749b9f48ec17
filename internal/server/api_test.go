package server_test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1/lobbyv1connect"
	"github.com/lobbynode/lobbynode/api/token"
)

func verify(t *testing.T, jwks, signed string) token.Claims {
	t.Helper()
	keys, err := token.ParseJWKS([]byte(jwks))
	if err != nil {
		t.Fatal(err)
	}
	claims, err := token.Verifier{Keys: keys}.Verify(signed)
	if err != nil {
		t.Fatal(err)
	}
	return claims
}

func TestFromLoginToResult(t *testing.T) {
	n := start(t)
	h, ana, bo := n.addHost(), n.login("ana"), n.login("bo/ü\n")
	created := n.call(ana, "RoomService/CreateRoom", obj{"mode": "duel", "password": "open sesame", "private": true, "metadata": obj{"map": "dust"}}).
		has("room.ownerId", "ana", "room.members.0.acked", "false", "room.closedReason", "", "room.metadata.map", "dust", "room.hasPassword", "true")
	room, code := obj{"roomId": created.str("room.id")}, created.str("room.code")

	n.call(bo, "RoomService/GetRoom", room).refused("room_not_found")
	n.call(bo, "RoomService/JoinRoom", obj{"code": code}).refused("wrong_password")
	n.call(bo, "RoomService/JoinRoom", obj{"code": strings.ToLower(code[:3] + " - " + code[3:]), "password": "open sesame"}).ok()
	n.call(bo, "RoomService/GetRoom", obj{"roomId": code}).refused("room_not_found")
	n.call(bo, "RoomService/StartRoom", room).refused("not_owner")
	n.call(ana, "RoomService/StartRoom", room).has("room.state", "ROOM_STATE_STARTING")
	n.call(bo, "RoomService/CancelStart", room).has("room.lastReason", "canceled")
	n.call(ana, "RoomService/TouchRoom", room).has("room.state", "ROOM_STATE_WAITING")
	n.call(ana, "RoomService/StartRoom", room).ok()
	n.call(ana, "RoomService/AckStart", room).ok()
	n.call(bo, "RoomService/AckStart", room).ok()
	eventually(t, "the game", func() bool { return n.call(bo, "RoomService/GetRoom", room).str("room.state") == "ROOM_STATE_IN_GAME" })

	ticket := n.call(bo, "MatchService/GetJoinTicket", "{}").has("ticket.url", "udp://[::1]:57001", "ticket.role", "player")
	instanceID, matchID := ticket.str("ticket.instanceId"), ticket.str("ticket.matchId")
	claims := verify(t, n.get(n.URL()+"/.well-known/jwks.json").ok().body, ticket.str("ticket.token"))
	if claims.PlayerID != "bo/ü\n" || claims.InstanceID != instanceID || claims.MatchID != matchID || claims.ExpiresAt-claims.IssuedAt != 60 {
		t.Errorf("claims = %+v", claims)
	}
	n.call(ana, "SessionService/GetSession", "").has("instanceId", instanceID)
	n.call(ana, "MatchService/LeaveMatch", "{}").ok()
	n.call(ana, "SessionService/GetSession", "").has("instanceId", "", "playerId", "ana")

	h.finish(instanceID, matchID, `{"score":9007199254740993}`)
	n.call(bo, "MatchService/GetMatch", obj{"matchId": matchID}).has("match.outcome", "settled", "match.origin", "private")
	eventually(t, "the room to settle", func() bool { return n.call(ana, "RoomService/GetRoom", room).str("room.closedReason") == "settled" })
	n.call(ana, "SessionService/Logout", "{}").ok()
	n.call(ana, "SessionService/GetSession", "").refused("session_expired")
	n.assertNotStored("open sesame", n.root, ana)
}

// assertNotStored searches the log output and every file of the node.
func (n *node) assertNotStored(secrets ...string) {
	n.t.Helper()
	all, dir := n.log.String(), os.DirFS(n.config.Cluster.DataDir)
	err := fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(dir, path)
		all += string(data)
		return err
	})
	if err != nil || !strings.Contains(all, "/srv/arena") {
		n.t.Fatalf("could not read the Raft log: %v", err)
	}
	for i, secret := range secrets {
		if strings.Contains(all, secret) {
			n.t.Errorf("secret %d was written down", i)
		}
	}
}

func TestReadsShowAReleaseAsSoonAsItIsAnswered(t *testing.T) {
	n := start(t, "")
	n.addHost()
	backend := n.key("backend")
	inst := n.call(backend, "InstanceService/AllocateInstance", obj{"mode": "duel"}).ok()
	for i := range 8 { // Most are in another shard than the instance.
		name := fmt.Sprint("player-", i)
		player, seat := n.login(name), obj{"instanceId": inst.str("instance.id"), "playerIds": []string{name}}
		n.call(backend, "InstanceService/ReserveSlots", seat).ok()
		n.call(player, "MatchService/GetMatch", obj{"matchId": inst.str("instance.matchId")}).ok()
		n.call(backend, "SessionService/GetPlayer", obj{"playerId": name}).has("instanceIds.0", inst.str("instance.id"))
		n.call(backend, "InstanceService/ReleaseSlots", seat).ok()
		n.call(backend, "SessionService/GetPlayer", obj{"playerId": name}).has("instanceIds", "[]")
		n.call(player, "MatchService/GetMatch", obj{"matchId": inst.str("instance.matchId")}).refused("match_not_found")
		n.call(player, "SessionService/GetSession", "").has("instanceId", "")
		n.call(player, "MatchService/GetJoinTicket", "{}").refused("no_seat")
	}
}

func TestABackendManagesAnInstance(t *testing.T) {
	const shared = "a shared secret of thirty-two bytes or more"
	n := start(t, `join_token_secret = "`+shared+`"`)
	h, backend, ana := n.addHost(), n.key("backend"), n.login("ana")
	id := n.call(backend, "InstanceService/SpawnInstance", obj{"mode": "duel", "capacity": 3}).has("instance.port", "57001").str("instance.id")
	assigned := n.call(backend, "InstanceService/AssignMatch", obj{"instanceId": id, "players": []obj{{"playerId": "ana", "team": 1}}}).
		has("instance.state", "INSTANCE_STATE_ALLOCATED", "instance.availableSlots", "2")
	n.call(backend, "InstanceService/ReserveSlots", obj{"instanceId": id, "playerIds": []string{"a", "b", "c"}}).refused("instance_full")
	n.call(backend, "InstanceService/ReserveSlots", obj{"instanceId": id, "playerIds": []string{"a", "b"}}).has("instance.availableSlots", "0")
	n.call(backend, "InstanceService/ReleaseSlots", obj{"instanceId": id, "playerIds": []string{"a"}}).has("instance.availableSlots", "1")

	ticket := n.call(backend, "InstanceService/CreateJoinToken", obj{"instanceId": id, "playerId": "cy", "role": " Spectator"}).has("ticket.role", "spectator")
	jwks, _ := h.joinKeys.Load(id)
	if claims := verify(t, jwks.(string), ticket.str("ticket.token")); claims.Role != "spectator" || !strings.Contains(jwks.(string), `"oct"`) {
		t.Errorf("claims = %+v", claims)
	}
	if public := n.get(n.URL() + "/.well-known/jwks.json").ok().body; strings.Contains(public, `"oct"`) {
		t.Errorf("the shared secret is public")
	}
	cy := n.login("cy")
	eventually(t, "a latecomer to see the match", func() bool {
		return n.call(cy, "MatchService/GetMatch", obj{"matchId": assigned.str("instance.matchId")}).reason == ""
	})

	n.call(ana, "MatchService/PeekReconnect", "{}").refused("no_reconnect")
	hold := obj{"instanceId": id, "playerId": "ana", "ttl": "90s"}
	n.call(backend, "MatchService/RegisterReconnect", hold).has("instanceId", id)
	n.call(backend, "MatchService/PeekReconnect", obj{"playerId": "ana"}).has("instanceId", id)
	n.call(ana, "SessionService/GetSession", "").has("canReconnect", "true")
	first := n.call(ana, "MatchService/ConsumeReconnect", obj{"requestId": "r"}).has("ticket.role", "reconnect", "ticket.team", "1")
	n.call(ana, "MatchService/ConsumeReconnect", obj{"requestId": "r"}).has("ticket.token", first.str("ticket.token"))
	n.call(ana, "MatchService/ConsumeReconnect", "{}").refused("no_reconnect")
	n.call(backend, "MatchService/RegisterReconnect", hold).ok()
	n.call(backend, "MatchService/ClearReconnect", obj{"playerId": "ana"}).has("instanceId", id)

	n.call(backend, "InstanceService/GetInstanceLogs", obj{"instanceId": id}).has("text", "output of "+id)
	n.call(backend, "InstanceService/GetInstanceLogs", obj{"instanceId": "gone"}).refused("instance_not_found", "hostId")
	n.call(backend, "InstanceService/GetInstanceLogs", obj{"instanceId": "gone", "hostId": h.id}).refused("instance_not_found")
	n.call(backend, "InstanceService/ListInstances", obj{"fleet": "arena", "region": "eu", "hostId": h.id}).has("instances.0.id", id)
	for field, other := range (obj{"fleet": "x", "mode": "x", "hostId": "x", "matchId": "x", "region": "x", "state": "INSTANCE_STATE_READY"}) {
		n.call(backend, "InstanceService/ListInstances", obj{field: other}).has("instances", "[]")
	}
	n.call(backend, "FleetService/ListFleets", "").has("fleets.0.name", "arena", "fleets.0.instances", "1")
	n.call(backend, "FleetService/ListHosts", obj{"region": "us"}).has("hosts", "[]")
	n.call(n.root, "FleetService/DrainHost", obj{"hostId": h.id}).has("host.draining", "true")
	n.call(backend, "FleetService/ListHosts", "").has("hosts.0.id", h.id, "hosts.0.draining", "true")
	n.call(n.root, "ClusterService/GetStatus", "").has("counts.instances.allocated", "1", "counts.sessions", "2", "counts.instancePermits", "1",
		"counts.ports", "1", "counts.matches.live", "1", "counts.seats.reserved", "2",
		"shards.2.id", "3", "control.leader", n.NodeID(), "nodes.0.address", strings.TrimPrefix(n.URL(), "http://"))

	bad := &agentv1.ReportRequest{InstanceId: id, Match: &agentv1.MatchProgress{MatchId: "m", Result: []byte("[1]")}}
	if err := h.report(t.Context(), bad); reasonOf(err) != "bad_request" {
		t.Errorf("a result that is no object: %v", err)
	}
	n.call(backend, "InstanceService/StopInstance", obj{"instanceId": id}).has("instance.closedReason", "stopped")
	n.call(backend, "InstanceService/GetInstance", obj{"instanceId": id}).has("instance.closedReason", "stopped")
	n.call(backend, "InstanceService/GetInstance", obj{"instanceId": "gone"}).refused("instance_not_found")
	n.assertNotStored(backend)
}

func TestARetryTakesEffectOnce(t *testing.T) {
	n := start(t)
	n.addHost()
	ana, backend := n.login("ana"), n.key("backend")
	for i, c := range []struct{ credential, method, body, same, other string }{
		{ana, "RoomService/CreateRoom", `"password":"a","metadata":{"a":"1","b":"2","c":"3"}`, "room.id", `"password":"b","metadata":{"a":"1","b":"2","c":"3"}`},
		{backend, "SessionService/Login", `"playerId":"bo"`, "sessionToken", `"playerId":"cy"`},
		{backend, "InstanceService/AllocateInstance", `"mode":"duel"`, "instance.matchId", `"mode":"duel","capacity":2`},
		{backend, "InstanceService/SpawnInstance", `"mode":"duel"`, "instance.id", `"mode":"duel","bots":0`},
		{n.root, "ClusterService/CreateKey", `"name":"k","role":"Viewer"`, "secret", `"name":"k","role":"admin"`},
	} {
		with := func(fields string) string { return fmt.Sprintf(`{"requestId":"r%d",%s}`, i, fields) }
		first := n.call(c.credential, c.method, with(c.body)).ok()
		if first.at(c.same) == nil {
			t.Fatalf("%s has no %s", first.body, c.same)
		}
		n.call(c.credential, c.method, with(c.body)).has(c.same, first.str(c.same))
		n.call(c.credential, c.method, with(c.other)).refused("request_conflict")
	}
	n.call(n.root, "ClusterService/GetStatus", "").has("counts.rooms.waiting", "1", "counts.instancePermits", "2")
	if names := n.call(n.root, "ClusterService/ListKeys", "").each("keys", "name"); !slices.Equal(names, []string{"agent", "backend", "k"}) {
		t.Errorf("keys = %v", names)
	}
	// An ID belongs to one caller and one method.
	n.call(backend, "SessionService/RevokeSession", obj{"requestId": "r1", "playerId": "bo"}).refused("request_conflict")
	n.call(n.root, "SessionService/Login", obj{"requestId": "r1", "playerId": "cy"}).ok()
	n.call(n.login("ana"), "RoomService/CreateRoom", obj{"requestId": "r0"}).refused("already_in_room")
	// One that names its subject is no different.
	di := obj{"requestId": "r1@di", "playerId": "di"}
	token := n.call(backend, "SessionService/Login", di).ok().str("sessionToken")
	n.call(backend, "SessionService/Login", di).has("sessionToken", token)
	n.call(backend, "SessionService/Login", obj{"requestId": "r1@di", "playerId": "ed"}).refused("request_conflict")
	n.call(n.root, "SessionService/Login", obj{"requestId": "r1@di", "playerId": "ed"}).ok()
	n.call(backend, "SessionService/Login", obj{"requestId": "r2@di", "playerId": "flo"}).ok()
}

func TestRoomsArePaged(t *testing.T) {
	n := start(t)
	var public, all, hiddenCodes []string
	for i := range 12 {
		room := n.call(n.login(fmt.Sprint("p", i)), "RoomService/CreateRoom", obj{"private": i%3 == 0}).ok()
		switch id := room.str("room.id"); {
		case i == 1:
			n.call(n.root, "RoomService/CloseRoom", obj{"roomId": id}).has("room.closedReason", "closed_by_admin")
		case i%3 == 0:
			all, hiddenCodes = append(all, id), append(hiddenCodes, room.str("room.code"))
		default:
			all, public = append(all, id), append(public, id)
		}
	}
	ana := n.login("ana")
	for credential, want := range map[string][]string{ana: public, n.root: all} {
		var got []string
		for next, first := "", true; first || next != ""; first = false {
			page := n.call(credential, "RoomService/ListRooms", obj{"pageSize": 2, "pageToken": next}).ok()
			ids := page.each("rooms", "id")
			got, next = append(got, ids...), page.str("nextPageToken")
			raw, _ := base64.RawURLEncoding.DecodeString(next)
			if len(ids) > 2 || slices.ContainsFunc(hiddenCodes, func(code string) bool { return strings.Contains(string(raw), code) }) {
				t.Errorf("page = %s", page.body)
			}
		}
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("listed %v, want %v", got, want)
		}
	}
	closed := obj{"state": "ROOM_STATE_CLOSED"}
	n.call(ana, "RoomService/ListRooms", closed).has("rooms", "[]")
	n.call(n.root, "RoomService/ListRooms", closed).has("rooms.0.closedReason", "closed_by_admin", "rooms.1", "<nil>")
	n.call(n.root, "RoomService/ListRooms", obj{"mode": "duel"}).has("rooms", "[]")
	next := n.call(n.root, "RoomService/ListRooms", obj{"pageSize": 1}).str("nextPageToken")
	n.call(n.root, "FleetService/ListHosts", obj{"pageToken": next}).refused("bad_request", "pageToken")
}

func TestTheCursorMissesNoMatch(t *testing.T) {
	n := start(t)
	h := n.addHost()
	cursor, seen := "", map[string]int{}
	read := func() (more bool) {
		page := n.call(n.root, "MatchService/ListMatches", obj{"cursor": cursor, "pageSize": 2}).ok()
		for i, id := range page.each("matches", "id") {
			seen[id+"@"+page.each("matches", "revision")[i]]++
		}
		cursor = page.str("cursor")
		return page.str("more") == "true"
	}
	read()
	slow, broken := h.allocate("slow"), h.allocate("broken")
	h.finish(broken, "broken", "")
	for read() {
	}
	want := []string{"slow@1", "broken@1", "broken@2"}
	for i := range 12 {
		h.play(fmt.Sprint("m", i), "{}")
		if want = append(want, fmt.Sprint("m", i, "@1")); i%5 == 4 {
			read()
		}
	}
	h.finish(slow, "slow", "{}")
	h.finish(broken, "broken", `{"late":true}`)
	for read() {
	}
	if read(); len(seen) != len(want) || slices.ContainsFunc(want, func(m string) bool { return seen[m] != 1 }) {
		t.Errorf("saw %v, want each of %v once", seen, want)
	}
	n.call(n.root, "MatchService/ListMatches", "").has("matches.0.id", "broken", "matches.1.id", "m0", "matches.13.id", "slow", "more", "false")
}

func TestEveryProtocol(t *testing.T) {
	n := start(t)
	client := n.h2c(n.root)
	for name, option := range map[string]connect.ClientOption{
		"gRPC": connect.WithGRPC(), "gRPC-Web": connect.WithGRPCWeb(), "JSON": connect.WithProtoJSON(), "gzip": connect.WithSendGzip(),
	} {
		sessions := lobbyv1connect.NewSessionServiceClient(client, n.URL(), option)
		if res, err := sessions.Login(t.Context(), &lobbyv1.LoginRequest{PlayerId: name}); err != nil || res.Epoch == 0 {
			t.Errorf("%s: %v", name, err)
		}
		for _, size := range []int{129, 5 << 20} {
			_, err := sessions.Login(t.Context(), &lobbyv1.LoginRequest{PlayerId: strings.Repeat("x", size)})
			if connect.CodeOf(err) != connect.CodeInvalidArgument || reasonOf(err) != "too_large" {
				t.Errorf("%s with %d bytes: %v", name, size, err)
			}
		}
	}
	reflection := grpcreflect.NewClient(client, n.URL(), connect.WithGRPC()).NewStream(t.Context())
	defer reflection.Close()
	services, err := reflection.ListServices()
	if err != nil || len(services) != 15 {
		t.Errorf("services = %v, %v", services, err)
	}
	if files, err := reflection.FileContainingSymbol("lobby.v1.RoomService"); err != nil || len(files) == 0 {
		t.Errorf("reflection: %v", err)
	}
	n.call("", grpchealth.HealthV1ServiceName+"/Check", "{}").has("status", "SERVING_STATUS_SERVING")
}
