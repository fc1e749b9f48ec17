package nodes

import (
	"cmp"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

// The election timeout is the silence after which a shard replaces its leader.
const (
	DefaultElectionTimeout = 500 * time.Millisecond
	MinElectionTimeout     = 500 * time.Millisecond
	MaxElectionTimeout     = 10 * time.Second
)

// ElectionTimeout returns the cluster's setting. The membership may be nil.
func ElectionTimeout(m *pb.Membership) time.Duration {
	return cmp.Or(time.Duration(m.GetElectionTimeout()), DefaultElectionTimeout)
}

// setElectionTimeout leaves the range to the gateway, so that it can change without a new format.
func setElectionTimeout(_ *fsm.Tx, r *pb.Membership, m *pb.SetElectionTimeout) error {
	if r.Revision == 0 {
		return refuse.WrongState.Because("no_membership")
	}
	r.ElectionTimeout = m.Timeout
	r.Revision++
	return nil
}
