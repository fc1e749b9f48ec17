package client

import (
	"context"
	"sync"
	"time"
)

// longestLull is the most that a link waits for the node's next ping. It covers a default lease's.
const longestLull = 6 * time.Second

// A hearing is what a link has heard from its node. The node pings at a steady rate, so an idle
// link need not, unless one of those is late.
type hearing struct {
	mu sync.Mutex
	// last is when anything came, and pinged when a ping did. Both start when the link does.
	last, pinged time.Time
	// lull is how long after that the next ping is late.
	lull time.Duration
}

func newHearing() *hearing {
	now := time.Now()
	return &hearing{last: now, pinged: now}
}

func (h *hearing) frame() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last = time.Now()
}

func (h *hearing) ping(context.Context, []byte) (answer bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	h.last, h.pinged, h.lull = now, now, min(now.Sub(h.pinged)+pingAfter/2, longestLull)
	return true
}

// patience returns how much longer the node may be silent before it is pinged.
func (h *hearing) patience(waiting bool) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	left := pingAfter - time.Since(h.last)
	if waiting {
		return left
	}
	return max(left, min(h.lull-time.Since(h.pinged), pingAfter/2)) // A call may be made meanwhile.
}

func (h *hearing) since(t time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.last.Before(t)
}

// await returns once the node has been silent for too long, or ctx has ended. It calls ping to give
// the node a last chance. While waiting reports true, the node's own pings are too slow to rely on.
func (h *hearing) await(ctx context.Context, waiting func() bool, ping func()) {
	for ctx.Err() == nil {
		if left := h.patience(waiting()); left > 0 {
			sleep(ctx, left)
			continue
		}
		asked := time.Now()
		ping()
		if sleep(ctx, pingAfter); !h.since(asked) {
			return
		}
	}
}
