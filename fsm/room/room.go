// Package room holds the rules of a room. It is part of lobbynode's
// implementation, not its public API.
//
//	waiting → starting → matching → in_game → settling → closed
//
// A start that is canceled, times out or loses a member returns to waiting, and
// so does a match that breaks. A room with no mode is hosted by its players, and
// goes from starting straight to in_game. A room is also a party: while it is
// matching, it has either a match of its own or a ticket in a queue.
package room

import (
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

const (
	waiting  = lobbyv1.RoomState_ROOM_STATE_WAITING
	starting = lobbyv1.RoomState_ROOM_STATE_STARTING
	matching = lobbyv1.RoomState_ROOM_STATE_MATCHING
	inGame   = lobbyv1.RoomState_ROOM_STATE_IN_GAME
	settling = lobbyv1.RoomState_ROOM_STATE_SETTLING
	closed   = lobbyv1.RoomState_ROOM_STATE_CLOSED
)

// Register adds the rules of rooms.
func Register(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.Room]{Tag: key.RoomTag, Due: (*pb.Room).GetDeadline, Wake: wake, Count: count, Index: index})
	fsm.Keep(e, Members)
	migrateFromFormat1(e)
	fsm.On(e, memberVerb(start))
	fsm.On(e, memberVerb(ack))
	fsm.On(e, memberVerb(setReady))
	fsm.On(e, memberVerb(accept))
	fsm.On(e, memberVerb(cancel))
	fsm.On(e, memberVerb(touch))
	fsm.On(e, memberVerb(setTeam))
	fsm.On(e, memberVerb(updateMember))
	fsm.On(e, memberVerb(say))
	fsm.On(e, ownerVerb(update))
	fsm.On(e, ownerVerb(lock))
	fsm.On(e, ownerVerb(transfer))
	fsm.On(e, ownerVerb(kick))
	fsm.On(e, ownerVerb(unban))
	fsm.On(e.Since(2), memberVerb(invite))
	fsm.On(e.Since(2), ownerVerb(swap))
	fsm.On(e.Since(2), ownerVerb(shuffle))
	fsm.On(e.Since(2), ownerVerb(balance))
	fsm.On(e, verb(canceled))
	fsm.On(e, verb(leave))
	fsm.On(e, verb(closeOnRequest))
	fsm.On(e, create)
	fsm.On(e, join)
	fsm.On(e, quickJoin)
	fsm.On(e.Since(2), tryEntry)
	fsm.On(e, playAgain)
	fsm.On(e, setAttributes)
	fsm.On(e.Since(2), requeue)
	fsm.On(e.Since(2), presence)
	fsm.On(e.Since(2), standing)
	fsm.On(e, checkMember)
	fsm.On(e, expel)
	fsm.On(e, matchNews)
	fsm.On(e, forSeat)
	registerNextRoom(rules)
}

// A request is a public request that names a room.
type request interface{ GetRoomId() string }

// errElsewhere is from a rule that has passed the call on, or given its own answer.
var errElsewhere = errors.New("answered elsewhere")

// verb makes a handler of a rule: the room must exist, and is the answer.
func verb[M request](rule func(*fsm.Tx, *pb.Room, M) error) func(*fsm.Tx, *pb.Room, M) error {
	return func(tx *fsm.Tx, r *pb.Room, m M) error {
		if r.Id == "" || r.Id != m.GetRoomId() {
			return refuse.RoomNotFound.Because("no_such_room", m.GetRoomId())
		}
		who := caller(tx)
		knew := who == "" || Members.Get(tx, r, who) != nil || VisibleTo(r, who)
		switch err := rule(tx, r, m); {
		case errors.Is(err, errElsewhere):
			return nil
		case err != nil:
			return err
		}
		if !knew {
			r = &pb.Room{Id: r.Id, State: r.State, Version: r.Version, Private: true}
		}
		reply(tx, r)
		return nil
	}
}

// memberVerb is verb for the members of an open room, or a key where the route allows one.
func memberVerb[M request](rule func(*fsm.Tx, *pb.Room, M) error) func(*fsm.Tx, *pb.Room, M) error {
	return verb(func(tx *fsm.Tx, r *pb.Room, m M) error {
		switch {
		case r.State == closed:
			return errClosed(r)
		case caller(tx) != "" && Members.Get(tx, r, caller(tx)) == nil:
			return refuse.NotMember.Because("not_in_room", r.Id)
		}
		return rule(tx, r, m)
	})
}

// ownerVerb is verb for the owner of an open room, or a key where the route allows one.
func ownerVerb[M request](rule func(*fsm.Tx, *pb.Room, M) error) func(*fsm.Tx, *pb.Room, M) error {
	return verb(func(tx *fsm.Tx, r *pb.Room, m M) error {
		switch who := caller(tx); {
		case r.State == closed:
			return errClosed(r)
		case who != "" && who != Owner(r):
			return refuse.NotOwner.Because("owner_only", r.Id)
		}
		return rule(tx, r, m)
	})
}

func reply(tx *fsm.Tx, r *pb.Room) {
	answer := &pb.RoomAnswer{Room: shown(tx, r), Now: tx.Now()}
	if r.State == closed && settings.Lobby(tx).MaxRooms > 0 {
		tx.ReplyOnceDelivered(answer) // The caller's next room may need this one's permit.
	} else {
		tx.Reply(answer)
	}
}

// shown returns what an answer carries of a room. The gateway reads a large one for
// itself, so that it does not pass through the logs of two shards.
func shown(tx *fsm.Tx, r *pb.Room) *pb.Room {
	if short := int(settings.Defaults(tx).ShortList); short > 0 && len(r.LastMembers) > short {
		// No view shows them, and each of them may be about to call LeaveRoom.
		without := proto.CloneOf(r)
		without.OwnerId, without.LastMembers = Owner(r), nil
		return without
	}
	if r.OtherMembers == nil {
		return r
	}
	brief := &pb.Room{Id: r.Id, Version: r.Version, State: r.State, Capacity: r.Capacity, SpectatorCapacity: r.SpectatorCapacity}
	if me := Members.InHand(r, caller(tx)); me != nil {
		brief.Members = []*pb.Member{me}
	}
	brief.OtherMembers = &pb.Rest{Count: int32(Members.Len(r) - len(brief.Members))}
	return brief
}

// caller returns the calling player, or "" for a key.
func caller(tx *fsm.Tx) string {
	name, _ := tx.Caller()
	return name
}

func errClosed(r *pb.Room) error {
	return refuse.RoomClosed.Because("room_closed", r.Id, r.ClosedReason)
}

func errNotWaiting(r *pb.Room) *pb.Refusal {
	return refuse.WrongState.Because("room_not_waiting", r.Id, display.Name(r.State))
}

func count(r *pb.Room, add func(fsm.Gauge, int)) {
	if r.State != closed {
		add(fsm.Gauge{Name: telemetry.GaugeRooms, Labels: [2]string{display.Name(r.State)}}, 1)
	}
}
