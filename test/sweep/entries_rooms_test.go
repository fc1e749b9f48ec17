package sweep

import (
	"crypto/rand"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/test/populate"
)

var roomEntries = []entry{
	{"GetRoom", members | rooms | details, func(s *scene) call { return by(s.room.Owner(), &lobbyv1.GetRoomRequest{RoomId: s.room.ID}) }},
	{"ListRooms", members | rooms | tickets | details | shards, browse(&lobbyv1.ListRoomsRequest{})},
	{"ListRooms, without members", members, browse(&lobbyv1.ListRoomsRequest{OmitMembers: true})},
	{"ListRooms, by metadata", rooms, browse(&lobbyv1.ListRoomsRequest{Mode: careful, Metadata: rare()})},
	{"ListRooms, by free places", rooms | titles, browse(&lobbyv1.ListRoomsRequest{MinFreePlaces: 100})},
	{"ListRooms, by comparison", rooms, browse(&lobbyv1.ListRoomsRequest{Compare: map[string]*lobbyv1.Comparison{"level": {Above: new(90.0)}}})},
	{"ListRooms, fullest first", rooms | shards, browse(&lobbyv1.ListRoomsRequest{Order: lobbyv1.RoomOrder_ROOM_ORDER_FULLEST})},
	{"ListRooms, newest first", rooms, browse(&lobbyv1.ListRoomsRequest{Order: lobbyv1.RoomOrder_ROOM_ORDER_NEWEST})},
	{"ListRooms, in a key's order", rooms, browse(&lobbyv1.ListRoomsRequest{Order: lobbyv1.RoomOrder_ROOM_ORDER_LOWEST, OrderKey: "level"})},
	{"ListRooms, by state", rooms, func(*scene) call {
		return byAdmin(&lobbyv1.ListRoomsRequest{State: lobbyv1.RoomState_ROOM_STATE_MATCHING})
	}},

	{"CreateRoom", rooms | titles | shards, func(s *scene) call { return by(s.player(), &lobbyv1.CreateRoomRequest{Mode: populate.Party}) }},
	{"JoinRoom", members | rooms | details | shards, func(s *scene) call { return by(s.player(), &lobbyv1.JoinRoomRequest{RoomId: s.room.ID}) }},
	{"JoinOrCreateRoom", members | rooms, func(s *scene) call {
		return by(s.player(), &lobbyv1.JoinOrCreateRoomRequest{Name: roomName, Mode: careful})
	}},
	{"QuickJoin", members | rooms | tickets | shards, func(s *scene) call {
		return by(s.player(), &lobbyv1.QuickJoinRequest{Mode: careful, Metadata: rare()})
	}},
	{"QuickJoin, creating a room", rooms | titles, func(s *scene) call {
		return by(s.player(), &lobbyv1.QuickJoinRequest{Mode: careful, Metadata: map[string]string{"map": rand.Text()}, OrCreate: true})
	}},
	{"LeaveRoom", members | details, func(s *scene) call { return by(s.guest(), &lobbyv1.LeaveRoomRequest{RoomId: s.room.ID}) }},

	{"TouchRoom", members, func(s *scene) call { return by(s.room.Owner(), &lobbyv1.TouchRoomRequest{RoomId: s.room.ID}) }},
	{"SetReady", members | details, func(s *scene) call { return by(s.guest(), &lobbyv1.SetReadyRequest{RoomId: s.room.ID, Ready: true}) }},
	{"SetTeam", members, func(s *scene) call {
		return by(s.guest(), &lobbyv1.SetTeamRequest{RoomId: s.room.ID, Team: new(int32(0))})
	}},
	{"SwapMembers", members, func(s *scene) call {
		return by(s.room.Owner(), &lobbyv1.SwapMembersRequest{RoomId: s.room.ID, PlayerId: s.guest().ID, OtherPlayerId: s.room.Members[1].ID})
	}},
	{"ShuffleTeams", members, func(s *scene) call { return by(s.room.Owner(), &lobbyv1.ShuffleTeamsRequest{RoomId: s.room.ID}) }},
	{"BalanceTeams", members | titles, func(s *scene) call { return by(s.room.Owner(), &lobbyv1.BalanceTeamsRequest{RoomId: s.room.ID}) }},
	{"InvitePlayer", members | rooms | details, func(s *scene) call { return s.invite(s.player()) }},
	{"AcceptInvitation", members | rooms | details, func(s *scene) call {
		friend := s.player()
		s.do(s.invite(friend))
		return by(friend, &lobbyv1.AcceptInvitationRequest{RoomId: s.room.ID})
	}},
	{"DeclineInvitation", members | rooms, func(s *scene) call {
		friend := s.player()
		s.do(s.invite(friend))
		return by(friend, &lobbyv1.DeclineInvitationRequest{RoomId: s.room.ID})
	}},
	{"UpdateMember", members, func(s *scene) call {
		return by(s.guest(), &lobbyv1.UpdateMemberRequest{RoomId: s.room.ID, Member: &lobbyv1.MemberOptions{Metadata: map[string]string{"name": "Ana"}}})
	}},
	{"SendRoomMessage", members | details, func(s *scene) call {
		return by(s.guest(), &lobbyv1.SendRoomMessageRequest{RoomId: s.room.ID, Text: "Hello"})
	}},

	{"UpdateRoom", members | rooms | details, func(s *scene) call {
		return by(s.room.Owner(), &lobbyv1.UpdateRoomRequest{RoomId: s.room.ID, Metadata: map[string]string{"motto": rand.Text()}})
	}},
	{"KickMember", members | details, func(s *scene) call {
		return by(s.room.Owner(), &lobbyv1.KickMemberRequest{RoomId: s.room.ID, PlayerId: s.guest().ID})
	}},
	{"UnbanPlayer", members | details, func(s *scene) call {
		banned := s.newPlayerID()
		s.do(by(s.room.Owner(), &lobbyv1.KickMemberRequest{RoomId: s.room.ID, PlayerId: banned, Ban: true}))
		return by(s.room.Owner(), &lobbyv1.UnbanPlayerRequest{RoomId: s.room.ID, PlayerId: banned})
	}},
	{"LockRoom", members, func(s *scene) call {
		s.undo(by(s.room.Owner(), &lobbyv1.LockRoomRequest{RoomId: s.room.ID}))
		return by(s.room.Owner(), &lobbyv1.LockRoomRequest{RoomId: s.room.ID, Locked: true})
	}},
	{"TransferOwner", members, func(s *scene) call {
		heir := s.room.Members[1]
		s.undo(by(heir, &lobbyv1.TransferOwnerRequest{RoomId: s.room.ID, PlayerId: s.room.Owner().ID}))
		return by(s.room.Owner(), &lobbyv1.TransferOwnerRequest{RoomId: s.room.ID, PlayerId: heir.ID})
	}},
	{"CloseRoom", members, func(s *scene) call {
		room, err := s.Room(s.ctx, &lobbyv1.CreateRoomRequest{Capacity: populate.MaxSize})
		s.check(err)
		s.check(room.Grow(s.ctx, len(s.room.Members)))
		return by(room.Owner(), &lobbyv1.CloseRoomRequest{RoomId: room.ID})
	}},

	{"StartRoom", members | details, func(s *scene) call {
		s.undo(s.cancelStart())
		return s.start()
	}},
	{"CancelStart", members, func(s *scene) call {
		s.do(s.start())
		return s.cancelStart()
	}},
	{"AckStart", members, func(s *scene) call {
		guest := s.guest()
		s.do(s.start())
		s.undo(s.cancelStart())
		return by(guest, &lobbyv1.AckStartRequest{RoomId: s.room.ID})
	}},
	{"AckStart, the last", members, func(s *scene) call {
		s.do(s.start())
		s.undo(s.cancelStart())
		return s.lastAck()
	}},
	{"AcceptMatch", members, func(s *scene) call {
		s.do(s.start())
		s.do(s.lastAck())
		s.undo(s.cancelStart())
		offer := s.await(s.room.ID, "offered a match", func(r *lobbyv1.Room) bool { return r.Queue.GetOffer() != nil }).Queue.Offer
		return by(s.room.Members[1], &lobbyv1.AcceptMatchRequest{RoomId: s.room.ID, MatchId: offer.MatchId})
	}},
}

// browse is a player's call. Theirs is the room in the queue, which is never large.
func browse(request *lobbyv1.ListRoomsRequest) func(*scene) call {
	return func(s *scene) call { return by(s.ticket.Owner(), request) }
}

// invite has a new member send it, since each has a small allowance.
func (s *scene) invite(friend populate.Player) call {
	return by(s.guest(), &lobbyv1.InvitePlayerRequest{RoomId: s.room.ID, PlayerId: friend.ID})
}

func (s *scene) start() call {
	return by(s.room.Owner(), &lobbyv1.StartRoomRequest{RoomId: s.room.ID, Matchmake: true})
}

func (s *scene) lastAck() call {
	return by(s.room.Owner(), &lobbyv1.AckStartRequest{RoomId: s.room.ID})
}

func (s *scene) cancelStart() call {
	return by(s.room.Owner(), &lobbyv1.CancelStartRequest{RoomId: s.room.ID})
}
