package room

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// tellStock has the room's own shard count it, within this entry.
func tellStock(tx *fsm.Tx, opened, permits int32) {
	tx.Send(key.PermitStock(tx.Shard()), &pb.RoomCount{Code: tx.Key().ID(), Opened: opened, Permits: permits})
}

func permitsWith(m *pb.CreateRoom) int32 {
	if !m.PermitTaken {
		return 0
	}
	return 1 + m.SparePermits
}

func countOpened(tx *fsm.Tx, m *pb.CreateRoom) {
	switch {
	case !countsInControlInFormat1(tx):
		tellStock(tx, +1, permitsWith(m))
	case !m.PermitTaken:
		tx.Send(key.RoomPermits, &pb.RecordRoomPermit{Permit: m.Permit})
	}
}

// returnUnused is for the permits of a caller who has found the room open.
func returnUnused(tx *fsm.Tx, m *pb.CreateRoom) {
	switch {
	case !m.PermitTaken:
	case countsInControlInFormat1(tx):
		tx.Send(key.RoomPermits, &pb.ReturnRoomPermit{Permit: m.Permit})
	default:
		tellStock(tx, 0, permitsWith(m))
	}
	m.PermitTaken, m.SparePermits = false, 0
}

// countClosed sends the permit back itself if the shard may keep none, so that the answer to
// the call can wait for that.
func countClosed(tx *fsm.Tx, r *pb.Room) {
	if countsInControlInFormat1(tx) {
		tx.Send(key.RoomPermits, &pb.ReturnRoomPermit{Permit: key.PermitOf(r.Id)})
		return
	}
	if terms := fsm.Peek[pb.PermitStock](tx, key.PermitStock(tx.Shard())).Terms; terms != nil && terms.Block == 0 {
		tx.Send(key.RoomPermits, &pb.PermitNews{Count: terms.Count, Returned: 1})
		tellStock(tx, -1, -1)
	} else {
		tellStock(tx, -1, 0)
	}
}
