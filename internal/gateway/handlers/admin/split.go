package admin

import (
	"context"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// SplitShards doubles the data shards, unless there are as many as it is asked for.
func (h *Nodes) SplitShards(ctx context.Context, c *rpc.Call, req *lobbyv1.SplitShardsRequest) (*lobbyv1.SplitShardsResponse, error) {
	if err := entity.NeedFormat(ctx, h.Cluster, 2, "splitting the shards"); err != nil {
		return nil, err
	}
	membership, err := h.membership(ctx)
	if err != nil {
		return nil, err
	}
	switch have, want := nodes.Layout(membership).Shards, int(req.Shards); want {
	case have:
	case 2 * have:
		_, err = entity.Ask[pb.Nothing](ctx, h.Cluster, c.Envelope(key.Nodes, &pb.SplitShards{From: uint32(have)}))
	default:
		err = refusal.New(refuse.BadRequest, "shards is %d, but the cluster has %d data shards, and a split doubles them", want, have)
	}
	return &lobbyv1.SplitShardsResponse{}, err
}
