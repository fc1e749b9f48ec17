package shard

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	dto "github.com/prometheus/client_model/go"

	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/shard/tally"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

// counted counts the writes to the connections that a replica dials.
type counted struct {
	Network
	writes *atomic.Int64
}

type countedConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c counted) Dial(node string) (net.Conn, error) {
	conn, err := c.Network.Dial(node)
	return countedConn{conn, c.writes}, err
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// carryBeats does what package pulse does between nodes.
func carryBeats(t *testing.T, replicas []member) {
	var carrying sync.WaitGroup
	t.Cleanup(carrying.Wait)
	carrying.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(cadence.Beat / 4) {
			for _, from := range replicas {
				beat, others := from.Beat()
				for _, to := range replicas {
					if !from.muted.Load() && slices.Contains(others, to.cfg.Node) {
						to.Hear(beat)
					}
				}
			}
		}
	})
}

func setTimeout(replicas []member, d time.Duration) {
	for _, r := range replicas {
		r.timeout.Store(int64(d))
	}
}

func openThree(t *testing.T) []member {
	t.Parallel()
	return openShard(t, func(err error) { t.Error(err) }, "a", "b", "c")
}

// stall holds up the replicas' writes until the function that it returns is called.
func stall(t *testing.T, replicas ...member) (release func()) {
	for _, r := range replicas {
		r.writes.Lock()
	}
	release = sync.OnceFunc(func() {
		for _, r := range replicas {
			r.writes.Unlock()
		}
	})
	t.Cleanup(release)
	return release
}

func (m member) add(t *testing.T) <-chan error {
	answered := make(chan error, 1)
	go func() {
		_, err := m.Call(t.Context(), tally.Call(here, &tally.Add{}))
		answered <- err
	}()
	return answered
}

func anyLeads(replicas []member) bool {
	return slices.ContainsFunc(replicas, func(r member) bool { return r.Status().Leading })
}

func awaitSilence(t *testing.T, leader member) {
	t.Helper()
	eventually(t, "a whole timeout with no message", func() bool {
		before := leader.sent.Load()
		time.Sleep(nodes.DefaultElectionTimeout)
		return leader.sent.Load() == before
	})
}

func TestIdleShardIsSilentWhileBeatsFlow(t *testing.T) {
	replicas := openThree(t)
	leader, term := replicas[0], replicas[0].raft.CurrentTerm()
	awaitSilence(t, leader)

	must(t, leader.write(t.Context())) // An empty entry leaves no deadline.
	for _, r := range replicas {
		eventually(t, "a follower to learn of the commit", func() bool { return r.Status().Applied == leader.Status().Applied })
	}
	awaitSilence(t, leader)

	// As with a release that sends none, Raft's own heartbeats take over.
	before := leader.sent.Load()
	leader.muted.Store(true)
	eventually(t, "heartbeats", func() bool { return leader.sent.Load() > before+20 })
	leader.muted.Store(false)
	awaitSilence(t, leader)
	if now := leader.raft.CurrentTerm(); now != term || !leader.Status().Leading {
		t.Errorf("the term went from %d to %d", term, now)
	}

	must(t, leader.HandOver(t.Context(), replicas[1].cfg.Node))
	eventually(t, "the successor to lead", func() bool { return replicas[1].Status().Leading })
	var handovers dto.Metric
	must(t, leader.metrics.handovers.Write(&handovers))
	if n := handovers.GetCounter().GetValue(); n != 1 {
		t.Errorf("%v handovers were counted", n)
	}
}

func TestStallOfEveryDiskCausesNoElection(t *testing.T) {
	replicas := openThree(t)
	leader, term := replicas[0], replicas[0].raft.CurrentTerm()
	setTimeout(replicas, nodes.DefaultElectionTimeout)
	release := stall(t, replicas...)
	answered := leader.add(t)
	for _, r := range replicas {
		eventually(t, "a write to outlast three timeouts", func() bool { return r.disk.Latency() > 3*nodes.DefaultElectionTimeout })
	}
	setTimeout(replicas, nodes.MaxElectionTimeout) // The real disks need not finish together.
	release()
	must(t, <-answered)
	if now := leader.raft.CurrentTerm(); now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}

func TestLeaderWhoseDiskAloneStallsIsReplacedAfterTheTimeout(t *testing.T) {
	replicas := openThree(t)
	setTimeout(replicas, time.Hour)
	leader := replicas[0]
	stall(t, leader)
	answered := leader.add(t)
	eventually(t, "a write to outlast the default timeout", func() bool { return leader.disk.Latency() > 2*nodes.DefaultElectionTimeout })
	if !leader.Status().Leading || anyLeads(replicas[1:]) {
		t.Fatal("the leader was replaced before its timeout")
	}

	setTimeout(replicas, nodes.DefaultElectionTimeout)
	says(t, <-answered, ErrTermEnded.Error())
	eventually(t, "a successor", func() bool { return anyLeads(replicas[1:]) })
	eventually(t, "the stalled replica to hear of it", func() bool {
		named := leader.network.peers.leader(leader.raft.CurrentTerm(), leader.Leader())
		return named != "" && named != leader.cfg.Node
	})
}

func TestLeaderThatHearsNobodyStepsDown(t *testing.T) {
	replicas := openThree(t)
	awaitSilence(t, replicas[0])
	setTimeout(replicas, nodes.DefaultElectionTimeout)
	for _, follower := range replicas[1:] {
		must(t, follower.Close())
	}
	eventually(t, "the leader to step down", func() bool { return replicas[0].raft.State() != raft.Leader })
}

func TestElectionIsWonThoughEveryWriteOutlastsItsShareOfTheTimeout(t *testing.T) {
	replicas := openThree(t)
	for _, r := range replicas {
		r.writes.slowBy(nodes.DefaultElectionTimeout * 4 / 5)
	}
	setTimeout(replicas, nodes.DefaultElectionTimeout)
	must(t, replicas[0].Close())
	eventually(t, "a successor", func() bool { return anyLeads(replicas[1:]) })
}

// A node waits for its requests before it closes its replicas, and by then no timekeeper runs.
func TestAReplicaThatIsStoppingKeepsNobodyWaitingForACommit(t *testing.T) {
	replicas := openThree(t)
	leader, last := replicas[0], replicas[0].raft.LastIndex()
	stall(t, replicas[1:]...)
	var returned atomic.Bool
	go func() {
		defer returned.Store(true)
		_, _ = leader.Reshape(t.Context(), leader.raft.CurrentTerm(), []string{"a", "b", "c"})
	}()
	eventually(t, "an entry that cannot commit", func() bool { return leader.raft.LastIndex() > last })
	leader.cancel()
	eventually(t, "the caller to be let go", returned.Load)
}
