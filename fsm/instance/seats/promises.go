package seats

import (
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// An offer comes with a promise of each player's first ticket, so that they can connect
// as soon as their room has accepted, and before the instance has heard that it has.

// Promise sets a generation aside for each of a party's seats that are on offer.
func (t *Table) Promise(p *pb.Party) (promises []*pb.Promise) {
	if t.promisesNothingInFormat1() {
		return nil
	}
	for _, player := range p.PlayerIds {
		if s := t.Of(player); Offered(s) {
			t.inst.Generation++
			s.Promised = t.inst.Generation
			promises = append(promises, &pb.Promise{InstanceId: t.inst.Id, PlayerId: player, Generation: s.Promised})
		}
	}
	return promises
}

// KeepPromise hears that a session has the ticket. Its player has counted on the seat since
// then, and is told again how it stands: older news may have reached them in between.
func (t *Table) KeepPromise(m *pb.Promise) {
	switch s := t.Live(m.PlayerId); {
	case s.GetPromised() == m.Generation:
		s.Promised, s.Announced, s.Abandoned = 0, true, false
		t.issue(s, m.Generation, m.Epoch)
		t.tx.SendUnhurried(key.Player(m.PlayerId), &pb.Seated{InstanceId: m.InstanceId, Generation: m.Generation, Epoch: m.Epoch, RoomId: t.roomOf(s)})
	case !s.GetAnnounced():
		t.tx.SendUnhurried(key.Player(m.PlayerId), &pb.Unseated{InstanceId: m.InstanceId})
	}
}

// voidPromise is for one that cannot be kept. Its ticket may be in a session of which the instance will never hear.
func voidPromise(s *pb.Seat) {
	if s.Promised != 0 {
		kickUpTo(s, s.Promised, reasons.SeatReleased)
		s.Promised = 0
	}
}
