package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/rig"
)

func TestJoinsThatRaceACloseComeBeforeItOrAreRefused(t *testing.T) {
	l := start(t, 3, 4)
	l.apply(longLeases)
	owner, players := l.login("owner"), l.crowd(50, numbered)
	room := ask(l, owner.Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: 51}).Room

	// Ten joins run ahead, the close follows the first of them, and the rest race it.
	joined, firstIn := make([]*lobbyv1.JoinRoomResponse, 50), make(chan struct{})
	announce := sync.OnceFunc(func() { close(firstIn) })
	var closing *lobbyv1.CloseRoomResponse
	errs := together(51, func(i int) (err error) {
		if i >= 10 {
			<-firstIn
		}
		if i == 50 {
			closing, err = owner.Rooms().CloseRoom(l.ctx, &lobbyv1.CloseRoomRequest{RoomId: room.Id})
			return err
		}
		defer announce()
		joined[i], err = players[i].Rooms().JoinRoom(l.ctx, &lobbyv1.JoinRoomRequest{RoomId: room.Id})
		return err
	})
	l.check(errs[50])
	for i, player := range players {
		if errs[i] == nil {
			l.check(unless(joined[i].Room.Version < closing.Room.Version, "a join came after the close: %v", joined[i]))
		} else {
			equal(l, errs[i].Error(), client.Reason(errs[i]), "room_closed")
		}
		l.eventually(func() error {
			session := ask(l, player.Sessions().GetSession, &lobbyv1.GetSessionRequest{})
			return unless(session.RoomId == "", "still in the room: %v", session)
		})
	}
	l.clean() // Lists may be stale until the replicas are level.
	for _, player := range players[:3] {
		refused(l, "room_closed", player.Rooms().JoinRoom, &lobbyv1.JoinRoomRequest{RoomId: room.Id})
		equal(l, "listed rooms", len(ask(l, player.Rooms().ListRooms, &lobbyv1.ListRoomsRequest{}).Rooms), 0)
	}
	equal(l, "reason", l.room(room.Id).ClosedReason, "closed_by_owner")
}

func TestAbandonedRoomClosesThoughItsLeaderDiesHalfwayThroughTheLease(t *testing.T) {
	l := start(t, 3, 1)
	l.apply("[lobby]", "lease_ttl = '4s'", "max_rooms = 1")
	room := ask(l, l.login("ana").Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: 2}).Room
	halfway := time.After(2 * time.Second)
	refused(l, "room_limit", l.login("bo").Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: 2})
	<-halfway
	l.killLeader(1)

	equal(l, "reason", l.awaitRoom(room.Id, roomClosed).ClosedReason, "empty")
	l.patiently(l.WaitEmpty)
	l.closeRoom(ask(l, l.login("bo").Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: 2}).Room.Id)
}

func TestTwoHundredPlayersRaceForFourPlaces(t *testing.T) {
	l := start(t, 3, 4)
	l.apply(longLeases)
	players := l.crowd(200, numbered)
	room := ask(l, l.login("owner").Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: 5}).Room
	want := []string{"owner"}
	for i, err := range together(200, func(i int) error {
		_, err := players[i].Rooms().JoinRoom(l.ctx, &lobbyv1.JoinRoomRequest{RoomId: room.Id})
		return err
	}) {
		if err == nil {
			want = append(want, numbered(i))
		} else {
			equal(l, err.Error(), client.Reason(err), "room_full")
		}
	}
	equal(l, "joins that succeeded", len(want)-1, 4)
	equal(l, "members", members(l.room(room.Id)), strings.Join(slices.Sorted(slices.Values(want)), " "))
	l.closeRoom(room.Id)
}

func members(room *lobbyv1.Room) string {
	var ids []string
	for _, m := range room.Members {
		ids = append(ids, m.PlayerId)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func TestOfTwentyRacingLoginsOneWorks(t *testing.T) {
	l := start(t, 3, 4)
	l.apply(longLeases)
	var winners, losers []*client.Client
	for _, session := range l.crowd(20, func(int) string { return "ana" }) {
		if _, err := session.Sessions().Heartbeat(l.ctx, &lobbyv1.HeartbeatRequest{}); err == nil {
			winners = append(winners, session)
		} else {
			losers = append(losers, session)
		}
	}
	equal(l, "working sessions", len(winners), 1)
	room := ask(l, winners[0].Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: 2}).Room
	for _, old := range losers {
		refused(l, "session_replaced", old.Sessions().Heartbeat, &lobbyv1.HeartbeatRequest{})
		refused(l, "session_replaced", old.Sessions().GetSession, &lobbyv1.GetSessionRequest{})
		refused(l, "session_replaced", old.Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: 2})
		refused(l, "session_replaced", old.Rooms().LeaveRoom, &lobbyv1.LeaveRoomRequest{RoomId: room.Id})
		refused(l, "session_replaced", old.Matches().GetJoinTicket, &lobbyv1.GetJoinTicketRequest{})
		refused(l, "session_replaced", old.Sessions().Logout, &lobbyv1.LogoutRequest{})
	}
	equal(l, "the winner's room", ask(l, winners[0].Sessions().Heartbeat, &lobbyv1.HeartbeatRequest{}).RoomId, room.Id)
	ask(l, winners[0].Sessions().Logout, &lobbyv1.LogoutRequest{})
}

