//go:build bench

package cost

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/test/populate"
	"github.com/lobbynode/lobbynode/test/rig"
)

const (
	// callers is enough for calls to share entries, so that commits do not hide the cost of the rules.
	callers = 16
	rounds  = 5
	// A round ends after its window, or after so many operations.
	roundOps    = 400
	usualWindow = 400 * time.Millisecond
	// aftermath is counted too, for the work that no caller waits for: an agent's report, a
	// message that it causes, and a spare follower's write can each be held for 50 ms.
	aftermath = 150 * time.Millisecond
)

// An op is one unit of work: the ith of its job, in one call or a few.
type op = func(ctx context.Context, i int) error

// A job prepares for up to n operations, which is not measured.
type job func(n int) op

// always is a job that needs no preparation.
func always(do op) job { return func(int) op { return do } }

// A cost is the CPU of the nodes and agents for one operation, made alone or among others.
type cost struct {
	alone, together time.Duration
	// idle is the cores that they use with no calls.
	idle float64
}

// cost takes the median of several rounds, each of which lasts up to the window.
func (l *lobby) cost(window time.Duration, j job) cost {
	var alone, together []time.Duration
	var idle []float64
	for range rounds {
		one, _ := l.round(window, 1, scaled(roundOps)/4+1, j)
		many, rest := l.round(window, callers, scaled(roundOps), j)
		alone, together, idle = append(alone, one), append(together, many), append(idle, rest)
	}
	return cost{median(alone), median(together), median(idle)}
}

// round leaves out what the cluster would have used anyway, such as for hosts' heartbeats.
func (l *lobby) round(window time.Duration, callers, n int, j job) (each time.Duration, idle float64) {
	do := j(n)
	used, took := l.cpu(func() { time.Sleep(window) })
	idle = float64(used) / float64(took)

	var begun, done atomic.Int64
	used, took = l.cpu(func() {
		all, ctx := errgroup.WithContext(l.ctx)
		end := time.Now().Add(window)
		for range callers {
			all.Go(func() error {
				for i := int(begun.Add(1)) - 1; i < n && time.Now().Before(end); i = int(begun.Add(1)) - 1 {
					if err := do(ctx, i); err != nil {
						return err
					}
					done.Add(1)
				}
				return nil
			})
		}
		l.check(all.Wait())
		time.Sleep(aftermath)
	})
	return (used - time.Duration(idle*float64(took))) / time.Duration(max(done.Load(), 1)), idle
}

func (l *lobby) cpu(work func()) (used, took time.Duration) {
	meter := populate.Meter(slices.Clone(l.Nodes))
	for _, a := range l.Agents {
		meter = append(meter, &rig.Node{Process: a.Process})
	}
	before, err := meter.CPU()
	l.check(err)
	began := time.Now()
	work()
	after, err := meter.CPU()
	l.check(err)
	return after - before, time.Since(began)
}

func median[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}
