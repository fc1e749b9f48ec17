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

// A pace spaces out a lane's requests while they keep failing, however many are owed.
type pace struct {
	mu        sync.Mutex
	failures  int
	recovered chan struct{} // closed by the next reset
	lastStart time.Time     // only wait uses it
}

func (p *pace) fail() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failures++; p.failures == 1 {
		p.recovered = make(chan struct{})
	}
}

func (p *pace) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failures > 0 {
		p.failures = 0
		close(p.recovered)
	}
}

// wait returns when the next request may start, and reports whether ctx is still live.
func (p *pace) wait(ctx context.Context) bool {
	p.mu.Lock()
	failures, recovered := p.failures, p.recovered
	p.mu.Unlock()
	if failures >= tolerance {
		sleep(ctx, time.Until(p.lastStart.Add(backoff(failures-tolerance))), recovered)
	}
	p.lastStart = time.Now()
	return ctx.Err() == nil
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
