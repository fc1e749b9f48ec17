package cluster

import (
	"testing"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/shard/tally"
)

func TestARowThatANodeHoldsIsSentOnlyOnceItChanges(t *testing.T) {
	f := newFixture(t)
	f.found(3)
	n := f.other(f.leader(1))
	for want := uint64(1); want <= 2; want++ {
		f.add(n, one, &tally.Add{})
		first, err := n.getAndHold(f.ctx, one)
		f.must(err)
		again, err := n.getAndHold(f.ctx, one)
		f.must(err)
		if tally.Count(again.Data) != want || &again.Data[0] != &first.Data[0] {
			t.Errorf("the second read has %d, and should share the first's %d", tally.Count(again.Data), want)
		}
		reply, err := n.router.Send(f.ctx, &wire.Request{Shard: 1, Kind: &wire.Request_Get{Get: []byte(one)}, HeldVersion: first.Version})
		if f.must(err); len(reply.Row.Data) > 0 {
			t.Error("the leader sent what the node holds")
		}
	}
}
