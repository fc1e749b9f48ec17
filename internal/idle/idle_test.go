package idle

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func always() bool { return true }

// work has four goroutines share a second's worth of steps at the least rate, and returns how long they took.
func work(t *testing.T, p *Pacer, step int) time.Duration {
	began := time.Now()
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for range leastRate / 4 / step {
				if err := p.Wait(t.Context(), step); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	return time.Since(began)
}

func TestABusyMachineGivesTheLeastRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, step := range []int{1000, 100_000} {
			if took := work(t, newPacer(always), step); math.Abs(took.Seconds()-1) > 0.01 {
				t.Errorf("steps of %d bytes took %v", step, took)
			}
		}
	})
}

func TestWorkGoesAsSoonAsTheMachineIsIdleAndOwesNothingAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const spell = 100 * time.Millisecond
		busyUntil := time.Now().Add(spell)
		p := newPacer(func() bool { return time.Now().Before(busyUntil) })
		for range 2 {
			if took := work(t, p, 100_000); took != spell {
				t.Errorf("with the machine busy for %v, it took %v", spell, took)
			}
			busyUntil = time.Now().Add(spell)
		}
		if took := work(t, nil, 100_000); took != 0 {
			t.Errorf("with no pacer, it took %v", took)
		}
	})
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, cause := newPacer(always), errors.New("the store is full")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Millisecond, cause)
		defer cancel()
		if first, second := p.Wait(ctx, 1<<20), p.Wait(ctx, 1<<20); first != nil || !errors.Is(second, cause) {
			t.Errorf("Wait = %v, and then %v", first, second)
		}
	})
}

func TestReadingTheMachine(t *testing.T) {
	for line, want := range map[string]int{"0.20 0.18 0.12 13/80 11206\n": 13, "0.00 0.00 0.00 0/0 0\n": 0, "": 0, "no such thing": 0} {
		if got := runnable(line); got != want {
			t.Errorf("%q has %d runnable threads, want %d", line, got, want)
		}
	}
	if loadavg, cores := machine(); runtime.GOOS == "linux" && (loadavg == nil || cores == 0) {
		t.Errorf("Linux has %d cores, and the file %v", cores, loadavg)
	}
}
