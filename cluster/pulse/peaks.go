package pulse

import (
	"slices"
	"sync"
	"time"
)

const (
	// Window is how far back [Peaks] remembers.
	Window = 5 * time.Minute
	// span is the time within which slow samples count as one event.
	span = 10 * time.Second
	// recurrences is how many spans must reach a figure before it counts.
	recurrences = 3
)

// Peaks finds how slow something keeps being. One stall, however long, does not show.
// The zero value is ready, and it is safe for concurrent use.
type Peaks struct {
	mu    sync.Mutex
	spans []peak // oldest first
}

type peak struct {
	began time.Time
	worst time.Duration
}

// Add takes a sample.
func (p *Peaks) Add(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.spans); n == 0 || time.Since(p.spans[n-1].began) >= span {
		p.forget()
		p.spans = append(p.spans, peak{began: time.Now()})
	}
	last := &p.spans[len(p.spans)-1]
	last.worst = max(last.worst, d)
}

func (p *Peaks) forget() {
	p.spans = slices.DeleteFunc(p.spans, func(s peak) bool { return time.Since(s.began) > Window })
}

// Recurring returns the most that three separate spans of the window have each
// reached, or zero if there have not been three.
func (p *Peaks) Recurring() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.forget(); len(p.spans) < recurrences {
		return 0
	}
	worst := make([]time.Duration, len(p.spans))
	for i, s := range p.spans {
		worst[i] = s.worst
	}
	slices.Sort(worst)
	return worst[len(worst)-recurrences]
}
