package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func TestElectionTimeoutChangesLiveAndOutlastsARestart(t *testing.T) {
	f := newFixture(t)
	for range 3 {
		f.start(f.config(3)).Bulk() // as a whole node does, and which must leave pulses their own channel
	}
	f.ready()
	f.calm()
	f.eventually("every follower to hear its leader's pulses", func() bool {
		for _, n := range f.running() {
			for _, r := range n.replicas.All() {
				if beat, _ := r.Beat(); beat.Leader != beat.From && !beat.Hears {
					return false
				}
			}
		}
		return true
	})
	const long = 3 * time.Second
	f.tell(&pb.SetElectionTimeout{Timeout: int64(long)})
	f.eventually("every node to learn it", func() bool {
		return !slices.ContainsFunc(f.running(), func(n *Node) bool { return n.timing.electionTimeout() != long })
	})

	leader := f.leader(fsm.Control)
	began := time.Now()
	f.kill(leader)
	f.leader(fsm.Control)
	if took := time.Since(began); took < 2*nodes.DefaultElectionTimeout {
		t.Errorf("the leader was replaced after %v", took)
	}
	if got := f.restart(leader).timing.electionTimeout(); got != long {
		t.Errorf("after a restart it is %v", got)
	}
}
