package server_test

import (
	"strings"
	"testing"
)

func TestANodeTakesAMovingSocketOnlyBelowItsShare(t *testing.T) {
	n := start(t)
	ana := n.login("ana")
	greet := func(first obj) *testSocket {
		s := n.dial()
		s.send(first)
		return s
	}
	n.connect(n.root) // A backend's is not counted.
	old := greet(obj{"credential": ana, "movable": true})
	old.await("update.session.playerId", "ana")

	greet(obj{"credential": ana, "movable": true, "below": 1}).closesWith("overloaded").failed("overloaded", "its share")
	second := greet(obj{"credential": ana, "below": 2})
	second.await("update.session.playerId", "ana")

	call := old.send(obj{"method": "lobby.v1.RoomService/CreateRoom", "body": obj{}})
	old.send(obj{"moved": true})
	old.closesWith("unavailable").failed("unavailable", "has moved")
	old.reply(call)
	n.awaitSockets(2)
	for _, reason := range []string{"moved", "move_refused"} {
		eventually(t, reason, func() bool {
			return strings.Contains(n.get(n.OpsURL()+"/metrics").body, `lobbynode_socket_closes_total{reason="`+reason+`"} 1`)
		})
	}
	for line := range strings.Lines(n.get(n.OpsURL() + "/metrics").body) {
		if strings.HasPrefix(line, "lobbynode_call_errors_total") && strings.Contains(line, "v1/socket") && !strings.HasSuffix(line, " 0\n") {
			t.Errorf("a move counts as an error: %s", line)
		}
	}

	second.reply(second.send(obj{"moved": true})).failed("bad_request", "movable")
	second.reply(second.send(obj{"below": 3})).failed("bad_request", "first frame")
	greet(obj{"credential": n.root, "movable": true}).closesWith("bad_request").failed("bad_request", "a player's socket")
	greet(obj{"credential": ana, "moved": true}).closesWith("bad_request")
	greet(obj{"credential": ana, "below": "few"}).closesWith("bad_request").failed("bad_request", ": below cannot be a string")
}
