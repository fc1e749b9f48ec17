package shard

import (
	"testing"

	"github.com/lobbynode/lobbynode/fsm/nodes"
)

func TestAReadWritesNothingAndItsClockStillRuns(t *testing.T) {
	replicas := openThree(t)
	setTimeout(replicas, nodes.MaxElectionTimeout)
	leader := replicas[0]
	must(t, leader.write(t.Context()))
	logged := leader.raft.LastIndex()
	first, err := leader.Get(t.Context(), here)
	must(t, err)
	for range 20 {
		_, err = leader.Get(t.Context(), here)
		must(t, err)
	}
	if now := leader.raft.LastIndex(); now != logged {
		t.Errorf("the reads wrote %d entries", now-logged)
	}
	must(t, leader.write(t.Context()))
	second, err := leader.Get(t.Context(), here)
	if must(t, err); second.Row.ReadAt <= first.Row.ReadAt || second.Entries != first.Entries+1 {
		t.Errorf("after one more entry, the reading went from %+v to %+v", first, second)
	}
}

func TestAReadBehindManyAbandonedOnesIsTaken(t *testing.T) {
	q, wanted := newQueue(Limits{}.withDefaults(), layout), &request{key: here}
	for range 2 * laneRequests {
		abandoned := &request{key: here}
		must(t, q.add(abandoned))
		q.withdraw(abandoned)
	}
	must(t, q.add(wanted))
	if got := q.takeReads(); len(got) != 1 || got[0] != wanted {
		t.Errorf("took %d reads, and the leader would sleep with one waiting", len(got))
	}
}
