package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/test/populate"
)

// during repeats chores, each at its own phase of an interval, until some work is
// done. If one fails, so does the work.
func during(ctx context.Context, chores int, interval time.Duration, chore func(ctx context.Context, i int) error, work check) error {
	all, ctx := errgroup.WithContext(ctx)
	working, done := context.WithCancel(ctx)
	for i := range chores {
		all.Go(func() error {
			for pause(working, rand.N(interval)); working.Err() == nil; pause(working, interval) {
				if err := chore(ctx, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	all.Go(func() error {
		defer done()
		return work(ctx)
	})
	return all.Wait()
}

// survival is how live players fared through a hard moment.
type survival struct {
	Living  int     `json:"live_players"`
	Lease   float64 `json:"lease_s"`
	Slowest float64 `json:"slowest_heartbeat_ms"`
}

// outlast has new players renew their leases all through a hard moment. It fails if one
// of them expires, or if a leader changes.
func (g *growth) outlast(ctx context.Context, l *lobby, hardship check) (survival, error) {
	living := &population{lobby: l, name: "living"}
	if err := living.grow(ctx, g.living, flood); err != nil {
		return survival{}, err
	}
	parties := living.all()
	slowest := make([]time.Duration, len(parties))
	beat := func(ctx context.Context, i int) error {
		began := time.Now()
		err := living.heartbeat(ctx, i, parties[i:i+1], inRoom)
		slowest[i] = max(slowest[i], time.Since(began))
		return err
	}
	err := steadily(ctx, l, func() error {
		if err := during(ctx, len(parties), g.renew, beat, hardship); err != nil {
			return err
		}
		return populate.Each(ctx, len(parties), beat)
	})
	return survival{g.living, g.lease.Seconds(), slices.Max(slowest).Seconds() * 1000}, err
}
