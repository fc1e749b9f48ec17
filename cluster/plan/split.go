package plan

import (
	"fmt"

	"github.com/lobbynode/lobbynode/fsm"
)

// busy is the load from which a shard should be split. Its rules run on one core, so this
// leaves room for a surge, and for the work of the split itself.
const busy = 0.5

// SplitAdvice says why the data shards should be doubled, or returns "". One busy shard
// among many quiet ones is no reason: what it has, such as one queue, may not divide.
func SplitAdvice(c Cluster) string {
	shards, loaded := len(c.Shards)-1, 0
	for i, g := range c.Shards {
		if fsm.Shard(i) != fsm.Control && g.Load >= busy {
			loaded++
		}
	}
	switch {
	case TooFewShards(c):
		return fmt.Sprintf("%d nodes have only %d data shards to lead", c.workers(), shards)
	case c.canSplit() && 2*loaded >= shards:
		return fmt.Sprintf("%d of the %d data shards have a load of %.0f%% or more", loaded, shards, 100*busy)
	}
	return ""
}

// TooFewShards reports whether nodes have been added, beyond those that a shard's voters
// need, for which there is no data shard to lead.
func TooFewShards(c Cluster) bool {
	return c.canSplit() && c.workers() > max(len(c.Shards)-1, c.Voters)
}

func (c Cluster) canSplit() bool {
	shards := len(c.Shards) - 1
	return shards > 0 && 2*shards <= fsm.MaxShards
}

// workers counts the nodes that can be given work.
func (c Cluster) workers() (count int) {
	for _, n := range c.Nodes {
		if n.eligible() {
			count++
		}
	}
	return count
}
