package demand

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

const assessEvery = 2 * time.Second

// Cluster is what the planner needs of the replicated state.
type Cluster interface {
	Get(context.Context, fsm.Key) (fsm.Row, error)
	Scan(ctx context.Context, prefix, after fsm.Key) iter.Seq2[fsm.Row, error]
	Call(context.Context, *pb.Envelope) (*pb.Answer, error)
}

// Run publishes the demand whenever it changes, until ctx ends, which it must with the control shard's term.
func Run(ctx context.Context, c Cluster, log *slog.Logger) {
	p, complaints := planner{cluster: c}, rate.Sometimes{Interval: time.Minute}
	for {
		select {
		case <-ctx.Done():
			return
		case <-cadence.Next(assessEvery):
		}
		if err := p.step(ctx); err != nil && ctx.Err() == nil {
			complaints.Do(func() { log.Warn("cannot work out the demand for hosts", "event", "host_demand_failed", "error", err) })
		}
	}
}

type planner struct {
	cluster Cluster
	damper  Damper
	resumed bool
	format  uint32
}

func (p *planner) step(ctx context.Context) error {
	if p.format < 2 {
		row, err := p.cluster.Get(ctx, fsm.FormatKey(fsm.Control))
		if p.format = fsm.FormatIn(row); err != nil || p.format < 2 {
			return err
		}
	}
	stored, err1 := get[pb.HostDemand](ctx, p.cluster, key.HostDemand)
	game, err2 := get[pb.Settings](ctx, p.cluster, key.Settings(fsm.Control))
	hosts, err3 := all[pb.Host](ctx, p.cluster, key.HostTag)
	fleets, err4 := all[pb.Fleet](ctx, p.cluster, key.FleetTag)
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return err
	}
	now := time.Now()
	if !p.resumed {
		p.damper.Resume(stored.Regions, now)
		p.resumed = true
	}
	headroom, delay := int32(settings.DefaultHostHeadroom), settings.DefaultHostShrinkDelay
	if lobby := game.Lobby; lobby != nil {
		headroom, delay = *cmp.Or(lobby.HostHeadroom, &headroom), *cmp.Or(lobby.HostShrinkDelay, &delay)
	}
	next := &pb.HostDemand{Regions: p.damper.Damp(Assess(hosts, fleets, headroom), now, time.Duration(delay))}
	if proto.Equal(next, stored) {
		return nil
	}
	call := &pb.Call{Origin: []byte(key.HostDemand), Id: []byte(rand.Text()), Idempotent: true}
	_, err := p.cluster.Call(ctx, fsm.NewEnvelope(key.HostDemand, next, call))
	return err
}

// get scans, since a read would wake every replica. This node leads the shard, so its copy is current.
func get[T any, P fsm.Ptr[T]](ctx context.Context, c Cluster, k fsm.Key) (P, error) {
	for row, err := range c.Scan(ctx, k, "") {
		if err != nil {
			return nil, err
		}
		if row.Key == k {
			return fsm.Decode[T, P](row.Data)
		}
	}
	return new(T), nil
}

func all[T any, P fsm.Ptr[T]](ctx context.Context, c Cluster, tag fsm.Tag) (found []P, _ error) {
	for row, err := range c.Scan(ctx, tag.Prefix(), "") {
		if err != nil {
			return nil, err
		}
		state, err := fsm.Decode[T, P](row.Data)
		if err != nil {
			return nil, err
		}
		found = append(found, state)
	}
	return found, nil
}
