package player

import (
	"cmp"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

const (
	messageBurst = 10
	messageEvery = 500 * time.Millisecond
)

func createRoom(tx *fsm.Tx, p *pb.Player, m *pb.CreateRoom) error {
	if err := admit(tx, p); err != nil {
		return err
	}
	switch m.ClientVersion = p.Version; {
	case m.Quick:
		return quickPlay(tx, p, m)
	case m.Named:
		m.Code, m.Member = key.NamedCode(m), withAttributes(tx, p, m.Member)
	}
	if p.RoomId != "" && key.CodeOf(p.RoomId) != m.Code {
		askRoomFirst(tx, p, m)
		return nil
	}
	return openRoom(tx, m)
}

// openRoom sends a new room on its way.
func openRoom(tx *fsm.Tx, m *pb.CreateRoom) error {
	if err := planRoom(tx, m); err != nil {
		return err
	}
	if fetchesPermitInFormat1(tx, m) {
		tx.Pass(key.RoomPermits, m)
	} else {
		tx.Pass(key.Room(m.Code), m)
	}
	return nil
}

// planRoom gives a room that is yet to open its capacity and its ID.
func planRoom(tx *fsm.Tx, m *pb.CreateRoom) error {
	if err := sizeRoom(tx, m); err != nil {
		return err
	}
	if m.Permit = tx.NewID(); !m.Named {
		key.DrawCode(tx, m)
	}
	return nil
}

func sizeRoom(tx *fsm.Tx, m *pb.CreateRoom) error {
	if m.Mode == "" {
		m.Capacity = cmp.Or(m.Capacity, settings.Defaults(tx).RoomCapacity)
		return nil
	}
	mode, err := settings.Mode(tx, m.Mode)
	if err != nil {
		return err
	}
	m.Capacity = cmp.Or(m.Capacity, settings.Seats(mode))
	return settings.CheckCapacity(mode, m.Capacity)
}

func joinRoom(tx *fsm.Tx, p *pb.Player, m *pb.JoinRoom) error {
	if err := admit(tx, p); err != nil {
		return err
	}
	if p.RoomId != "" && key.CodeOf(p.RoomId) != m.Code {
		askRoomFirst(tx, p, m)
		return nil
	}
	m.ClientVersion, m.Member = p.Version, withAttributes(tx, p, m.Member)
	tx.Pass(key.Room(m.Code), m)
	return nil
}

func quickJoin(tx *fsm.Tx, p *pb.Player, m *pb.QuickJoin) error {
	if err := admit(tx, p); err != nil {
		return err
	}
	switch m.Like.ClientVersion, m.Like.Member = p.Version, withAttributes(tx, p, m.Like.Member); {
	case p.RoomId != "":
		askRoomFirst(tx, p, m)
	case len(m.Leads) > 0:
		tx.Pass(key.Room(m.Leads[0].RoomId), m)
	case len(m.RoomIds) > 0:
		tx.Pass(key.Room(m.RoomIds[0]), m)
	case !m.OrCreate:
		return refuse.RoomNotFound.Because("no_suitable_room")
	case opensAloneInFormat1(tx):
		return openRoom(tx, m.Like)
	default:
		if err := planRoom(tx, m.Like); err != nil {
			return err
		}
		tx.Pass(key.NextRoom(m.Like), m)
	}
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
	switch verb := m.Envelope.GetVerb(); {
	case verb == sendVerb && !spend(tx, &p.RestedAt, messageBurst, messageEvery):
		return refuse.RateLimited.Because("too_many_messages", messageBurst, messageEvery)
	case !leadsToSeat(verb):
	case len(p.Seats) > 0:
		tx.Pass(newestSeat(p), &pb.CheckSeat{Then: m, RoomId: p.RoomId})
		return nil
	default:
		sendAttributes(tx, p)
	}
	tx.Forward(m.Envelope)
	return nil
}

var (
	startVerb = fsm.VerbOf(&lobbyv1.StartRoomRequest{})
	ackVerb   = fsm.VerbOf(&lobbyv1.AckStartRequest{})
	readyVerb = fsm.VerbOf(&lobbyv1.SetReadyRequest{})
	sendVerb  = fsm.VerbOf(&lobbyv1.SendRoomMessageRequest{})
)

func leadsToSeat(verb uint32) bool { return verb == startVerb || verb == ackVerb || verb == readyVerb }

// spend takes one from an allowance, which is kept as the time when it is whole again. It is
// the player's, so changing room or node does not renew it.
func spend(tx *fsm.Tx, wholeAt *fsm.Time, burst int, every time.Duration) bool {
	*wholeAt = fsm.After(max(*wholeAt, tx.Now()), every)
	return *wholeAt <= fsm.After(tx.Now(), time.Duration(burst)*every)
}

// lapse takes the player out of their room. It holds their lock until the room
// has done so, or they could be seen in two rooms at once.
func lapse(tx *fsm.Tx, p *pb.Player, m *pb.Lapse) error {
	if p.Lapsed && p.RoomId == m.RoomId {
		expel(tx, p, reasons.LeaseExpired)
	}
	return nil
}

func expel(tx *fsm.Tx, p *pb.Player, reason string) {
	tx.Pass(key.Room(p.RoomId), &pb.Expel{RoomId: p.RoomId, PlayerId: tx.Key().ID(), Reason: reason, ByKey: p.EndedBy == pb.Player_ENDER_KEY})
}

func joined(tx *fsm.Tx, p *pb.Player, m *pb.Joined) error {
	p.RoomId, p.Lapsed, p.LeftReason, p.Version = m.RoomId, false, "", cmp.Or(m.Version, p.Version)
	dropInvitations(p, func(i *pb.Invitation) bool { return i.RoomId == m.RoomId })
	renew(tx, p)
	if p.PlaysApart = len(p.Seats) > 0 && !keepsSeatsToItselfInFormat1(tx); p.PlaysApart || len(p.Penalties) > 0 {
		tellStanding(tx, p)
	}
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
