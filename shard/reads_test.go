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
