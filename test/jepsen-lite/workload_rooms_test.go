//go:build jepsen

package jepsen

import (
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

// A racer stops at its first write with no answer, and after this long. That
// bounds the calls that Porcupine must try at every point of an episode.
const raceTime = 3 * time.Second

// steps runs a racer's calls.
func (a *actor) steps(n int, step func() answer) {
	a.poll(raceTime, func() bool {
		last := step()
		n--
		return n == 0 || last.Ended != "" || last.unknown() && last.Request != ""
	})
}

// raceForRoom has more players than fit join, leave and read one room.
func raceForRoom(a *actor) {
	sessions := make([]answer, roomCapacity+2)
	a.race(len(sessions), func(a *actor, i int) { sessions[i] = a.login(i) })
	if !sessions[0].ok() {
		return
	}
	created := a.ask(sessions[0].session, &lobbyv1.CreateRoomRequest{Capacity: roomCapacity}, 0)
	if !created.ok() {
		return
	}
	room := created.Room
	a.race(len(sessions), func(a *actor, i int) {
		a.steps(20, func() answer {
			switch n := a.rng.IntN(10); {
			case n < 4 || !sessions[i].ok():
				return a.glance(a.asBackend(), &lobbyv1.GetRoomRequest{RoomId: room})
			case n < 8:
				return a.try(sessions[i].session, &lobbyv1.JoinRoomRequest{RoomId: room}, i)
			}
			return a.try(sessions[i].session, &lobbyv1.LeaveRoomRequest{RoomId: room}, i)
		})
	})
	a.ask(a.asBackend(), &lobbyv1.GetRoomRequest{RoomId: room})
	if a.chance(0.7) { // The rest are left to their members' leases.
		a.ask(a.asAdmin(), &lobbyv1.CloseRoomRequest{RoomId: room})
	}
}

// raceForMaxRooms asks for more rooms than there can be, and sees each again
// once all have their answers.
func raceForMaxRooms(a *actor) {
	rooms := make([]string, maxRooms+1)
	a.race(len(rooms), func(a *actor, i int) {
		if login := a.login(i); login.ok() {
			rooms[i] = a.try(login.session, &lobbyv1.CreateRoomRequest{}, i).Room
		}
	})
	a.race(len(rooms), func(a *actor, i int) {
		if rooms[i] != "" {
			a.glance(a.asBackend(), &lobbyv1.GetRoomRequest{RoomId: rooms[i]})
			a.try(a.asAdmin(), &lobbyv1.CloseRoomRequest{RoomId: rooms[i]})
		}
	})
	a.sleep(3 * time.Second) // The other workloads need rooms too.
}

// fallSilent makes a room, keeps it for a while, and watches the lease run out.
// Reading a session renews nothing, and is served by the shard that times the lease.
func fallSilent(a *actor) {
	login := a.login(0)
	if !login.ok() {
		return
	}
	created := a.ask(login.session, &lobbyv1.CreateRoomRequest{})
	if !created.ok() {
		a.sleep(time.Second)
		return
	}
	lapsed := func() bool {
		read := a.glance(login.session, &lobbyv1.GetSessionRequest{})
		return read.ok() && read.Room == ""
	}
	for range a.rng.IntN(3) {
		a.poll(between(a.rng, 0, leaseTTL), lapsed)
		a.ask(login.session, &lobbyv1.HeartbeatRequest{})
	}
	a.poll(time.Minute, lapsed)
	a.ask(login.session, &lobbyv1.HeartbeatRequest{})
	a.ask(login.session, &lobbyv1.GetSessionRequest{})
	a.poll(time.Minute, func() bool { return a.ask(a.asBackend(), &lobbyv1.GetRoomRequest{RoomId: created.Room}).Ended != "" })
}
