package sweep

import (
	"crypto/rand"
	"time"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/test/populate"
)

// Each room has a player, so rooms stands for sessions too.
var sessionEntries = []entry{
	{"Login", rooms | titles, func(s *scene) call { return byAdmin(&lobbyv1.LoginRequest{PlayerId: s.newPlayerID()}) }},
	{"Login, of a member", members, func(s *scene) call { return byAdmin(&lobbyv1.LoginRequest{PlayerId: s.guest().ID}) }},
	{"Login, of a connected player", seats, func(s *scene) call { return byAdmin(&lobbyv1.LoginRequest{PlayerId: s.resident().ID}) }},
	{"LoginAsGuest", rooms, func(*scene) call { return byAdmin(&lobbyv1.LoginAsGuestRequest{GuestSecret: rand.Text()}) }},
	{"LoginWithToken", rooms | titles, func(s *scene) call {
		return byAdmin(&lobbyv1.LoginWithTokenRequest{Token: s.issuer.Token(s.t, s.newPlayerID())})
	}},
	{"Heartbeat", members | rooms | details, func(s *scene) call { return by(s.room.Owner(), &lobbyv1.HeartbeatRequest{}) }},
	{"BatchHeartbeat", members | rooms | shards, func(s *scene) call {
		request := &lobbyv1.BatchHeartbeatRequest{}
		for _, p := range s.room.Members[:few] {
			request.SessionTokens = append(request.SessionTokens, p.Key())
		}
		return byAdmin(request)
	}},
	{"GetSession", members | rooms | details, func(s *scene) call { return by(s.room.Owner(), &lobbyv1.GetSessionRequest{}) }},
	{"GetSession, with a seat", seats, func(s *scene) call { return by(s.world.Residents[0].Player, &lobbyv1.GetSessionRequest{}) }},
	{"WatchSession", members | rooms | details, func(s *scene) call { return by(s.room.Owner(), &lobbyv1.WatchSessionRequest{}) }},
	{"WatchSession, with a seat", seats | history, func(s *scene) call {
		return by(s.world.Residents[0].Player, &lobbyv1.WatchSessionRequest{})
	}},
	{"GetPlayer", members | rooms | details, func(s *scene) call { return byAdmin(&lobbyv1.GetPlayerRequest{PlayerId: s.room.Owner().ID}) }},
	{"SetAttributes", members | rooms, func(s *scene) call {
		return byAdmin(&lobbyv1.SetAttributesRequest{PlayerId: s.guest().ID, Attributes: map[string]*structpb.Value{"level": structpb.NewNumberValue(7)}})
	}},
	{"BanPlayer", members | rooms | details, func(s *scene) call { return s.ban(s.guest().ID) }},
	{"PardonPlayer", members | rooms, func(s *scene) call {
		id := s.guest().ID
		s.do(s.ban(id))
		return byAdmin(&lobbyv1.PardonPlayerRequest{PlayerId: id})
	}},
	{"NotifyPlayer", members | rooms | details, func(s *scene) call {
		return byAdmin(&lobbyv1.NotifyPlayerRequest{PlayerId: s.guest().ID, Subject: "gift"})
	}},
	{"Logout", members | rooms, func(s *scene) call { return by(s.guest(), &lobbyv1.LogoutRequest{}) }},
	{"RevokeSession", seats | rooms, func(s *scene) call { return byAdmin(&lobbyv1.RevokeSessionRequest{PlayerId: s.resident().ID}) }},
}

// ban is undone, or backups would grow with the sweep.
func (s *scene) ban(id string) call {
	s.undo(byAdmin(&lobbyv1.PardonPlayerRequest{PlayerId: id}))
	return byAdmin(ban(id))
}

func ban(id string) *lobbyv1.BanPlayerRequest {
	return &lobbyv1.BanPlayerRequest{PlayerId: id, Scope: lobbyv1.BanScope_BAN_SCOPE_QUEUES, Until: timestamppb.New(time.Now().Add(time.Hour))}
}

