// Package rooms handles RoomService. Most of its methods are a [Verb], and need no code here.
package rooms

import (
	"context"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/page"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// Cluster is what these handlers need of the replicated state.
type Cluster interface {
	entity.Caller
	entity.Getter
	entity.ListGetter
	FindFirst(context.Context, *fsm.Query) ([]fsm.Hit, error)
	Shards() int
}

// Copies are the node's own copies of rooms.
type Copies interface {
	// CopyOfRoom returns a room at a version or a later one, or nil. It must show the member, unless that is "".
	CopyOfRoom(ctx context.Context, id string, version uint64, memberID string) *lobbyv1.Room
}

// Handlers serves RoomService.
type Handlers struct {
	Cluster Cluster
	Copies  Copies
	Pages   page.Reader

	settings entity.Settings
}

type roomRequest interface {
	fsm.Message
	GetRoomId() string
}

// address sends a player's request by way of the player, who checks the session.
func address(c *rpc.Call, req roomRequest) (fsm.Key, fsm.Message) {
	to := key.Room(req.GetRoomId())
	if c.ByPlayer() {
		return key.Player(c.Caller.ID), &pb.ToRoom{Envelope: fsm.NewEnvelope(to, req, nil)}
	}
	return to, req
}

// Verb returns the handler of any method whose public request is itself the room's message.
func Verb[Req roomRequest, Res any, P fsm.Ptr[Res]](h *Handlers) rpc.Handler[Req, P] {
	return func(ctx context.Context, c *rpc.Call, req Req) (P, error) { return toRoom[Res, P](ctx, h, c, req) }
}

func toRoom[Res any, P fsm.Ptr[Res]](ctx context.Context, h *Handlers, c *rpc.Call, req roomRequest) (P, error) {
	to, body := address(c, req)
	return askRoom[Res, P](ctx, h, c, to, body)
}
