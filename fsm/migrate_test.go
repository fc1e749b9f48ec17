package fsm_test

import (
	"bytes"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// migrating returns a shard whose format 2 counts in tens, with many toys of format 1.
func migrating(t *testing.T) (c *cluster, ids []string) {
	rules := toyRules()
	fsm.Migrate(fsm.Extend[pb.Link](rules, toyTag), 2, func(_ *fsm.Tx, s *pb.Link) { s.Sent *= 10 })
	c = newCluster(t)
	c.shards[1] = fsm.New(rules, layout, 1)
	for i := 0; len(ids) < 3000; i++ {
		if id := strconv.Itoa(i); layout.ShardOf(toyTag.Key(id)) == 1 {
			ids = append(ids, id)
			c.call(id, id, &pb.Pair{Key: "add"})
		}
	}
	c.advance(1, retention)
	slices.Sort(ids)
	return c, ids
}

func TestMigrationTakesEachRowOnceInBoundedSteps(t *testing.T) {
	c, ids := migrating(t)
	m, last := c.shards[1], ids[len(ids)-1]
	if changed := len(c.apply(1, &pb.Entry{Format: 2}).Changed); changed < 1000 || changed > 1100 {
		t.Fatalf("the first entry changed %d rows", changed)
	}
	c.wantCount(ids[0], 10)
	c.wantCount(last, 1)

	// A rule finds a row migrated, though the migration has yet to reach it.
	c.call("touch", last, &pb.Pair{Key: "add"})
	c.wantCount(last, 11)
	c.wantCount(ids[len(ids)-2], 1)

	if err := m.Restore(bytes.NewReader(save(t, m.Freeze()))); err != nil {
		t.Fatal(err)
	}
	if m.NextDeadline() != m.Now() {
		t.Fatal("the shard does not ask for the entry that would carry on")
	}
	c.apply(1, &pb.Entry{})
	if m.NextDeadline() == m.Now() {
		t.Fatal("the migration has not ended")
	}
	for _, id := range ids[:len(ids)-1] {
		c.wantCount(id, 10)
	}
	c.wantCount(last, 11)
	if got := m.Gauges()[fsm.Gauge{Name: "count"}]; got != 10*len(ids)+1 || len(c.events) > 0 {
		t.Errorf("the gauge is %d, with events %v", got, c.events)
	}
}

func TestRowMadeInTheNewFormatIsNotMigrated(t *testing.T) {
	c, _ := migrating(t)
	c.apply(1, &pb.Entry{Format: 2, Calls: []*pb.Envelope{envelope("new", in(1, 4000), &pb.Pair{Key: "add"})}})
	c.advance(1, retention)
	c.wantCount(in(1, 4000), 1)
}

func TestBothHalvesCarryOnWithAMigration(t *testing.T) {
	c, ids := migrating(t)
	child := split(t, c.shards[1]) // The same entry raises the format.
	total := 0
	for _, m := range []*fsm.Machine{c.shards[1], child} {
		for m.NextDeadline() == m.Now() {
			if _, err := m.Apply(0, &pb.Entry{}); err != nil {
				t.Fatal(err)
			}
		}
		total += m.Gauges()[fsm.Gauge{Name: "count"}]
	}
	if total != 10*len(ids) {
		t.Errorf("%d toys count %d", len(ids), total)
	}
}

func TestARestoredReplicaAgreesWhenAMigrationMessagesAnOverdueRow(t *testing.T) {
	rules, overdue := toyRules(), toyTag.Key("z")
	fsm.Migrate(fsm.Extend[pb.Link](rules, toyTag), 2, func(tx *fsm.Tx, _ *pb.Link) { tx.Send(overdue, &pb.Pair{Key: "add"}) })
	live, restored := fsm.New(rules, fsm.Layout{Shards: 1}, 1), fsm.New(rules, fsm.Layout{Shards: 1}, 1)
	toys := &pb.Entry{Calls: []*pb.Envelope{envelope("1", overdue.ID(), &pb.Pair{Key: "due", Value: "1s"})}}
	for i := range 4200 { // More than one entry wakes.
		toys.Calls = append(toys.Calls, envelope("1", strconv.Itoa(i), &pb.Pair{Key: "due", Value: "1s"}))
	}
	apply := func(m *fsm.Machine, e *pb.Entry) uint64 {
		if _, err := m.Apply(0, e); err != nil {
			t.Fatal(err)
		}
		return m.Position().Hash
	}
	apply(live, toys)
	apply(live, &pb.Entry{Elapsed: int64(time.Second)})
	if err := restored.Restore(bytes.NewReader(save(t, live.Freeze()))); err != nil {
		t.Fatal(err)
	}
	if rise := (&pb.Entry{Format: 2}); apply(live, rise) != apply(restored, rise) {
		t.Error("the two differ")
	}
}
