package fsm_test

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// split has a shard take the next layout, and returns its child.
func split(t *testing.T, m *fsm.Machine) *fsm.Machine {
	t.Helper()
	e := &pb.Entry{Shards: uint32(m.Layout().Split().Shards)}
	m.Stamp(e)
	effects, err := m.Apply(0, e)
	if err != nil || !effects.Split || len(effects.Events) > 0 {
		t.Fatalf("shard %d did not split: %v %v", m.Shard(), err, effects.Events)
	}
	return effects.Child
}

// Toys 0 to 399 of shard 1 are enough for several leaves. Each has a count of 2, and a deadline.
func crowdedShard(t *testing.T) (c *cluster, ids []string) {
	c = newCluster(t)
	for n := range 400 {
		ids = append(ids, in(1, n))
		c.call("add", ids[n], &pb.Pair{Key: "add"})
		c.call("due", ids[n], &pb.Pair{Key: "due", Value: "1s"})
	}
	return c, ids
}

func TestEachHalfHasItsOwnRowsAndEveryAnswer(t *testing.T) {
	c, ids := crowdedShard(t)
	parent := c.shards[1]
	before := parent.Freeze()
	saved := save(t, before)
	halves := []*fsm.Machine{parent, split(t, parent)}

	var wg sync.WaitGroup // They share nothing that either changes.
	for _, m := range halves {
		wg.Go(func() {
			own := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !m.Holds(toyTag.Key(id)) })
			if rows := slices.Collect(m.Freeze().Scan(toyTag.Prefix(), "")); len(rows) != len(own) || len(own) < len(ids)/3 {
				t.Errorf("shard %d has %d toys, and holds the keys of %d", m.Shard(), len(rows), len(own))
			}
			retries, fresh := new(pb.Entry), new(pb.Entry)
			for _, id := range ids {
				retries.Calls = append(retries.Calls, envelope("add", id, &pb.Pair{Key: "add"}))
				fresh.Calls = append(fresh.Calls, envelope("again", id, &pb.Pair{Key: "add"}))
			}
			for i, e := range []*pb.Entry{retries, fresh} {
				effects, _ := m.Apply(0, e)
				if count := m.Gauges()[fsm.Gauge{Name: "count"}]; count != (2+i)*len(own) || len(effects.Answers) != len(own) || len(effects.Moved) != len(ids)-len(own) {
					t.Errorf("shard %d, with %d toys, counts %d, answered %d calls and sent on %d", m.Shard(), len(own), count, len(effects.Answers), len(effects.Moved))
				}
			}
			if effects, _ := m.Apply(0, &pb.Entry{Elapsed: int64(time.Second)}); len(effects.Events) != len(own) {
				t.Errorf("%d of shard %d's %d toys woke", len(effects.Events), m.Shard(), len(own))
			}
		})
	}
	wg.Wait()
	if !bytes.Equal(save(t, before), saved) {
		t.Error("the split changed an earlier view")
	}
}

func TestReplicasForkAlikeHoweverTheyCameByTheirRows(t *testing.T) {
	c, _ := crowdedShard(t)
	restored := fsm.New(toyRules(), layout, 1)
	if err := restored.Restore(bytes.NewReader(save(t, c.shards[1].Freeze()))); err != nil {
		t.Fatal(err)
	}
	for _, pair := range [][2]*fsm.Machine{{split(t, c.shards[1]), split(t, restored)}, {c.shards[1], restored}} {
		want, installed := pair[0], fsm.New(toyRules(), layout, pair[0].Shard())
		if err := installed.Restore(bytes.NewReader(save(t, want.Freeze()))); err != nil {
			t.Fatal(err)
		}
		for _, m := range []*fsm.Machine{pair[1], installed} {
			if m.Position().Hash != want.Position().Hash || m.Layout() != layout.Split() || m.Format() != want.Format() || !maps.Equal(m.Gauges(), want.Gauges()) {
				t.Errorf("replicas of shard %d differ", m.Shard())
			}
		}
	}
}

func TestASnapshotOfAnotherClusterIsNotTakenForASplit(t *testing.T) {
	other := fsm.New(toyRules(), layout.Split(), 1)
	err := fsm.New(toyRules(), layout, 1).Restore(bytes.NewReader(save(t, other.Freeze())))
	if err == nil || !strings.Contains(err.Error(), "shard 1 among 4, not shard 1 among 2") {
		t.Errorf("got %v", err)
	}
}

func TestSplittingEndsAtTheMostShards(t *testing.T) {
	m := fsm.New(toyRules(), fsm.Layout{Shards: 3}, 2)
	for range 10 {
		e := &pb.Entry{Shards: 3 << 10}
		m.Stamp(e)
		if _, err := m.Apply(0, e); err != nil {
			t.Fatal(err)
		}
	}
	if m.Layout().Shards != 192 {
		t.Errorf("it has %d shards", m.Layout().Shards)
	}
}

func TestADeliveryFromBeforeASplitGetsNoReceipt(t *testing.T) {
	c := newCluster(t)
	c.call("1", in(1, 0), &pb.Pair{Key: "send", Value: in(2, 0)})
	old := c.shards[1].Outbox(2, 0, 1<<20)
	split(t, c.shards[2])
	c.apply(2, &pb.Entry{Deliveries: []*pb.Delivery{old}})
	if _, err := c.shards[2].Receipt(old); !errors.Is(err, fsm.ErrOldLayout) || c.shards[2].Received(1) != 0 {
		t.Errorf("it has received %d batches, with %v", c.shards[2].Received(1), err)
	}
}
