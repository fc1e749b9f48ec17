package meta

import (
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

// Each data shard counts its own open rooms, so that a limit can be set at any time, and under
// one has a stock of spare permits. With none, it tells the control shard nothing.

// migrationCheck is how often a stock looks whether all of its shard's rooms have been counted.
const migrationCheck = 100 * time.Millisecond

func registerStock(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.PermitStock]{
		Tag: key.PermitStockTag, Due: (*pb.PermitStock).GetDeadline, Wake: settleStock,
		Count: func(s *pb.PermitStock, add func(fsm.Gauge, int)) {
			add(fsm.Gauge{Name: telemetry.GaugeRoomPermits}, int(openRooms(s)))
		},
	}).Since(2)
	fsm.On(e, takeSpare)
	fsm.On(e, countRoom)
	fsm.On(e.ToBothHalves(), acceptTerms)
	fsm.OnSplit(e, divideStock)
}

// bucketsInAShard counts the shards of the finest layout, which are the buckets, in each of l's.
func bucketsInAShard(l fsm.Layout) int { return l.Finest().Shards / l.Shards }

func openRooms(s *pb.PermitStock) (n int32) {
	for _, rooms := range s.Open {
		n += rooms
	}
	return n
}

// takeSpare uses none that was given under another limit than the shard's settings have.
func takeSpare(tx *fsm.Tx, s *pb.PermitStock, m *pb.CreateRoom) error {
	if s.Spare <= 0 || s.Terms.GetLimit() != settings.Lobby(tx).MaxRooms {
		tx.Pass(key.RoomPermits, m)
		return nil
	}
	s.Spare, m.PermitTaken = s.Spare-1, true
	tx.Pass(key.Room(m.Code), m)
	return nil
}

func countRoom(tx *fsm.Tx, s *pb.PermitStock, m *pb.RoomCount) error {
	layout := tx.Layout()
	if s.Open == nil {
		s.Open = make([]int32, bucketsInAShard(layout))
	}
	s.Open[int(layout.Finest().ShardOf(key.Room(m.Code))-1)/layout.Shards] += m.Opened
	s.Spare += m.Permits - m.Opened
	settleStock(tx, s)
	return nil
}

func acceptTerms(tx *fsm.Tx, s *pb.PermitStock, terms *pb.PermitTerms) error {
	if terms.Count != s.Terms.GetCount() {
		s.Spare = -openRooms(s)
	}
	s.Terms, s.Unanswered = terms, s.Unanswered+int32(bucketsInAShard(tx.Layout()))
	settleStock(tx, s)
	return nil
}

// settleStock tells the control shard whatever it is owed.
func settleStock(tx *fsm.Tx, s *pb.PermitStock) {
	if !slices.ContainsFunc(s.Open, func(rooms int32) bool { return rooms != 0 }) {
		s.Open = nil
	}
	if s.Terms.GetCount() == 0 {
		s.Terms, s.Spare = nil, 0
	}
	if s.Unanswered > 0 && tx.Migrating() { // Rooms from an older format are still counting themselves.
		s.Deadline = fsm.After(tx.Now(), migrationCheck)
		return
	}
	news := &pb.PermitNews{Count: s.Terms.GetCount(), Answers: s.Unanswered}
	if block := s.Terms.GetBlock(); s.Spare < 0 {
		news.Returned = s.Spare
	} else if s.Spare > 2*block {
		news.Returned = s.Spare - block
	}
	if news.Returned != 0 || news.Answers > 0 {
		tx.Send(key.RoomPermits, news)
	}
	s.Spare, s.Unanswered, s.Deadline = s.Spare-news.Returned, 0, 0
}

// divideStock gives each half its own buckets, and half of the spares. An answer that waits for
// a migration is divided too, since either half may be the last to have counted its rooms.
func divideStock(tx *fsm.Tx, s *pb.PermitStock, child bool) {
	var parents, childs pb.PermitStock
	for i, rooms := range s.Open {
		if i%2 == 0 {
			parents.Open = append(parents.Open, rooms)
		} else {
			childs.Open = append(childs.Open, rooms)
		}
	}
	if childs.Spare = s.Spare / 2; s.Spare < 0 { // It is a debt for rooms that are open.
		childs.Spare = max(s.Spare, -openRooms(&childs))
	}
	parents.Spare = s.Spare - childs.Spare
	half := &parents
	if child {
		half = &childs
	}
	s.Open, s.Spare, s.Unanswered = half.Open, half.Spare, s.Unanswered/2
	settleStock(tx, s)
}