var queueEntries = []entry{
	{"QuickPlay", tickets | titles, func(s *scene) call { return by(s.rivals(1)[0], &lobbyv1.QuickPlayRequest{Mode: populate.Duel}) }},
	{"QuickPlay, making a match", tickets | hosts | regions | titles | shards, func(s *scene) call {
		pair := s.rivals(2)
		first := s.queued(pair[0])
		s.later(func() { s.do(s.awaitMatch(pair[0], first.ID)) })
		return by(pair[1], &lobbyv1.QuickPlayRequest{Mode: populate.Duel})
	}},
	{"ExplainTicket, of a room that waits", members, func(s *scene) call { return byAdmin(&lobbyv1.ExplainTicketRequest{RoomId: s.room.ID}) }},
	{"QuickPlay, with latencies", regions, func(s *scene) call {
		p := s.player()
		s.awaitPools(1)
		s.later(func() { s.do(s.awaitMatch(p, s.answer.(*lobbyv1.QuickPlayResponse).Room.GetId())) })
		return by(p, &lobbyv1.QuickPlayRequest{Mode: pooled, Member: &lobbyv1.MemberOptions{Latencies: map[string]uint32{home: 20, "region-0": 80}}})
	}},
	{"QuickPlay, under match rules", waits, func(s *scene) call { return by(s.player(), asTank()) }},
	{"QuickPlay, into a running match", waits, func(s *scene) call {
		pair, request := s.rivals(2), &lobbyv1.QuickPlayRequest{Mode: refilled}
		s.undo(s.awaitMatch(pair[0], s.quickPlay(pair[0], request).Id))
		s.later(func() { s.awaitMatch(pair[1], s.answer.(*lobbyv1.QuickPlayResponse).Room.GetId()) })
		return by(pair[1], request)
	}},
	{"QuickPlay, into a fleet's line", waits, func(s *scene) call { return by(s.player(), &lobbyv1.QuickPlayRequest{Mode: starved}) }},
	{"ExplainTicket, under match rules", waits, func(s *scene) call {
		return byAdmin(&lobbyv1.ExplainTicketRequest{RoomId: s.quickPlay(s.player(), asTank()).Id})
	}},
	{"WatchQueue, with running matches", waits, always(byAdmin(&lobbyv1.WatchQueueRequest{Mode: refilled}))},
	{"CancelStart, in a queue", tickets, func(s *scene) call {
		room := s.queued(s.rivals(1)[0])
		return by(room.Owner(), &lobbyv1.CancelStartRequest{RoomId: room.ID})
	}},
	{"GetRoom, in a queue", tickets | titles, func(s *scene) call { return by(s.ticket.Owner(), &lobbyv1.GetRoomRequest{RoomId: s.ticket.ID}) }},
	{"ListQueues", tickets | waits | titles | shards, always(byAdmin(&lobbyv1.ListQueuesRequest{}))},
	{"ExplainTicket", tickets | hosts | regions | titles | shards, func(s *scene) call { return byAdmin(&lobbyv1.ExplainTicketRequest{RoomId: s.ticket.ID}) }},
	{"WatchQueue", tickets | titles | shards, always(byAdmin(&lobbyv1.WatchQueueRequest{Mode: populate.Duel}))},
	{"ProposeMatches", tickets | hosts | titles, (*scene).proposal},
}

// proposal is for a new player's ticket. The match goes when they do, as they never accept it.
func (s *scene) proposal() call {
	room := s.quickPlay(s.rivals(1)[0], &lobbyv1.QuickPlayRequest{Mode: picked})
	for q, err := range s.Admin.FollowQueue(s.ctx, &lobbyv1.WatchQueueRequest{Mode: picked}) {
		s.check(err)
		for _, t := range q.Tickets {
			if t.RoomId == room.Id {
				return byAdmin(&lobbyv1.ProposeMatchesRequest{Mode: picked, Proposals: []*lobbyv1.Proposal{{Tickets: []*lobbyv1.ProposedTicket{{TicketId: t.Id}}}}})
			}
		}
	}
	return call{}
}

var seatEntries = []entry{
	{"GetJoinTicket", seats | history | titles, func(s *scene) call { return by(s.invited().Player, &lobbyv1.GetJoinTicketRequest{}) }},
	{"PeekReconnect", seats | history, func(s *scene) call { return by(s.dropped(), &lobbyv1.PeekReconnectRequest{}) }},
	{"ConsumeReconnect", seats | history, func(s *scene) call { return by(s.dropped(), &lobbyv1.ConsumeReconnectRequest{}) }},
	{"ClearReconnect", seats | history, func(s *scene) call { return by(s.dropped(), &lobbyv1.ClearReconnectRequest{}) }},
	{"LeaveMatch", seats | history, func(s *scene) call { return by(s.resident().Player, &lobbyv1.LeaveMatchRequest{}) }},
	{"RegisterReconnect", seats | history, func(s *scene) call {
		return byAdmin(&lobbyv1.RegisterReconnectRequest{InstanceId: s.world.InstanceID, PlayerId: s.resident().ID})
	}},
	{"CreateJoinToken", seats | history, func(s *scene) call {
		return byAdmin(&lobbyv1.CreateJoinTokenRequest{InstanceId: s.world.InstanceID, PlayerId: s.seatless().ID})
	}},
	{"ReserveSlots", seats | history, func(s *scene) call {
		return byAdmin(&lobbyv1.ReserveSlotsRequest{InstanceId: s.world.InstanceID, PlayerIds: []string{s.seatless().ID}})
	}},
	{"ReleaseSlots", seats | history, func(s *scene) call {
		return byAdmin(&lobbyv1.ReleaseSlotsRequest{InstanceId: s.world.InstanceID, PlayerIds: []string{s.resident().ID}})
	}},
}
