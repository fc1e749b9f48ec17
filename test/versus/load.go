package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
)

// A figure is one run's result. Value is in the job's unit.
type figure struct {
	Value float64 `json:"value"`
	// How says which design and how many callers gave it.
	How string  `json:"how,omitempty"`
	P50 float64 `json:"p50_ms,omitempty"`
	P99 float64 `json:"p99_ms,omitempty"`
	// NodeCPU is that of the servers together, and DriverCPU that of this
	// process, for each success.
	NodeCPU   float64 `json:"node_cpu_us,omitempty"`
	DriverCPU float64 `json:"driver_cpu_us,omitempty"`
}

// A way is a manner of doing a trial's work. Most trials have only the usual one.
type way string

const (
	usual    way = ""
	batched  way = "batched"
	atLeader way = "at the leader"
)

type figures map[way]figure

// A step makes one call for a caller. It returns how many successes that was, and
// whether its time belongs in the percentiles.
type step func(ctx context.Context, caller int) (successes int, timed bool, err error)

// errSpent is how a step says that there is no more work.
var errSpent = errors.New("no work is left")

// best loads a system with each number of callers, and returns the highest rate. A
// load that moves the leader gives no figure, which forgives etcd a crowd that is too
// large for it. Our side's trials fail all the same: see steady.
func (s *settings) best(ctx context.Context, sys system, label string, crowds []int, do step) (best figure, err error) {
	for _, n := range crowds {
		if err := prime(ctx, n, do); err != nil {
			return best, err
		}
		got, err := load{label: label, callers: n, warmUp: s.warmUp, duration: s.duration}.run(ctx, sys, do)
		if errors.Is(err, errElection) && best.Value > 0 {
			log.Printf("  %s ×%d does not count: %v", label, n, err)
		} else if err != nil {
			return best, err
		}
		best = better(best, got)
	}
	return best, nil
}

// prime has all callers make one call at once, which opens whatever streams and
// connections they need, however long that takes.
func prime(ctx context.Context, callers int, do step) error {
	all, ctx := errgroup.WithContext(ctx)
	for caller := range callers {
		all.Go(func() error {
			_, _, err := do(ctx, caller)
			return err
		})
	}
	return all.Wait()
}

func better(a, b figure) figure {
	if b.Value > a.Value {
		return b
	}
	return a
}

// A load is callers who each make their next call as soon as the last is answered.
type load struct {
	label            string
	callers          int
	warmUp, duration time.Duration
}

// run counts the calls that end within the duration. It cuts none short, so the
// outcome of each is known to the check that follows. It fails if a leader changes.
func (l load) run(ctx context.Context, sys servers, do step) (figure, error) {
	var got figure
	if err := steadily(ctx, sys, func() (err error) {
		got, err = l.measure(ctx, sys, do)
		return err
	}); err != nil {
		return figure{}, err
	}
	log.Printf("  %s: %.0f a second, p50 %.1f ms, p99 %.1f ms", got.How, got.Value, got.P50, got.P99)
	return got, nil
}

func (l load) measure(ctx context.Context, sys servers, do step) (figure, error) {
	var successes atomic.Int64
	times := make([][]time.Duration, l.callers)
	from := time.Now().Add(l.warmUp)
	until := from.Add(l.duration)
	all, calling := errgroup.WithContext(ctx)
	for caller := range l.callers {
		all.Go(func() error {
			for began := time.Now(); began.Before(until); {
				n, timed, err := do(calling, caller)
				if errors.Is(err, errSpent) {
					break
				} else if err != nil {
					return err
				}
				ended := time.Now()
				if ended.After(from) && ended.Before(until) {
					if successes.Add(int64(n)); timed {
						times[caller] = append(times[caller], ended.Sub(began))
					}
				}
				began = ended
			}
			return nil
		})
	}
	ended := make(chan error, 1)
	go func() { ended <- all.Wait() }()

	// calling ends early if a caller fails, or once all have run out of work.
	pause(calling, time.Until(from))
	how := fmt.Sprint(l.label, " ×", l.callers)
	saved := profile(ctx, sys, how, l.profiled())
	before, errBefore := readCPU(sys)
	pause(calling, time.Until(until))
	took := min(time.Since(from), l.duration)
	after, errAfter := readCPU(sys)
	if err := cmp.Or(<-ended, errBefore, errAfter, saved()); err != nil {
		return figure{}, err
	}
	sorted, n := slices.Sorted(slices.Values(slices.Concat(times...))), float64(successes.Load())
	if len(sorted) == 0 {
		return figure{}, fmt.Errorf("no call succeeded in %v", l.duration)
	}
	return figure{
		Value: n / took.Seconds(), How: how, P50: percentile(sorted, 50), P99: percentile(sorted, 99),
		NodeCPU: (after.nodes - before.nodes) * 1e6 / n, DriverCPU: (after.driver - before.driver) * 1e6 / n,
	}, nil
}

// profiled is how long a profile lasts. Work that ends by running out has a limit for a duration.
func (l load) profiled() time.Duration {
	if l.duration >= patience {
		return 3 * time.Second
	}
	return l.duration
}

// percentile is in milliseconds.
func percentile(sorted []time.Duration, percent int) float64 {
	return sorted[(len(sorted)*percent+99)/100-1].Seconds() * 1000
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// cpu is the seconds used so far, in user and kernel mode.
type cpu struct{ nodes, driver float64 }

func readCPU(sys servers) (cpu, error) {
	nodes, errNodes := total(sys.pids(), procfs.ProcStat.CPUTime)
	driver, errDriver := total([]int{os.Getpid()}, procfs.ProcStat.CPUTime)
	return cpu{nodes, driver}, cmp.Or(errNodes, errDriver)
}

func total[N int | float64](pids []int, of func(procfs.ProcStat) N) (sum N, err error) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, fmt.Errorf("a server is gone: %w", err)
		}
		stat, err := process.Stat()
		if err != nil {
			return 0, err
		}
		sum += of(stat)
	}
	return sum, nil
}
