package player

import (
	"slices"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/seating"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// maxSeats bounds the seats that a player remembers. Only a backend can give
// them more than one.
const maxSeats = 8

func newestSeat(p *pb.Player) fsm.Key { return key.Instance(p.Seats[len(p.Seats)-1]) }

func forSeat(tx *fsm.Tx, p *pb.Player, m *pb.ForSeat) error {
	if caller, _ := tx.Caller(); caller != "" {
		if err := admit(tx, p); err != nil {
			return err
		}
	}
	if m.PlayerId = tx.Key().ID(); p.Epoch != 0 {
		m.Version = &p.Version
	}
	switch {
	case len(p.Seats) > 0:
		tx.Pass(newestSeat(p), m)
	case present(p):
		// The room shows a match before news of the seat gets here.
		m.RoomId = p.RoomId
		tx.Pass(key.Room(p.RoomId), m)
	default:
		return seating.Missing(m)
	}
	return nil
}

func seated(tx *fsm.Tx, p *pb.Player, m *pb.Seated) error {
	// A ticket outlives a seat that times out, and a session that ended in
	// between had no seat to be kicked from.
	if m.Epoch != 0 && m.Epoch != p.Epoch {
		reason := reasons.SessionReplaced
		if p.Epoch == 0 {
			reason = reasons.SessionEnded
		}
		tx.Send(key.Instance(m.InstanceId), &pb.DropConnection{PlayerId: tx.Key().ID(), Reason: reason, Generation: m.Generation})
	}
	p.Seats = append(slices.DeleteFunc(p.Seats, func(id string) bool { return id == m.InstanceId }), m.InstanceId)
	p.Seats = p.Seats[max(0, len(p.Seats)-maxSeats):]
	setPlaysApart(tx, p, p.PlaysApart || m.RoomId != p.RoomId || len(p.Seats) > 1)
	return nil
}

// takePromise gives the ticket to the present session. The player has the seat from here on, and their
// calls about it follow this news to the instance. Anyone else must ask for a ticket as usual.
func takePromise(tx *fsm.Tx, p *pb.Player, m *pb.Promise) error {
	if p.Epoch == 0 || !present(p) || p.RoomId != m.RoomId || p.Version != m.Version {
		return nil
	}
	tx.SendUnhurried(key.Instance(m.InstanceId), &pb.Promise{InstanceId: m.InstanceId, PlayerId: m.PlayerId, Generation: m.Generation, Epoch: p.Epoch})
	p.Promise = &pb.Promise{InstanceId: m.InstanceId, Generation: m.Generation, Epoch: p.Epoch, IssuedAt: tx.Wall(), Ttl: settings.Lobby(tx).JoinTokenTtl}
	return seated(tx, p, &pb.Seated{InstanceId: m.InstanceId, RoomId: m.RoomId})
}

func unseated(tx *fsm.Tx, p *pb.Player, m *pb.Unseated) error {
	if p.Promise.GetInstanceId() == m.InstanceId {
		p.Promise = nil
	}
	if i := slices.Index(p.Seats, m.InstanceId); i >= 0 {
		p.Seats = slices.Delete(p.Seats, i, i+1)
		renew(tx, p)
		setPlaysApart(tx, p, p.PlaysApart && len(p.Seats) > 0)
		forgetIfGone(p)
	}
	return nil
}
