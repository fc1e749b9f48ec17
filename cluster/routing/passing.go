package routing

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

// passingGap is the time between a node's rounds of renewals that ride along. It is as long as a leader's tick.
const passingGap = 2 * cadence.Beat

// A Passing is a renewal that can wait for an entry which its shard writes anyway.
type Passing struct {
	Key   fsm.Key
	Epoch uint64
	// Deadline is when to give up. Those that share a request give up with the first.
	Deadline time.Time
	// Done is called once, from any goroutine, and must not wait. It is not told whether the epoch was accepted.
	Done func(error)
}

// A round is the renewals that leave at the next gap.
type round struct {
	mu      sync.Mutex
	waiting []Passing
}

// RenewInPassing returns at once, and is done in about half a second at most. Every idle
// player needs one every few seconds, so none has a goroutine or a timer of its own.
func (r *Router) RenewInPassing(p Passing) {
	r.round.mu.Lock()
	defer r.round.mu.Unlock()
	if r.round.waiting = append(r.round.waiting, p); len(r.round.waiting) == 1 {
		time.AfterFunc(cadence.Until(passingGap), r.sendRound)
	}
}

func (r *Router) sendRound() {
	r.round.mu.Lock()
	all := r.round.waiting
	r.round.waiting = nil
	r.round.mu.Unlock()
	r.sendByShard(all)
}

func (r *Router) sendByShard(all []Passing) {
	layout, byShard := r.Layout(), map[fsm.Shard][]Passing{}
	for _, p := range all {
		s := layout.ShardOf(p.Key)
		byShard[s] = append(byShard[s], p)
	}
	for s, same := range byShard {
		for some := range slices.Chunk(same, maxRenewals) {
			go r.sendPassing(layout, s, some)
		}
	}
}

func (r *Router) sendPassing(layout fsm.Layout, s fsm.Shard, all []Passing) {
	first := slices.MinFunc(all, func(a, b Passing) int { return a.Deadline.Compare(b.Deadline) })
	ctx, cancel := context.WithDeadline(r.ctx, first.Deadline)
	defer cancel()
	renew := &wire.Renewals{RideAlong: true, Renewals: make([]*pb.Renewal, len(all))}
	for i, p := range all {
		renew.Renewals[i] = &pb.Renewal{Key: []byte(p.Key), Epoch: p.Epoch}
	}
	_, err := r.Send(ctx, &wire.Request{Shard: uint32(s), Shards: uint32(layout.Shards), Kind: &wire.Request_Renew{Renew: renew}})
	if errors.Is(err, ErrSplit) {
		r.sendByShard(all)
		return
	}
	for _, p := range all {
		p.Done(err)
	}
}
