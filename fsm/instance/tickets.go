package instance

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/seating"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// Calls that give seats answer once the players know, so that a player's very next call
// agrees with what their backend was told. A release need not: that call comes here.

func (i *instance) reserveSlots(m *lobbyv1.ReserveSlotsRequest) error {
	// A spectator who is listed stays one, and needs no player's seat.
	e := seats.Entry{Way: seats.ByBackend, Players: slices.DeleteFunc(slices.Clone(m.PlayerIds), func(id string) bool { return i.seats.Live(id).GetSpectator() })}
	if err := cmp.Or(i.mustSeat(), i.seats.Vet(e)); err != nil {
		return err
	}
	for _, player := range m.PlayerIds {
		if i.seats.Live(player) == nil {
			tentative := i.seats.Of(player) == nil && i.needsTicket()
			s := i.seats.Enter(e, player)
			s.Tentative = tentative
			i.seats.Announce(s)
		}
	}
	i.tx.ReplyOnceDelivered(i.summary())
	return nil
}

func (i *instance) releaseSlots(m *lobbyv1.ReleaseSlotsRequest) error {
	if err := i.mustRun(); err != nil {
		return err
	}
	i.seats.Release(m.PlayerIds)
	i.tx.ReplyOnceDelivered(i.summary())
	return nil
}

func (i *instance) createJoinToken(m *lobbyv1.CreateJoinTokenRequest) error {
	spectator := m.Role == seating.RoleSpectator || m.Role != seating.RolePlayer && i.seats.Of(m.PlayerId).GetSpectator()
	e := seats.Entry{Way: seats.ByBackend, Players: []string{m.PlayerId}, Team: m.Team, Spectator: spectator}
	if err := cmp.Or(i.mustAdmit(), i.seats.Vet(e)); err != nil {
		return err
	}
	s := i.seats.Enter(e, m.PlayerId)
	i.seats.Announce(s)
	i.tx.ReplyOnceDelivered(i.grant(s, m.Role))
	return nil
}

func (i *instance) registerReconnect(m *lobbyv1.RegisterReconnectRequest) error {
	e := seats.Entry{Way: seats.ByBackend, Players: []string{m.PlayerId}, Spectator: i.seats.Of(m.PlayerId).GetSpectator()}
	if err := cmp.Or(i.mustAdmit(), i.seats.Vet(e)); err != nil {
		return err
	}
	s := i.seats.Enter(e, m.PlayerId)
	i.seats.Hold(s, cmp.Or(int64(m.Ttl.AsDuration()), i.fleet().ReconnectWindow), 0)
	s.Announced = false // Make it the newest of their seats.
	i.seats.Announce(s)
	i.tx.ReplyOnceDelivered(&pb.Grant{InstanceId: i.Id})
	return nil
}

// mustSeat is the refusal if the instance takes no reservations, or nil.
func (i *instance) mustSeat() *pb.Refusal {
	switch {
	case !i.Running():
		return i.mustRun()
	case i.Play.GetFinished():
		return refuse.WrongState.Because("match_over", i.Id)
	case i.Shape.Capacity == 0:
		return refuse.WrongState.Because("instance_in_pool", i.Id)
	}
	return nil
}

// mustAdmit is the refusal if nobody may have a ticket, or nil.
func (i *instance) mustAdmit() *pb.Refusal {
	if i.Running() && !i.Play.GetConfirmed() {
		return refuse.WrongState.Because("match_not_acknowledged", i.Id, display.Name(i.State))
	}
	return i.mustSeat()
}

// grant issues a ticket, in the seat's own role unless another is given.
func (i *instance) grant(s *pb.Seat, role string) *pb.Grant {
	i.seats.Issue(s)
	g := grantFor(i.Instance, s, s.Generation, i.tx.Wall(), settings.Lobby(i.tx).JoinTokenTtl)
	g.Role = cmp.Or(role, g.Role)
	return g
}

// Promised returns the ticket that a player's session has taken up, or nil if that is not one
// with which they can enter. Their seat may be nil.
func Promised(i *pb.Instance, s *pb.Seat, p *pb.Promise) *pb.Grant {
	if p.GetInstanceId() != i.Id || s.GetState() != reserved || p.Generation != max(s.Promised, s.Generation) ||
		p.Generation < s.MinGeneration || p.Generation <= s.ConnectedGeneration {
		return nil
	}
	return grantFor(i, s, p.Generation, p.IssuedAt, p.Ttl)
}

