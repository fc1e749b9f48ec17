// Package sessions handles a player's session from its first heartbeat to its end.
// Package login begins one.
package sessions

import (
	"context"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/player"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/seats"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// Cluster is what these handlers need of the replicated state.
type Cluster interface {
	entity.Caller
	entity.Getter
	entity.ListGetter
	Renew(ctx context.Context, k fsm.Key, epoch uint64) (fsm.Row, bool, error)
	Shards() int
}

// A Keyring checks the session tokens in a batch.
type Keyring interface {
	Secrets(context.Context) (*auth.Secrets, error)
	Authenticate(ctx context.Context, credential string) (auth.Caller, error)
}

// Handlers serves the methods of a session that has begun.
type Handlers struct {
	Cluster Cluster
	Keys    Keyring
}

// Logout ends the caller's session.
func (h *Handlers) Logout(ctx context.Context, c *rpc.Call, req *lobbyv1.LogoutRequest) (*lobbyv1.LogoutResponse, error) {
	_, err := entity.Ask[pb.Nothing](ctx, h.Cluster, c.Envelope(key.Player(c.Caller.ID), req))
	return &lobbyv1.LogoutResponse{}, err
}

// RevokeSession ends a player's session.
func (h *Handlers) RevokeSession(ctx context.Context, c *rpc.Call, req *lobbyv1.RevokeSessionRequest) (*lobbyv1.RevokeSessionResponse, error) {
	_, err := entity.Ask[pb.Nothing](ctx, h.Cluster, c.Envelope(key.Player(req.PlayerId), req))
	return &lobbyv1.RevokeSessionResponse{}, err
}

// GetSession says where the caller is.
func (h *Handlers) GetSession(ctx context.Context, c *rpc.Call, _ *lobbyv1.GetSessionRequest) (*lobbyv1.GetSessionResponse, error) {
	roomID, leftReason := player.Presence(c.Self)
	instanceID, held, err := seats.Find(ctx, h.Cluster, c.Caller.ID, c.Self.Seats)
	if err == nil && instanceID == "" && roomID != "" {
		// A room shows its game before news of the seats reaches its players.
		var r *pb.Room
		if r, _, err = entity.Get[pb.Room](ctx, h.Cluster, key.Room(roomID)); r.GetInstanceId() != "" {
			instanceID, held, err = seats.Find(ctx, h.Cluster, c.Caller.ID, []string{r.InstanceId})
		}
	}
	return &lobbyv1.GetSessionResponse{
		PlayerId: c.Caller.ID, RoomId: roomID, InstanceId: instanceID, CanReconnect: held, LeftReason: leftReason, Invitations: player.Invitations(c.Self),
	}, err
}
