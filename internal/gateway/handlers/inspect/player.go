package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/conduct"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/fleet"
	"github.com/lobbynode/lobbynode/fsm/instance"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/player"
	"github.com/lobbynode/lobbynode/fsm/room"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/fleets"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/rooms"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// A situation is all that is known of one player.
type situation struct {
	*lobbyv1.ExplainPlayerResponse
	// inLine says that their match is in its fleet's line, and so has no instance yet.
	inLine bool
	// cutOff is why the lobby put them off their seat's server, unless they have been back since.
	cutOff string
	// endedBy is who ended their last session, if that is known.
	endedBy pb.Player_Ender
	// hostSilent says that their seat's host does not answer, so nothing new is known of the seat.
	hostSilent bool
	// seatVersion is their seat's game version, if their session has another.
	seatVersion *string
	// removed says that a backend has taken them out of their room's match.
	removed bool
}

// ExplainPlayer says where a player is, and what they are waiting for.
func (h *Handlers) ExplainPlayer(ctx context.Context, _ *rpc.Call, req *lobbyv1.ExplainPlayerRequest) (*lobbyv1.ExplainPlayerResponse, error) {
	p, row, err := entity.Get[pb.Player](ctx, h.Cluster, key.Player(req.PlayerId))
	if err != nil {
		return nil, err
	}
	roomID, leftReason := player.Presence(p)
	s := &situation{ExplainPlayerResponse: &lobbyv1.ExplainPlayerResponse{PlayerId: req.PlayerId, Session: sessionView(p, row), LeftReason: leftReason}}
	s.endedBy, s.Penalties = p.EndedBy, conduct.View(req.PlayerId, p.Penalties, row.ReadAt, time.Now().UnixNano())
	if err := h.readRoom(ctx, s, roomID, req.OmitMembers); err != nil {
		return nil, err
	}
	if err := h.readSeat(ctx, s, p.Seats); err != nil {
		return nil, err
	}
	s.WaitingFor, s.Summary = s.verdict()
	s.addPenalties()
	if s.hostSilent {
		s.Summary += " That was the last news of their game server, whose host does not answer."
	}
	return s.ExplainPlayerResponse, nil
}

func sessionView(p *pb.Player, row fsm.Row) *lobbyv1.PlayerSession {
	if p.Epoch == 0 {
		return nil
	}
	v := &lobbyv1.PlayerSession{Epoch: p.Epoch, Version: p.Version, Attributes: display.Attributes(p.Attributes)}
	if row.TTL != 0 {
		v.LeaseLeft = durationpb.New(max(0, row.TTL-time.Duration(row.ReadAt-row.Renewed)).Round(time.Millisecond))
	}
	return v
}

func (h *Handlers) readRoom(ctx context.Context, s *situation, id string, omitMembers bool) error {
	if id == "" {
		return nil
	}
	r, row, err := h.getRoom(ctx, id, omitMembers)
	if err != nil || r.Id != id {
		return err
	}
	if s.Room = room.View(r, row.ReadAt); omitMembers {
		defer rooms.CountMembers(s.Room, r) // The summary may name some first.
	}
	if r.InstanceId != "" {
		inst, _, err := entity.GetWith(ctx, h.Cluster, key.Instance(r.InstanceId), seats.List, s.PlayerId)
		if err != nil {
			return err
		}
		s.removed = seats.List.InHand(inst, s.PlayerId).GetRemoved()
	}
	if s.Ticket, err = h.Queues.TicketOf(ctx, s.Room); err != nil || s.Ticket.WaitingFor != "server" {
		return err
	}
	return h.readFleet(ctx, s, s.Ticket.MatchId)
}

func (h *Handlers) getRoom(ctx context.Context, id string, omitMembers bool) (*pb.Room, fsm.Row, error) {
	if omitMembers {
		return h.Queues.ReadRoom(ctx, id)
	}
	return entity.GetWhole(ctx, h.Cluster, key.Room(id), room.Members)
}

func (h *Handlers) readFleet(ctx context.Context, s *situation, matchID string) error {
	m, _, err := entity.Get[pb.Match](ctx, h.Cluster, key.Match(matchID))
	if err != nil || m.Fleet == "" {
		return err
	}
	f, row, err := entity.Get[pb.Fleet](ctx, h.Cluster, key.Fleet(m.Fleet))
	if err != nil || !row.Exists() {
		return err
	}
	place, err := h.Cluster.Get(ctx, fleet.PlaceKey(m.Fleet, matchID))
	if err != nil {
		return err
	}
	s.inLine = place.Exists()
	s.Fleet, err = fleets.View(ctx, h.Cluster, m.Fleet, f)
	return err
}

