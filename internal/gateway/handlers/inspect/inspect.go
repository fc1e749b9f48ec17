// Package inspect handles the reads behind the console, which cross subjects: looking up
// an ID, searching by text, and saying where a player is stuck.
package inspect

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/matches"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/rooms"
	"github.com/lobbynode/lobbynode/internal/gateway/page"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// Cluster is what these handlers need of the replicated state.
type Cluster interface {
	entity.Getter
	entity.ListGetter
	entity.Scanner
}

// Queues says what a room is waiting for.
type Queues interface {
	ReadRoom(ctx context.Context, id string) (*pb.Room, fsm.Row, error)
	TicketOf(context.Context, *lobbyv1.Room) (*lobbyv1.ExplainTicketResponse, error)
}

// A Monitor knows what instances use.
type Monitor interface {
	AddUsage(*lobbyv1.Instance) *lobbyv1.Instance
}

// Handlers serves the methods that find things and explain them.
type Handlers struct {
	Cluster Cluster
	Pages   page.Reader
	Queues  Queues
	Monitor Monitor
}

// LookUp says which kinds of entity have an ID.
func (h *Handlers) LookUp(ctx context.Context, _ *rpc.Call, req *lobbyv1.LookUpRequest) (*lobbyv1.LookUpResponse, error) {
	res := &lobbyv1.LookUpResponse{}
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() error {
		row, err := h.Cluster.Get(ctx, key.Player(req.Id))
		if row.Exists() {
			res.PlayerId = req.Id
		}
		return err
	})
	reads.Go(func() (err error) {
		res.RoomId, err = h.lookUpRoom(ctx, req.Id)
		return err
	})
	reads.Go(func() error {
		inst, _, err := entity.Get[pb.Instance](ctx, h.Cluster, key.Instance(req.Id))
		res.InstanceId = inst.GetId()
		return err
	})
	reads.Go(func() error {
		m, _, err := entity.Get[pb.Match](ctx, h.Cluster, key.Match(req.Id))
		if err == nil && matches.HasStarted(m) {
			res.MatchId = m.Id
		}
		return err
	})
	return res, reads.Wait()
}

// lookUpRoom tries both readings, as a dash ends an ID's code but may also be typed within one.
func (h *Handlers) lookUpRoom(ctx context.Context, idOrCode string) (string, error) {
	r, _, err := entity.Get[pb.Room](ctx, h.Cluster, key.Room(strings.ToUpper(idOrCode)))
	if err != nil || strings.EqualFold(r.Id, idOrCode) {
		return r.GetId(), err
	}
	r, _, err = entity.Get[pb.Room](ctx, h.Cluster, key.Room(rooms.CanonicalCode(idOrCode)))
	return r.GetId(), err
}
