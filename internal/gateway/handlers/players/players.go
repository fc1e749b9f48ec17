// Package players handles the methods by which a backend reads a player, and acts on one.
package players

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/conduct"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/player"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/attribute"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/seats"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// longestBan keeps a ban's end within what nanoseconds can count.
const longestBan = 100 * 365 * 24 * time.Hour

// Cluster is what these handlers need of the replicated state.
type Cluster interface {
	entity.Caller
	entity.Getter
	entity.ListGetter
}

// Handlers serves those methods.
type Handlers struct {
	Cluster Cluster
}

// GetPlayer says where a player is, and what stands against them.
func (h *Handlers) GetPlayer(ctx context.Context, _ *rpc.Call, req *lobbyv1.GetPlayerRequest) (*lobbyv1.GetPlayerResponse, error) {
	p, row, err := entity.Get[pb.Player](ctx, h.Cluster, key.Player(req.PlayerId))
	if err != nil {
		return nil, err
	}
	instanceIDs, err := seats.Live(ctx, h.Cluster, req.PlayerId, p.Seats)
	if err != nil {
		return nil, err
	}
	roomID, _ := player.Presence(p)
	return &lobbyv1.GetPlayerResponse{
		LoggedIn: p.Epoch != 0, Attributes: display.Attributes(p.Attributes), RoomId: roomID, InstanceIds: instanceIDs,
		Penalties: conduct.View(req.PlayerId, p.Penalties, row.ReadAt, time.Now().UnixNano()),
	}, nil
}

// SetAttributes merges attributes into a player's session.
func (h *Handlers) SetAttributes(ctx context.Context, c *rpc.Call, req *lobbyv1.SetAttributesRequest) (_ *lobbyv1.SetAttributesResponse, err error) {
	m, values := &pb.SetAttributes{}, maps.Clone(req.Attributes)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, null := values[name].GetKind().(*structpb.Value_NullValue); null {
			m.Remove = append(m.Remove, name)
			delete(values, name)
		}
	}
	if m.Set, err = attribute.Read("attributes", values); err != nil {
		return nil, err
	}
	reached, err := ask[pb.Reached](ctx, h, c, req.PlayerId, m)
	return &lobbyv1.SetAttributesResponse{LoggedIn: reached.GetLoggedIn()}, err
}

// BanPlayer sets or lifts one of a player's bans.
func (h *Handlers) BanPlayer(ctx context.Context, c *rpc.Call, req *lobbyv1.BanPlayerRequest) (*lobbyv1.BanPlayerResponse, error) {
	if !req.Until.IsValid() {
		return nil, refusal.New(refuse.BadRequest, `until must be a time, such as "2030-01-31T12:00:00Z"`)
	}
	m := &pb.Ban{PlayerId: req.PlayerId, Kind: conduct.LoginBan, Reason: req.Reason}
	if req.Scope == lobbyv1.BanScope_BAN_SCOPE_QUEUES {
		m.Kind = conduct.QueueBan
	}
	if now := time.Now(); req.Until.AsTime().After(now) {
		m.Until = now.UnixNano() + int64(min(req.Until.AsTime().Sub(now), longestBan))
	}
	_, err := ask[pb.Nothing](ctx, h, c, req.PlayerId, m)
	return &lobbyv1.BanPlayerResponse{}, err
}

// PardonPlayer clears a player's record.
func (h *Handlers) PardonPlayer(ctx context.Context, c *rpc.Call, req *lobbyv1.PardonPlayerRequest) (*lobbyv1.PardonPlayerResponse, error) {
	_, err := ask[pb.Nothing](ctx, h, c, req.PlayerId, req)
	return &lobbyv1.PardonPlayerResponse{}, err
}

// NotifyPlayer leaves a notification in the player's row, which their connections follow.
func (h *Handlers) NotifyPlayer(ctx context.Context, c *rpc.Call, req *lobbyv1.NotifyPlayerRequest) (*lobbyv1.NotifyPlayerResponse, error) {
	reached, err := ask[pb.Reached](ctx, h, c, req.PlayerId, &pb.Notification{Subject: req.Subject, Text: req.Text})
	return &lobbyv1.NotifyPlayerResponse{LoggedIn: reached.GetLoggedIn()}, err
}

func ask[T any, P fsm.Ptr[T]](ctx context.Context, h *Handlers, c *rpc.Call, playerID string, m fsm.Message) (P, error) {
	if err := entity.NeedFormat(ctx, h.Cluster, 2, c.Route.Name()); err != nil {
		return nil, err
	}
	return entity.Ask[T, P](ctx, h.Cluster, c.Envelope(key.Player(playerID), m))
}
