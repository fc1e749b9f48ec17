package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/gateway/limit"
	"github.com/lobbynode/lobbynode/internal/gateway/socket"
)

func startWithSockets(t *testing.T, sockets socket.Config) *node {
	t.Helper()
	t.Parallel()
	config := newConfig(t)
	config.Sockets = sockets
	n := launch(t, config).ready()
	n.apply()
	return n
}

func (n *node) awaitSockets(count int) {
	n.t.Helper()
	line := fmt.Sprintf("\nlobbynode_sockets %d\n", count)
	eventually(n.t, line, func() bool { return strings.Contains(n.get(n.OpsURL()+"/metrics").body, line) })
}

func (a answer) failed(reason string, words ...string) {
	a.t.Helper()
	a.has("error.reason", reason)
	for _, word := range words {
		if !strings.Contains(a.str("error.message"), word) {
			a.t.Errorf("the message %q lacks %q", a.str("error.message"), word)
		}
	}
}

func TestSocketPipelinesCalls(t *testing.T) {
	n := start(t)
	s := n.dial()
	// Nothing waits for the first frame's reply.
	s.send(obj{"credential": n.login("ana")})
	create := obj{"method": "lobby.v1.RoomService/CreateRoom", "body": obj{"name": "<b>", "requestId": "once"}}
	first, again := s.send(create), s.send(create)
	s.reply(again).has("body.room.id", s.reply(first).has("body.room.name", "<b>").str("body.room.id"))
	if ping := s.reply(s.send(obj{})); ping.body != `{"id":4}` {
		t.Errorf("a ping's reply is %s", ping.body)
	}

	s.call("RoomService/CreateRoom", nil).has("error.code", "failed_precondition").failed("already_in_room")
	s.call("RoomService/CreateRoom", obj{"title": "x"}).failed("bad_request", "title")
	s.call("RoomService/CreateRoom", obj{"name": strings.Repeat("x", 257<<10)}).failed("too_large")
	s.call("RoomService/Dance", nil).failed("unknown_method", "Dance")
	s.call("SessionService/WatchSession", nil).failed("unknown_method", "HTTP")
	s.call("SessionService/Login", obj{"playerId": "ben"}).failed("wrong_role")
	s.reply(s.send(obj{"method": "lobby.v1.SessionService/GetSession", "credential": n.login("ben")})).failed("wrong_role")
	s.call("SessionService/GetSession", nil).has("body.playerId", "ana")
}

func TestSocketAnswersEveryRefusedCallBeforeItCloses(t *testing.T) {
	n := start(t)
	s := n.connect(n.login("ana"))
	var ids []int
	for range 200 { // More than may wait in line.
		ids = append(ids, s.send(obj{"method": "lobby.v1.RoomService/Dance"}))
	}
	s.write(websocket.MessageText, []byte("not a frame"))
	s.closesWith("bad_request")
	for _, id := range ids {
		s.reply(id).failed("unknown_method")
	}
}

