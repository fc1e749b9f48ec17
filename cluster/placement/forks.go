package placement

import (
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
)

// forkPatience is how long a node that is up has to make its forks. Those that it has not
// made by then cost a snapshot each.
const forkPatience = 5 * time.Second

// splitting is a reconciler's memory of the split that is under way.
type splitting struct {
	shards int
	since  time.Time
}

// follow records which children stand alone, and the end of the split once all do and every
// shard is led in the new layout.
func (s *splitting) follow(now time.Time, membership *pb.Membership, leaders []claim, answers map[string]*wire.NodeInfo) {
	if !membership.Splitting {
		return
	}
	if shards := nodes.Layout(membership).Shards; s.shards != shards {
		*s = splitting{shards, now}
	}
	awaited := func(node string) bool {
		return answers[node] != nil && int(answers[node].Running) < nodes.Held(membership, node) && now.Sub(s.since) < forkPatience
	}
	done := true
	for g, set := range membership.Shards {
		set.Forking = set.Forking && (leaders[g].node == "" || slices.ContainsFunc(nodes.Holders(set.Voters), awaited))
		done = done && !set.Forking && int(leaders[g].GetShards()) == s.shards
	}
	if done {
		faultpoint.Crash(faultpoint.BeforeFinish)
		membership.Splitting = false
	}
}
