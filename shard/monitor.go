package shard

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/transport/cadence"
)

// monitorInterval is how often something that is under way is checked.
const monitorInterval = 50 * time.Millisecond

// monitor follows Raft's role, times elections and watches the disk.
func (r *Replica) monitor(ctx context.Context) {
	// An observation is only a cue to look, so dropping some loses nothing.
	observed := make(chan raft.Observation, 1)
	r.raft.RegisterObserver(raft.NewObserver(observed, false, func(o *raft.Observation) bool {
		_, leader := o.Data.(raft.LeaderObservation)
		_, role := o.Data.(raft.RaftState)
		return leader || role
	}))
	next := time.NewTimer(0)
	defer next.Stop()
	for {
		// A replica that waits for its disk is slow to learn of a new leader. Its node need not be.
		if leader := r.network.peers.leader(r.raft.CurrentTerm(), r.Leader()); leader != "" {
			r.cfg.OnLeader(leader)
		}
		next.Reset(min(r.timekeeper.look(), cadence.Until(cadence.Beat)))
		if err := r.disk.Stalled(r.cfg.Limits.DiskStall); err != nil {
			r.fail(err)
			return
		}
		r.metrics.term.Set(float64(r.raft.CurrentTerm()))
		r.metrics.commitIndex.Set(float64(r.raft.CommitIndex()))

		select {
		case <-observed:
			r.roleChanged.raise()
		case <-next.C:
		case <-ctx.Done():
			return
		}
	}
}
