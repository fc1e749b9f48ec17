package room

import (
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// presence notes whether a member's socket is gone, and tells the queue if that changes
// whether the room can be matched.
func presence(tx *fsm.Tx, r *pb.Room, m *pb.Presence) error {
	me := Members.Get(tx, r, m.PlayerId)
	if r.Id != m.RoomId || me == nil || me.Away == m.Away {
		return nil
	}
	if me.Away = m.Away; r.Search != nil && r.MatchId == "" {
		tx.Send(queueOf(r), &pb.Presence{RoomId: r.Id, Attempt: r.Attempt, Away: anyAway(Members.All(tx, r))})
	}
	return nil
}

func anyAway(members []*pb.Member) bool { return slices.ContainsFunc(members, (*pb.Member).GetAway) }