func (i *instance) keepPromise(m *pb.Promise) error {
	i.seats.KeepPromise(m)
	return nil
}

func grantFor(i *pb.Instance, s *pb.Seat, generation uint64, issuedAt, ttl int64) *pb.Grant {
	return &pb.Grant{
		InstanceId: i.Id, MatchId: i.Allocation.MatchId, PlayerId: s.PlayerId,
		Role: seating.Role(s.Spectator), GameRole: s.Brief.GetGameRole(), Team: s.Team, Generation: generation,
		Address: i.Address, OtherAddresses: i.OtherAddresses, Port: i.Port, Ports: publicPorts(i), Transport: i.Build.Settings.Transport,
		IssuedAt: issuedAt, Ttl: ttl, JoinTokenSecret: i.Build.JoinTokenSecret, JoinKeyIds: i.JoinKeyIds,
	}
}

func publicPorts(i *pb.Instance) (public []*pb.PortNumber) {
	for n, port := range i.NamedPorts {
		if named := i.Build.Settings.Ports[n]; !named.Private {
			public = append(public, &pb.PortNumber{Name: named.Name, Port: port})
		}
	}
	return public
}

func (i *instance) forSeat(m *pb.ForSeat) error {
	if m.Action == pb.ForSeat_ACTION_TICKET && m.AdmitTo != "" && m.AdmitTo == i.Allocation.GetMatchId() {
		if err := i.admitLatecomer(m); err != nil {
			return err
		}
	}
	switch s := i.seats.Live(m.PlayerId); {
	case s == nil || seats.Offered(s):
		return i.missing(m)
	case m.Action == pb.ForSeat_ACTION_LEAVE:
		i.abandon(s, reasons.LeftMatch)
	case m.Action != pb.ForSeat_ACTION_TICKET && s.State != held:
		return seating.Missing(m)
	case m.Action == pb.ForSeat_ACTION_CLEAR:
		i.abandon(s, reasons.ReconnectCleared)
	default:
		return i.giveOwnTicket(s, m)
	}
	return nil
}

// missing sends a call that came by the player's list of seats back there, behind the news that
// this one has ended. They may have an older seat, or one through their room.
func (i *instance) missing(m *pb.ForSeat) error {
	if m.RoomId != "" || i.trustsSeatListInFormat1() {
		return seating.Missing(m)
	}
	i.tx.Pass(key.Player(m.PlayerId), m)
	return nil
}

func (i *instance) giveOwnTicket(s *pb.Seat, m *pb.ForSeat) error {
	if err := i.mustAdmit(); err != nil {
		return err
	}
	if err := i.seats.VetVersion(s, m.Version); err != nil {
		return err
	}
	role := ""
	if m.Action == pb.ForSeat_ACTION_CONSUME {
		s.State, s.Deadline, role = reserved, i.seats.Deadline(i.fleet().ReservationTimeout), seating.RoleReconnect
	}
	i.tx.Reply(i.grant(s, role))
	return nil
}

func (i *instance) abandon(s *pb.Seat, reason string) {
	i.seats.Abandon(s, reason)
	i.tx.Reply(&pb.Grant{InstanceId: i.Id})
}

// checkSeat sends a call back to a player whose seat has ended, behind the news
// that it has. A call to the room that is playing here is that room's to refuse.
func (i *instance) checkSeat(m *pb.CheckSeat) error {
	player, _ := i.tx.Caller()
	switch s := i.seats.Live(player); {
	case !s.GetAnnounced() && m.Next != nil:
		i.tx.Forward(m.Next)
	case !s.GetAnnounced():
		i.tx.Forward(fsm.NewEnvelope(key.Player(player), m.Then, nil))
	case m.RoomId != "" && (s.RoomId == m.RoomId || slices.Contains(i.Allocation.GetRoomIds(), m.RoomId)):
		i.tx.Forward(m.Then.Envelope)
	default:
		return refuse.AlreadyInMatch.Because("has_seat", i.Id)
	}
	return nil
}

func (i *instance) dropConnection(m *pb.DropConnection) error {
	i.seats.Drop(m)
	return nil
}
