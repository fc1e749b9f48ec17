package e2e

import (
	"context"
	"slices"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/rig"
)

// killControlQuorum kills two voters of the control shard that no data shard has both of, and
// returns the nodes that are left.
func (l *lobby) killControlQuorum(status *lobbyv1.GetStatusResponse) (left []*rig.Node) {
	l.t.Helper()
	voters := status.Control.Voters
	for i, a := range voters {
		b := voters[(i+1)%len(voters)]
		if slices.ContainsFunc(status.Shards, func(s *lobbyv1.Shard) bool { return slices.Contains(s.Voters, a) && slices.Contains(s.Voters, b) }) {
			continue
		}
		for _, n := range l.Nodes {
			if id := n.ID(); id == a || id == b {
				l.check(n.Kill())
			} else {
				left = append(left, n)
			}
		}
		return left
	}
	l.t.Fatalf("the control shard cannot lose its quorum alone: %v", status)
	return nil
}

func TestPlayersAreMatchedWhileTheControlShardIsDown(t *testing.T) {
	l := start(t, 5, 2, rig.Spec{Flags: []string{"--region", "eu"}})
	l.apply(queued("reservation_timeout = '10m'", "teams = 1", "team_size = 2", "join_in_progress = true",
		"[mode.careful]", "fleets = ['arena']", "team_size = 1", "accept_timeout = '5m'", "queue_timeout = '10m'", "max_latency = '50ms'")...)
	first := l.login("first")
	world := l.awaitRoom(l.quickPlay(first)[0], inGame)
	server := l.awaitInstances("arena", allocated, 1)[0]
	var status *lobbyv1.GetStatusResponse
	l.patiently(func(ctx context.Context) (err error) {
		status, err = l.WaitSettled(ctx)
		return err
	})

	left := l.killControlQuorum(status)
	backend := l.via(left[0])
	var players []*client.Client
	for i, name := range []string{"ana", "bo", "cy", "late"} {
		c, err := l.via(left[i%len(left)]).Login(l.ctx, &lobbyv1.LoginRequest{PlayerId: name})
		l.check(err)
		players = append(players, c)
	}
	ana, bo, cy, late := players[0], players[1], players[2], players[3]

	room := ask(l, ana.Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{}).Room
	listed := ask(l, bo.Rooms().ListRooms, &lobbyv1.ListRoomsRequest{}).Rooms
	l.check(unless(slices.ContainsFunc(listed, func(r *lobbyv1.Room) bool { return r.Id == room.Id }), "the room is not among %v", listed))
	equal(l, "members", len(ask(l, bo.Rooms().JoinRoom, &lobbyv1.JoinRoomRequest{Code: room.Code}).Room.Members), 2)
	ask(l, bo.Rooms().LeaveRoom, &lobbyv1.LeaveRoomRequest{RoomId: room.Id})

	// Their latencies count, so the matcher must know where the hosts are.
	near := &lobbyv1.QuickPlayRequest{Mode: "careful", Member: &lobbyv1.MemberOptions{Latencies: map[string]uint32{"eu": 10}}}
	rooms := map[*client.Client]string{bo: ask(l, bo.Rooms().QuickPlay, near).Room.Id}
	l.eventually(func() error {
		e := ask(l, backend.Queues().ExplainTicket, &lobbyv1.ExplainTicketRequest{PlayerId: "bo"})
		return unless(e.WaitingFor == "players", "bo's ticket is explained as %v", e)
	})
	equal(l, "tickets", ask(l, backend.Queues().ListQueues, &lobbyv1.ListQueuesRequest{}).Queues[0].Tickets, 1)
	rooms[cy] = ask(l, cy.Rooms().QuickPlay, near).Room.Id
	for player, id := range rooms {
		var offered *lobbyv1.Room
		l.eventually(func() error {
			offered = ask(l, player.Rooms().GetRoom, &lobbyv1.GetRoomRequest{RoomId: id}).Room
			return unless(offered.Queue.GetStep() == "accepting", "no match is on offer to %v", offered)
		})
		ask(l, player.Rooms().AcceptMatch, &lobbyv1.AcceptMatchRequest{RoomId: id, MatchId: offered.Queue.Offer.MatchId})
	}

	l.awaitRoom(l.quickPlay(late)[0], inGame)
	ticket := ask(l, late.Matches().GetJoinTicket, &lobbyv1.GetJoinTicketRequest{}).Ticket
	equal(l, "the latecomer's match", ticket.MatchId, world.MatchId)
	l.eventually(func() error { // Its agent may be moving to another node.
		remote, err := rig.DialStunt(l.ctx, server.Address, server.Port)
		if err == nil {
			defer remote.Close()
			_, err = remote.Do(l.ctx, "join "+ticket.Token)
		}
		return err
	})
	for player, id := range rooms {
		equal(l, "the step", ask(l, player.Rooms().GetRoom, &lobbyv1.GetRoomRequest{RoomId: id}).Room.Queue.Step, "placing")
	}

	l.revive()
	equal(l, "their matches", l.awaitRoom(rooms[bo], inGame).MatchId, l.awaitRoom(rooms[cy], inGame).MatchId)
	l.goHome(append(players, first))
}
