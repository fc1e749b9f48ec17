package admin

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/status"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// SetElectionTimeout sets the silence after which a shard replaces its leader.
func (h *Nodes) SetElectionTimeout(ctx context.Context, c *rpc.Call, req *lobbyv1.SetElectionTimeoutRequest) (*lobbyv1.SetElectionTimeoutResponse, error) {
	timeout := req.Timeout.AsDuration()
	if timeout < nodes.MinElectionTimeout || timeout > nodes.MaxElectionTimeout {
		return nil, refusal.New(refuse.BadRequest, "timeout is %v; use %v to %v", timeout, nodes.MinElectionTimeout, nodes.MaxElectionTimeout)
	}
	if err := entity.NeedFormat(ctx, h.Cluster, 2, "setting the election timeout"); err != nil {
		return nil, err
	}
	return &lobbyv1.SetElectionTimeoutResponse{}, h.changeMembership(ctx, c, &pb.SetElectionTimeout{Timeout: int64(timeout)})
}

// timeoutView is nil until the cluster has formed.
func timeoutView(c *status.Cluster) *lobbyv1.ElectionTimeout {
	if c.ElectionTimeout == 0 {
		return nil
	}
	view := &lobbyv1.ElectionTimeout{Current: durationpb.New(c.ElectionTimeout)}
	if advised, why := c.TimeoutAdvice(); advised != 0 {
		view.Advised, view.Reason = durationpb.New(advised), why
	}
	return view
}
