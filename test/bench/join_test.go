//go:build bench

package bench_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
)

const (
	callers = 256
	rooms   = 256
	period  = 10 * time.Second
)

// BenchmarkJoin has each caller join a random room and leave it, over and over.
func BenchmarkJoin(b *testing.B) {
	ctx, c := b.Context(), start(b, 0, "[lobby]\nlease_ttl = '10m'\nwait_timeout = '0s'")
	var entries, players []*client.Client
	for _, node := range c.Nodes {
		entry, err := c.Client(client.Options{Key: c.RootKey}, node)
		if err != nil {
			b.Fatal(err)
		}
		entries = append(entries, entry)
	}
	var ids []string
	for i := range rooms {
		created, err := login(b, c.Admin, fmt.Sprint("owner", i)).Rooms().CreateRoom(ctx, &lobbyv1.CreateRoomRequest{Capacity: 16})
		if err != nil {
			b.Fatal(err)
		}
		ids = append(ids, created.Room.Id)
	}
	for i := range callers {
		players = append(players, login(b, entries[i%len(entries)], fmt.Sprint("player", i)))
	}

	writes, writeRate := saturate(b, players, func(p *client.Client, l *latencies) error {
		return l.time(func() error {
			_, err := p.Sessions().Heartbeat(ctx, &lobbyv1.HeartbeatRequest{})
			return err
		})
	})
	joins, joinRate := saturate(b, players, func(p *client.Client, l *latencies) error {
		id := ids[rand.N(rooms)]
		if err := l.time(func() error {
			_, err := p.Rooms().JoinRoom(ctx, &lobbyv1.JoinRoomRequest{RoomId: id})
			return err
		}); err != nil {
			return err
		}
		_, err := p.Rooms().LeaveRoom(ctx, &lobbyv1.LeaveRoomRequest{RoomId: id})
		return err
	})
	if err := c.WaitAgreed(ctx); err != nil {
		b.Fatal(err)
	}
	writes.report(b, "write")
	joins.report(b, "join")
	b.ReportMetric(writeRate, "writes/s")
	b.ReportMetric(joinRate, "joins/s")
	b.ReportMetric(2*joinRate/writeRate, "join-or-leave/write-rate")
}

// saturate repeats a job with every player at once, and returns its times and rate.
func saturate(b *testing.B, players []*client.Client, job func(*client.Client, *latencies) error) (latencies, float64) {
	began, times := time.Now(), make([]latencies, len(players))
	var all errgroup.Group
	for i, p := range players {
		all.Go(func() (err error) {
			for err == nil && time.Since(began) < period {
				err = job(p, &times[i])
			}
			return err
		})
	}
	if err := all.Wait(); err != nil {
		b.Fatal(err)
	}
	took, merged := time.Since(began), slices.Concat(times...)
	return merged, float64(len(merged)) / took.Seconds()
}
