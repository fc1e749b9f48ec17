package pools

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/refusal"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

// Cluster is what an adviser needs of the replicated store.
type Cluster interface {
	Scan(ctx context.Context, prefix, after fsm.Key) iter.Seq2[fsm.Row, error]
	Call(context.Context, *pb.Envelope) (*pb.Answer, error)
}

// An Adviser runs every fleet's policy, and exports its pools' metrics.
type Adviser struct {
	log       *slog.Logger
	complaint rate.Sometimes
	metrics   *metrics
	// term is held by Run, as one term's can begin before the last one's has returned.
	term sync.Mutex
}

// New returns an adviser that is idle until Run.
func New(log *slog.Logger, registry prometheus.Registerer) *Adviser {
	a := &Adviser{log: log, complaint: rate.Sometimes{Interval: time.Minute}, metrics: newMetrics()}
	registry.MustRegister(a.metrics)
	return a
}

// An advised fleet is its row as last read, and its policy.
type advised struct {
	Policy
	version uint64
	state   *pb.Fleet
}

// Run advises until ctx ends, which it must with the control shard's term.
func (a *Adviser) Run(ctx context.Context, c Cluster) {
	a.term.Lock()
	defer a.term.Unlock()
	defer a.metrics.show(nil)
	began := time.Now()
	for fleets := map[string]*advised{}; ctx.Err() == nil; {
		if err := a.pass(ctx, c, fleets, began); err != nil && ctx.Err() == nil {
			a.complaint.Do(func() { a.log.Warn("warm pools keep their sizes for now", "event", "pool_sizing_failed", "error", err) })
		}
		select {
		case <-cadence.Next(Interval):
		case <-ctx.Done():
		}
	}
}

func (a *Adviser) pass(ctx context.Context, c Cluster, fleets map[string]*advised, began time.Time) error {
	states, err := read(ctx, c, fleets)
	if err != nil {
		return err
	}
	a.metrics.show(states)
	// Sent together, they share a commit.
	var calls sync.WaitGroup
	now, errs := time.Now(), make([]error, 0, len(fleets))
	for name, f := range fleets {
		if advice := f.Advise(f.state, now.Sub(began), now); len(advice) > 0 {
			errs = append(errs, nil)
			err := &errs[len(errs)-1]
			calls.Go(func() { *err = propose(ctx, c, name, advice) })
		}
	}
	calls.Wait()
	return errors.Join(errs...)
}

// read brings the fleets up to date, and returns their states.
func read(ctx context.Context, c Cluster, fleets map[string]*advised) (map[string]*pb.Fleet, error) {
	states := map[string]*pb.Fleet{}
	for row, err := range c.Scan(ctx, key.FleetTag.Prefix(), "") {
		if err != nil {
			return nil, err
		}
		name := row.Key.ID()
		if fleets[name] == nil {
			fleets[name] = &advised{}
		}
		f := fleets[name]
		if f.state == nil || f.version != row.Version {
			if f.state, err = fsm.Decode[pb.Fleet](row.Data); err != nil {
				return nil, err
			}
		}
		f.version, states[name] = row.Version, f.state
	}
	for name := range fleets {
		if states[name] == nil {
			delete(fleets, name)
		}
	}
	return states, nil
}

// propose is never reached in format 1, whose fleets have no pools to advise on.
func propose(ctx context.Context, c Cluster, fleet string, advice []*pb.Advice) error {
	call := &pb.Call{Origin: []byte(key.Fleet(fleet)), Id: []byte(rand.Text()), Idempotent: true}
	answer, err := c.Call(ctx, fsm.NewEnvelope(key.Fleet(fleet), &pb.Advise{Pools: advice}, call))
	if err == nil && answer.Refusal != nil {
		return refusal.Word(answer.Refusal)
	}
	return err
}
