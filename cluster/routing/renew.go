package routing

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

const (
	// maxRenewals is the most in one request, whose reply holds a row for each.
	maxRenewals = 256
	// unhurriedGap is the time between a node's requests for renewals that nobody waits for.
	// A longer one would save little more, and answer them in greater bursts.
	unhurriedGap = 50 * time.Millisecond
)

// renewals gathers the heartbeats for one shard that arrive at the same moment.
// They are most of a cluster's calls, and a request costs more than a renewal.
// None waits for an earlier request, so a stuck one holds up nobody.
type renewals struct {
	// gap, if set, also gathers those that arrive within so long of the last request.
	gap time.Duration

	mu       sync.Mutex
	open     *renewalBatch
	lastSent time.Time
}

type renewalBatch struct {
	layout fsm.Layout
	// These two are guarded by the lock of renewals.
	renewals []*pb.Renewal
	callers  int
	cancel   context.CancelFunc

	done  chan struct{}
	reply *wire.Reply
	err   error
}

// Renew renews a lease. It returns the row after the entry, and whether the
// epoch was accepted.
func (r *Router) Renew(ctx context.Context, k fsm.Key, epoch uint64) (fsm.Row, bool, error) {
	return r.renew(ctx, &pb.Renewal{Key: []byte(k), Epoch: epoch}, func(to *route) *renewals { return &to.renewals })
}

// RenewUnhurried is [Router.Renew] for a caller who can wait a little, and who renews
// each second. The lease is delegated if it can be, so that a steady stream costs no commit.
func (r *Router) RenewUnhurried(ctx context.Context, k fsm.Key, epoch uint64) (fsm.Row, bool, error) {
	return r.renew(ctx, &pb.Renewal{Key: []byte(k), Epoch: epoch, Delegate: true}, func(to *route) *renewals { return &to.unhurried })
}

func (r *Router) renew(ctx context.Context, renewal *pb.Renewal, lane func(*route) *renewals) (fsm.Row, bool, error) {
	k := fsm.Key(renewal.Key)
	if err := checkKey(k); err != nil {
		return fsm.Row{}, false, err
	}
	t, err := r.awaitTable(ctx, fsm.Control)
	if err != nil {
		return fsm.Row{}, false, err
	}
	s := t.layout.ShardOf(k)
	all := lane(t.routes[s])
	b, i := all.join(r, t.layout, s, renewal)
	select {
	case <-b.done:
	case <-ctx.Done():
		all.leave(b)
		return fsm.Row{}, false, fmt.Errorf("%w: no answer from shard %d: %w", ErrUnavailable, s, ctx.Err())
	}
	if errors.Is(b.err, ErrSplit) {
		return r.renew(ctx, renewal, lane)
	}
	if b.err != nil {
		return fsm.Row{}, false, b.err
	}
	return fsm.RowFromProto(b.reply.Page[i]), b.reply.Renewed[i], nil
}

// join returns a batch, and the renewal's place in it.
func (all *renewals) join(r *Router, layout fsm.Layout, s fsm.Shard, renewal *pb.Renewal) (*renewalBatch, int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	b := all.open
	if b == nil || b.layout != layout || len(b.renewals) == maxRenewals {
		ctx, cancel := context.WithCancel(context.Background())
		b = &renewalBatch{layout: layout, cancel: cancel, done: make(chan struct{})}
		all.open = b
		go all.send(ctx, r, s, b, all.lastSent.Add(all.gap))
	}
	b.renewals, b.callers = append(b.renewals, renewal), b.callers+1
	return b, len(b.renewals) - 1
}

func (all *renewals) send(ctx context.Context, r *Router, s fsm.Shard, b *renewalBatch, at time.Time) {
	defer close(b.done)
	defer b.cancel()
	if wait := time.Until(at); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	} else {
		runtime.Gosched() // Let those join who are ready to run.
	}
	all.mu.Lock()
	all.seal(b)
	all.lastSent = time.Now()
	all.mu.Unlock()
	b.reply, b.err = r.Send(ctx, &wire.Request{
		Shard: uint32(s), Shards: uint32(b.layout.Shards), Kind: &wire.Request_Renew{Renew: &wire.Renewals{Renewals: b.renewals}},
	})
}

func (all *renewals) seal(b *renewalBatch) {
	if all.open == b {
		all.open = nil
	}
}

// leave is for a caller who has given up. The last one ends the request, and waits for that.
func (all *renewals) leave(b *renewalBatch) {
	all.mu.Lock()
	all.seal(b)
	b.callers--
	last := b.callers == 0
	all.mu.Unlock()
	if last {
		b.cancel()
		<-b.done
	}
}
