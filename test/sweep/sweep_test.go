package sweep

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/test/rig"
)

var (
	measuring = flag.Bool("measure", false, "run TestSweep")
	calls     = flag.Int("calls", 7, "how many calls make a figure")
	scale     = flag.Float64("scale", 1, "multiplies every size; past 1.9, some pass their limits")
	anywhere  = flag.Bool("anywhere", false, "measure each entry in every dimension, and not only in its own")
	lobbynode = flag.String("lobbynode", "", "the `program` to measure, in place of a build of this tree")

	chosenMethods    = choice("methods", "methods and commands")
	chosenDimensions = choice("dimensions", "dimensions")
	chosenInterfaces = choice("interfaces", "interfaces")
)

func choice(name, of string) *regexp.Regexp {
	chosen := new(regexp.Regexp)
	flag.TextVar(chosen, name, regexp.MustCompile("."), "only the "+of+" that match this `regexp`")
	return chosen
}

// TestSweep is `make bench-sweep`.
func TestSweep(t *testing.T) {
	if !*measuring {
		t.Skip("run make bench-sweep")
	}
	if *calls < 1 || *scale < 0.1 {
		t.Fatal("-calls must be at least 1, and -scale at least 0.1")
	}
	checkEntries(t)
	bin := build(t)
	var results []*result
	for _, a := range axes {
		chosen := slices.DeleteFunc(entries(), func(e entry) bool {
			return !chosenDimensions.MatchString(a.name) || !chosenMethods.MatchString(e.name) || e.in&a.dimension == 0 && !*anywhere
		})
		if len(chosen) > 0 {
			t.Run(a.name, func(t *testing.T) { results = append(results, sweep(t, bin, a, chosen)...) })
		}
	}
	if len(results) == 0 {
		t.Fatal("nothing was measured; -methods, -dimensions and -interfaces must all match something")
	}
	if err := report(os.Stdout, results); err != nil {
		t.Fatal(err)
	}
}

func sweep(t *testing.T, bin rig.Binaries, a axis, chosen []entry) (results []*result) {
	began, size := time.Now(), int(float64(a.usual)**scale)
	usual, large := newWire(newScene(t, bin)), newWire(newScene(t, bin))
	a.grow(usual.scene, size)
	a.grow(large.scene, 10*size)
	each(t, chosen, func(t *testing.T, e entry, through iface) {
		usual.t, large.t = t, t
		r := compare(usual, large, e, through, *calls)
		r.dimension, results = a.name, append(results, r)
	})
	usual.t, large.t = t, t
	low, high := usual.idle(), large.idle()
	fmt.Printf("%s, %d and %d: %d measures in %.0f s. An idle second takes %s → %s ms, and allocates %s → %s KB\n",
		a.name, size, 10*size, len(results), time.Since(began).Seconds(),
		thousands(low[cpu]), thousands(high[cpu]), thousands(low[allocated]), thousands(high[allocated]))
	return results
}

// each runs a subtest for each entry and chosen interface, so that one failure hides no other.
func each(t *testing.T, entries []entry, do func(*testing.T, entry, iface)) {
	for _, e := range entries {
		for _, through := range e.interfaces() {
			if chosenInterfaces.MatchString(through.name) {
				t.Run(e.name+"/"+through.name, func(t *testing.T) { do(t, e, through) })
			}
		}
	}
}

func build(t *testing.T) rig.Binaries {
	if runtime.GOOS != "linux" {
		t.Skip("the sweep reads /proc")
	}
	bin, err := rig.Build(t.Context(), t.TempDir(), rig.BuildOptions{Prebuilt: *lobbynode})
	if err != nil {
		t.Fatal(err)
	}
	return bin
}

// TestEveryEntryWorks keeps the entries from rotting between sweeps.
func TestEveryEntryWorks(t *testing.T) {
	w := newWire(newScene(t, build(t)))
	for _, a := range axes {
		a.grow(w.scene, few)
	}
	each(t, entries(), func(t *testing.T, e entry, through iface) {
		var got samples
		w.t = t
		if w.sample(e, through, &got); slices.Min(got.calls[0][:]) <= 0 {
			t.Errorf("the call cost %v, so a meter missed it", got.calls[0])
		}
	})
}