func TestRoomsOutliveAnOutageLongerThanTheLease(t *testing.T) {
	const ttl = 5 * time.Second
	l := start(t, 3, 4)
	l.apply("[lobby]", fmt.Sprintf("lease_ttl = '%v'", ttl), "wait_timeout = '0s'")
	var rooms []string
	for i := range 12 {
		player := l.login(numbered(i))
		l.background(func(ctx context.Context) error { return player.KeepAlive(ctx, ttl/10) })
		if i%2 == 0 {
			rooms = append(rooms, ask(l, player.Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: 2}).Room.Id)
		} else {
			ask(l, player.Rooms().JoinRoom, &lobbyv1.JoinRoomRequest{RoomId: rooms[i/2]})
		}
	}
	silent := ask(l, l.login("silent").Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: 2}).Room
	l.killNodes()
	time.Sleep(ttl + time.Second) // the outage itself
	l.revive()

	// This lease began last, so once it is over, any that was not renewed is too.
	equal(l, "reason", l.awaitRoom(silent.Id, roomClosed).ClosedReason, "empty")
	for _, id := range rooms {
		equal(l, "members", len(l.room(id).Members), 2)
		l.closeRoom(id)
	}
}

func TestGaugesEqualARecountThroughFailoversAndEndAtZero(t *testing.T) {
	l := start(t, 3, 4, rig.Spec{})
	l.apply(longLeases, fleet("arena", "max_instances = 3"))
	players := make([]*client.Client, 24)
	for i := range players {
		players[i] = l.login(numbered(i))
	}
	for round, victim := range l.Nodes {
		l.allocate("arena", fmt.Sprint("guest", round))
		var calls atomic.Int32
		var killed atomic.Bool
		wait := l.background(func(ctx context.Context) error {
			return errors.Join(together(len(players), func(i int) (err error) {
				for after := 0; after < 6 && err == nil; calls.Add(1) {
					if err = act(ctx, players[i]); killed.Load() {
						after++
					}
				}
				return err
			})...)
		})
		l.eventually(func() error { return unless(calls.Load() >= 100, "the players made %d calls", calls.Load()) })
		l.check(victim.Kill())
		killed.Store(true)
		l.check(wait())
		l.gaugesMatchARecount(len(players))
		l.revive()
		l.gaugesMatchARecount(len(players))
	}
	l.stop(l.instances("", allocated)...)
	for _, player := range players {
		ask(l, player.Sessions().Logout, &lobbyv1.LogoutRequest{})
	}
	l.patiently(l.WaitEmpty)
	l.eventually(func() error {
		m, err := l.metrics()
		for _, name := range []string{"sessions", "rooms", "room_permits", "instances", "instance_permits", "seats", "ports"} {
			err = errors.Join(err, unless(m.Sum("lobbynode_"+name) == 0, "%s is %v", name, m.Sum("lobbynode_"+name)))
		}
		return err
	})
}

// act makes one random call, which may well be refused.
func act(ctx context.Context, player *client.Client) error {
	rooms := player.Rooms()
	session, err := player.Sessions().GetSession(ctx, &lobbyv1.GetSessionRequest{})
	if err != nil {
		return err
	}
	switch id, die := session.RoomId, rand.N(6); {
	case id == "" && die < 2:
		_, err = rooms.CreateRoom(ctx, &lobbyv1.CreateRoomRequest{Capacity: 3})
	case id == "":
		var open *lobbyv1.ListRoomsResponse
		if open, err = rooms.ListRooms(ctx, &lobbyv1.ListRoomsRequest{}); len(open.GetRooms()) > 0 {
			_, err = rooms.JoinRoom(ctx, &lobbyv1.JoinRoomRequest{RoomId: open.Rooms[rand.N(len(open.Rooms))].Id})
		}
	case die < 2:
		_, err = rooms.LeaveRoom(ctx, &lobbyv1.LeaveRoomRequest{RoomId: id})
	case die == 2:
		_, err = rooms.CloseRoom(ctx, &lobbyv1.CloseRoomRequest{RoomId: id})
	case die == 3:
		_, err = rooms.StartRoom(ctx, &lobbyv1.StartRoomRequest{RoomId: id})
	default:
		_, err = rooms.AckStart(ctx, &lobbyv1.AckStartRequest{RoomId: id})
	}
	if client.Reason(err) != "" {
		return nil
	}
	return err
}

func (l *lobby) gaugesMatchARecount(sessions int) {
	l.t.Helper()
	label := func(state fmt.Stringer) string {
		_, name, _ := strings.Cut(state.String(), "_STATE_")
		return strings.ToLower(name)
	}
	l.eventually(func() error {
		want := rig.Metrics{"lobbynode_sessions": float64(sessions)}
		for _, room := range ask(l, l.Admin.Rooms().ListRooms, &lobbyv1.ListRoomsRequest{PageSize: 1000}).Rooms {
			want[fmt.Sprintf("lobbynode_rooms{state=%q}", label(room.State))]++
			want["lobbynode_room_permits"]++
		}
		for _, i := range l.instances("", allocated) {
			want[`lobbynode_instances{fleet="arena",state="allocated"}`]++
			want[`lobbynode_instance_permits{fleet="arena"}`]++
			want["lobbynode_ports"]++
			for _, seat := range i.Seats {
				want[fmt.Sprintf("lobbynode_seats{state=%q}", label(seat.State))]++
			}
		}
		got, err := l.metrics()
		maps.DeleteFunc(got, func(series string, value float64) bool {
			name, _, _ := strings.Cut(series, "{")
			return value == 0 || want.Sum(name) == 0 && name != "lobbynode_rooms" && name != "lobbynode_room_permits"
		})
		return cmp.Or(err, unless(maps.Equal(got, want), "gauges %v\nrecount %v", got, want))
	})
}
