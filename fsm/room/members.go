package room

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/game"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

func create(tx *fsm.Tx, r *pb.Room, m *pb.CreateRoom) error {
	if r.Id != "" {
		key.DrawCode(tx, m) // This code is taken.
		tx.Pass(key.Room(m.Code), m)
		return nil
	}
	*r = pb.Room{
		Id: key.RoomID(m.Code, m.Permit), Capacity: m.Capacity, Mode: m.Mode, Name: m.Name,
		Private: m.Private, PasswordHash: m.PasswordHash, Metadata: m.Metadata, Rematch: m.Rematch,
		ClientVersion: m.ClientVersion, CreatedAt: tx.Wall(),
	}
	if !m.PermitTaken {
		tx.Send(key.RoomPermits, &pb.RecordRoomPermit{Permit: m.Permit})
	}
	enter(tx, r, waiting)
	add(tx, r, caller(tx))
	reply(tx, r)
	return nil
}

func join(tx *fsm.Tx, r *pb.Room, m *pb.JoinRoom) error {
	switch {
	case r.Id == "" || m.RoomId != "" && m.RoomId != r.Id:
		return refuse.RoomNotFound.Because("there is no room %q", cmp.Or(m.RoomId, m.Code))
	case r.State == closed:
		return errClosed(r)
	case member(r, caller(tx)) != nil:
		// A repeated join is the same join.
	case len(r.PasswordHash) > 0 && !bytes.Equal(r.PasswordHash, m.PasswordHash):
		return refuse.WrongPassword.Because("that is not the password of room %s", key.CodeOf(r.Id))
	case r.ClientVersion != m.ClientVersion:
		return refuse.VersionMismatch.Because("the room plays version %q and you have %q", r.ClientVersion, m.ClientVersion)
	case !admits(tx, r):
		return errState(r, "waiting")
	case len(r.Members) >= int(r.Capacity):
		return refuse.RoomFull.Because("all %d places in room %s are taken", r.Capacity, key.CodeOf(r.Id))
	default:
		add(tx, r, caller(tx))
	}
	reply(tx, r)
	return nil
}

func admits(tx *fsm.Tx, r *pb.Room) bool {
	return r.State == waiting || r.State == inGame && modeOf(tx, r).GetJoinInProgress()
}

func leave(tx *fsm.Tx, r *pb.Room, _ *lobbyv1.LeaveRoomRequest) error {
	if member(r, caller(tx)) != nil {
		remove(tx, r, caller(tx), "")
	}
	return nil
}

func expel(tx *fsm.Tx, r *pb.Room, m *pb.Expel) error {
	if r.Id == m.RoomId && member(r, m.PlayerId) != nil {
		remove(tx, r, m.PlayerId, m.Reason)
	}
	return nil
}

// checkMember sends a call back to a player who has left. It follows the Left
// that was sent then, so the player will know by the time that it arrives.
func checkMember(tx *fsm.Tx, r *pb.Room, m *pb.CheckMember) error {
	if r.Id == m.RoomId && member(r, caller(tx)) != nil {
		return refuse.AlreadyInRoom.Because("you are in room %s; leave it first", r.Id)
	}
	tx.Forward(m.Then)
	return nil
}

func add(tx *fsm.Tx, r *pb.Room, player string) {
	r.Members = append(r.Members, &pb.Member{PlayerId: player})
	tx.Send(key.Player(player), &pb.Joined{RoomId: r.Id})
	changed(tx, r)
}

func remove(tx *fsm.Tx, r *pb.Room, player, reason string) {
	r.Members = slices.DeleteFunc(r.Members, func(m *pb.Member) bool { return m.PlayerId == player })
	tx.Send(key.Player(player), &pb.Left{RoomId: r.Id, Reason: reason})
	switch {
	case len(r.Members) == 0:
		closeRoom(tx, r, game.RoomEmpty)
		r.LastMembers = []string{player}
	case r.State == starting || r.State == matching:
		backToWaiting(tx, r, game.MemberLeft)
	default:
		changed(tx, r)
	}
}

func member(r *pb.Room, player string) *pb.Member {
	for _, m := range r.Members {
		if m.PlayerId == player {
			return m
		}
	}
	return nil
}

// owner returns the longest-standing member, or the last owner of a closed room.
func owner(r *pb.Room) string {
	switch {
	case len(r.Members) > 0:
		return r.Members[0].PlayerId
	case len(r.LastMembers) > 0:
		return r.LastMembers[0]
	}
	return ""
}
