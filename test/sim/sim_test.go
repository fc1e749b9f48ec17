package sim

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const fixedSeeds = 200

var (
	seeds = flag.Uint64("seeds", fixedSeeds, "run this many seeds")
	first = flag.Uint64("from", 1, "start at this seed")
	only  = flag.Uint64("seed", 0, "replay this seed alone")
	whole = flag.Bool("whole-trace", false, "with -seed, print everything that happened")
)

// maxFailures stops a run early, since more would mostly be the same bug.
const maxFailures = 30

func TestSeeds(t *testing.T) {
	if *only != 0 {
		result := Run(*only)
		if *whole {
			fmt.Fprintln(t.Output(), strings.Join(result.Trace(), "\n"))
		}
		report(t, *only, result)
		return
	}
	reached, entries := runSeeds(t)
	t.Logf("%d seeds, %d entries", *seeds, entries)
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%9d %s", reached[name], name)
	}
}

// runSeeds gives each processor a seed at a time.
func runSeeds(t *testing.T) (reached Coverage, entries int) {
	var (
		taken, failures atomic.Uint64
		mu              sync.Mutex
		workers         sync.WaitGroup
	)
	reached = Coverage{}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= *seeds && failures.Load() < maxFailures; n = taken.Add(1) {
				seed := *first + n - 1
				result := Run(seed)
				mu.Lock()
				if report(t, seed, result); result.Violation != nil {
					failures.Add(1)
				}
				entries += result.Entries
				for name, count := range result.Reached {
					reached[name] += count
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return reached, entries
}

func report(t *testing.T, seed uint64, result Result) {
	if v := result.Violation; v != nil {
		t.Errorf("checker %s failed: %s\nreplay: go test ./test/sim -run TestSeeds -seed %d -whole-trace\n%s",
			v.Checker, v.Message, seed, strings.Join(result.Excerpt(), "\n"))
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(3) {
		a, b := Run(seed), Run(seed)
		if a.Hash != b.Hash || a.Entries != b.Entries || !maps.Equal(a.Reached, b.Reached) {
			t.Errorf("seed %d ran differently the second time", seed)
		}
	}
}
