package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/cluster/status"
	"github.com/lobbynode/lobbynode/fsm"
)

func TestABusyShardIsLedByANodeThatLeadsNoOther(t *testing.T) {
	f := newFixture(t)
	nodes := f.found(3, func(c *Config) { c.Shards = 5 })
	if s := f.calm(); s.SplitAdvice != "" {
		t.Errorf("an idle cluster is advised to split: %s", s.SplitAdvice)
	}
	const busy fsm.Shard = 2
	// However slow the test, this outweighs all that the others really do.
	f.leader(busy).Matched(busy, time.Hour)
	s := f.calm()
	if n := s.Node(s.Shards[busy].Leader); n.Leaders != 1 || n.Load < 1 {
		t.Errorf("the busy shard's leader is %+v", n)
	}

	for _, g := range []fsm.Shard{3, 4} {
		nodes[0].Matched(g, time.Hour)
	}
	s = f.calm()
	if slices.ContainsFunc(s.Nodes, func(n status.Node) bool { return n.Load < 1 }) {
		t.Errorf("three busy shards are not on three nodes: %+v", s.Nodes)
	}
	if want := "3 of the 5 data shards have a load of 50% or more"; s.SplitAdvice != want {
		t.Errorf("the advice is %q, want %q", s.SplitAdvice, want)
	}

	f.must(nodes[0].Split(f.ctx, 5))
	after := f.calm()
	if parent, child := after.Shards[busy].Load.Total, after.Shards[busy+5].Load.Total; child < 1 || parent > 0.6*s.Shards[busy].Load.Total {
		t.Errorf("a load of %v is divided into %v and %v", s.Shards[busy].Load, parent, child)
	}
}