func TestSocketSpeaksProtobuf(t *testing.T) {
	n := start(t)
	s := n.dial()
	encode := func(m proto.Message) []byte {
		data, err := proto.Marshal(m)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	s.write(websocket.MessageBinary, encode(&lobbyv1.ClientFrame{Id: 1, Credential: n.login("ana")}))
	s.write(websocket.MessageBinary, encode(&lobbyv1.ClientFrame{Id: 2, Method: "lobby.v1.RoomService/CreateRoom", Body: encode(&lobbyv1.CreateRoomRequest{Name: "den"})}))
	var created lobbyv1.CreateRoomResponse
	var pushed *lobbyv1.Room
	for created.Room == nil || pushed == nil {
		var f lobbyv1.ServerFrame
		if err := f.UnmarshalVT([]byte(s.await().body)); err != nil || f.Error != nil {
			t.Fatal(err, f.Error)
		}
		if room := f.Update.GetRoom(); room != nil {
			pushed = room
		}
		if err := created.UnmarshalVT(f.Body); err != nil {
			t.Fatal(err)
		}
	}
	if pushed.Name != "den" || pushed.Id != created.Room.Id {
		t.Errorf("made %v, and was pushed %v", created.Room, pushed)
	}
}

func TestBackendSocketActsForPlayersUntilRevoked(t *testing.T) {
	n := start(t)
	key := n.call(n.root, "ClusterService/CreateKey", obj{"name": "web", "role": "backend"}).ok()
	s := n.connect(key.str("secret"))
	for _, player := range []string{"ana", "ben"} {
		token := s.call("SessionService/Login", obj{"playerId": player}).str("body.sessionToken")
		s.reply(s.send(obj{"method": "lobby.v1.RoomService/CreateRoom", "credential": token})).has("body.room.ownerId", player)
	}
	s.reply(s.send(obj{"method": "lobby.v1.ClusterService/ListKeys", "credential": n.root})).failed("bad_request", "session token")
	s.reply(s.send(obj{"method": "lobby.agent.v1.AgentService/Register"})).failed("unknown_method")
	n.call(n.root, "ClusterService/RevokeKey", obj{"keyId": key.str("key.id")}).ok()
	s.closesWith("bad_credentials")
}

func TestSocketRefusesBadFirstFrames(t *testing.T) {
	n := start(t)
	old := n.login("ana")
	n.login("ana")
	for frame, want := range map[string][2]string{
		`{"id":1}`:                                       {"bad_credentials", "first frame"},
		`{"id":1,"credential":"lns_x"}`:                  {"bad_credentials", "damaged"},
		`{"id":1,"credential":"` + old + `"}`:            {"session_replaced", "again"},
		`{"id":1,"credential":"` + n.key("agent") + `"}`: {"wrong_role", "agent"},
		`{"credential":"x"}`:                             {"bad_request", "id above zero"},
		`{"id":"1"}`:                                     {"bad_request", "id cannot be a string"},
		`{"id":1,"token":"x"}`:                           {"bad_request", `"token"`},
		`{"id":1,"method":"m"}`:                          {"bad_request", "first frame"},
		`{"id":1}{"id":2}`:                               {"bad_request", "more after it"},
		`hello`:                                          {"bad_request", "JSON object"},
		`{"id":1,"credential":"` + strings.Repeat("x", 5000): {"too_large", "4096"},
	} {
		s := n.dial()
		s.write(websocket.MessageText, []byte(frame))
		s.closesWith(want[0]).failed(want[0], want[1])
	}
	n.get(n.URL()+"/v1/socket").refused("bad_request", "WebSocket")
	n.awaitSockets(0)
}

func TestSilentSocketIsClosed(t *testing.T) {
	startWithSockets(t, socket.Config{HelloTimeout: 50 * time.Millisecond}).dial().closesWith("deadline_exceeded")
}

func TestSocketClosesOnAFloodOfFrames(t *testing.T) {
	n := start(t)
	s := n.connect(n.login("ana"))
	var flood sync.WaitGroup
	t.Cleanup(flood.Wait)
	flood.Go(func() {
		for err := error(nil); err == nil; {
			err = s.conn.Write(t.Context(), websocket.MessageText, []byte(`{"id":7}`))
		}
	})
	s.closesWith("rate_limited").failed("rate_limited", "1000 frames a second")
	if answered := s.passedOver("id"); answered < 1000 {
		t.Errorf("only %d frames were answered", answered)
	}
}

func TestSocketClosesOnAnOversizedFrame(t *testing.T) {
	n := start(t)
	s := n.connect(n.login("ana"))
	s.send(obj{"body": strings.Repeat("x", 1<<20)})
	s.closesWith("too_large")
}

func TestSocketsAreCounted(t *testing.T) {
	n := startWithSockets(t, socket.Config{Limits: limit.Sockets{Max: 3, MaxPerPlayer: 1, MaxUnauthenticated: 8, Patience: time.Millisecond}})
	silent := n.dial()
	_, refusal := n.tryDial()
	refusal.refused("rate_limited", "not authenticated")
	ana := n.login("ana")
	silent.reply(silent.send(obj{"credential": ana}))

	second := n.dial()
	second.send(obj{"credential": ana})
	second.closesWith("rate_limited").failed("rate_limited", "--max-sockets-per-player")
	n.awaitSockets(1)

	n.connect(n.root)
	n.connect(n.root)
	_, refusal = n.tryDial()
	refusal.refused("overloaded", "--max-sockets")
	silent.hangUp()
	n.awaitSockets(2)
	n.connect(ana)
}

func TestPendingCallsAreLimitedAndEndWithTheNode(t *testing.T) {
	n := startWithSockets(t, socket.Config{Limits: limit.Sockets{MaxPerAddress: 2}})
	player, backend := n.connect(n.login("ana")), n.connect(n.root)
	_, refusal := n.tryDial()
	refusal.refused("rate_limited", "--max-sockets-per-address")

	// With no host these wait, and their padding counts as pending.
	var ids []int
	for i := range 5 {
		ids = append(ids, i+100)
		backend.write(websocket.MessageText, fmt.Appendf(nil,
			`{"id":%d,"method":"lobby.v1.InstanceService/AllocateInstance","body":{%s"mode":"duel"}}`, i+100, strings.Repeat(" ", 7<<19)))
	}
	backend.reply(ids[4]).failed("rate_limited", "pending")

	if err := n.Close(); err != nil {
		t.Fatal(err)
	}
	player.closesWith("unavailable")
	backend.closesWith("unavailable")
	for _, id := range ids[:4] {
		backend.reply(id).failed("unavailable", "requestId")
	}
}

func TestAllowedOrigins(t *testing.T) {
	n := startWithSockets(t, socket.Config{AllowedOrigins: []string{"https://game.test", "https://*.cdn.test"}})
	for origin, allowed := range map[string]bool{
		"https://game.test": true, "https://a.b.cdn.test": true, n.URL(): true,
		"http://game.test": false, "https://game.test:8443": false, "https://game.test.evil.test": false,
		"https://evilcdn.test": false, "http://localhost:5173": false, "null": false,
	} {
		if s, refusal := n.tryDial("Origin", origin); !allowed {
			refusal.refused("wrong_role", "--allowed-origins")
		} else if s == nil {
			t.Errorf("%s has no socket: %s", origin, refusal.body)
		}
		for _, h := range []http.Header{
			n.headersFor(origin, http.MethodOptions, "/lobby.v1.RoomService/CreateRoom"),
			n.headersFor(origin, http.MethodPost, "/lobby.v1.RoomService/CreateRoom"),
			n.headersFor(origin, http.MethodGet, "/.well-known/jwks.json"),
		} {
			if got := h.Get("Access-Control-Allow-Origin"); (got == origin) != allowed {
				t.Errorf("%s got Access-Control-Allow-Origin %q", origin, got)
			}
		}
	}
	if got := n.headersFor("https://game.test", http.MethodPost, "/x").Get("Access-Control-Expose-Headers"); !strings.Contains(got, "Lobby-Reason, Retry-After") {
		t.Errorf("exposed %q", got)
	}
}

func TestOpenNodeAllowsLoopbackPages(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	config.Open = true
	n := launch(t, config).ready()
	s := n.dial("Origin", "http://localhost:5173")
	s.send(obj{})
	s.call("SessionService/Login", obj{"playerId": "ana"}).has("error", "<nil>")
	_, refusal := n.tryDial("Origin", "https://game.test")
	refusal.refused("wrong_role")
}

func (n *node) headersFor(origin, verb, path string) http.Header {
	n.t.Helper()
	req, err := http.NewRequestWithContext(n.t.Context(), verb, n.URL()+path, nil)
	if err != nil {
		n.t.Fatal(err)
	}
	req.Header.Set("Origin", origin)
	if verb == http.MethodOptions {
		req.Header.Set("Access-Control-Request-Method", http.MethodPost)
		req.Header.Set("Access-Control-Request-Headers", "authorization,content-type")
	}
	res, err := n.client.Do(req)
	if err != nil {
		n.t.Fatal(err)
	}
	defer res.Body.Close()
	return res.Header
}
