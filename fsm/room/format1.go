package room

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// skipsCheckInFormat1 reports whether a room in a match admits players who can get no seat.
func skipsCheckInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// ignoresPasswordInFormat1 reports whether a named room with no password admits those who give one.
func ignoresPasswordInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// namesNoOwnerInFormat1 reports whether a room's row leaves out an owner who is its first member.
func namesNoOwnerInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// queuesWholeInFormat1 reports whether a mode has one queue, on the control shard.
func queuesWholeInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// ownerInFormat1 returns the owner of such a room, or "" if it has no member.
func ownerInFormat1(r *pb.Room) string {
	if len(r.Members) == 0 {
		return ""
	}
	return r.Members[0].PlayerId
}

// migrateFromFormat1 names each room's owner, before a long list of members moves out of its row,
// and has its shard count it.
func migrateFromFormat1(e fsm.Entity[pb.Room]) {
	fsm.Migrate(e, 2, func(tx *fsm.Tx, r *pb.Room) {
		if findOwner(tx, r); r.State != closed {
			tellStock(tx, +1, 0)
		}
	})
}

// countsInControlInFormat1 reports whether the control shard hears of every room that opens or closes.
func countsInControlInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// openOrAskInFormat1 is for a room with no permit, under a limit. Only a named one asks for its own.
func openOrAskInFormat1(tx *fsm.Tx, r *pb.Room, m *pb.CreateRoom) {
	if m.Named {
		tx.Pass(key.RoomPermits, m)
	} else {
		open(tx, r, m)
	}
}

// tryListInFormat1 takes in a caller of QuickJoin, or passes them to the next room on their list.
func tryListInFormat1(tx *fsm.Tx, r *pb.Room, e *pb.CheckEntry) {
	m := e.QuickJoin
	if r.Id == m.RoomIds[0] && suits(r, m.Like) && admit(tx, r, e, nil, m.Like.ClientVersion, m.Like.Member) == nil {
		return
	}
	if m.RoomIds = m.RoomIds[1:]; len(m.RoomIds) > 0 {
		tx.Pass(key.Room(m.RoomIds[0]), m)
	} else {
		tx.Pass(key.Player(caller(tx)), m)
	}
}
