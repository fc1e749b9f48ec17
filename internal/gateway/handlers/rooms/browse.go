package rooms

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/room"
	"github.com/lobbynode/lobbynode/internal/gateway/page"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// A Filter is a request for some rooms, in some order.
type Filter interface {
	GetMode() string
	GetState() lobbyv1.RoomState
	GetMetadata() map[string]string
	GetCompare() map[string]*lobbyv1.Comparison
	GetOrder() lobbyv1.RoomOrder
	GetOrderKey() string
}

// QueryOf returns the query for a filter, or refuses one that makes no sense.
func QueryOf(f Filter) (room.Query, error) {
	q := room.Select(f.GetMode(), f.GetState())
	byKey := f.GetOrder() == lobbyv1.RoomOrder_ROOM_ORDER_LOWEST || f.GetOrder() == lobbyv1.RoomOrder_ROOM_ORDER_HIGHEST
	switch {
	case byKey && f.GetOrderKey() == "":
		return q, refusal.New(refuse.BadRequest, "orderKey is required with %s, to name the metadata to order by", f.GetOrder())
	case !byKey && f.GetOrderKey() != "":
		return q, refusal.New(refuse.BadRequest, "orderKey needs the order ROOM_ORDER_LOWEST or ROOM_ORDER_HIGHEST")
	}
	q.In(f.GetOrder(), f.GetOrderKey())
	q.WithMetadata(pb.Pairs(f.GetMetadata()))
	for _, name := range slices.Sorted(maps.Keys(f.GetCompare())) {
		c := f.GetCompare()[name]
		if c.SizeVT() == 0 || slices.ContainsFunc([]float64{c.GetAtLeast(), c.GetAtMost(), c.GetAbove(), c.GetBelow()}, math.IsNaN) {
			return q, refusal.New(refuse.BadRequest, "compare[%q] needs a number for atLeast, atMost, above or below", name)
		}
		q.WithNumber(name, c)
	}
	return q, nil
}

// ListRooms returns a page of the rooms that pass a filter.
func (h *Handlers) ListRooms(ctx context.Context, c *rpc.Call, req *lobbyv1.ListRoomsRequest) (*lobbyv1.ListRoomsResponse, error) {
	q, err := QueryOf(req)
	if err != nil {
		return nil, err
	}
	if c.ByPlayer() {
		q.Public()
	} else if req.State == lobbyv1.RoomState_ROOM_STATE_UNSPECIFIED {
		q.Open()
	}
	if req.MinFreePlaces > 0 {
		settings, err := h.settings.Get(ctx, h.Cluster, key.Settings(h.shardOf(c)))
		if err != nil {
			return nil, err
		}
		q.WithPlaces(req.MinFreePlaces, settings.Modes)
	}
	res := &lobbyv1.ListRoomsResponse{}
	take := func(r *pb.Room, row fsm.Row) bool {
		res.Rooms = append(res.Rooms, room.View(r, row.ReadAt))
		if req.OmitMembers {
			CountMembers(res.Rooms[len(res.Rooms)-1], r)
		}
		return true
	}
	if req.OmitMembers {
		res.NextPageToken, err = page.Read(ctx, h.Pages, q.Query, req, take)
	} else {
		res.NextPageToken, err = page.ReadWith(ctx, h.Pages, q.Query, req, room.Members, "", take)
	}
	return res, err
}

// CountMembers puts the number of a room's members, in hand or not, in their place in its view.
func CountMembers(view *lobbyv1.Room, r *pb.Room) {
	view.Members, view.MemberCount = nil, new(int32(room.Members.Len(r)))
}

// shardOf returns the caller's own shard. Its copy of the settings keeps browsing
// off the control shard.
func (h *Handlers) shardOf(c *rpc.Call) fsm.Shard {
	return fsm.Layout{Shards: h.Cluster.Shards()}.ShardOf(key.Player(c.Caller.ID))
}