func (h *Handlers) readSeat(ctx context.Context, s *situation, instanceIDs []string) error {
	for _, id := range slices.Backward(instanceIDs) {
		inst, _, err := entity.GetWith(ctx, h.Cluster, key.Instance(id), seats.List, s.PlayerId)
		if err != nil {
			return err
		}
		v := instance.View(inst)
		if i := slices.IndexFunc(v.Seats, func(seat *lobbyv1.Seat) bool { return seat.PlayerId == s.PlayerId }); i >= 0 {
			s.Seat, s.Instance = v.Seats[i], v
			record := seats.List.InHand(inst, s.PlayerId)
			if s.hostSilent = inst.PausedSince != 0; record.ConnectedGeneration < record.MinGeneration {
				s.cutOff = record.KickReason
			}
			if s.Session != nil && record.GetVersion() != s.Session.Version {
				s.seatVersion = record.Version
			}
			v.Seats = nil
			break
		}
	}
	return nil
}

// verdict names the first thing that stands between the player and a match.
func (s *situation) verdict() (waitingFor, summary string) {
	switch {
	case s.Session == nil && s.cutOff == reasons.SessionEnded:
		return "login", "They are logged out: " + ending(s.endedBy) + ". That put them off their game server, " +
			"and their seat is kept for a while in case they log in again."
	case s.Seat != nil: // A backend can seat a player who has no session.
		return s.seatVerdict()
	case s.Session == nil:
		return "login", "They are not logged in: they never were, or their session was ended or ran out." + leaving(s.LeftReason)
	case s.Room == nil:
		return "room", "They are logged in but in no room, and so in no queue." + leaving(s.LeftReason)
	case s.Ticket.WaitingFor == "server":
		return "server", "Their room has a match, which waits for a game server." + s.shortage()
	case s.Room.State == lobbyv1.RoomState_ROOM_STATE_IN_GAME && s.Room.Mode == "":
		return "nothing", "They are playing in a peer-hosted room, which has no game server."
	case s.Room.State == lobbyv1.RoomState_ROOM_STATE_IN_GAME && s.removed:
		return "seat", "Their room is playing, but a backend has removed them from its match, and only a backend can seat them again."
	case s.Room.State == lobbyv1.RoomState_ROOM_STATE_IN_GAME:
		return "seat", "Their room is playing, but they have no seat: they left the match or did not connect in time, it has no place for them, or the seat is still on its way."
	case s.Room.State == lobbyv1.RoomState_ROOM_STATE_SETTLING:
		return "start", "Their match is over, and their room waits for its result."
	}
	return s.Ticket.WaitingFor, fmt.Sprintf("They are in room %s. %s", s.Room.Code, s.Ticket.Summary)
}

func (s *situation) seatVerdict() (waitingFor, summary string) {
	switch {
	case s.Seat.State == lobbyv1.SeatState_SEAT_STATE_CONNECTED:
		return "nothing", "They are in a match, connected to its game server."
	case s.seatVersion != nil:
		return "login", fmt.Sprintf("Their seat is for game version %q, and they have logged in with %q. "+
			"They get no ticket until they log in with the seat's version.", *s.seatVersion, s.Session.Version)
	case s.Seat.State == lobbyv1.SeatState_SEAT_STATE_HELD && (s.cutOff == reasons.SessionEnded || s.cutOff == reasons.SessionReplaced):
		return "reconnection", "They have logged in again, and were put off their game server with their earlier session. Their seat is held for them to reconnect."
	case s.Seat.State == lobbyv1.SeatState_SEAT_STATE_HELD:
		return "reconnection", "They dropped from their game server, and their seat is held for them to reconnect."
	case s.Instance.State < lobbyv1.InstanceState_INSTANCE_STATE_ALLOCATED:
		return "server", "They have a seat on a game server that has not yet taken a match."
	}
	return "connection", fmt.Sprintf("They have a seat, but the game server has not reported them connected. Their game must reach %s on port %d.",
		s.Instance.Address, s.Instance.Port)
}

// shortage says why there is no server yet.
func (s *situation) shortage() (why string) {
	switch f := s.Fleet; {
	case f == nil:
		return ""
	case !s.inLine:
		why = fmt.Sprintf(" Fleet %s is starting one, or handing it the match.", f.Name)
	default:
		why = fmt.Sprintf(" Fleet %s has none for it: %s.", f.Name, cmp.Or(f.WaitingDetail, "requests are served in turn"))
	}
	if s.Fleet.LastError != "" {
		why += " Its last failure: " + s.Fleet.LastError
	}
	return why
}

func ending(by pb.Player_Ender) string {
	switch by {
	case pb.Player_ENDER_PLAYER:
		return "they ended their session themselves"
	case pb.Player_ENDER_KEY:
		return "their session was revoked"
	}
	return "their session was revoked, or they ended it"
}

// leaving says why a player is out of their last room, if they did not choose it.
func leaving(reason string) string {
	switch reason {
	case "":
		return ""
	case reasons.LeaseExpired:
		return " They were taken out of their last room when their heartbeats stopped (lease_expired)."
	case reasons.Kicked, reasons.Banned:
		return " They were " + reason + " from their last room."
	case reasons.VersionChanged:
		return " They left their last room when they logged in with another game version (version_changed)."
	case reasons.SessionEnded:
		return " They left their last room when their session ended."
	}
	return " Their last room closed (" + reason + ")."
}
