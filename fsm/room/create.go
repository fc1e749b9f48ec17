package room

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

func create(tx *fsm.Tx, r *pb.Room, m *pb.CreateRoom) error {
	return createOrJoin(tx, r, &pb.CheckEntry{JoinNamed: m})
}

func createOrJoin(tx *fsm.Tx, r *pb.Room, e *pb.CheckEntry) error {
	switch m := e.JoinNamed; {
	case m.Named && r.Id != "" && r.State != closed:
		joinNamed(tx, r, e)
	case r.Id != "" && !m.Named:
		key.DrawCode(tx, m) // This code is taken.
		tx.Pass(key.Room(m.Code), m)
	case m.NoPermit != nil:
		return m.NoPermit
	case m.PermitTaken || settings.Lobby(tx).MaxRooms == 0:
		open(tx, r, m)
	case countsInControlInFormat1(tx):
		openOrAskInFormat1(tx, r, m)
	default:
		tx.Pass(key.PermitStock(tx.Shard()), m)
	}
	return nil
}

func open(tx *fsm.Tx, r *pb.Room, m *pb.CreateRoom) {
	*r = pb.Room{
		Id: key.RoomID(m.Code, m.Permit), Capacity: m.Capacity, Mode: m.Mode, Name: m.Name,
		Private: m.Private, PasswordHash: m.PasswordHash, Metadata: m.Metadata, Rematch: m.Rematch,
		ClientVersion: m.ClientVersion, CreatedAt: tx.Wall(), Quick: m.Quick,
	}
	countOpened(tx, m)
	sizeForSpectators(tx, r)
	enter(tx, r, waiting)
	add(tx, r, m.Member)
	if m.Quick {
		search(tx, r)
	}
	tx.Reply(&pb.RoomAnswer{Room: r, Now: tx.Now(), Created: m.Named})
}

// joinNamed keeps its step even when it refuses, or a spare permit would be lost.
func joinNamed(tx *fsm.Tx, r *pb.Room, e *pb.CheckEntry) {
	m := e.JoinNamed
	returnUnused(tx, m)
	if len(m.PasswordHash) > 0 && len(r.PasswordHash) == 0 && Members.Get(tx, r, caller(tx)) == nil && !ignoresPasswordInFormat1(tx) {
		// They would take the room to be behind their password, and anyone could walk in.
		tx.Refuse(refuse.WrongPassword.Because("room_has_no_password", key.CodeOf(r.Id)))
	} else if err := admit(tx, r, e, m.PasswordHash, m.ClientVersion, m.Member); err != nil {
		tx.Refuse(err)
	}
}
