package server_test

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/agentv1/agentv1connect"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/hostid"
	"github.com/lobbynode/lobbynode/internal/server"
)

// access says who may call each method: a Player, Viewer, Backend, Deployer, Admin or aGent,
// or * for anyone. It comes from the comments in the .proto files and not from the
// route table, so that a slip in either one shows.
var access = map[string]map[string]string{
	"SessionService": {
		"*":   "LoginAsGuest LoginWithToken",
		"P":   "Heartbeat WatchSession Logout GetSession",
		"BA":  "Login BatchHeartbeat RevokeSession SetAttributes BanPlayer PardonPlayer NotifyPlayer",
		"VBA": "GetPlayer",
	},
	"RoomService": {
		"P": "CreateRoom JoinRoom JoinOrCreateRoom QuickJoin QuickPlay LeaveRoom StartRoom AckStart AcceptMatch " +
			"TouchRoom SetReady SetTeam UpdateMember UpdateRoom LockRoom TransferOwner SendRoomMessage " +
			"SwapMembers ShuffleTeams BalanceTeams InvitePlayer AcceptInvitation DeclineInvitation",
		"PA":   "CloseRoom",
		"PBA":  "CancelStart KickMember UnbanPlayer",
		"PVBA": "GetRoom ListRooms",
	},
	"MatchService": {
		"P":    "GetJoinTicket LeaveMatch",
		"PBA":  "ConsumeReconnect ClearReconnect",
		"PVBA": "PeekReconnect GetMatch",
		"VBA":  "ListMatches ReadMatchFile",
		"BA":   "RegisterReconnect",
	},
	"InstanceService": {
		"VBA": "GetInstance ListInstances GetInstanceLogs FollowInstanceLogs",
		"A":   "SendInstanceInput",
		"BA":  "SpawnInstance AssignMatch AllocateInstance ReserveSlots ReleaseSlots SetNewcomers CreateJoinToken StopInstance",
	},
	"FleetService":   {"VBDA": "GetHostDemand ListFleets ListHosts", "DA": "RollBackFleet", "A": "DrainHost"},
	"BuildService":   {"VBDA": "ListBuilds", "DA": "AddBuild", "A": "RemoveBuild"},
	"RegionService":  {"PVBA": "ListRegions"},
	"EventService":   {"VBA": "ListEvents"},
	"QueueService":   {"VBA": "ListQueues ExplainTicket WatchQueue", "BA": "ProposeMatches"},
	"ClusterService": {"VA": "GetStatus GetSummary ListKeys", "DA": "ApplyGame GetGame ListGameVersions RollBackGame", "A": "CreateKey RevokeKey"},
	"InspectService": {"VA": "GetCaller LookUp ExplainPlayer SearchRooms SearchInstances SearchMatches ListRecentMatches"},
	"NodeService":    {"A": "DrainNode RemoveNode SetElectionTimeout SetVoters SplitShards"},
	"BackupService":  {"A": "SaveBackup BeginRestore RestoreMatches FinishRestore"},
	"SigningService": {"VA": "ListSigningKeys", "A": "RotateSigningKeys RetireSigningKeys"},
	"AgentService":   {"G": "Register Heartbeat WatchOrders SendReports SendLogs AttachFiles RelayLog ClaimInput FinishInput GiveNotice WatchHost WatchInstance Report"},
}

// allowed returns a method's rule, or "" if it has none.
func allowed(m protoreflect.MethodDescriptor) string {
	for who, names := range access[string(m.Parent().Name())] {
		if slices.Contains(strings.Fields(names), string(m.Name())) {
			return who
		}
	}
	return ""
}

func nameOf(m protoreflect.MethodDescriptor) string {
	return string(m.Parent().FullName()) + "/" + string(m.Name())
}

func allMethods() (methods []protoreflect.MethodDescriptor) {
	for file := range protoregistry.GlobalFiles.RangeFiles {
		for i := range file.Services().Len() {
			for service, j := file.Services().Get(i), 0; j < service.Methods().Len() && strings.HasPrefix(string(file.Package()), "lobby."); j++ {
				methods = append(methods, service.Methods().Get(j))
			}
		}
	}
	return methods
}

func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	return err.(*connect.Error).Meta().Get("Lobby-Reason") //nolint:errorlint // Connect clients return it unwrapped.
}

