// Package routing takes each request to the leader of its shard, in one hop, and sends
// it again across failovers. It is part of lobbynode's implementation, not its public
// API.
package routing

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/transport"
)

// A request that finds no leader tries again after a pause that doubles.
const (
	firstPause   = 2 * time.Millisecond
	longestPause = 64 * time.Millisecond
)

// A Transport reaches the other nodes.
type Transport interface {
	Call(ctx context.Context, node string, request []byte, abandon <-chan struct{}) ([]byte, error)
}

// A Handler answers a request from what this node holds.
type Handler func(context.Context, *wire.Request) (*wire.Reply, error)

// A Router is one node's way to every shard. It is safe for concurrent use.
type Router struct {
	// ctx ends when the node stops.
	ctx   context.Context
	node  string
	local Handler
	peers Transport

	table atomic.Pointer[table]
	round round
}

// New returns the router of a node, which works until ctx ends. Requests for a
// shard wait until it has been given a membership.
func New(ctx context.Context, node string, local Handler, peers Transport) *Router {
	r := &Router{ctx: ctx, node: node, local: local, peers: peers}
	r.table.Store(&table{replaced: make(chan struct{})})
	return r
}

// sendTo sends a request to the leader of the shard that holds k.
func (r *Router) sendTo(ctx context.Context, k fsm.Key, req *wire.Request) (*wire.Reply, error) {
	if err := checkKey(k); err != nil {
		return nil, err
	}
	return r.send(ctx, req, func(t *table) (fsm.Shard, error) {
		req.Shards = uint32(t.layout.Shards)
		return t.layout.ShardOf(k), nil
	})
}

func checkKey(k fsm.Key) error {
	if len(k) > MaxKeyBytes {
		return fmt.Errorf("%w: a key of %d bytes exceeds the limit of %d", ErrTooLarge, len(k), MaxKeyBytes)
	}
	return nil
}

// Send takes a request to its shard's leader, whoever that turns out to be. If the request
// names the layout by which its shard was chosen, a split ends it with [ErrSplit].
func (r *Router) Send(ctx context.Context, req *wire.Request) (*wire.Reply, error) {
	return r.send(ctx, req, func(t *table) (fsm.Shard, error) {
		if req.Shards != 0 && int(req.Shards) < t.layout.Shards {
			return 0, ErrSplit
		}
		return fsm.Shard(req.Shard), nil
	})
}

// send chooses the shard afresh for each attempt.
func (r *Router) send(ctx context.Context, req *wire.Request, choose func(*table) (fsm.Shard, error)) (*wire.Reply, error) {
	maybeProposed, began := false, time.Now()
	for pause := time.Duration(0); ctx.Err() == nil && r.ctx.Err() == nil; pause = min(max(2*pause, firstPause), longestPause) {
		t, err := r.awaitTable(ctx, fsm.Shard(req.Shard))
		if err != nil {
			return nil, err
		}
		s, err := choose(t)
		if err != nil {
			return nil, err
		}
		req.Shard = uint32(s)
		route := t.routes[s]
		node, moved := route.current()
		reply, err := r.ask(ctx, node, older(req, began), moved)
		switch {
		case errors.Is(err, transport.ErrFailed):
			return nil, fmt.Errorf("%w: shard %d: %w", ErrUnavailable, req.Shard, err)
		case err != nil:
			maybeProposed = maybeProposed || !errors.Is(err, transport.ErrNotSent)
			if ctx.Err() == nil {
				route.redirect(node, "")
			}
		case reply.Outcome == wire.Outcome_DONE:
			return reply, nil
		case reply.Outcome == wire.Outcome_NOT_LEADER:
			route.redirect(node, reply.Detail)
		case reply.Outcome == wire.Outcome_NEWER_LAYOUT: // The membership is on its way here.
		case reply.Outcome != wire.Outcome_OVERLOADED:
			maybeProposed = true
		case !maybeProposed: // Otherwise a refusal would deny an effect that it may have had.
			return nil, overloaded(reply.Detail)
		}
		r.pause(ctx, pause, moved)
	}
	if ctx.Err() == nil {
		return nil, ErrStopped
	}
	return nil, fmt.Errorf("%w: no answer from shard %d: %w", ErrUnavailable, req.Shard, ctx.Err())
}

// older adds the time since began to the age of a call that is being sent again.
func older(req *wire.Request, began time.Time) *wire.Request {
	if call := fsm.Older(req.GetCall(), time.Since(began)); call != req.GetCall() {
		return &wire.Request{Shard: req.Shard, Shards: req.Shards, Kind: &wire.Request_Call{Call: call}}
	}
	return req
}

func (r *Router) pause(ctx context.Context, d time.Duration, moved <-chan struct{}) {
	select {
	case <-time.After(d/2 + rand.N(d/2+1)):
	case <-moved:
	case <-ctx.Done():
	case <-r.ctx.Done():
	}
}

// Ask puts a request to one node, which may be this one, once.
func (r *Router) Ask(ctx context.Context, node string, req *wire.Request) (*wire.Reply, error) {
	return r.ask(ctx, node, req, nil)
}

// AskAll asks several nodes at once. Each has a reply or an error, in the same order.
func (r *Router) AskAll(ctx context.Context, nodes []string, req *wire.Request) ([]*wire.Reply, []error) {
	replies, errs := make([]*wire.Reply, len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { replies[i], errs[i] = r.Ask(ctx, node, req) })
	}
	asking.Wait()
	return replies, errs
}

func (r *Router) ask(ctx context.Context, node string, req *wire.Request, abandon <-chan struct{}) (*wire.Reply, error) {
	if node == r.node {
		return r.local(ctx, req)
	}
	reply, err := r.peers.Call(ctx, node, fsm.Encode(req), abandon)
	if err != nil {
		return nil, err
	}
	return fsm.Decode[wire.Reply](reply)
}
