// Package seats handles a player's seat on a game server: its tickets, leaving it, and
// reconnecting to it.
package seats

import (
	"context"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// Cluster is what these handlers need of the replicated state.
type Cluster interface {
	entity.Caller
	entity.Getter
	entity.ListGetter
}

// A Keyring signs join tokens.
type Keyring interface {
	JoinToken(context.Context, *pb.Grant) (string, error)
}

// Handlers serves the methods that concern one player's seat.
type Handlers struct {
	Cluster Cluster
	Keys    Keyring
}

// LeaveMatch gives up the caller's seat.
func (h *Handlers) LeaveMatch(ctx context.Context, c *rpc.Call, _ *lobbyv1.LeaveMatchRequest) (*lobbyv1.LeaveMatchResponse, error) {
	_, err := entity.Ask[pb.Grant](ctx, h.Cluster, c.Envelope(key.Player(c.Caller.ID), &pb.ForSeat{Action: pb.ForSeat_ACTION_LEAVE}))
	return &lobbyv1.LeaveMatchResponse{}, err
}

// Find returns the player's newest seat. The player's own list can lag, so
// the instance has the last word.
func Find(ctx context.Context, cluster entity.ListGetter, playerID string, instanceIDs []string) (instanceID string, held bool, err error) {
	for _, id := range slices.Backward(instanceIDs) {
		if state, err := stateOn(ctx, cluster, id, playerID); err != nil {
			return "", false, err
		} else if state != gone {
			return id, state == lobbyv1.SeatState_SEAT_STATE_HELD, nil
		}
	}
	return "", false, nil
}

// Live returns those of the instances on which the player still has a seat.
func Live(ctx context.Context, cluster entity.ListGetter, playerID string, instanceIDs []string) (live []string, _ error) {
	for _, id := range instanceIDs {
		if state, err := stateOn(ctx, cluster, id, playerID); err != nil {
			return nil, err
		} else if state != gone {
			live = append(live, id)
		}
	}
	return live, nil
}

const gone = lobbyv1.SeatState_SEAT_STATE_UNSPECIFIED

func stateOn(ctx context.Context, cluster entity.ListGetter, instanceID, playerID string) (lobbyv1.SeatState, error) {
	inst, _, err := entity.GetWith(ctx, cluster, key.Instance(instanceID), seats.List, playerID)
	if err != nil {
		return gone, err
	}
	return seats.List.InHand(inst, playerID).GetState(), nil
}
