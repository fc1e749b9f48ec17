package player

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// quickPlay refuses what it can before there is a room to leave behind.
func quickPlay(tx *fsm.Tx, p *pb.Player, m *pb.CreateRoom) error {
	mode, err := parties.Queueable(tx, m.Mode, p.Version, 1)
	if err == nil {
		err = parties.CheckRoles(mode, m.Member.GetRoles())
	}
	if err = cmp.Or(err, checkQueueBans(tx, p, m.Mode)); err != nil {
		return err
	}
	if m.Member == nil {
		m.Member = &pb.Member{}
	}
	switch m.Member.Attributes = matchable(tx, p); {
	case len(p.Seats) > 0:
		tx.Pass(newestSeat(p), &pb.CheckSeat{Next: fsm.NewEnvelope(tx.Key(), m, nil)})
	case p.RoomId != "":
		tx.Pass(key.Room(p.RoomId), &pb.PlayAgain{RoomId: p.RoomId, Create: m})
	default:
		m.Capacity, m.Private = 1, true
		return openRoom(tx, m)
	}
	return nil
}

// sendAttributes gives the player's room the trusted attributes of their present session,
// so that a rating is fresh for each match and never passes through a client.
func sendAttributes(tx *fsm.Tx, p *pb.Player) {
	if p.RoomId != "" && slices.ContainsFunc(settings.Of(tx).Modes, matchesByAttributes) {
		tx.Send(key.Room(p.RoomId), &pb.MemberAttributes{RoomId: p.RoomId, PlayerId: tx.Key().ID(), Attributes: matchable(tx, p)})
	}
}

// requeue gives the room the attributes that its queue now asks for, of which this shard may not have heard.
func requeue(tx *fsm.Tx, p *pb.Player, m *pb.Requeue) error {
	room := key.Room(m.Party.RoomId)
	tx.Send(room, &pb.MemberAttributes{RoomId: m.Party.RoomId, PlayerId: tx.Key().ID(), Attributes: matchable(tx, p, m.EqualAttributes...)})
	m.Party.PlayerIds = m.Party.PlayerIds[1:]
	tx.Send(room, m)
	return nil
}

// withAttributes adds them, and any penalties, to what the player brings to a room, which may
// be in a match that only some can join.
func withAttributes(tx *fsm.Tx, p *pb.Player, brings *pb.Member) *pb.Member {
	if attributes := matchable(tx, p); len(attributes) > 0 && !joinsBareInFormat1(tx) {
		brings = cmp.Or(brings, &pb.Member{})
		brings.Attributes = attributes
	}
	if penalties := inForce(tx, p); len(penalties) > 0 {
		brings = cmp.Or(brings, &pb.Member{})
		brings.Penalties = penalties
	}
	return brings
}

func matchesByAttributes(mode *pb.ModeSettings) bool {
	return mode.Rating != "" || len(mode.EqualAttributes) > 0 || settings.Selective(mode) || len(mode.Pass) > 0
}

// matchable returns the attributes that some mode matches by, or passes to its server.
func matchable(tx *fsm.Tx, p *pb.Player, also ...string) []*pb.Attribute {
	return slices.DeleteFunc(slices.Clone(p.Attributes), func(a *pb.Attribute) bool {
		return !slices.Contains(also, a.Name) && !slices.ContainsFunc(settings.Of(tx).Modes, func(mode *pb.ModeSettings) bool {
			return settings.UsesAttribute(mode, a.Name) || slices.Contains(mode.EqualAttributes, a.Name) || slices.Contains(mode.Pass, a.Name)
		})
	})
}

// presence hears from a node that the player's socket has closed, or that they are back.
func presence(tx *fsm.Tx, p *pb.Player, m *pb.Presence) error {
	if _, epoch := tx.Caller(); Check(p, epoch) == nil {
		setAway(tx, p, m.Away && present(p))
	}
	tx.Reply(&pb.Nothing{})
	return nil
}

func setAway(tx *fsm.Tx, p *pb.Player, away bool) {
	if away != p.Away && p.RoomId != "" {
		tx.Send(key.Room(p.RoomId), &pb.Presence{RoomId: p.RoomId, PlayerId: tx.Key().ID(), Away: away})
	}
	p.Away = away
}
