package admin

import (
	"context"
	"fmt"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/status"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/monitor"
)

// GetStatus describes every node and shard.
func (h *Nodes) GetStatus(ctx context.Context, _ *rpc.Call, _ *lobbyv1.GetStatusRequest) (*lobbyv1.GetStatusResponse, error) {
	status := h.Surveyor.Status(ctx)
	res := &lobbyv1.GetStatusResponse{ClusterId: status.ClusterID, SplitAdvice: status.SplitAdvice, ElectionTimeout: timeoutView(&status)}
	res.Voters, res.Settled, res.UnsettledReason = int32(status.Voters), status.Unsettled == "", status.Unsettled
	if status.Splitting {
		res.Split = &lobbyv1.Split{Shards: int32(len(status.Shards) - 1), Done: int32(status.SplitDone())}
	}
	for _, n := range status.Nodes {
		res.Nodes = append(res.Nodes, &lobbyv1.Node{
			Id: n.ID, Address: n.APIAddress, Zone: n.Zone, Alive: n.Alive, MinFormat: n.MinFormat, MaxFormat: n.MaxFormat,
			State: string(n.State), Replicas: int32(n.Replicas), Leaders: int32(n.Leaders), Load: n.Load, Delays: n.Delays,
			SafeToStop: n.Needed == "", UnsafeReason: n.Needed, Stopping: n.Stopping, Store: n.Store,
		})
	}
	var gauges []map[fsm.Gauge]int
	for _, s := range status.Shards {
		if s.Shard == fsm.Control {
			res.Control, res.Format = shardView(s), s.Format
		} else {
			res.Shards = append(res.Shards, shardView(s))
		}
		gauges = append(gauges, s.Gauges)
	}
	res.Counts = monitor.Counts(gauges...)
	return res, nil
}

func shardView(s status.Shard) *lobbyv1.Shard {
	shard := &lobbyv1.Shard{
		Id: int32(s.Shard), Leader: s.Leader, Voters: s.Voters, Term: s.Term, HashesAgree: s.Agree, Outbox: int32(s.Outbox),
		Joining: s.Joining, Leaving: s.Leaving, Load: s.Load.Total,
	}
	for _, r := range s.Replicas {
		shard.Replicas = append(shard.Replicas, &lobbyv1.Replica{NodeId: r.Node, Applied: r.Applied, Hash: fmt.Sprintf("%016x", r.Hash)})
	}
	return shard
}

// GetSummary returns the monitor's figures.
func (h *Nodes) GetSummary(_ context.Context, _ *rpc.Call, req *lobbyv1.GetSummaryRequest) (*lobbyv1.GetSummaryResponse, error) {
	return h.Monitor.Summaries(int(req.History)), nil
}
