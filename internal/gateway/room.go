package gateway

import (
	"context"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/game"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/room"
)

type roomRequest interface {
	fsm.Message
	GetRoomId() string
}

// toRoom serves any method whose public request is itself the room's message. A
// player's goes by way of the player, who checks the session.
func toRoom[Req roomRequest, Res any, P fsm.Ptr[Res]](ctx context.Context, c *call, req Req) (P, error) {
	to := key.Room(req.GetRoomId())
	if c.byPlayer() {
		return askRoom[Res, P](ctx, c, key.Player(c.caller.ID), &pb.ToRoom{Envelope: fsm.NewEnvelope(to, req, nil)})
	}
	return askRoom[Res, P](ctx, c, to, req)
}

func askRoom[Res any, P fsm.Ptr[Res]](ctx context.Context, c *call, to fsm.Key, body fsm.Message) (P, error) {
	answer, err := ask[pb.RoomAnswer](ctx, c, to, body)
	switch {
	case err != nil:
		return nil, err
	case answer.Room == nil: // The player left a room that has since been forgotten.
		return new(Res), nil
	}
	return holding[Res, P]("room", room.View(answer.Room, answer.Now)), nil
}

func createRoom(ctx context.Context, c *call, req *lobbyv1.CreateRoomRequest) (*lobbyv1.CreateRoomResponse, error) {
	return askRoom[lobbyv1.CreateRoomResponse](ctx, c, key.Player(c.caller.ID), &pb.CreateRoom{
		Seed: randomBytes(16), Capacity: req.Capacity, Mode: req.Mode, Name: req.Name, Private: req.Private,
		PasswordHash: c.passwordHash, Metadata: game.Pairs(req.Metadata), Rematch: req.Rematch,
	})
}

func joinRoom(ctx context.Context, c *call, req *lobbyv1.JoinRoomRequest) (*lobbyv1.JoinRoomResponse, error) {
	code := key.CanonicalCode(req.Code)
	switch {
	case req.RoomId == "" && code == "":
		return nil, refuse.BadRequest.Because("roomId or code is required")
	case code == "":
		code = key.CodeOf(req.RoomId)
	case req.RoomId != "" && code != key.CodeOf(req.RoomId):
		return nil, refuse.BadRequest.Because("roomId and code name different rooms; send only one")
	}
	join := &pb.JoinRoom{Code: code, RoomId: req.RoomId, PasswordHash: c.passwordHash}
	return askRoom[lobbyv1.JoinRoomResponse](ctx, c, key.Player(c.caller.ID), join)
}

func getRoom(ctx context.Context, c *call, req *lobbyv1.GetRoomRequest) (*lobbyv1.GetRoomResponse, error) {
	r, row, err := get[pb.Room](ctx, c, key.Room(req.RoomId))
	switch {
	case err != nil:
		return nil, err
	case r.Id != req.RoomId, c.byPlayer() && !room.VisibleTo(r, c.caller.ID):
		return nil, refuse.RoomNotFound.Because("there is no room with the ID %q", req.RoomId)
	}
	return &lobbyv1.GetRoomResponse{Room: room.View(r, row.ReadAt)}, nil
}

func listRooms(ctx context.Context, c *call, req *lobbyv1.ListRoomsRequest) (*lobbyv1.ListRoomsResponse, error) {
	res := &lobbyv1.ListRoomsResponse{}
	var err error
	res.NextPageToken, err = page(ctx, c, key.RoomTag, req, func(r *pb.Room, row fsm.Row) bool {
		closed := r.State == lobbyv1.RoomState_ROOM_STATE_CLOSED
		hidden := c.byPlayer() && (r.Private || closed) || closed && req.State != r.State
		if hidden || !passes(req.Mode, r.Mode) || !passes(req.State, r.State) {
			return false
		}
		res.Rooms = append(res.Rooms, room.View(r, row.ReadAt))
		return true
	})
	return res, err
}