// attempt calls a method over HTTP/2, and returns the reason if it is refused.
func (n *node) attempt(client *http.Client, m protoreflect.MethodDescriptor, body obj) string {
	n.t.Helper()
	text, err := json.Marshal(body)
	request := dynamicpb.NewMessage(m.Input())
	if err := cmp.Or(err, protojson.Unmarshal(text, request)); err != nil {
		n.t.Fatal(err)
	}
	c := connect.NewClient[dynamicpb.Message, emptypb.Empty](client, n.URL()+"/"+nameOf(m))
	if !m.IsStreamingServer() {
		_, err := c.CallUnary(n.t.Context(), connect.NewRequest(request))
		return reasonOf(err)
	}
	stream, err := c.CallServerStream(n.t.Context(), connect.NewRequest(request))
	if err != nil {
		return reasonOf(err)
	}
	defer stream.Close()
	stream.Receive()
	return reasonOf(stream.Err())
}

// attempt is the same on a socket. A credential, if given, is the frame's own.
func (s *testSocket) attempt(credential string, m protoreflect.MethodDescriptor, body obj) string {
	s.n.t.Helper()
	reason, _ := s.reply(s.send(obj{"method": nameOf(m), "body": body, "credential": credential})).at("error.reason").(string)
	return reason
}

// onSocket reports whether a socket carries the method.
func onSocket(m protoreflect.MethodDescriptor) bool {
	return !m.IsStreamingServer() && m.Parent().Name() != "AgentService"
}

// requestFor fills the method's required fields, and any that are named in values.
func requestFor(m protoreflect.MethodDescriptor, values obj) obj {
	body := obj{}
	for i := range m.Input().Fields().Len() {
		field := m.Input().Fields().Get(i)
		if value, given := values[field.JSONName()]; given {
			body[field.JSONName()] = value
		} else if proto.GetExtension(field.Options(), lobbyv1.E_Limit).(*lobbyv1.Limit).GetRequired() {
			body[field.JSONName()] = "x"
		}
	}
	return body
}

// strangers returns credentials that are good for nothing.
func (n *node) strangers() map[string]string {
	retired := n.login("ana")
	n.rotate(obj{"delay": "0s"})
	n.call(n.root, "SigningService/RetireSigningKeys", "{}").ok()
	revoked := n.call(n.root, "ClusterService/CreateKey", obj{"name": "old", "role": "admin"}).ok()
	n.call(n.root, "ClusterService/RevokeKey", obj{"keyId": revoked.str("key.id")}).ok()
	h := n.addHost()
	ticket := n.call(n.root, "InstanceService/CreateJoinToken", obj{"instanceId": h.allocate("m1"), "playerId": "cy"}).ok()
	return map[string]string{
		"no credential": "", "nonsense": "hello", "a revoked key": revoked.str("secret"),
		"another cluster's key": auth.RootKey([]byte("elsewhere")), "the cluster secret": string(n.config.Cluster.Secret),
		"an altered session": n.login("ana") + "A", "a session of a retired key": retired,
		"a join token": ticket.str("ticket.token"), "a host's secret": h.secret,
	}
}

func TestEveryMethodHasARule(t *testing.T) {
	methods, rules := allMethods(), 0
	for _, m := range methods {
		if allowed(m) == "" {
			t.Errorf("%s has no rule; say in access who may call it", m.FullName())
		}
	}
	for _, service := range access {
		for _, names := range service {
			rules += len(strings.Fields(names))
		}
	}
	if rules != len(methods) {
		t.Errorf("%d rules for %d methods", rules, len(methods))
	}
}

func TestEveryMethodWithEveryRole(t *testing.T) {
	n := start(t)
	backend := n.connect(n.key("backend"))
	judge := func(m protoreflect.MethodDescriptor, role, way, reason string) {
		t.Helper()
		who := allowed(m)
		undecided := slices.Contains([]string{"bad_credentials", "unknown_method", "internal", "unavailable", "rate_limited", "overloaded"}, reason)
		if admitted := reason != "wrong_role"; undecided || admitted != (who == "*" || strings.Contains(who, role)) {
			t.Errorf("%s is for %s, and %s got %q %s", m.FullName(), who, role, reason, way)
		}
	}
	for _, holder := range [][2]string{{"V", n.key("viewer")}, {"B", n.key("backend")}, {"A", n.key("admin")}, {"A", n.root}, {"G", n.key("agent")}, {"D", n.key("deployer")}} {
		role, client := holder[0], n.h2c(holder[1], hostid.Header, rand.Text())
		for _, m := range allMethods() {
			judge(m, role, "over HTTP", n.attempt(client, m, obj{}))
		}
		if role == "G" || role == "D" {
			s := n.dial()
			s.send(obj{"credential": holder[1]})
			s.closesWith("wrong_role")
			continue
		}
		s := n.connect(holder[1])
		for _, m := range allMethods() {
			if onSocket(m) {
				judge(m, role, "on a socket", s.attempt("", m, obj{}))
			} else if s.attempt("", m, obj{}) == "" {
				t.Errorf("%s was served on a socket", m.FullName())
			}
		}
	}
	for i, m := range allMethods() {
		// Each attempt has a player of its own, as it may log them out or put them in a room.
		player := func(way string) string { return n.login(fmt.Sprint(way, i)) }
		if judge(m, "P", "over HTTP", n.attempt(n.h2c(player("http"), hostid.Header, rand.Text()), m, obj{})); onSocket(m) {
			judge(m, "P", "through a backend", backend.attempt(player("relayed"), m, obj{}))
			s := n.connect(player("socket"))
			judge(m, "P", "on a socket", s.attempt("", m, obj{}))
			s.hangUp()
		}
	}
}

