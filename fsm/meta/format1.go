package meta

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// leavesIndexAloneInFormat1 reports whether a match index hears nothing of new settings.
func leavesIndexAloneInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// answersWholeInFormat1 reports whether the answer to new settings has all of the old ones.
func answersWholeInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// countsEveryRoomInFormat1 reports whether the control shard has a permit for each open room,
// even with no limit, and the data shards have none.
func countsEveryRoomInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// takenInFormat1 has a sub-row for each of those.
const takenInFormat1 fsm.Table[pb.Nothing, *pb.Nothing] = 't'

// registerFormat1Permits forgets them in format 2, where each room counts itself in its own shard.
func registerFormat1Permits(e fsm.Entity[pb.RoomPermits]) {
	fsm.On(e, recordPermit)
	fsm.On(e, returnPermit)
	fsm.Migrate(e, 2, func(tx *fsm.Tx, p *pb.RoomPermits) {
		p.Taken = 0
		review(tx, p)
	})
	fsm.DropTable(e, 2, takenInFormat1)
}

func hasRoomsInFormat1(tx *fsm.Tx) bool {
	return fsm.Peek[pb.RoomPermits](tx, key.RoomPermits).Taken > 0
}

func takePermitInFormat1(tx *fsm.Tx, p *pb.RoomPermits, m *pb.CreateRoom) error {
	limit := settings.Lobby(tx).MaxRooms
	switch {
	case limit == 0 || p.Taken < limit:
		m.PermitTaken = true
		tx.Pass(key.Room(m.Code), m)
		return recordPermit(tx, p, &pb.RecordRoomPermit{Permit: m.Permit})
	case m.Named:
		m.NoPermit = errRoomLimit(limit)
		tx.Pass(key.Room(m.Code), m)
		return nil
	}
	return errRoomLimit(limit)
}

func recordPermit(tx *fsm.Tx, p *pb.RoomPermits, m *pb.RecordRoomPermit) error {
	if countsEveryRoomInFormat1(tx) {
		takenInFormat1.Put(tx, m.Permit, &pb.Nothing{})
		p.Taken++
	}
	return nil
}

func returnPermit(tx *fsm.Tx, p *pb.RoomPermits, m *pb.ReturnRoomPermit) error {
	if countsEveryRoomInFormat1(tx) && takenInFormat1.Get(tx, m.Permit) != nil {
		takenInFormat1.Delete(tx, m.Permit)
		p.Taken--
	}
	return nil
}
