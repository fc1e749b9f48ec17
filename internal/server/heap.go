package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"

	"github.com/lobbynode/lobbynode/transport/cadence"
)

// Go collects when the heap has doubled. That is too often while a node holds little,
// as calls make garbage at the same rate, and wastes memory once it holds much.
const (
	leastHeadroom   = 80 << 20
	headroomPercent = 50

	// A node is quiet once it has made less than quietBytes of garbage in each of quietReadings.
	// It then has little use for headroom.
	heapReadingGap = 2 * cadence.Beat
	quietBytes     = 512 << 10
	quietReadings  = 8
	quietHeadroom  = 16 << 20
	// Memory goes back to the system only after this many collections' worth of garbage, so
	// that a node which works in bursts collects little more than a steady one.
	collectionsPerRelease = 4
)

// paceCollections keeps the collector's headroom within those bounds until ctx ends,
// unless GOGC is set. It affects the whole process.
func paceCollections(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	// The percentage is of the first two together.
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var pacer heapPacer
	for last := 0; ; {
		metrics.Read(samples)
		percent, release := pacer.read(samples[0].Value.Uint64()+samples[1].Value.Uint64(), samples[2].Value.Uint64())
		if percent != last {
			debug.SetGCPercent(percent)
			last = percent
		}
		if release {
			debug.FreeOSMemory() // Go would keep it for minutes.
		}
		select {
		case <-cadence.Next(heapReadingGap):
		case <-ctx.Done():
			return
		}
	}
}

// A heapPacer follows the bytes that the process has allocated in all.
type heapPacer struct {
	allocated, releasedAt uint64
	quietFor              int
}

// read returns the collector's percentage, and whether to give back what a busy spell has left.
func (p *heapPacer) read(live, allocated uint64) (percent int, release bool) {
	if p.quietFor++; allocated-p.allocated >= quietBytes {
		p.quietFor = 0
	}
	p.allocated = allocated
	if p.quietFor < quietReadings {
		return gcPercent(live, leastHeadroom), false
	}
	if release = allocated-p.releasedAt >= collectionsPerRelease*max(leastHeadroom, live*headroomPercent/100); release {
		p.releasedAt = allocated
	}
	return gcPercent(live, quietHeadroom), release
}

// gcPercent is capped, because the heap can grow a lot before the next reading.
func gcPercent(live, headroom uint64) int {
	return min(max(int(100*headroom/max(live, 1)), headroomPercent), 400)
}
