package room

import (
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// Callers of QuickJoin who found no room at the same moment would each open one. So all who
// have the same filter go by way of one entity, the next room, which lets one of them open
// a room and sends the following ones after them. Nobody waits: messages between two shards
// keep their order, so the room is there when they arrive.

// nextRoomMemory outlasts the time between a caller's search and their arrival.
// Anyone later finds the room in the index.
const nextRoomMemory = 10 * time.Second

func registerNextRoom(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.NextRoom]{
		Tag: key.NextRoomTag, Due: (*pb.NextRoom).GetDeadline, Wake: func(_ *fsm.Tx, next *pb.NextRoom) { next.Reset() },
	})
	fsm.On(e.Since(2), openOrFollow)
}

func openOrFollow(tx *fsm.Tx, next *pb.NextRoom, m *pb.QuickJoin) error {
	if next.Places > 0 && next.RoomId != m.Followed && !slices.Contains(m.RefusedBy, next.RoomId) {
		next.Places--
		m.Followed, m.Leads, m.BehindPermit = next.RoomId, []*pb.Lead{{RoomId: next.RoomId}}, false
		tx.Pass(key.Room(next.RoomId), m)
	} else {
		next.RoomId, next.Places = key.RoomID(m.Like.Code, m.Like.Permit), m.Like.Capacity-1
		tx.Pass(key.Room(next.RoomId), m.Like)
	}
	if next.Deadline = fsm.After(tx.Now(), nextRoomMemory); next.Places == 0 {
		next.Reset()
	}
	return nil
}

// waitsForOpener reports whether a caller may have overtaken the one whom they follow, who had to
// go for a permit. They then go the same way.
func waitsForOpener(tx *fsm.Tx, r *pb.Room, m *pb.QuickJoin) bool {
	return len(m.Leads) > 0 && m.Leads[0].RoomId == m.Followed && r.Id != m.Followed && !m.BehindPermit && settings.Lobby(tx).MaxRooms > 0
}
