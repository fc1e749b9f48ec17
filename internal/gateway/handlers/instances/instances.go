// Package instances handles a backend's calls about game servers: allocating one, changing
// it, and reading it.
package instances

import (
	"context"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/instance"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/page"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// Cluster is what these handlers need of the replicated state.
type Cluster interface {
	entity.Caller
	entity.Getter
	entity.ListGetter
	Shards() int
}

// A Monitor knows what instances use, which the replicated state does not.
type Monitor interface {
	AddUsage(*lobbyv1.Instance) *lobbyv1.Instance
}

// Handlers serves the methods that concern a whole instance.
type Handlers struct {
	Cluster Cluster
	Pages   page.Reader
	Monitor Monitor
}

type instanceRequest interface {
	fsm.Message
	GetInstanceId() string
}

// Verb returns the handler of any method whose public request is itself the instance's message.
func Verb[Req instanceRequest, Res any, P fsm.Ptr[Res]](h *Handlers) rpc.Handler[Req, P] {
	return func(ctx context.Context, c *rpc.Call, req Req) (P, error) {
		inst, err := h.ask(ctx, c.Envelope(key.Instance(req.GetInstanceId()), req))
		if err != nil {
			return nil, err
		}
		return rpc.Holding[Res, P]("instance", inst), nil
	}
}

// SetNewcomers closes a match to newcomers, or reopens it.
func (h *Handlers) SetNewcomers(ctx context.Context, c *rpc.Call, req *lobbyv1.SetNewcomersRequest) (*lobbyv1.SetNewcomersResponse, error) {
	if err := entity.NeedFormat(ctx, h.Cluster, 2, "closing a match to newcomers"); err != nil {
		return nil, err
	}
	return Verb[*lobbyv1.SetNewcomersRequest, lobbyv1.SetNewcomersResponse](h)(ctx, c, req)
}

// GetInstance reads an instance.
func (h *Handlers) GetInstance(ctx context.Context, _ *rpc.Call, req *lobbyv1.GetInstanceRequest) (*lobbyv1.GetInstanceResponse, error) {
	inst, row, err := h.read(ctx, req.InstanceId)
	switch {
	case err != nil:
		return nil, err
	case !row.Exists():
		return nil, refusal.New(refuse.InstanceNotFound, "there is no instance %q; a closed one is forgotten after closed_retention", req.InstanceId)
	}
	return &lobbyv1.GetInstanceResponse{Instance: h.Monitor.AddUsage(instance.View(inst))}, nil
}

// read returns an instance with its live seats, and at no cost from those that are gone.
func (h *Handlers) read(ctx context.Context, id string) (*pb.Instance, fsm.Row, error) {
	return entity.GetGroup(ctx, h.Cluster, key.Instance(id), seats.List, seats.LiveGroup)
}

// ListInstances returns a page of the instances that pass a filter.
func (h *Handlers) ListInstances(ctx context.Context, _ *rpc.Call, req *lobbyv1.ListInstancesRequest) (*lobbyv1.ListInstancesResponse, error) {
	res := &lobbyv1.ListInstancesResponse{}
	var err error
	take := func(inst *pb.Instance, _ fsm.Row) bool {
		v := h.Monitor.AddUsage(instance.View(inst))
		if req.OmitSeats {
			v.Seats, v.SeatCount = nil, new(int32(seats.Taken(inst)))
		}
		res.Instances = append(res.Instances, v)
		return true
	}
	if req.OmitSeats {
		res.NextPageToken, err = page.Read(ctx, h.Pages, instance.Select(req), req, take)
	} else {
		res.NextPageToken, err = page.ReadWith(ctx, h.Pages, instance.Select(req), req, seats.List, seats.LiveGroup, take)
	}
	return res, err
}