func TestEveryMethodWithNoGoodCredential(t *testing.T) {
	n := start(t)
	backend := n.connect(n.key("backend"))
	for name, credential := range n.strangers() {
		s := n.dial()
		s.send(obj{"credential": credential})
		s.closesWith("bad_credentials")
		client := n.h2c(credential, hostid.Header, rand.Text())
		for _, m := range allMethods() {
			open := allowed(m) == "*"
			if reason := n.attempt(client, m, obj{}); (reason == "bad_credentials") == open {
				t.Errorf("%s with %s got %q", m.FullName(), name, reason)
			}
			if open || !onSocket(m) || !auth.IsSession(credential) {
				continue
			}
			if reason := backend.attempt(credential, m, obj{}); reason != "bad_credentials" {
				t.Errorf("%s with %s, through a backend, got %q", m.FullName(), name, reason)
			}
		}
	}
}

func TestOnlyABackendsSocketActsForAPlayer(t *testing.T) {
	n := start(t)
	ana := n.login("ana")
	for _, owner := range []string{n.login("bo"), n.key("viewer")} {
		s := n.connect(owner)
		s.reply(s.send(obj{"method": "lobby.v1.SessionService/Logout", "credential": ana})).has("error.reason", "wrong_role")
	}
	s := n.connect(n.key("backend"))
	s.reply(s.send(obj{"method": "lobby.v1.ClusterService/ListKeys", "credential": n.root})).has("error.reason", "bad_request")
	n.call(ana, "SessionService/Heartbeat", "").ok()
}

func TestAReplacedSessionCanDoNothing(t *testing.T) {
	n := start(t)
	old, current := n.login("ana"), n.login("ana")
	id := n.call(current, "RoomService/CreateRoom", "{}").ok().str("room.id")
	client, backend := n.h2c(old), n.connect(n.key("backend"))
	for _, m := range allMethods() {
		if !strings.Contains(allowed(m), "P") {
			continue
		}
		body := requestFor(m, obj{"roomId": id})
		if reason := n.attempt(client, m, body); reason != "session_replaced" {
			t.Errorf("%s got %q", m.FullName(), reason)
		}
		if onSocket(m) && backend.attempt(old, m, body) != "session_replaced" {
			t.Errorf("%s got past a backend's socket", m.FullName())
		}
	}
	n.call(current, "SessionService/Heartbeat", "").has("roomId", id)
	n.call(n.root, "SessionService/RevokeSession", obj{"playerId": "ana"}).ok()
	n.call(current, "SessionService/Heartbeat", "").refused("session_expired")
	n.call(current, "RoomService/ListRooms", "").refused("session_expired")
}

