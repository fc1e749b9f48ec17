package status

import (
	"fmt"
	"time"

	"github.com/lobbynode/lobbynode/fsm/nodes"
)

const (
	// An election that has to connect first takes about this many round trips.
	timeoutRoundTrips = 5
	// A leader is replaced once its disk is a timeout behind, so its usual worst needs a margin.
	timeoutWrites = 2
	timeoutStep   = 500 * time.Millisecond
)

// TimeoutAdvice returns an election timeout that would suit the nodes' delays better,
// and a sentence that says why. It returns zero if the present one will do.
func (c *Cluster) TimeoutAdvice() (time.Duration, string) {
	var fsync, trip time.Duration
	complete := len(c.Nodes) > 0
	for _, n := range c.Nodes {
		fsync, trip = max(fsync, n.Delays.GetFsync().AsDuration()), max(trip, n.Delays.GetRoundTrip().AsDuration())
		complete = complete && (n.Replicas == 0 || n.Delays.GetFsync() != nil && n.Delays.GetRoundTrip() != nil)
	}
	need := timeoutWrites*fsync + timeoutRoundTrips*trip
	delays := fmt.Sprintf("fsync takes up to %v and a round trip up to %v", rounded(fsync), rounded(trip))
	switch higher, lower := timeoutFor(need), timeoutFor(2*need); {
	case trip == 0: // There is no other replica to elect, or nothing is known yet.
	case higher > c.ElectionTimeout:
		return higher, fmt.Sprintf("%s, so an election timeout of %v may replace leaders needlessly", delays, c.ElectionTimeout)
	case complete && lower <= c.ElectionTimeout/2:
		return lower, fmt.Sprintf("%s, so an election timeout of %v makes failovers slower than they need be", delays, c.ElectionTimeout)
	}
	return 0, ""
}

func timeoutFor(need time.Duration) time.Duration {
	return min(max((need+timeoutStep-1).Truncate(timeoutStep), nodes.MinElectionTimeout), nodes.MaxElectionTimeout)
}

func rounded(d time.Duration) time.Duration {
	return (d + time.Millisecond - 1).Truncate(time.Millisecond)
}
