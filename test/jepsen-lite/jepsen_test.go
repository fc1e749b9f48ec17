//go:build jepsen

package jepsen

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/test/jepsen-lite/check"
	"github.com/lobbynode/lobbynode/test/jepsen-lite/network"
	"github.com/lobbynode/lobbynode/test/jepsen-lite/report"
	"github.com/lobbynode/lobbynode/test/rig"
)

var (
	duration = flag.Duration("duration", 2*time.Minute, "how long to make faults; longer if each has not yet had its turn")
	seed     = flag.Uint64("seed", 0, "decides the order of faults and the clients' choices (default random)")
	chosen   = flag.String("faults", "", "kinds of fault to make, separated by commas (default all)")
	outDir   = flag.String("out", "", "directory for the page, the history and the logs (default under bin/jepsen)")
	loopback = flag.Bool("loopback", false, "run as if without root")
)

// overtime bounds all that a run does besides making faults for its duration.
const overtime = 10 * time.Minute

func TestJepsen(t *testing.T) {
	faults, err := choose(*chosen)
	must(t, err)
	if network.Inside() {
		net, err := network.New(slices.Concat(machineNames, agentNames)...)
		must(t, err)
		eachCluster(t, faults, func(ctx context.Context, t *testing.T, cluster string) { execute(ctx, t, cluster, net, faults, nil) })
		return
	}
	prepare(t)
	if why := network.Unavailable(); why != nil || *loopback {
		faults, leftOut := withoutSandbox(faults)
		t.Logf("running on loopback (%v); left out: %v", cmp.Or[any](why, "-loopback"), leftOut)
		eachCluster(t, faults, func(ctx context.Context, t *testing.T, cluster string) {
			execute(ctx, t, cluster, nil, faults, leftOut)
		})
		return
	}
	eachCluster(t, faults, func(ctx context.Context, t *testing.T, _ string) {
		inSandbox(ctx, t, "-duration", duration.String(), "-faults", *chosen)
	})
}

// inSandbox runs a prepared test again, inside one.
func inSandbox(ctx context.Context, t *testing.T, flags ...string) {
	command := []string{os.Args[0], "-test.run", t.Name(), "-test.v", "-seed", fmt.Sprint(*seed), "-out", *outDir}
	sandbox := network.Sandbox(ctx, append(command, flags...)...)
	sandbox.Stdout = t.Output()
	sandbox.Stderr = sandbox.Stdout
	if err := sandbox.Run(); err != nil {
		t.Fatalf("the run in the sandbox failed: %v", err)
	}
}

// sandboxed reports whether a test is in a sandbox. If not, it has run it in one.
func sandboxed(t *testing.T) bool {
	if network.Inside() {
		return true
	}
	if why := network.Unavailable(); why != nil {
		t.Skip(why)
	}
	if out, err := network.Sandbox(t.Context(), os.Args[0], "-test.run", t.Name()).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

// prepare settles the seed and the directory, and builds there, since a sandbox has
// no way to a module proxy.
func prepare(t *testing.T) {
	var err error
	*seed = cmp.Or(*seed, uint64(rand.Uint32()))
	*outDir, err = filepath.Abs(cmp.Or(*outDir, fmt.Sprintf("../../bin/jepsen/%s-%d", time.Now().Format("20060102-150405"), *seed)))
	must(t, err)
	if entries, _ := os.ReadDir(*outDir); len(entries) > 0 {
		t.Fatalf("%s is not empty; give -out a new directory", *outDir)
	}
	bin := filepath.Join(*outDir, "bin")
	_, err = rig.Build(t.Context(), bin, rig.BuildOptions{Tags: []string{"faults"}})
	must(t, err)
	must(t, buildMatcher(t.Context(), bin))
	t.Cleanup(func() {
		if !t.Failed() {
			must(t, os.RemoveAll(bin))
		}
	})
}

// eachCluster tests at once those that are dealt any of the faults.
func eachCluster(t *testing.T, faults []fault, test func(ctx context.Context, t *testing.T, cluster string)) {
	if len(faults) == 0 {
		t.Fatal("none of the chosen faults can be made here")
	}
	for cluster, hand := range deal(faults, random(*seed, "deal", 0)) {
		if len(hand) == 0 {
			continue
		}
		t.Run(cluster, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), *duration+overtime)
			defer cancel()
			test(ctx, t, cluster)
		})
	}
}

// execute makes one cluster's run, judges it and writes it up.
func execute(ctx context.Context, t *testing.T, cluster string, net *network.Network, faults []fault, leftOut []string) {
	replay := fmt.Sprintf("go test -tags jepsen -v -timeout 0 ./test/jepsen-lite -run %s -seed %d -duration %s -faults=%s", t.Name(), *seed, *duration, *chosen)
	t.Log(replay)
	r, err := start(ctx, t, net, filepath.Join(*outDir, cluster), *seed, inZones(net, binariesIn(*outDir)))
	must(t, err)
	defer r.close()

	stopWorkloads := r.startWorkloads()
	r.makeFaults(cluster, faults, *duration)
	stopWorkloads()
	s := settings(*duration)
	if cluster == changing {
		s.Faults /= 2 // Its faults take longer.
	}
	r.judge(s, report.Page{Replay: replay, LeftOut: leftOut})
}

// judge runs the checkers once the clients have stopped, and completes the page.
func (r *run) judge(s check.Settings, page report.Page) {
	t := r.t
	leftovers := r.leftovers()
	if r.readBack(); !r.broken {
		r.awaitWebhooks()
	}

	h := r.rec.History()
	verdicts := append(check.All(h, s), leftovers, r.buildsVerdict(), r.matchers.verdict(), r.processes())
	page.Verdicts, page.History = verdicts, h
	must(t, save(filepath.Join(r.Dir, "history.jsonl"), h.Write))
	must(t, save(filepath.Join(r.Dir, "index.html"), page.Write))
	for _, v := range verdicts {
		if v.Failures == 0 {
			t.Logf("ok  %-11s %s", v.Name, v.Summary)
		}
		for _, problem := range v.Problems {
			t.Errorf("checker %s failed: %s", v.Name, problem)
		}
	}
	t.Logf("see %s", filepath.Join(r.Dir, "index.html"))
}

func save(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return cmp.Or(write(f), f.Close())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
