package watch

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/cluster/routing"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
)

const (
	// maxEdits bounds the keys that one request adds and drops.
	maxEdits = 1024
	// retryPause follows a failure that routing cannot get around.
	retryPause = 250 * time.Millisecond
)

// A subscription is the watched rows of one shard. The subscriber's lock guards it.
type subscription struct {
	shard fsm.Shard
	rows  map[fsm.Key]*watchedRow
	// edited are the keys that have come or gone since the leader was last told.
	edited map[fsm.Key]struct{}
	// interrupt, if set, ends a request that is only waiting.
	interrupt context.CancelFunc
	// heard is when the leader last answered, or before that, when it was first asked.
	heard atomic.Pointer[time.Time]
}

func newSubscription(id fsm.Shard) *subscription {
	sub := &subscription{shard: id, rows: map[fsm.Key]*watchedRow{}, edited: map[fsm.Key]struct{}{}}
	sub.heard.Store(new(time.Now()))
	return sub
}

func (sub *subscription) add(k fsm.Key, row *watchedRow) {
	sub.rows[k] = row
	row.subscription.Store(sub)
	sub.edit(k)
}

func (sub *subscription) drop(k fsm.Key) {
	delete(sub.rows, k)
	sub.edit(k)
}

func (sub *subscription) edit(k fsm.Key) {
	if sub.edited[k] = struct{}{}; sub.interrupt != nil {
		sub.interrupt()
	}
}

// poll keeps one request with a shard's leader, while any of its rows is watched.
func (s *Subscriber) poll(sub *subscription) {
	id := rand.Uint64()
	var number, batch, entries uint64
	for s.ctx.Err() == nil {
		number++
		poll := &wire.Poll{Subscription: id, Number: number, Batch: batch, Entries: entries}
		req := &wire.Request{Shard: uint32(sub.shard), Kind: &wire.Request_Poll{Poll: poll}}
		ctx, cancel := context.WithCancel(s.ctx)
		if !s.addEdits(sub, req, cancel) {
			cancel()
			return
		}
		reply, err := s.router.Send(ctx, req)
		interrupted, changes := ctx.Err() != nil, reply.GetChanges()
		cancel()
		switch {
		case err == nil && !changes.GetUnknown():
			batch, entries = changes.GetBatch(), changes.GetEntries()
			s.publish(sub, changes)
		case err != nil && interrupted:
		default:
			id, number, batch = rand.Uint64(), 0, 0
			if s.startOver(sub); err != nil && !errors.Is(err, routing.ErrSplit) {
				s.pause()
			}
		}
	}
}

// addEdits completes a request, or retires the subscription if there is nothing to
// ask. Only a request with no edits can be interrupted, so no edit is ever in doubt.
func (s *Subscriber) addEdits(sub *subscription, to *wire.Request, interrupt context.CancelFunc) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followLayout()
	to.Shards = uint32(s.layout.Shards)
	req := to.GetPoll()
	if len(sub.rows)+len(sub.edited) == 0 {
		delete(s.byShard, sub.shard)
		return false
	}
	if sub.interrupt = nil; len(sub.edited) == 0 {
		sub.interrupt = interrupt
	}
	for k := range sub.edited {
		if delete(sub.edited, k); sub.rows[k] != nil {
			req.Add = append(req.Add, []byte(k))
		} else {
			req.Drop = append(req.Drop, []byte(k))
		}
		if len(req.Add)+len(req.Drop) == maxEdits {
			break
		}
	}
	return true
}

// startOver is for a leader that knows none of the keys.
func (s *Subscriber) startOver(sub *subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(sub.edited)
	for k := range sub.rows {
		sub.edited[k] = struct{}{}
	}
}

func (s *Subscriber) pause() {
	select {
	case <-time.After(retryPause):
	case <-s.ctx.Done():
	}
}

func (s *Subscriber) publish(sub *subscription, changes *wire.Changes) {
	now := time.Now()
	sub.heard.Store(&now)
	s.mu.Lock()
	defer s.mu.Unlock()
	subRows := map[fsm.Key][]fsm.Row{}
	for _, r := range wire.DecodeRows(changes.GetSubRows()) {
		owner := r.Key.Owner()
		subRows[owner] = append(subRows[owner], r)
	}
	for i, r := range changes.GetRows() {
		row := sub.rows[fsm.Key(r.Key)]
		if row == nil {
			continue
		}
		old := row.latest.Load()
		_, partial := slices.BinarySearch(changes.Partial, uint32(i))
		if partial && old == nil {
			continue // It is for a watch that has since ended. This one will be sent the whole.
		}
		changed := row.attached.update(subRows[fsm.Key(r.Key)], partial)
		// An absent row is always news. It may have come and gone since it was last
		// absent, and a watcher may have read it in between.
		if !changed && old != nil && old.Row.Exists() && old.Row.Version == r.Version {
			continue
		}
		row.latest.Store(&State{Row: fsm.RowFromProto(r), attached: row.attached.freeze(), of: row, entries: changes.Entries, arrived: now})
		for w := range row.watchers {
			w.changed()
		}
	}
}
