package admin

import (
	"context"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/status"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// A Surveyor asks every node how it is. That works without a quorum.
type Surveyor interface {
	Status(context.Context) status.Cluster
}

// A Monitor keeps summaries of the cluster's recent past.
type Monitor interface {
	Summaries(history int) *lobbyv1.GetSummaryResponse
}

// Nodes serves the methods that show the cluster's nodes and change its membership.
type Nodes struct {
	Cluster  Cluster
	Surveyor Surveyor
	Monitor  Monitor
}

const regainQuorum = "start the nodes that are down, or if they are gone for good, see lobbynode nodes recover --help"

// DrainNode moves a node's replicas elsewhere, or undoes that.
func (h *Nodes) DrainNode(ctx context.Context, c *rpc.Call, req *lobbyv1.DrainNodeRequest) (*lobbyv1.DrainNodeResponse, error) {
	if req.Undo {
		return &lobbyv1.DrainNodeResponse{}, h.changeMembership(ctx, c, &pb.ReinstateNode{Node: req.NodeId})
	}
	return &lobbyv1.DrainNodeResponse{}, h.retireNode(ctx, c, &pb.RetireNode{Node: req.NodeId})
}

// RemoveNode takes a node out of the cluster for good.
func (h *Nodes) RemoveNode(ctx context.Context, c *rpc.Call, req *lobbyv1.RemoveNodeRequest) (*lobbyv1.RemoveNodeResponse, error) {
	return &lobbyv1.RemoveNodeResponse{}, h.retireNode(ctx, c, &pb.RetireNode{Node: req.NodeId, Remove: true})
}

// SetVoters sets how many voters each shard has.
func (h *Nodes) SetVoters(ctx context.Context, c *rpc.Call, req *lobbyv1.SetVotersRequest) (*lobbyv1.SetVotersResponse, error) {
	// It looks like a way to regain a quorum, but would only delete the healthy shards' copies.
	status := h.Surveyor.Status(ctx)
	for _, s := range status.Shards {
		if int(req.Voters) < status.Voters && !s.HasQuorum() {
			return nil, refusal.New(refuse.WouldLoseQuorum, "shard %d has no quorum, and fewer voters cannot give it one; "+regainQuorum, s.Shard)
		}
	}
	return &lobbyv1.SetVotersResponse{}, h.changeMembership(ctx, c, req)
}

// retireNode tells the rules what they cannot see for themselves: who is answering.
func (h *Nodes) retireNode(ctx context.Context, c *rpc.Call, m *pb.RetireNode) error {
	status := h.Surveyor.Status(ctx)
	for _, n := range status.Nodes {
		if !n.Alive {
			m.Down = append(m.Down, n.ID)
		}
	}
	for _, s := range status.Shards {
		if s.HasQuorum() {
			continue
		}
		if s.Shard == fsm.Control { // The rules are out of reach.
			return refusal.New(refuse.WouldLoseQuorum, "the control shard has no quorum, so no node can leave; "+regainQuorum)
		}
		m.WithoutQuorum = append(m.WithoutQuorum, uint32(s.Shard))
	}
	return h.changeMembership(ctx, c, m)
}

// membership refuses until there is one, as some replica may not have its rules.
func (h *Nodes) membership(ctx context.Context) (*pb.Membership, error) {
	membership, _, err := entity.Get[pb.Membership](ctx, h.Cluster, key.Nodes)
	if err == nil && membership.Revision == 0 {
		err = refusal.New(refuse.WrongState, "the cluster has yet to record its nodes; finish upgrading them, or if it has only just formed, retry")
	}
	return membership, err
}

func (h *Nodes) changeMembership(ctx context.Context, c *rpc.Call, m fsm.Message) error {
	if _, err := h.membership(ctx); err != nil {
		return err
	}
	_, err := entity.Ask[pb.Nothing](ctx, h.Cluster, c.Envelope(key.Nodes, m))
	return err
}