// Every method that a player can aim at a room, a match or a player is aimed at another's.
func TestAPlayerCannotActOnAnother(t *testing.T) {
	n := start(t)
	h, owner, member, outsider := n.addHost(), n.login("owner"), n.login("member"), n.login("outsider")
	id := n.call(owner, "RoomService/CreateRoom", obj{"private": true, "password": "sesame"}).ok().str("room.id")
	n.call(member, "RoomService/JoinRoom", obj{"roomId": id, "password": "sesame"}).ok()
	n.call(n.root, "MatchService/RegisterReconnect", obj{"instanceId": h.allocate("m1", "owner"), "playerId": "owner"}).ok()
	version := func() string {
		return n.call(n.root, "RoomService/GetRoom", obj{"roomId": id}).ok().str("room.version")
	}
	before := version()

	refusals := []string{"not_member", "not_owner", "wrong_role", "wrong_password", "room_not_found", "match_not_found", "invitation_not_found"}
	ownersOnly := strings.Fields("StartRoom SetTeam UpdateRoom KickMember UnbanPlayer LockRoom TransferOwner CloseRoom SwapMembers ShuffleTeams BalanceTeams")
	outsiders, members := n.connect(outsider), n.connect(member)
	for _, m := range allMethods() {
		body := requestFor(m, obj{"roomId": id, "matchId": "m1", "playerId": "owner"})
		if !strings.Contains(allowed(m), "P") || cmp.Or(body["roomId"], body["matchId"], body["playerId"]) == nil {
			continue
		}
		for _, reason := range []string{n.attempt(n.h2c(outsider), m, body), outsiders.attempt("", m, body)} {
			// Leaving and declining are harmless to repeat, so they may succeed for a stranger.
			if !slices.Contains(refusals, reason) && m.Name() != "LeaveRoom" && m.Name() != "DeclineInvitation" {
				t.Errorf("%s by an outsider got %q", m.FullName(), reason)
			}
		}
		if !slices.Contains(ownersOnly, string(m.Name())) {
			continue
		}
		if got := n.attempt(n.h2c(member), m, body) + " " + members.attempt("", m, body); got != "not_owner not_owner" {
			t.Errorf("%s by a member got %q", m.FullName(), got)
		}
	}
	if left := n.call(outsider, "RoomService/LeaveRoom", obj{"roomId": id}); strings.Contains(left.body, `"member"`) {
		t.Errorf("an outsider saw into a private room by leaving it: %s", left.body)
	}
	if after := version(); after != before {
		t.Errorf("the room went from version %s to %s", before, after)
	}
	n.call(owner, "MatchService/PeekReconnect", "{}").ok()
	for _, method := range []string{"PeekReconnect", "ConsumeReconnect", "ClearReconnect"} {
		n.call(n.root, "MatchService/"+method, "{}").refused("bad_request", "playerId")
	}
}

func TestAHostCannotSpeakForAnother(t *testing.T) {
	n := start(t)
	h, ctx := n.addHost(), t.Context()
	id, over := h.allocate("m1", "bo"), h.allocate("m2")
	h.finish(over, "m2", "")
	other := n.agentClient(rand.Text())

	_, err := other.Report(ctx, connect.NewRequest(&agentv1.ReportRequest{InstanceId: id, Revision: 99, Gone: true}))
	if reasonOf(err) != "wrong_role" {
		t.Errorf("a report from another host: %v", err)
	}
	if reasons, err := sendReports(ctx, other, &agentv1.ReportRequest{InstanceId: id, Revision: 99, Gone: true}); err != nil || reasons[0] != "wrong_role" {
		t.Errorf("a batch from another host: %v, %v", reasons, err)
	}
	if o := watchOrders(t, other, id).next(id); o.Order != nil || o.OwnJwks != "" {
		t.Errorf("another host saw %v", o)
	}
	orders, err := other.WatchInstance(ctx, connect.NewRequest(&agentv1.WatchInstanceRequest{InstanceId: id}))
	if err != nil {
		t.Fatal(err)
	}
	defer orders.Close()
	if !orders.Receive() || orders.Msg().Order != nil || orders.Msg().JoinKeys != "" {
		t.Errorf("another host saw %v, %v", orders.Msg(), orders.Err())
	}
	duties, err := other.WatchHost(ctx, connect.NewRequest(&agentv1.WatchHostRequest{}))
	if err != nil {
		t.Fatal(err)
	}
	defer duties.Close()
	if !duties.Receive() || len(duties.Msg().InstanceIds) > 0 {
		t.Errorf("another host was given %v, %v", duties.Msg(), duties.Err())
	}
	if _, err := other.Heartbeat(ctx, connect.NewRequest(&agentv1.HeartbeatRequest{Epoch: h.register(ctx)})); reasonOf(err) != "session_expired" {
		t.Errorf("a heartbeat with another host's epoch: %v", err)
	}
	n.call(n.key("agent"), "lobby.agent.v1.AgentService/Heartbeat", "{}").refused("bad_credentials", hostid.Header)

	// Neither another host, nor another instance of this host, can give m2 the
	// result that it lacks. Theirs would be final, and keep the true one out.
	forged := &agentv1.MatchProgress{MatchId: "m2", Result: []byte(`{"by":"another"}`)}
	_, err = other.Report(ctx, connect.NewRequest(&agentv1.ReportRequest{InstanceId: "unknown", Revision: 1, Match: forged}))
	if err := cmp.Or(err, h.report(ctx, &agentv1.ReportRequest{InstanceId: id, Started: true, Match: forged})); err != nil {
		t.Fatal(err)
	}
	n.apply() // Its echo follows their messages to every shard.
	h.finish(over, "m2", `{"by":"itself"}`)
}

