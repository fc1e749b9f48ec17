package shard

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/storage"
	"github.com/lobbynode/lobbynode/shard/tally"
	"github.com/lobbynode/lobbynode/transport"
)

var (
	layout             = fsm.Layout{Shards: 3}
	here, there, other = tally.In(layout, 1), tally.In(layout, 2), tally.In(layout, 3)
)

// A solo is the only replica of shard 1. Its deliveries wait until reachable is closed.
type solo struct {
	*Replica
	t         *testing.T
	config    Config
	port      *transport.Transport
	failed    chan error
	reachable chan struct{}
	writes    writeGate
}

func newSolo(t *testing.T, limits Limits) *solo {
	t.Parallel()
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	port, err := transport.Listen(transport.Config{
		Address: "127.0.0.1:0", Secrets: [][]byte{[]byte("secret")}, Node: "a", Cluster: func() string { return "c" }, Log: log,
	})
	must(t, err)
	t.Cleanup(port.Close)
	s := &solo{t: t, port: port, failed: make(chan error, 16), reachable: make(chan struct{})}
	s.config = Config{
		Dir: filepath.Join(t.TempDir(), "1"), Node: "a", Shard: 1, Layout: layout, Rules: tally.Rules(1),
		Log: log, Metrics: NewMetrics(), Favoured: true, Limits: limits,
		Deliver: s.deliver, OnLeader: func(string) {}, OnLayout: func() {}, Fail: func(err error) { s.failed <- err }, beforeWrite: s.writes.pass,
	}
	must(t, storage.Create(s.config.Dir, []string{"a"}))
	must(t, s.open())
	s.awaitOffice()
	return s
}

func (s *solo) open() error {
	s.config.Network = s.port.Stream(1)
	r, err := Open(context.WithoutCancel(s.t.Context()), s.config)
	if err == nil {
		s.Replica = r
		s.t.Cleanup(func() { must(s.t, r.Close()) })
	}
	return err
}

func (s *solo) awaitOffice() { eventually(s.t, "a leader", func() bool { return s.Status().Leading }) }

func (s *solo) deliver(ctx context.Context, _ fsm.Shard, d *pb.Delivery) (uint64, error) {
	select {
	case <-s.reachable:
		return d.Batches[len(d.Batches)-1].Seq, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (s *solo) add(m *tally.Add) error {
	_, err := s.Call(s.t.Context(), tally.Call(here, m))
	return err
}

// post starts a call from here to another shard, and returns once it has applied.
func (s *solo) post(to fsm.Key) error {
	e := tally.Call(here, &tally.Add{})
	e.To = []byte(to)
	if err := s.term.Load().queue.add(&request{call: e, done: make(chan struct{})}); err != nil {
		return err
	}
	return s.write(s.t.Context())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got error %v, want one with %q", err, phrase)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestLongOutboxShedsItsOwnCallsFirst(t *testing.T) {
	s := newSolo(t, Limits{Backlog: 2, TotalBacklog: 3})
	must(t, s.post(there))
	must(t, s.post(there))
	says(t, s.post(there), "shard 2 is not keeping up")
	must(t, s.add(&tally.Add{}))
	must(t, s.post(other))
	if err := s.add(&tally.Add{}); !errors.Is(err, ErrOverloaded) {
		t.Errorf("with every outbox full: %v", err)
	}

	close(s.reachable)
	eventually(t, "the idle shard to drain its outbox", func() bool { return s.Status().Outbox == 0 })
	eventually(t, "calls to be admitted", func() bool { return s.post(there) == nil })
}

func TestOutboxSurvivesARestart(t *testing.T) {
	s := newSolo(t, Limits{})
	must(t, s.post(there))
	must(t, s.Close())
	must(t, s.open())
	s.awaitOffice()
	if got := s.Status().Outbox; got != 1 {
		t.Fatalf("the outbox has %d batches", got)
	}
	close(s.reachable)
	eventually(t, "the outbox to drain", func() bool { return s.Status().Outbox == 0 })
}

func TestChurnLeavesTheDiskBounded(t *testing.T) {
	s := newSolo(t, Limits{SnapshotBytes: 256 << 10})
	const calls, size = 1000, 32 << 10
	for range calls {
		must(t, s.add(&tally.Add{Ballast: make([]byte, size)}))
	}
	must(t, s.Close())
	var used int64
	must(t, filepath.Walk(s.config.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			used += info.Size()
		}
		return err
	}))
	if used > calls*size/2 {
		t.Errorf("%d bytes on disk after writing %d", used, calls*size)
	}

	unfinished := filepath.Join(s.config.Dir, "snapshots", "9-9-9.tmp")
	must(t, os.Mkdir(unfinished, 0o700))
	must(t, s.open())
	s.awaitOffice()
	if got := s.Status().Gauges[tally.Total]; got != calls {
		t.Errorf("counted %d after a restart", got)
	}
	if _, err := os.Stat(unfinished); err == nil {
		t.Error("an unfinished snapshot was kept")
	}
}

func TestNewerFormatStopsTheReplica(t *testing.T) {
	s := newSolo(t, Limits{})
	must(t, s.raft.Apply(fsm.Encode(&pb.Entry{Format: fsm.Format + 1}), 0).Error())
	says(t, <-s.failed, "run a newer lobbynode")
	if err := s.add(&tally.Add{}); err == nil {
		t.Error("a later entry applied")
	}
	says(t, s.raft.Snapshot().Error(), "run a newer lobbynode")
}

func TestDowntimeDoesNotAdvanceTheLogClock(t *testing.T) {
	s := newSolo(t, Limits{})
	now := func() (now fsm.Time) {
		s.state.read(func(m *fsm.Machine) { now = m.Now() })
		return now
	}
	must(t, s.add(&tally.Add{}))
	must(t, s.Close())
	before, last := now(), s.raft.LastIndex()
	must(t, s.open())
	s.awaitOffice()
	// The stored answer's deadline makes the leader tick, so look at its first entry.
	var first raft.Log
	for i := last + 1; first.Data == nil; i++ {
		must(t, s.disk.GetLog(i, &first))
	}
	entry, err := DecodeEntry(first.Data)
	if must(t, err); entry.Elapsed != 0 || entry.Term != first.Term {
		t.Errorf("the first entry of a term: %v", entry)
	}
	eventually(t, "the clock to run again", func() bool { return now() > before })
}

func TestEntryIsBoundedAndCallsDelayNoHeartbeat(t *testing.T) {
	q := newQueue(Limits{QueuedBytes: 4 * laneBytes}.withDefaults(), layout)
	call := func() *request { return &request{call: tally.Call(here, &tally.Add{}), size: laneBytes / 2} }
	gone := call()
	must(t, q.add(gone))
	for range 7 {
		must(t, q.add(call()))
	}
	says(t, q.add(call()), "waiting to be written")
	must(t, q.add(&request{renewals: []*pb.Renewal{{}}}))
	if q.withdraw(gone) {
		t.Error("a queued call was taken for proposed")
	}
	for i, want := range []int{1, 2, 2, 2, 0} {
		if e := q.take().entry; len(e.Calls) != want || (len(e.Renewals) == 1) != (i == 0) {
			t.Errorf("entry %d has %d calls and %d renewals", i, len(e.Calls), len(e.Renewals))
		}
	}
}
