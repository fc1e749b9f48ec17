package placement

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/cluster/load"
	"github.com/lobbynode/lobbynode/cluster/plan"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/shard"
)

const shedInterval = 100 * time.Millisecond

// Shed passes on every leadership that this node has or gains, until ctx ends. It
// calls relieved whenever it leads nothing that another node can take.
func (l *Leader) Shed(ctx context.Context, relieved func()) {
	for ctx.Err() == nil {
		if l.handOver(ctx, l.cfg.Replicas()) == 0 {
			relieved()
		}
		select {
		case <-time.After(shedInterval):
		case <-ctx.Done():
		}
	}
}

// handOver tries to pass on the leadership of each of these shards that it has,
// and returns for how many there was a successor to try.
func (l *Leader) handOver(ctx context.Context, replicas map[fsm.Shard]*shard.Replica) (tried int) {
	successors := map[fsm.Shard][]string{}
	var peers []string
	for s, replica := range replicas {
		if m := replica.Membership(); m.Leading {
			successors[s] = slices.DeleteFunc(m.Voters, func(name string) bool { return nodes.Holder(name) == l.cfg.Node })
			peers = append(peers, nodes.Holders(successors[s])...)
		}
	}
	if len(peers) == 0 { // It may not even have a cluster to survey.
		return 0
	}
	slices.Sort(peers)
	answers := l.cfg.Surveyor.Survey(ctx, append(slices.Compact(peers), l.cfg.Node))
	loads := load.Sum(answers)
	led := weighWilling(answers, loads)
	var handovers sync.WaitGroup
	defer handovers.Wait()
	for s, names := range successors {
		if names = l.rankSuccessors(s, names, led); len(names) > 0 {
			tried++
			led[nodes.Holder(names[0])] += plan.Weight(loads[s].Total)
			handovers.Go(func() { l.handOverToFirst(ctx, s, replicas[s], names) })
		}
	}
	return tried
}

// weighWilling returns the weight of what each node leads, leaving out those that are stopping.
func weighWilling(answers map[string]*wire.NodeInfo, loads map[fsm.Shard]load.Load) map[string]int {
	led := map[string]int{}
	for id, info := range answers {
		if info.Stopping {
			continue
		}
		led[id] = 0
		for _, leadership := range info.Led {
			led[id] += plan.Weight(loads[fsm.Shard(leadership.Shard)].Total)
		}
	}
	return led
}

// rankSuccessors keeps the willing. Those that will stay in the shard come first, and
// among them those that lead least.
func (l *Leader) rankSuccessors(s fsm.Shard, names []string, led map[string]int) []string {
	names = slices.DeleteFunc(names, func(name string) bool {
		_, willing := led[nodes.Holder(name)]
		return !willing
	})
	leaving := l.cfg.Membership.Latest().Shards[s].Leaving
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(slices.Index(leaving, a)-slices.Index(leaving, b), led[nodes.Holder(a)]-led[nodes.Holder(b)])
	})
	return names
}

func (l *Leader) handOverToFirst(ctx context.Context, s fsm.Shard, replica *shard.Replica, names []string) {
	for _, name := range names {
		err := replica.HandOver(ctx, name)
		if err == nil {
			l.cfg.Log.Info("handed over leadership", "event", "leader_handed_over", "shard", uint32(s), "to", nodes.Holder(name))
			return
		}
		l.cfg.Log.Debug("cannot hand over leadership", "event", "handover_failed", "shard", uint32(s), "to", nodes.Holder(name), "error", err)
	}
}
