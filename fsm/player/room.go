package player

import (
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/game"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

const peerHostedCapacity = 4

func createRoom(tx *fsm.Tx, p *pb.Player, m *pb.CreateRoom) error {
	if err := admit(tx, p); err != nil {
		return err
	}
	if p.RoomId != "" {
		askRoomFirst(tx, p, m)
		return nil
	}
	if err := sizeRoom(tx, m); err != nil {
		return err
	}
	m.ClientVersion, m.Permit = p.Version, tx.NewID()
	key.DrawCode(tx, m)
	if game.Lobby(tx).MaxRooms > 0 {
		tx.Pass(key.RoomPermits, m)
	} else {
		tx.Pass(key.Room(m.Code), m)
	}
	return nil
}

func sizeRoom(tx *fsm.Tx, m *pb.CreateRoom) error {
	if m.Mode == "" {
		if m.Capacity == 0 {
			m.Capacity = peerHostedCapacity
		}
		return nil
	}
	mode, err := game.Mode(tx, m.Mode)
	switch {
	case err != nil:
		return err
	case m.Capacity > game.Seats(mode):
		return refuse.BadRequest.Because("capacity: a match of mode %q has only %d seats", m.Mode, game.Seats(mode))
	case m.Capacity == 0:
		m.Capacity = game.Seats(mode)
	}
	return nil
}

func joinRoom(tx *fsm.Tx, p *pb.Player, m *pb.JoinRoom) error {
	if err := admit(tx, p); err != nil {
		return err
	}
	if p.RoomId != "" && key.CodeOf(p.RoomId) != m.Code {
		askRoomFirst(tx, p, m)
		return nil
	}
	m.ClientVersion = p.Version
	tx.Pass(key.Room(m.Code), m)
	return nil
}

// askRoomFirst lets the player's room decide whether they are still in it. It
// may have closed, with the news still on its way here.
func askRoomFirst(tx *fsm.Tx, p *pb.Player, m fsm.Message) {
	tx.Pass(key.Room(p.RoomId), &pb.CheckMember{RoomId: p.RoomId, Then: fsm.NewEnvelope(tx.Key(), m, nil)})
}

func toRoom(tx *fsm.Tx, p *pb.Player, m *pb.ToRoom) error {
	if err := admit(tx, p); err != nil {
		return err
	}
	if len(p.Seats) > 0 && leadsToSeat(m.Envelope.GetVerb()) {
		tx.Pass(newestSeat(p), &pb.CheckSeat{Then: m, RoomId: p.RoomId})
		return nil
	}
	tx.Forward(m.Envelope)
	return nil
}

func leadsToSeat(verb uint32) bool {
	return verb == fsm.VerbOf(&lobbyv1.StartRoomRequest{}) || verb == fsm.VerbOf(&lobbyv1.AckStartRequest{})
}

// lapse takes the player out of their room. It holds their turn until the room
// has done so, or they could be seen in two rooms at once.
func lapse(tx *fsm.Tx, p *pb.Player, m *pb.Lapse) error {
	if p.Lapsed && p.RoomId == m.RoomId {
		expel(tx, p, game.LeaseExpired)
	}
	return nil
}

func expel(tx *fsm.Tx, p *pb.Player, reason string) {
	tx.Pass(key.Room(p.RoomId), &pb.Expel{RoomId: p.RoomId, PlayerId: tx.Key().ID(), Reason: reason})
}

func joined(tx *fsm.Tx, p *pb.Player, m *pb.Joined) error {
	p.RoomId, p.Lapsed, p.LeftReason = m.RoomId, false, ""
	renew(tx, p)
	return nil
}

func left(_ *fsm.Tx, p *pb.Player, m *pb.Left) error {
	if p.RoomId != m.RoomId {
		return nil
	}
	if !p.Lapsed {
		p.LeftReason = m.Reason
	}
	p.RoomId, p.Lapsed = "", false
	forgetIfGone(p)
	return nil
}
