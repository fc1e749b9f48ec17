package server_test

import (
	"fmt"
	"strings"
	"testing"
)

// browse pages through a list of rooms, and returns their names.
func (n *node) browse(credential, method string, request obj) string {
	var names []string
	request["pageSize"] = 2
	for {
		page := n.call(credential, method, request).ok()
		names = append(names, page.each("rooms", "name")...)
		if request["pageToken"] = page.str("nextPageToken"); request["pageToken"] == "" {
			return strings.Join(names, " ")
		}
	}
}

func TestRoomsAreComparedAndOrdered(t *testing.T) {
	n := start(t)
	for i, skill := range []string{"1500", "-2.5", "900", "1e3", "pro", "0", "2000"} {
		name := string(rune('a' + i))
		id := n.call(n.login(name), "RoomService/CreateRoom", obj{
			"name": name, "capacity": 8, "private": skill == "2000", "metadata": obj{"skill": skill, "round": fmt.Sprint(i % 2)},
		}).ok().str("room.id")
		for j := range i * 3 % 7 {
			n.call(n.login(fmt.Sprint(name, j)), "RoomService/JoinRoom", obj{"roomId": id}).ok()
		}
	}
	ana := n.login("ana")
	const newest, lowest, highest = "ROOM_ORDER_NEWEST", "ROOM_ORDER_LOWEST", "ROOM_ORDER_HIGHEST"
	for want, request := range map[string]obj{
		"f e d c b a": {"order": newest},
		"c e b d f a": {"order": "ROOM_ORDER_FULLEST"},
		"b d f a":     {"order": "ROOM_ORDER_FULLEST", "minFreePlaces": 3},
		"b f c d a e": {"order": lowest, "orderKey": "skill"},
		"a d c f b e": {"order": highest, "orderKey": "skill"},
		"d c":         {"order": newest, "compare": obj{"skill": obj{"atLeast": 900, "atMost": 1000}}},
		"c":           {"compare": obj{"skill": obj{"above": 0, "below": 1000}}},
		"f b":         {"order": newest, "compare": obj{"skill": obj{"atMost": 0}}},
		"a c":         {"order": highest, "orderKey": "skill", "compare": obj{"skill": obj{"above": -1}, "round": obj{"below": 1}}},
		"d":           {"metadata": obj{"round": "1"}, "compare": obj{"skill": obj{"above": 0}}},
		"":            {"compare": obj{"skill": obj{"above": "Infinity"}}},
	} {
		if got := n.browse(ana, "RoomService/ListRooms", request); got != want {
			t.Errorf("%v lists %q, want %q", request, got, want)
		}
	}
	search := obj{"order": highest, "orderKey": "skill", "compare": obj{"skill": obj{"above": 950}}, "metadata": obj{"round": "0"}}
	if got := n.browse(n.root, "InspectService/SearchRooms", search); got != "g a" {
		t.Errorf("an operator finds %q", got)
	}
	n.call(n.root, "InspectService/SearchRooms", obj{"metadata": obj{"skill": "pro"}}).has("examined", "1")

	token := n.call(ana, "RoomService/ListRooms", obj{"pageSize": 1, "order": lowest, "orderKey": "skill"}).str("nextPageToken")
	plain := n.call(ana, "RoomService/ListRooms", obj{"pageSize": 1}).str("nextPageToken")
	for _, c := range []struct {
		request obj
		names   string
	}{
		{obj{"pageToken": token}, "another order"},
		{obj{"pageToken": token, "order": highest, "orderKey": "skill"}, "another order"},
		{obj{"pageToken": plain, "order": newest}, "another order"},
		{obj{"order": lowest}, "orderKey"},
		{obj{"orderKey": "skill"}, "orderKey"},
		{obj{"compare": obj{"skill": obj{}}}, "skill"},
		{obj{"compare": obj{"skill": obj{"above": "NaN"}}}, "skill"},
		{obj{"compare": obj{"skill": obj{"min": 1}}}, "min"},
	} {
		n.call(ana, "RoomService/ListRooms", c.request).refused("bad_request", c.names)
	}
}

func TestLargeRoomsAreListedWholeAndInOrder(t *testing.T) {
	n := start(t)
	for name, members := range map[string]int{"a": 35, "b": 2, "c": 34, "d": 36} {
		id := n.call(n.login(name), "RoomService/CreateRoom", obj{"name": name, "capacity": 64}).ok().str("room.id")
		for i := 1; i < members; i++ {
			n.call(n.login(fmt.Sprint(name, i)), "RoomService/JoinRoom", obj{"roomId": id}).ok()
		}
	}
	if got := n.browse(n.root, "RoomService/ListRooms", obj{"order": "ROOM_ORDER_FULLEST"}); got != "d a c b" {
		t.Errorf("the fullest are %q", got)
	}
	n.call(n.root, "InspectService/SearchRooms", obj{"query": "c33"}).has("rooms.0.members.33.playerId", "c33", "examined", "4")
	n.call(n.root, "RoomService/ListRooms", obj{"order": "ROOM_ORDER_FULLEST", "omitMembers": true}).
		has("rooms.0.memberCount", "36", "rooms.0.ownerId", "d", "rooms.3.memberCount", "2", "rooms.0.members.0.playerId", "<nil>", "rooms.3.members.0.playerId", "<nil>")
	explain := obj{"playerId": "c33", "omitMembers": true}
	c := n.call(n.root, "InspectService/ExplainPlayer", explain).has("room.memberCount", "34", "room.members.0.playerId", "<nil>", "waitingFor", "start")
	n.call(n.login("c"), "RoomService/StartRoom", obj{"roomId": c.str("room.id")}).ok()
	if got := n.call(n.root, "InspectService/ExplainPlayer", explain).has("room.memberCount", "34").str("summary"); !strings.Contains(got, `"c1"`) {
		t.Errorf("the summary names nobody who has yet to acknowledge: %s", got)
	}
	n.call(n.login("ana"), "RoomService/QuickJoin", obj{}).has("room.name", "d", "room.members.36.playerId", "ana")
}