func TestAnOpenNodeTrustsOnlyThisMachine(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	config.Open, config.Cluster.Bind = true, "0.0.0.0"
	if _, err := server.Start(config); err == nil || !strings.Contains(err.Error(), "loopback") {
		t.Fatalf("Start on a wildcard = %v", err)
	}
	config.Cluster.Bind = ""
	n := launch(t, config) // With no wait: a call made while the cluster forms is held.
	ana := n.call("", "SessionService/Login", obj{"playerId": "ana"}).ok().str("sessionToken")
	n.call("anything", "ClusterService/GetStatus", "{}", "Origin", "http://localhost:5173", "Host", "LOCALHOST:7300").ok()
	n.call("", "lobby.agent.v1.AgentService/Register", obj{"address": "a", "capacity": 1}, hostid.Header, rand.Text()).ok()
	n.call(ana, "ClusterService/GetStatus", "{}").refused("wrong_role")
	n.call("", "RoomService/CreateRoom", "{}").refused("wrong_role", "sessionToken")
	for _, header := range [][]string{{"Origin", "https://example.com"}, {"Origin", "null"}, {"Origin", "http://localhost.example.com"}, {"Host", "example.com"}} {
		n.call("", "ClusterService/GetStatus", "{}", header...).refused("wrong_role", "Origin")
	}
}

func TestAPlayerIsNotShownAServersOutput(t *testing.T) {
	n := start(t)
	h, ana := n.addHost(), n.login("ana")
	crash := &agentv1.ReportRequest{InstanceId: h.allocate("m1", "ana"), Gone: true, Detail: "exit status 2\nDB_PASSWORD=hunter2"}
	if err := h.report(t.Context(), crash); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the outcome", func() bool { return n.match("m1").str("match.detail") == crash.Detail })
	n.call(ana, "MatchService/GetMatch", obj{"matchId": "m1"}).has("match.cause", "exited", "match.detail", "")
}

func TestARevokedKeysStreamCloses(t *testing.T) {
	n := start(t)
	h := n.addHost()
	created := n.call(n.root, "ClusterService/CreateKey", obj{"name": "old", "role": "agent"}).ok()
	client := agentv1connect.NewAgentServiceClient(n.h2c(created.str("secret"), hostid.Header, h.secret), n.URL())
	duties, err := client.WatchHost(t.Context(), connect.NewRequest(&agentv1.WatchHostRequest{}))
	if err != nil {
		t.Fatal(err)
	}
	defer duties.Close()
	if !duties.Receive() {
		t.Fatal(duties.Err())
	}
	orders := watchOrders(t, client)
	orders.receive()
	n.call(n.root, "ClusterService/RevokeKey", obj{"keyId": created.str("key.id")}).ok()
	id := h.allocate("m1")
	for orders.Receive() {
		if len(orders.Msg().Orders) > 0 {
			t.Errorf("a revoked key was sent the order of %s", id)
		}
	}
	if reasonOf(orders.Err()) != "bad_credentials" {
		t.Errorf("the stream of orders ended with %v", orders.Err())
	}
	if duties.Receive() || reasonOf(duties.Err()) != "bad_credentials" {
		t.Errorf("the stream went on with %v, %v", duties.Msg(), duties.Err())
	}
}

func TestARevokedKeysSocketCloses(t *testing.T) {
	n, _ := startTLS(t)
	created := n.call(n.root, "ClusterService/CreateKey", obj{"name": "old", "role": "backend"}).ok()
	backend, player, admin := n.connect(created.str("secret")), n.connect(n.login("ana")), n.connect(n.root)
	n.call(n.root, "ClusterService/RevokeKey", obj{"keyId": created.str("key.id")}).ok()
	backend.closesWith("bad_credentials")

	n.rotate(obj{"delay": "0s"})
	player.call("SessionService/Heartbeat", obj{}).has("error", "<nil>")
	n.call(n.root, "SigningService/RetireSigningKeys", "{}").ok()
	player.closesWith("bad_credentials")
	admin.call("ClusterService/ListKeys", obj{}).has("error", "<nil>")
}
