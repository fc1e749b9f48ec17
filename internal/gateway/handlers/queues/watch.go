package queues

import (
	"context"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/queue"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

const (
	// format is the first in which queues have partitions, whose sub-rows any node can watch.
	format = 2
	// maxWatchers is how many queues one node streams at once.
	maxWatchers = 256
	// checkEvery lets two renewals of a matcher's lease fail.
	checkEvery = queue.MatcherLease * 3 / 10
)

// WatchQueue streams a queue from the node's copy of it. A slow caller skips states, so
// nothing piles up for it.
func (h *Handlers) WatchQueue(ctx context.Context, c *rpc.Call, req *lobbyv1.WatchQueueRequest, send func(*lobbyv1.WatchQueueResponse) error) error {
	if req.Matcher && c.Caller.Role&rpc.Backends == 0 {
		return refusal.New(refuse.WrongRole, "a matcher needs a backend key; with this one, leave out matcher")
	}
	defer h.watchers.Add(-1)
	if h.watchers.Add(1) > maxWatchers {
		return refusal.New(refuse.Overloaded, "this node already has %d streams of queues, which is the limit; use another", maxWatchers)
	}
	shape, err := h.check(ctx, c, req)
	if err != nil {
		return err
	}
	var checking sync.WaitGroup
	defer checking.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	shapes := make(chan *lobbyv1.MatchShape)
	checking.Go(func() { end(h.keepChecking(ctx, c, req, shapes)) })

	rows := watch.NewSet(h.Rows)
	defer rows.Close()
	for _, k := range key.Queues(req.Mode) {
		rows.Add(k)
	}
	for s := newStream(send); err == nil; {
		select {
		case <-rows.Changed():
			s.take(rows.Take())
			err = s.show(shape, false)
		case shape = <-shapes:
			err = s.show(shape, true)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// keepChecking passes on the outcome of each check until one fails. It runs beside the stream,
// as a check is slow while a shard is down.
func (h *Handlers) keepChecking(ctx context.Context, c *rpc.Call, req *lobbyv1.WatchQueueRequest, shapes chan<- *lobbyv1.MatchShape) error {
	for checks := time.Tick(checkEvery); ; {
		select {
		case <-checks:
		case <-ctx.Done():
			return ctx.Err()
		}
		shape, err := h.check(ctx, c, req)
		if err != nil {
			return err
		}
		select {
		case shapes <- shape:
		case <-ctx.Done():
		}
	}
}

// check ends a stream whose key or mode has gone, or whose node is cut off, and keeps
// its matcher connected.
func (h *Handlers) check(ctx context.Context, c *rpc.Call, req *lobbyv1.WatchQueueRequest) (*lobbyv1.MatchShape, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, rpc.DefaultTimeout, fault.ErrTimedOut)
	defer cancel()
	if err := h.Keys.Recheck(c.Credential); err != nil {
		return nil, err
	}
	partitioned, err := h.partitioned(ctx)
	if err == nil && !partitioned {
		err = entity.NeedFormat(ctx, h.Cluster, format, "watching a queue")
	}
	if err != nil {
		return nil, err
	}
	mode, err := h.queuedMode(ctx, req.Mode, req.Matcher)
	if err != nil {
		return nil, err
	}
	if req.Matcher {
		err = h.Referee.Greet(ctx, mode.Name)
	}
	return shapeView(mode), err
}
