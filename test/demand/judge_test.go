package demand

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

var judge = flag.Bool("judge", false, "print the table of docs/performance.md, and redraw its chart")

func TestAutoServesADayWarmOnHalfTheIdleTime(t *testing.T) {
	trial := newTrial(days()[0], 0.5, time.Minute, 101)
	auto := trial.auto(nil)
	fixed, _ := trial.bestFixed(auto.cold)
	buffer := trial.bestPercentage(auto.cold)
	if auto.warm() < 99 || 2*auto.idle > fixed.idle || auto.idle >= buffer.idle {
		t.Errorf("%.2f%% started warm, with %.0f idle hours against a fixed pool's %.0f and a percentage's %.0f",
			auto.warm(), auto.idle.Hours(), fixed.idle.Hours(), buffer.idle.Hours())
	}
}

func TestJudging(t *testing.T) {
	if !*judge {
		t.Skip("needs -judge")
	}
	fmt.Println("| Demand | Peak | Start-up | Warm | Idle hours | Of fixed | Bound | Bound at 99% | Of fixed, moved | Of percentage |")
	for _, s := range slices.Concat(days(), surges()) {
		t.Run(s.name, func(t *testing.T) {
			for _, peak := range []float64{0.05, 0.5, 3} {
				for _, startup := range []time.Duration{5 * time.Second, time.Minute} {
					name, c := fmt.Sprintf("%s | %.0f | %.0f s", s.name, 60*peak, startup.Seconds()), compare(s, peak, startup, 101, 102, 103)
					bounds := "- | -"
					if s.length == day {
						bounds = fmt.Sprintf("%.2f | %.2f", c.bound, c.boundAt99)
						t.Logf("the worst day is %.2f%% warm; of fixed %.3f, and %.3f with the start-ups of unused servers", c.worst, c.ofFixed, c.withUnused)
						if miss := c.miss(); miss != "" {
							t.Errorf("%s: %s", name, miss)
						}
					}
					fmt.Printf("| %s | %.2f%% | %.0f | %.2f | %s | %s | %s |\n", name, c.warm, c.idleHours, c.ofFixed, bounds,
						cell(c.ofMoved, c.movedFails), cell(c.ofPercentage, c.percentageFails))
				}
			}
		})
	}
	t.Run("Chart", func(t *testing.T) {
		if err := os.WriteFile("../../docs/images/pools.svg", chart(0.5, time.Minute, 101), 0o644); err != nil { //nolint:gosec // It is a page of the manual.
			t.Fatal(err)
		}
	})
}

// A comparison is of "auto" with its rivals, over several seeds.
type comparison struct {
	// warm is a percentage of all the seeds' matches, and worst of one seed's.
	warm, worst, idleHours                     float64
	ofFixed, withUnused, ofMoved, ofPercentage float64
	// The bounds are shares of a fixed pool's idle time: with as many matches cold as under
	// "auto", and with one in a hundred.
	bound, boundAt99 float64
	// A rival fails if, for some seed, none of its settings does as well.
	movedFails, percentageFails bool
}

func cell(ratio float64, rivalFails bool) string {
	if rivalFails {
		return "None"
	}
	return fmt.Sprintf("%.2f", ratio)
}

// miss says how a day falls short of the target, if it does. Half of a fixed pool's idle time is
// asked for wherever the bound allows it.
func (c comparison) miss() string {
	switch bound := min(c.bound, c.boundAt99); {
	case c.worst < 99:
		return fmt.Sprintf("only %.2f%% of one day's matches started warm", c.worst)
	case c.ofPercentage >= 1:
		return fmt.Sprintf("%.2f of the best percentage's idle time", c.ofPercentage)
	case c.ofFixed > 0.5 && bound <= 0.5:
		return fmt.Sprintf("%.4f of the best fixed pool's idle time, where %.3f is possible", c.ofFixed, bound)
	}
	return ""
}

// compare gives each rival its best setting for each seed, with hindsight.
func compare(s scenario, peak float64, startup time.Duration, seeds ...uint64) comparison {
	var auto, fixed, fixedAt99, moved, buffer score
	var bound, boundAt99 time.Duration
	var movedFails, percentageFails bool
	worst := 100.0
	for _, seed := range seeds {
		trial := newTrial(s, peak, startup, seed)
		a := trial.auto(nil)
		f, _ := trial.bestFixed(a.cold)
		f99, _ := trial.bestFixed(a.matches / 100)
		b, _ := trial.bound(a.cold)
		b99, _ := trial.bound(a.matches / 100)
		auto, worst = auto.plus(a), min(worst, a.warm())
		fixed, fixedAt99, bound, boundAt99 = fixed.plus(f), fixedAt99.plus(f99), bound+b, boundAt99+b99
		m, p := trial.bestShared(a.cold), trial.bestPercentage(a.cold)
		moved, buffer = moved.plus(m), buffer.plus(p)
		movedFails, percentageFails = movedFails || m.cold > a.cold, percentageFails || p.cold > a.cold
	}
	of := func(idle time.Duration, rival score) float64 { return idle.Hours() / rival.idle.Hours() }
	return comparison{
		warm: auto.warm(), worst: worst, idleHours: auto.idle.Hours() / float64(len(seeds)),
		ofFixed: of(auto.idle, fixed), withUnused: of(auto.idle+auto.unused, fixed), ofMoved: of(auto.idle, moved), ofPercentage: of(auto.idle, buffer),
		bound: of(bound, fixed), boundAt99: of(boundAt99, fixedAt99), movedFails: movedFails, percentageFails: percentageFails,
	}
}
