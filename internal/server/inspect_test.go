package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestGetCallerListsWhatAKeyMayCall(t *testing.T) {
	n := start(t)
	for role, letter := range map[string]string{"viewer": "V", "admin": "A"} {
		me := n.call(n.key(role), "InspectService/GetCaller", "").has("role", role, "keyName", role, "keyless", "false")
		for _, m := range allMethods() {
			may := allowed(m) == "*" || strings.Contains(allowed(m), letter)
			if listed := slices.Contains(me.at("methods").([]any), any(nameOf(m))); listed != may {
				t.Errorf("for a %s, %s is listed: %v", role, nameOf(m), listed)
			}
		}
	}
}

// search follows every page, of two items each, and returns one field of what it finds.
func (n *node) search(kind, field string, request obj) string {
	n.t.Helper()
	var found []string
	for request["pageSize"] = 2; request["pageToken"] != ""; {
		page := n.call(n.root, "InspectService/Search"+kind, request).ok()
		found, request["pageToken"] = append(found, page.each(strings.ToLower(kind), field)...), page.str("nextPageToken")
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func TestSearchAndLookUp(t *testing.T) {
	n := start(t)
	room := func(owner string, request obj) answer {
		return n.call(n.login(owner), "RoomService/CreateRoom", request).ok()
	}
	first := room("ana", obj{"name": "ΟΔΟΣ <b>", "private": true})
	room("bo.b", obj{"name": "Friday night", "mode": "duel"})
	closed := room("cy", obj{"name": "friday.*"}).str("room.id")
	n.call(n.root, "RoomService/CloseRoom", obj{"roomId": closed}).ok()
	id, code := first.str("room.id"), first.str("room.code")
	typed := strings.ToLower(code[:3] + "-" + code[3:])

	h := n.addHost()
	playing := h.allocate("playing", "Dee")
	h.play("won", `{"secret":1}`)
	h.play("crashed", "")

	for _, c := range []struct {
		kind, field string
		request     obj
		want        string
	}{
		{"Rooms", "name", obj{}, "Friday night friday.* ΟΔΟΣ <b>"},
		{"Rooms", "name", obj{"query": " FRIDAY "}, "Friday night friday.*"},
		{"Rooms", "name", obj{"query": ".*"}, "friday.*"},
		{"Rooms", "name", obj{"query": "οδος"}, "ΟΔΟΣ <b>"},
		{"Rooms", "name", obj{"query": typed}, "ΟΔΟΣ <b>"},
		{"Rooms", "name", obj{"query": "BO.B"}, "Friday night"},
		{"Rooms", "name", obj{"query": "closed_by_admin"}, "friday.*"},
		{"Rooms", "name", obj{"query": "friday", "state": "ROOM_STATE_WAITING"}, "Friday night"},
		{"Rooms", "name", obj{"mode": "duel"}, "Friday night"},
		{"Rooms", "name", obj{"query": "saturday"}, ""},
		{"Instances", "id", obj{"query": "dee"}, playing},
		{"Instances", "id", obj{"query": "PLAYING", "fleet": "arena", "state": "INSTANCE_STATE_ALLOCATED"}, playing},
		{"Instances", "id", obj{"fleet": "other"}, ""},
		{"Instances", "id", obj{"state": "INSTANCE_STATE_SPAWNING"}, ""},
		{"Matches", "id", obj{}, "crashed playing won"},
		{"Matches", "id", obj{"state": "live"}, "playing"},
		{"Matches", "id", obj{"state": "settlement_missing"}, "crashed"},
		{"Matches", "id", obj{"query": "aborted"}, "crashed"},
		{"Matches", "id", obj{"query": "dee"}, "playing"},
		{"Matches", "resultJson", obj{"state": "settled"}, ""},
	} {
		if got := n.search(c.kind, c.field, c.request); got != c.want {
			t.Errorf("Search%s %v = %q, want %q", c.kind, c.request, got, c.want)
		}
	}
	n.call(n.root, "InspectService/SearchRooms", obj{"query": "saturday"}).has("examined", "3")
	n.call(n.root, "InstanceService/ListInstances", obj{"matchId": "playing", "omitSeats": true}).has("instances.0.seatCount", "1", "instances.0.seats.0.playerId", "<nil>")
	n.call(n.root, "InspectService/SearchMatches", obj{"state": "over"}).refused("bad_request", "state")

	for text, want := range map[string][2]string{
		"ana": {"playerId", "ana"}, id: {"roomId", id}, strings.ToLower(id): {"roomId", id}, typed: {"roomId", id},
		playing: {"instanceId", playing}, "won": {"matchId", "won"}, code + "-gone": {}, "an": {}, "-": {}, "a\x00/b": {},
	} {
		found := n.call(n.root, "InspectService/LookUp", obj{"id": text}).ok()
		for _, field := range []string{"playerId", "roomId", "instanceId", "matchId"} {
			if got := found.str(field); field == want[0] && got != want[1] || field != want[0] && got != "" {
				t.Errorf("LookUp %q = %s, want %v", text, found.body, want)
			}
		}
	}
}

func TestRecentMatchesAreTheLastToEnd(t *testing.T) {
	n := start(t)
	h := n.addHost()
	n.call(n.root, "InspectService/ListRecentMatches", "").has("matches", "[]")
	var newestFirst []string
	for i := range 30 {
		newestFirst = slices.Insert(newestFirst, 0, fmt.Sprint("m", i))
		h.play(newestFirst[0], `{"score":1}`)
	}
	for _, size := range []int{1, 2, 3, 7, 100} {
		got := n.call(n.root, "InspectService/ListRecentMatches", obj{"pageSize": size}).has("matches.0.resultJson", "").each("matches", "id")
		if want := newestFirst[:min(size, len(newestFirst))]; !slices.Equal(got, want) {
			t.Errorf("the last %d are %v, want %v", size, got, want)
		}
	}
}

func TestExplainPlayerFromLoginToMatch(t *testing.T) {
	n := start(t)
	apply := func(instances int) {
		n.call(n.root, "ClusterService/ApplyGame", obj{"file": fmt.Sprintf(`
lobby = {lease_ttl = "10m", wait_timeout = "10m", start_ack_timeout = "10m"}
fleet.arena = {command = ["/srv/arena"], max_instances = %d}
mode.duel = {fleets = ["arena"], team_size = 1}`, instances)}).ok()
	}
	viewer := n.key("viewer")
	waits := func(player, what, words string) (a answer) {
		t.Helper()
		eventually(t, fmt.Sprintf("%s to wait for %s, with %q", player, what, words), func() bool {
			a = n.call(viewer, "InspectService/ExplainPlayer", obj{"playerId": player}).ok()
			return a.str("waitingFor") == what && strings.Contains(a.str("summary"), words)
		})
		return a
	}
	apply(0)
	waits("ana", "login", "not logged in").has("session", "<nil>")
	ana := n.call(n.root, "SessionService/Login", obj{"playerId": "ana", "attributes": obj{"elo": 1200, "map": "dust", "vip": true}}).ok().str("sessionToken")
	waits("ana", "room", "in no room").has("session.attributes", "map[elo:1200 map:dust vip:true]")

	bo := n.login("bo")
	id := n.call(bo, "RoomService/CreateRoom", "{}").ok().str("room.id")
	n.call(ana, "RoomService/JoinRoom", obj{"roomId": id}).ok()
	if left := waits("ana", "start", "has not been started").has("room.id", id).str("session.leaseLeft"); !strings.HasPrefix(left, "5") && left != "600s" {
		t.Errorf("a lease of 600s has %s left", left)
	}
	n.call(bo, "RoomService/StartRoom", obj{"roomId": id}).ok()
	n.call(ana, "RoomService/AckStart", obj{"roomId": id}).ok()
	waits("ana", "acks", `"bo"`)
	n.call(bo, "RoomService/AckStart", obj{"roomId": id}).ok()
	waits("ana", "nothing", "peer-hosted")
	n.call(bo, "RoomService/KickMember", obj{"roomId": id, "playerId": "ana"}).ok()
	waits("ana", "room", "kicked from their last room")
	n.call(n.root, "RoomService/CloseRoom", obj{"roomId": id}).ok()
	waits("bo", "room", "closed (closed_by_admin)")

	n.call(ana, "RoomService/QuickPlay", obj{"mode": "duel"}).ok()
	waits("ana", "players", "1 of the 2 players").has("ticket.search.position", "1")
	n.call(bo, "RoomService/QuickPlay", obj{"mode": "duel"}).ok()
	waits("ana", "server", "max_instances of 0").has("fleet.name", "arena")
	apply(1)
	waits("ana", "server", "no host in service")
	n.addHost()
	seated := waits("ana", "connection", "port 57001").has("seat.playerId", "ana", "instance.seats", "[]", "session.leaseLeft", "<nil>")
	n.call(n.root, "MatchService/RegisterReconnect", obj{"instanceId": seated.str("instance.id"), "playerId": "ana"}).ok()
	waits("ana", "reconnection", "held")
	n.call(n.root, "SessionService/RevokeSession", obj{"playerId": "ana"}).ok()
	waits("ana", "login", "session was revoked.").has("session", "<nil>", "seat.playerId", "ana")
	ana = n.login("ana")
	waits("ana", "reconnection", "logged in again")
	n.call(ana, "SessionService/Logout", "").ok()
	waits("ana", "login", "logged out: they ended their session themselves.")
}
