package webhook

import (
	"context"
	"sync"
	"time"
)

const (
	minDelay = 250 * time.Millisecond
	maxDelay = 30 * time.Second
	// tolerance is how many failures in a row are put down to the matches. More
	// than that, and the endpoint counts as down.
	tolerance = 8
)

// backoff doubles from minDelay to maxDelay.
func backoff(n int) time.Duration { return min(minDelay<<min(n, 16), maxDelay) }

// A pace spaces requests out while an endpoint is down, however many are owed.
type pace struct {
	mu        sync.Mutex
	failures  int
	recovered chan struct{} // closed by the next success
}

func newPace() *pace { return &pace{recovered: make(chan struct{})} }

func (p *pace) record(success bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !success:
		p.failures++
	case p.failures > 0:
		close(p.recovered)
		p.failures, p.recovered = 0, make(chan struct{})
	}
}

// wait holds back a lane whose previous request began at last. It reports
// whether ctx is still live.
func (p *pace) wait(ctx context.Context, last time.Time) bool {
	p.mu.Lock()
	failures, recovered := p.failures, p.recovered
	p.mu.Unlock()
	if failures < tolerance {
		return ctx.Err() == nil
	}
	return sleep(ctx, time.Until(last.Add(backoff(failures-tolerance))), recovered)
}

// sleep waits for d or a signal, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
