package placement

import (
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func TestASplitWaitsForLeadersAndBrieflyForOtherVoters(t *testing.T) {
	old, split := claim{"a", &wire.Leadership{Shards: 1}}, claim{"a", &wire.Leadership{Shards: 2}}
	for _, c := range []struct {
		what               string
		after              time.Duration
		leaders            []claim
		b                  *wire.NodeInfo
		forking, splitting bool
	}{
		{"a child with no leader", time.Hour, []claim{split, split, {}}, nil, true, true},
		{"a shard that has yet to split", time.Hour, []claim{old, split, split}, nil, false, true},
		{"a voter that has yet to fork", 0, []claim{split, split, split}, &wire.NodeInfo{Running: 2}, true, true},
		{"one that takes too long", forkPatience, []claim{split, split, split}, &wire.NodeInfo{Running: 2}, false, false},
		{"one that is down", 0, []claim{split, split, split}, nil, false, false},
		{"one that has forked", 0, []claim{split, split, split}, &wire.NodeInfo{Running: 3}, false, false},
	} {
		voters, began := []string{"a", "b"}, time.Now()
		m, s := &pb.Membership{Shards: []*pb.ReplicaSet{{Voters: voters}, {Voters: voters}}}, splitting{2, began}
		nodes.Double(m)
		s.follow(began.Add(c.after), m, c.leaders, map[string]*wire.NodeInfo{"a": {Running: 3}, "b": c.b})
		if m.Shards[2].Forking != c.forking || m.Splitting != c.splitting {
			t.Errorf("%s: got %v", c.what, m)
		}
	}
}
