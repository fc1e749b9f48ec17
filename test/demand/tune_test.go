package demand

import (
	"flag"
	"testing"
	"time"
)

var tune = flag.Bool("tune", false, "print how the policy does on the scenarios that it may be tuned on")

func TestTuning(t *testing.T) {
	if !*tune {
		t.Skip("needs -tune")
	}
	const seeds = 4
	for _, s := range tuningScenarios() {
		for _, peak := range []float64{0.05, 0.5, 3} {
			for _, startup := range []time.Duration{5 * time.Second, time.Minute} {
				var auto, fixed score
				worst := 100.0
				for seed := range uint64(seeds) {
					trial := newTrial(s, peak, startup, 1+seed)
					a := trial.auto(nil)
					f, _ := trial.bestFixed(a.cold)
					auto, fixed, worst = auto.plus(a), fixed.plus(f), min(worst, a.warm())
				}
				t.Logf("%-13s at %4v/s, %4v: %.2f%% warm and at worst %.2f%%, idle %.3f of fixed, %.1f writes a minute", s.name, peak, startup,
					auto.warm(), worst, auto.idle.Hours()/fixed.idle.Hours(), float64(auto.writes)/seeds/s.length.Minutes())
			}
		}
	}
}
