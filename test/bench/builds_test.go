//go:build bench && linux

package bench_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/test/rig"
)

var (
	nodeFlags = flag.String("node-flags", "", "more flags for TestBuilds's nodes, such as --store-rate 50")
	noRsync   = flag.Bool("no-rsync", false, "have TestBuilds leave out rsync, and so not judge the time")
	noChange  = flag.Bool("no-change", false, "have TestBuilds stop after the first push")
	apart     = flag.Bool("apart", false, "give TestBuilds's push and agents only the CPU that the nodes leave, as if they were on other machines")
)

// elsewhere goes before the commands that would not share a machine with a node.
func elsewhere() []string {
	if *apart {
		return []string{"chrt", "--idle", "0"}
	}
	return nil
}

// Players and their rooms outlast the test, with no heartbeats.
const patientLobby = `
[lobby]
lease_ttl    = "30m"
wait_timeout = "30m"
`

const buildsGame = patientLobby + `
[fleet.private]
build     = %[1]q
command   = ["server"]
transport = "tcp"

[fleet.shared]
build     = %[1]q
command   = ["server"]
transport = "tcp"
workdir   = "program"

[mode.private]
fleets    = ["private"]
team_size = 1

[mode.shared]
fleets    = ["shared"]
team_size = 1
`

// TestBuilds sends a 500 MB build to three agents, as docs/performance.md describes.
func TestBuilds(t *testing.T) {
	agents := slices.Repeat([]rig.Spec{{Prefix: elsewhere(), Flags: []string{"--allow-builds"}}}, hosts)
	nodes := slices.Repeat([]rig.Spec{{Flags: strings.Fields(*nodeFlags)}}, 3)
	c := rig.New(t, rig.Config{Binaries: bin, Nodes: nodes, Agents: agents, Shards: 4, Game: patientLobby})
	_, err := c.WaitSettled(rig.Context(t))
	must(t, err)
	build := t.TempDir()
	size := makeBuild(t, build)
	joins := newJoins(t, c)
	judge := func(what string, got, most float64, unit string) {
		t.Helper()
		if t.Logf("%-52s %8.2f %-2s (at most %.2f)", what, got, unit, most); got > most {
			t.Fail()
		}
	}

	// Joins go on during each way of copying, so that all have the same cores to spare.
	measure := func(what string, do func()) (seconds, p99 float64) {
		syscall.Sync()
		var took latencies
		times := joins.during(func() { _ = took.time(func() error { do(); return nil }) })
		t.Logf("%-14s %5.2f s, with %4d joins: p50 %5.1f ms, p99 %5.1f ms", what, took[0].Seconds(), len(times), times.millis(50), times.millis(99))
		return took[0].Seconds(), times.millis(99)
	}
	_, idleP99 := measure("idle", func() { time.Sleep(10 * time.Second) })
	timeRsync := func(what string, r rsync) float64 {
		seconds, _ := measure(what, func() { r.copy(t, build) })
		must(t, os.RemoveAll(r.dir))
		return seconds
	}
	var daemonTime, sshTime float64
	if !*noRsync {
		daemonTime, sshTime = timeRsync("rsync daemon", rsyncDaemon(t, c)), timeRsync("rsync over ssh", rsyncOverSSH(t, c))
	}

	terms, usage := electionsOf(t, c), watchUsage(t, c.Processes())
	var push *os.ProcessState
	pushTime, pushP99 := measure("lobbynode", func() { push = deliver(t, c, build, "first") })
	if !*noRsync {
		judge("Time, as a multiple of rsync's over ssh", pushTime/sshTime, 2, "")
		t.Logf("%-52s %8.2f", "Time, as a multiple of the rsync daemon's", pushTime/daemonTime)
	}
	judge("A join's p99, as a multiple of the idle one", pushP99/idleP99, 2, "")
	t.Logf("CPU seconds: push %.2f%s", (push.UserTime() + push.SystemTime()).Seconds(), usage.cpu())
	judge("Peak memory of the push", float64(push.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, 100, "MB")
	if *noChange {
		return
	}

	t.Logf("%d bytes of %d change", change(t, build, size/100), size)
	before, relay := fetched(t, c), startCounter(t, c.Nodes[0])
	measure("the change", func() { deliver(t, c, build, "second", "--servers", relay.url) })
	judge("Sent by the push, after the change", 100*float64(relay.bytes.Load())/float64(size), 5, "%")
	for i, total := range fetched(t, c) {
		judge("Fetched by "+c.Agents[i].Name+", after the change", 100*(total-before[i])/float64(size), 5, "%")
	}
	judge("Most that a node's or an agent's memory grew", usage.growth()/1e6, 100, "MB")
	judge("Elections", float64(electionsOf(t, c)-terms), 0, "")

	private, shared := startTimes(t, c)
	t.Logf("A cold start's p50 and p99: private %.1f and %.1f ms, shared %.1f and %.1f ms", private.millis(50), private.millis(99), shared.millis(50), shared.millis(99))
	judge("What a private directory adds to the median start", private.millis(50)-shared.millis(50), 100, "ms")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deliver pushes a build and applies it, and returns once the cluster says that every host has it.
func deliver(t *testing.T, c *rig.Cluster, dir, name string, flags ...string) *os.ProcessState {
	ctx, began := t.Context(), time.Now()
	plain := c.Command(ctx, append([]string{"builds", "push", dir, "--name", name}, flags...)...)
	line := append(elsewhere(), plain.Args...)
	push := exec.CommandContext(ctx, line[0], line[1:]...)
	push.Env = plain.Env
	if out, err := push.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Logf("The push alone took %.2f s", time.Since(began).Seconds())
	must(t, c.Apply(ctx, fmt.Sprintf(buildsGame, name)))
	rig.Eventually(t, func() error {
		list, err := c.Admin.Fleets().ListFleets(ctx, &lobbyv1.ListFleetsRequest{})
		for _, f := range list.GetFleets() {
			if f.BuildName != name || int(f.HostsWithBuild) < len(c.Agents) {
				return fmt.Errorf("the fleet is %v", f)
			}
		}
		return err
	})
	return push.ProcessState
}

func electionsOf(t *testing.T, c *rig.Cluster) uint64 {
	elections, err := c.Elections(rig.Context(t))
	must(t, err)
	return elections
}

func fetched(t *testing.T, c *rig.Cluster) (bytes []float64) {
	for _, a := range c.Agents {
		m, err := rig.Scrape(t.Context(), a.OpsURL)
		must(t, err)
		bytes = append(bytes, m.Sum("lobbynode_build_fetched_bytes_total"))
	}
	return bytes
}

// startTimes times cold starts, one at a time, with a private directory and without.
func startTimes(t *testing.T, c *rig.Cluster) (private, shared latencies) {
	for range 30 {
		for mode, times := range map[string]*latencies{"private": &private, "shared": &shared} {
			var got *lobbyv1.AllocateInstanceResponse
			must(t, times.time(func() (err error) {
				got, err = c.Admin.Instances().AllocateInstance(t.Context(), &lobbyv1.AllocateInstanceRequest{Mode: mode})
				return err
			}))
			_, err := c.Admin.Instances().StopInstance(t.Context(), &lobbyv1.StopInstanceRequest{InstanceId: got.Instance.Id})
			must(t, err)
			waitForPool(t, c)
		}
	}
	return private, shared
}
