package shard

import (
	"slices"
	"time"
)

// A Beat is what a replica tells the others of its shard, several times a second. One
// message between two nodes carries the beats of all the shards that they share, and
// waits for no disk. While beats flow both ways, an idle shard sends nothing else.
type Beat struct {
	// From is the replica's name, and Leader that of the one that it follows, or its own, or "".
	From, Leader string
	Term, Commit uint64
	// Hears reports that the leader's beats are arriving.
	Hears bool
}

// Beat returns this replica's beat, and the other replicas that should get it.
func (r *Replica) Beat() (Beat, []string) {
	m := r.Membership()
	b := Beat{From: r.cfg.Node, Leader: r.Leader(), Term: m.Term, Commit: r.raft.CommitIndex()}
	b.Hears = time.Since(r.network.peers.claimed(b.Leader, b.Term)) < beatLife
	return b, m.others(r.cfg.Node)
}

// Hear takes in another replica's beat. It does not block.
func (r *Replica) Hear(b Beat) { r.network.peers.hear(b) }

func (m Membership) others(than string) []string {
	return slices.DeleteFunc(slices.Concat(m.Voters, m.Learners), func(id string) bool { return id == than })
}
