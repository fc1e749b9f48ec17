package main

import (
	"cmp"
	"context"
	"log"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A schedule begins n tasks at a steady rate, whether or not the earlier ones have ended.
type schedule struct {
	label    string
	n        int
	interval time.Duration
}

// run gives the servers' CPU for each task, in milliseconds, from the first's start to the last's end.
func (s schedule) run(ctx context.Context, sys servers, task func(ctx context.Context, i int) error) (figure, error) {
	saved := profile(ctx, sys, s.label, time.Duration(s.n)*s.interval)
	times := make([]time.Duration, s.n)
	before, errBefore := readCPU(sys)
	began := time.Now()
	all, running := errgroup.WithContext(ctx)
	for i := 0; i < s.n && running.Err() == nil; i++ {
		due := began.Add(time.Duration(i) * s.interval)
		pause(running, time.Until(due))
		all.Go(func() error {
			err := task(running, i)
			times[i] = time.Since(due)
			return err
		})
	}
	err := all.Wait()
	after, errAfter := readCPU(sys)
	if err := cmp.Or(err, ctx.Err(), errBefore, errAfter, saved()); err != nil {
		return figure{}, err
	}
	slices.Sort(times)
	nodes, driver := (after.nodes-before.nodes)/float64(s.n), (after.driver-before.driver)/float64(s.n)
	got := figure{Value: nodes * 1e3, How: s.label, P50: percentile(times, 50), P99: percentile(times, 99), NodeCPU: nodes * 1e6, DriverCPU: driver * 1e6}
	log.Printf("  %s: %.2f ms of CPU each, p50 %.1f ms, p99 %.1f ms", s.label, got.Value, got.P50, got.P99)
	return got, nil
}

// busyCores is how many the servers keep busy, together, over the time to come.
func busyCores(ctx context.Context, sys servers, label string, d time.Duration) (float64, error) {
	saved := profile(ctx, sys, label, d)
	began := time.Now()
	before, errBefore := readCPU(sys)
	pause(ctx, d)
	after, errAfter := readCPU(sys)
	cores := (after.nodes - before.nodes) / time.Since(began).Seconds()
	return cores, cmp.Or(ctx.Err(), errBefore, errAfter, saved())
}
