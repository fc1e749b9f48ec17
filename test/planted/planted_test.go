//go:build planted

package planted

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A bug is a patch in testdata, and the checker that must catch it.
type bug struct {
	patch   string
	harness harness
	checker string
}

// A harness is a way to look for bugs.
type harness struct {
	name string
	// command runs in the repository's root. The overlay is in GOFLAGS, so it also
	// reaches any binary that the command builds.
	command []string
	// verdict matches a failure in the output. Its groups are the checker's name
	// and what it found.
	verdict *regexp.Regexp
}

var sim = harness{
	name:    "sim",
	command: []string{"go", "test", "-count=1", "-vet=off", "./test/sim", "-run", "TestSeeds", "-failures", "10"},
	verdict: regexp.MustCompile(`checker (\S+) failed: (.*)`),
}

// splits has the engine alone pass messages through overlapping splits.
var splits = harness{
	name:    "the engine's test of splits",
	command: []string{"go", "test", "-count=1", "-vet=off", "./fsm", "-run", "TestMessagesAndBarriersHoldThroughSplits"},
	verdict: sim.verdict,
}

// jepsen makes only the fault that a bug needs.
func jepsen(fault, duration string) harness {
	return harness{
		name:    "jepsen-lite",
		command: []string{"go", "test", "-count=1", "-vet=off", "-tags", "jepsen", "./test/jepsen-lite", "-duration", duration, "-faults", fault},
		verdict: sim.verdict,
	}
}

var bugs = []bug{
	{"cap-off-by-one", sim, "G1/caps"},
	{"old-epoch-accepted", sim, "G2/sessions"},
	{"player-in-two-rooms", sim, "G2/one-room"},
	{"old-connection-kept", sim, "G2/kicks"},
	{"message-lost-at-failover", sim, "G3/references"},
	{"closed-room-kept", sim, "G3/drain"},
	{"deadlines-fire-late", sim, "G3/deadlines"},
	{"leases-renewed-by-election", sim, "G4/leases"},
	{"retry-applied-twice", sim, "G5/retries"},
	{"early-answer-forgotten", sim, "G5/reads"},
	{"token-before-ack", sim, "G6/tickets"},
	{"drain-stops-matches", sim, "G7/survival"},
	{"unheard-seats-time-out", sim, "G7/survival"},
	{"final-outcome-replaced", sim, "G8/outcomes"},
	{"map-order-in-state", sim, "G9/replicas"},
	{"returned-ticket-starts-over", sim, "queues"},
	{"lock-not-pushed", sim, "pushes"},
	{"index-keeps-old-terms", sim, "indexes"},
	{"list-keeps-a-place", sim, "lists"},
	{"child-has-no-answers", sim, "G5/retries"},
	{"old-delivery-applied", sim, "G5/answered"},
	{"child-overtakes-its-parent", splits, "order"},
	{"barrier-skips-child", splits, "barriers"},
	{"read-by-deposed-leader", jepsen("isolate-leader", "25s"), "sessions"},
	{"log-not-synced", jepsen("power-cut-all", "1s"), "durability"},
	{"result-not-synced", jepsen("agent-power-cut", "1s"), "outcomes"},
}

func TestEveryPlantedBugIsCaught(t *testing.T) {
	root, err := filepath.Abs("../..")
	must(t, err)
	for _, b := range bugs {
		t.Run(b.patch, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), b.harness.command[0], b.harness.command[1:]...)
			cmd.Dir = root
			cmd.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+overlay(t, root, b.patch))
			out, err := cmd.CombinedOutput()
			if err == nil {
				t.Fatalf("missed: %s passed with the bug in", b.harness.name)
			}
			for _, found := range b.harness.verdict.FindAllStringSubmatch(string(out), -1) {
				if found[1] == b.checker {
					t.Logf("caught by %s, checker %s: %s", b.harness.name, b.checker, found[2])
					return
				}
			}
			t.Fatalf("%s failed, but not in checker %s:\n%s", b.harness.name, b.checker, out)
		})
	}
}

func TestEveryPatchIsInTheTable(t *testing.T) {
	patches, err := filepath.Glob("testdata/*.patch")
	must(t, err)
	listed := map[string]bool{}
	for _, b := range bugs {
		listed[b.patch] = true
	}
	for _, path := range patches {
		if !listed[strings.TrimSuffix(filepath.Base(path), ".patch")] {
			t.Errorf("%s is never planted; add it to bugs", path)
		}
	}
}

var patchedFile = regexp.MustCompile(`(?m)^--- a/(\S+)`)

// overlay applies a patch to copies of its files, and returns the file that has
// the go command build with them.
func overlay(t *testing.T, root, name string) string {
	patch, err := filepath.Abs(filepath.Join("testdata", name+".patch"))
	must(t, err)
	text, err := os.ReadFile(patch)
	must(t, err)

	dir, replace := t.TempDir(), map[string]string{}
	for _, match := range patchedFile.FindAllStringSubmatch(string(text), -1) {
		from, to := filepath.Join(root, match[1]), filepath.Join(dir, match[1])
		source, err := os.ReadFile(from)
		must(t, err)
		must(t, os.MkdirAll(filepath.Dir(to), 0o700))
		must(t, os.WriteFile(to, source, 0o600))
		replace[from] = to
	}
	apply := exec.CommandContext(t.Context(), "git", "apply", patch)
	// Inside a repository, git would take the paths to be from that one's root.
	apply.Dir, apply.Env = dir, append(os.Environ(), "GIT_CEILING_DIRECTORIES="+filepath.Dir(dir))
	if out, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("the patch no longer applies; plant the same bug in today's code: %v\n%s", err, out)
	}

	config, err := json.Marshal(map[string]any{"Replace": replace})
	must(t, err)
	path := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(path, config, 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
