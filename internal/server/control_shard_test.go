package server_test

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/lobbynode/lobbynode/api/agentv1"
)

var controlCommits = regexp.MustCompile(`\nlobbynode_raft_commit_seconds_count\{shard="0"\} (\d+)\n`)

// controlEntries counts reads too, as each waits for an entry.
func (n *node) controlEntries() string {
	n.t.Helper()
	found := controlCommits.FindStringSubmatch(n.get(n.OpsURL() + "/metrics").ok().body)
	if found == nil {
		n.t.Fatal("the control shard's commits are not exported")
	}
	return found[1]
}

// There is one control shard however large the cluster, so whatever every player
// does all the time must leave it alone.
func TestPlayersRoomsAndHeartbeatsLeaveTheControlShardAlone(t *testing.T) {
	// A stored answer has a deadline, and a shard with one writes entries for its clock.
	n := start(t, `request_retention = "1s"`)
	before := n.controlEntries()
	agent := n.agentClient(rand.Text())
	register := func() uint64 {
		res, err := agent.Register(t.Context(), connect.NewRequest(&agentv1.RegisterRequest{Address: "::1", Capacity: 1}))
		if err != nil {
			t.Fatal(err)
		}
		return res.Msg.Epoch
	}
	epoch := register()
	if n.controlEntries() == before {
		t.Fatal("a host registered, and no entry was counted")
	}

	// The shard has chores of its own. Those spoil some rounds; a call that reached it would spoil all.
	for deadline := time.Now().Add(patience); ; {
		before := n.controlEntries()
		for i := range 4 {
			owner, guest := n.login(fmt.Sprint("owner", i)), n.login(fmt.Sprint("guest", i))
			id := n.call(owner, "RoomService/CreateRoom", obj{}).ok().str("room.id")
			n.call(guest, "RoomService/JoinRoom", obj{"roomId": id}).ok()
			n.call(owner, "RoomService/InvitePlayer", obj{"roomId": id, "playerId": fmt.Sprint("owner", (i+1)%4)}) // It needs format 2.
			n.call(guest, "SessionService/Heartbeat", obj{}).has("roomId", id)
			n.call(n.root, "SessionService/BatchHeartbeat", obj{"sessionTokens": []string{guest}}).has("results.0.errorReason", "")
			n.call(guest, "RoomService/LeaveRoom", obj{"roomId": id}).ok()
			n.call(owner, "RoomService/LeaveRoom", obj{"roomId": id}).ok()
			if _, err := agent.Heartbeat(t.Context(), connect.NewRequest(&agentv1.HeartbeatRequest{Epoch: epoch})); err != nil {
				epoch = register()
			}
		}
		after := n.controlEntries()
		if after == before {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("every round added to the control shard's log, the last from %s entries to %s", before, after)
		}
	}
}
