// Package idle has bulk work, such as hashing and copying a build, give way to all else that
// the machine is doing. It is part of lobbynode's implementation, not its public API.
//
// A call passes through many threads, and once no core is idle it queues for one at each. So
// bulk work goes in small steps, and before each it waits while threads are queuing, whichever
// process they are in. The kernel's idle priority would not do: it can starve a thread, and
// one that holds a processor or a lock of Go's then stops its whole process.
package idle

import (
	"context"
	"time"
)

const (
	// leastRate is the bytes a second that go however busy the machine is.
	leastRate = 16e6
	// lookEvery is how often a step that waits looks again.
	lookEvery = time.Millisecond
)

// A Pacer paces one stream of work, and is safe for concurrent use. A nil one never waits.
type Pacer struct {
	busy func() bool
	// turn is held by the one step that is looking, and guards due.
	turn chan struct{}
	// due is when the last step would have gone at the latest, or when it found the machine idle.
	due time.Time
}

// NewPacer returns one that follows this machine. Only Linux says how busy it is, and
// elsewhere nothing waits.
func NewPacer() *Pacer { return newPacer(machineIsBusy) }

func newPacer(busy func() bool) *Pacer { return &Pacer{busy: busy, turn: make(chan struct{}, 1)} }

// Wait returns when a step of some bytes may go, or with the cause of the context's end.
func (p *Pacer) Wait(ctx context.Context, bytes int) error {
	if p == nil {
		return nil
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if p.due = p.due.Add(time.Duration(bytes) * time.Second / leastRate); time.Until(p.due) < 0 {
		p.due = time.Now()
	}
	for time.Until(p.due) >= lookEvery {
		if !p.busy() {
			p.due = time.Now()
			break
		}
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
