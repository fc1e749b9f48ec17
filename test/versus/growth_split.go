package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
)

const (
	// There are enough callers for every new shard to have some of their players and rooms.
	splitCallers  = 64
	splitInterval = 100 * time.Millisecond
	// splitBound is the longest that a split may hold up a call.
	splitBound = 2 * time.Second
)

type split struct {
	Players int `json:"players"`
	// Took is from the request until status said that the split was done.
	Took float64 `json:"took_s"`
	// SlowestCall is among those from the request until a lease later, of which none failed.
	SlowestCall float64 `json:"slowest_call_ms"`
	survival
}

func (g *growth) splitPlayers(ctx context.Context) error {
	g.found.Split = nil
	got := &split{Players: g.large}
	err := g.onAnyCluster(ctx, members, defaultShards, growthGame(time.Hour), func(l *lobby) (err error) {
		l.mayElect = true // New shards have terms of their own.
		if err := (&population{lobby: l, name: "players"}).grow(ctx, g.large, flood); err != nil {
			return err
		}
		pause(ctx, g.settle)
		if err := l.Apply(ctx, growthGame(g.lease)); err != nil {
			return err
		}
		got.survival, err = g.outlast(ctx, l, func(ctx context.Context) error { return g.callThroughSplit(ctx, l, got) })
		return verify(ctx, err, l.agreed)
	})
	if err != nil {
		return err
	}
	if g.found.Split = got; max(got.SlowestCall, got.Slowest) > splitBound.Seconds()*1000 {
		return fmt.Errorf("a call took over %v", splitBound)
	}
	return nil
}

// callThroughSplit has players leave and rejoin their rooms, with no retry to hide a failure.
func (g *growth) callThroughSplit(ctx context.Context, l *lobby, got *split) error {
	callers := &population{lobby: &lobby{Cluster: l.Cluster, mayElect: true}, name: "callers"}
	for _, node := range l.Nodes {
		c, err := l.Client(client.Options{Key: l.RootKey, RetryFor: time.Nanosecond}, node)
		if err != nil {
			return err
		}
		defer c.Close()
		callers.clients = append(callers.clients, c)
	}
	if err := callers.grow(ctx, splitCallers*partySize, splitCallers); err != nil {
		return err
	}
	parties, slowest := callers.all(), make([]time.Duration, splitCallers)
	calls := func(ctx context.Context, i int) error {
		player := callers.via(i).As(parties[i].tokens[1])
		for _, call := range []func() error{
			func() error { return leave(ctx, player, parties[i].room) },
			func() error { return join(ctx, player, parties[i].room) },
			func() error { return callers.heartbeat(ctx, i, parties[i:i+1], inRoom) },
		} {
			began := time.Now()
			if err := call(); err != nil {
				return err
			}
			slowest[i] = max(slowest[i], time.Since(began))
		}
		return nil
	}
	err := during(ctx, splitCallers, splitInterval, calls, func(ctx context.Context) error {
		began := time.Now()
		if err := l.split(ctx, 2*defaultShards); err != nil {
			return err
		}
		got.Took = time.Since(began).Seconds()
		pause(ctx, g.lease) // Meanwhile the children save their rows, and leaders move.
		players := g.large + g.living + splitCallers*partySize
		return l.counts(ctx, players, players/partySize)
	})
	got.SlowestCall = slices.Max(slowest).Seconds() * 1000
	return err
}

func (l *lobby) split(ctx context.Context, shards int) error {
	if _, err := l.Admin.Nodes().SplitShards(ctx, &lobbyv1.SplitShardsRequest{Shards: int32(shards)}); err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) error {
		status, err := l.Status(ctx)
		if err == nil && (len(status.Shards) != shards || status.Split != nil) {
			return fmt.Errorf("the split has not finished: %s", status.UnsettledReason)
		}
		return err
	})
}
