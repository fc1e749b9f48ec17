package shard

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/shard/tally"
)

// A writeGate stands before a replica's writes. They wait while it is locked, and fail
// once it has an error.
type writeGate struct {
	sync.Mutex
	err   error
	delay time.Duration
}

func (g *writeGate) pass() error {
	g.Lock()
	defer g.Unlock()
	time.Sleep(g.delay)
	return g.err
}

func (g *writeGate) slowBy(d time.Duration) {
	g.Lock()
	defer g.Unlock()
	g.delay = d
}

func (g *writeGate) failWith(err error) {
	g.Lock()
	defer g.Unlock()
	g.err = err
}

func TestHungDiskStopsTheReplica(t *testing.T) {
	s := newSolo(t, Limits{DiskStall: 2 * time.Second})
	s.writes.Lock()
	s.raft.Apply(nil, 0) // Raft's main loop now waits for the write.
	says(t, <-s.failed, "has hung")
	says(t, s.Close(), "has hung")
	s.writes.Unlock()
	eventually(t, "the write to end", func() bool { return s.disk.Stalled(0) == nil })
}

func TestFailedWriteStopsTheReplica(t *testing.T) {
	s := newSolo(t, Limits{})
	s.writes.failWith(errors.New("no space left"))
	says(t, s.raft.Apply(nil, 0).Error(), "no space left")
	says(t, <-s.failed, "free some space")
}

func TestDamagedLogIsNotOpened(t *testing.T) {
	s := newSolo(t, Limits{})
	must(t, s.raft.Snapshot().Error())
	must(t, s.add(&tally.Add{}))
	must(t, s.Close())
	path := filepath.Join(s.config.Dir, "raft.db")
	whole, err := os.ReadFile(path)
	must(t, err)
	must(t, os.Truncate(path, int64(3*os.Getpagesize())))
	says(t, s.open(), "shard 1: "+path+" is damaged")

	must(t, os.WriteFile(path, whole, 0o600))
	must(t, s.open())
	s.awaitOffice()
	if read, err := s.Get(t.Context(), here); err != nil || tally.Count(read.Row.Data) != 1 {
		t.Errorf("a refusal lost data: %v, %v", read, err)
	}
}

func TestTermThatCannotBeSavedIsAStopAndNoPanic(t *testing.T) {
	t.Parallel()
	failed := make(chan error, 256)
	replicas := openShard(t, func(err error) { failed <- err }, "a", "b", "c")
	for _, follower := range replicas[1:] {
		follower.writes.failWith(errors.New("no space left"))
	}
	setTimeout(replicas, nodes.DefaultElectionTimeout)
	must(t, replicas[0].Close()) // The others now stand for election.
	says(t, <-failed, "free some space")
	eventually(t, "a candidate to stop", func() bool {
		return replicas[1].raft.State() == raft.Shutdown || replicas[2].raft.State() == raft.Shutdown
	})
}
