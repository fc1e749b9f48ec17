package cluster

import (
	"context"

	"github.com/lobbynode/lobbynode/cluster/wire"
)

// OthersSockets returns how many players' sockets each other node has, of those that
// answer before ctx ends. It needs no quorum.
func (n *Node) OthersSockets(ctx context.Context) (counts []int) {
	var ids []string
	for _, p := range n.Alive() {
		ids = append(ids, p.Id)
	}
	replies, errs := n.router.AskAll(ctx, ids, &wire.Request{Kind: &wire.Request_CountSockets{CountSockets: true}})
	for i, reply := range replies {
		if errs[i] == nil && reply.Outcome != wire.Outcome_NOT_LEADER { // A node of format 1 can take it for a shard's request.
			counts = append(counts, int(reply.Sockets))
		}
	}
	return counts
}
