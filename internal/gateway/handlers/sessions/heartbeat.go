package sessions

import (
	"context"
	"sync"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/player"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// batchWidth is how many of a batch's heartbeats are with one shard at once. It is
// by shard so that one with no leader holds up none of the others.
const batchWidth = 64

// Heartbeat renews the caller's lease.
func (h *Handlers) Heartbeat(ctx context.Context, c *rpc.Call, _ *lobbyv1.HeartbeatRequest) (*lobbyv1.HeartbeatResponse, error) {
	return h.renew(ctx, c.Caller)
}

func (h *Handlers) renew(ctx context.Context, caller auth.Caller) (*lobbyv1.HeartbeatResponse, error) {
	row, renewed, err := h.Cluster.Renew(ctx, key.Player(caller.ID), caller.Epoch)
	if err == nil && row.Behind {
		row, err = h.Cluster.Get(ctx, row.Key)
	}
	if err != nil {
		return nil, err
	}
	p, err := entity.Decode[pb.Player](row)
	if err != nil {
		return nil, err
	}
	if err := player.Check(p, caller.Epoch); err != nil {
		return nil, err
	}
	if !renewed {
		return nil, refusal.New(refuse.SessionExpired, "the session has ended; log in again")
	}
	if p.Away { // Their socket closed, and they go on without one.
		_ = entity.TellPresence(ctx, h.Cluster, caller, false) // The next heartbeat tries again.
	}
	roomID, leftReason := player.Presence(p)
	return &lobbyv1.HeartbeatResponse{RoomId: roomID, LeftReason: leftReason}, nil
}

// BatchHeartbeat renews many leases, and gives each a result of its own.
func (h *Handlers) BatchHeartbeat(ctx context.Context, _ *rpc.Call, req *lobbyv1.BatchHeartbeatRequest) (*lobbyv1.BatchHeartbeatResponse, error) {
	type beat struct {
		caller auth.Caller
		result *lobbyv1.HeartbeatResult
	}
	if _, err := h.Keys.Secrets(ctx); err != nil {
		return nil, err
	}
	res := &lobbyv1.BatchHeartbeatResponse{}
	layout, byShard := fsm.Layout{Shards: h.Cluster.Shards()}, map[fsm.Shard][]beat{}
	for _, token := range req.SessionTokens {
		result := &lobbyv1.HeartbeatResult{}
		res.Results = append(res.Results, result)
		if !auth.IsSession(token) {
			result.ErrorReason = string(refuse.BadCredentials)
		} else if caller, err := h.Keys.Authenticate(ctx, token); err != nil {
			result.ErrorReason = string(fault.Explain(ctx, err).Reason)
		} else {
			shard := layout.ShardOf(key.Player(caller.ID))
			byShard[shard] = append(byShard[shard], beat{caller, result})
		}
	}
	var lanes sync.WaitGroup
	for _, beats := range byShard {
		for lane := range min(len(beats), batchWidth) {
			lanes.Go(func() {
				for i := lane; i < len(beats); i += batchWidth {
					h.beatFor(ctx, beats[i].caller, beats[i].result)
				}
			})
		}
	}
	lanes.Wait()
	return res, nil
}

func (h *Handlers) beatFor(ctx context.Context, player auth.Caller, result *lobbyv1.HeartbeatResult) {
	res, err := h.renew(ctx, player)
	if err != nil {
		result.ErrorReason = string(fault.Explain(ctx, err).Reason)
		return
	}
	result.RoomId, result.LeftReason = res.RoomId, res.LeftReason
}
