package rules_test

import (
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/game"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// call does the gateway's job. The fields are the public request in protobuf's
// text format. A room or instance that is not named is the newest.
func (s *script) call(who, method, text string) {
	request := s.parse("lobby.v1."+method+"Request", text)
	s.fill(request, "room_id", s.newest["r"])
	s.fill(request, "instance_id", s.newest["i"])
	to, body := s.route(request)

	call := &pb.Call{Digest: xxhash.Sum64String(method + text)}
	if r, ok := request.(interface{ GetRequestId() string }); ok && r.GetRequestId() != "" {
		call.Id, call.Origin = []byte(r.GetRequestId()), []byte(fsm.RequestTag.Key(r.GetRequestId()))
	}
	if who != "backend" && who != "admin" {
		if to.Tag() == key.RoomTag {
			body = &pb.ToRoom{Envelope: fsm.NewEnvelope(to, body, nil)}
		}
		to = playerOf(who)
		call.Origin, call.Caller, call.Epoch = []byte(to), to.ID(), s.sessions[who]
	}
	s.begin(to, body, call, func(a *pb.Answer) {
		if a.Refusal != nil {
			s.lines = append(s.lines, fmt.Sprintf("%s %s: %s (%s)", who, method, a.Refusal.Reason, a.Refusal.Message))
			return
		}
		s.print("%s %s: ok%s", who, method, s.describeAnswer(request, a.Body))
	})
}

func (s *script) parse(name, text string) fsm.Message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName(name))
	s.must(err)
	for alias, id := range s.ids {
		text = strings.ReplaceAll(text, `"`+alias+`"`, `"`+id+`"`)
	}
	m := kind.New().Interface()
	s.must(prototext.Unmarshal([]byte(text), m))
	return m.(fsm.Message)
}

func (s *script) fill(m fsm.Message, name protoreflect.Name, value string) {
	r := m.ProtoReflect()
	if f := r.Descriptor().Fields().ByName(name); f != nil && !r.Has(f) {
		r.Set(f, protoreflect.ValueOfString(value))
	}
}

// route returns the entity that a request is for, and the message that it gets.
// For a player's own calls, the entity is settled by the caller.
func (s *script) route(request fsm.Message) (fsm.Key, fsm.Message) {
	self := key.Player("")
	switch m := request.(type) {
	case *lobbyv1.LoginRequest:
		return key.Player(m.PlayerId), &pb.Login{Version: m.Version}
	case *lobbyv1.CreateRoomRequest:
		// Every room draws the same codes, so each after the first collides.
		return self, &pb.CreateRoom{Capacity: m.Capacity, Mode: m.Mode, Private: m.Private, Rematch: m.Rematch, PasswordHash: []byte(m.Password)}
	case *lobbyv1.JoinRoomRequest:
		if m.Code != "" {
			m.RoomId = ""
		}
		return self, &pb.JoinRoom{Code: key.CodeOf(m.RoomId + m.Code), RoomId: m.RoomId, PasswordHash: []byte(m.Password)}
	case *lobbyv1.GetJoinTicketRequest:
		return self, &pb.ForSeat{Action: pb.ForSeat_ACTION_TICKET}
	case *lobbyv1.LeaveMatchRequest:
		return self, &pb.ForSeat{Action: pb.ForSeat_ACTION_LEAVE}
	case *lobbyv1.ConsumeReconnectRequest:
		return key.Player(m.PlayerId), &pb.ForSeat{Action: pb.ForSeat_ACTION_CONSUME}
	case *lobbyv1.ClearReconnectRequest:
		return key.Player(m.PlayerId), &pb.ForSeat{Action: pb.ForSeat_ACTION_CLEAR}
	case *lobbyv1.SpawnInstanceRequest:
		return key.Dispatcher, &pb.Booking{Mode: m.Mode, Capacity: m.Capacity, Teams: m.Teams, Bots: m.Bots, Warm: m.Warm, Region: m.Region}
	case *lobbyv1.AllocateInstanceRequest:
		return key.Match(m.MatchId), &pb.Booking{
			MatchId: m.MatchId, Mode: m.Mode, Capacity: m.Capacity, Players: entrants(m.Players), Region: m.Region, Version: m.Version,
		}
	case *lobbyv1.AssignMatchRequest:
		return key.Match(m.MatchId), &pb.Booking{MatchId: m.MatchId, Mode: m.Mode, InstanceId: m.InstanceId, Players: entrants(m.Players)}
	case interface{ GetRoomId() string }:
		return key.Room(m.GetRoomId()), request
	case interface{ GetInstanceId() string }:
		return key.Instance(m.GetInstanceId()), request
	case interface{ GetHostId() string }:
		return key.Host(m.GetHostId()), request
	case interface{ GetPlayerId() string }:
		return key.Player(m.GetPlayerId()), request
	}
	return self, request
}

func entrants(players []*lobbyv1.Entrant) (out []*pb.Entrant) {
	for _, p := range players {
		out = append(out, &pb.Entrant{PlayerId: p.PlayerId, Team: p.Team})
	}
	return out
}

func (s *script) describeAnswer(request fsm.Message, body []byte) string {
	switch m := request.(type) {
	case *lobbyv1.LoginRequest:
		if epoch := decode[pb.Session](s.t, body).Epoch; epoch != s.sessions[m.PlayerId] {
			s.sessions[m.PlayerId+"-old"], s.sessions[m.PlayerId] = s.sessions[m.PlayerId], epoch
			return " new session"
		}
		return " same session"
	case *lobbyv1.GetJoinTicketRequest, *lobbyv1.ConsumeReconnectRequest, *lobbyv1.CreateJoinTokenRequest:
		g := decode[pb.Grant](s.t, body)
		return fmt.Sprintf(" %s %s role=%s team=%d gen=%d", g.InstanceId, g.MatchId, g.Role, g.Team, g.Generation)
	case *lobbyv1.SpawnInstanceRequest, *lobbyv1.AllocateInstanceRequest, *lobbyv1.AssignMatchRequest:
		i := decode[pb.Instance](s.t, body)
		return fmt.Sprintf(" %s %s port=%d", i.Id, game.Name(i.State), i.Port)
	case *lobbyv1.CreateRoomRequest:
		return " " + decode[pb.RoomAnswer](s.t, body).Room.Id
	case *lobbyv1.LeaveRoomRequest:
		return fmt.Sprintf(" sees %d members", len(decode[pb.RoomAnswer](s.t, body).Room.Members))
	}
	return ""
}
