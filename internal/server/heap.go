package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/lobbynode/lobbynode/transport/cadence"
)

// Go collects when the heap has doubled. That is too often while a node holds little,
// as calls make garbage at the same rate, and wastes memory once it holds much.
const (
	leastHeadroom   = 80 << 20
	headroomPercent = 50
)

// paceCollections keeps the collector's headroom within those bounds until ctx ends,
// unless GOGC is set. It affects the whole process.
func paceCollections(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	// The percentage is of these two together.
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	for last := 0; ; {
		metrics.Read(samples)
		if percent := gcPercent(samples[0].Value.Uint64() + samples[1].Value.Uint64()); percent != last {
			debug.SetGCPercent(percent)
			last = percent
		}
		select {
		case <-cadence.Next(250 * time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
}

// gcPercent is capped, because the heap can grow a lot before the next reading.
func gcPercent(live uint64) int {
	return min(max(int(100*leastHeadroom/max(live, 1)), headroomPercent), 400)
}
