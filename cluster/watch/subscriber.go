// Package watch keeps a node's copies of rows current. It is part of lobbynode's
// implementation, not its public API.
//
// A node has one [Subscriber], which holds one subscription with each shard's
// leader. There are three ways to use it: [Subscriber.Subscribe] calls back when a
// row changes, a [Set] says which of many rows have, and [Subscriber.Watch] loops
// over the states of one. An entity's [State] includes the sub-rows that are attached to it.
package watch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/shard"
)

// A Router reaches the shards' leaders.
type Router interface {
	Layout() fsm.Layout
	Send(context.Context, *wire.Request) (*wire.Reply, error)
	// Read is linearizable.
	Read(context.Context, fsm.Key) (shard.Reading, error)
}

// A Subscriber has one request and one goroutine for each shard, however many rows
// are watched, and a row crosses the network once, however many watch it.
type Subscriber struct {
	router  Router
	ctx     context.Context
	stop    context.CancelFunc
	pollers sync.WaitGroup

	mu sync.Mutex
	// layout is the one by which the rows are divided among the subscriptions.
	layout  fsm.Layout
	byShard map[fsm.Shard]*subscription
}

// NewSubscriber returns a subscriber to no rows. It works until ctx ends, and must
// be closed.
func NewSubscriber(ctx context.Context, router Router) *Subscriber {
	s := &Subscriber{router: router, byShard: map[fsm.Shard]*subscription{}}
	s.ctx, s.stop = context.WithCancel(ctx)
	return s
}

// Close ends all subscriptions, and waits for the subscriber's goroutines.
func (s *Subscriber) Close() {
	s.mu.Lock() // So that no poller starts behind the wait.
	s.stop()
	s.mu.Unlock()
	s.pollers.Wait()
}

// Subscribe calls changed whenever [Watcher.Latest] may have something new. That
// function must return at once, and not use the subscriber. The cluster must have
// formed.
func (s *Subscriber) Subscribe(k fsm.Key, changed func()) *Watcher {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followLayout()
	sub := s.subscriptionFor(k)
	row := sub.rows[k]
	if row == nil {
		row = &watchedRow{watchers: map[*Watcher]struct{}{}}
		sub.add(k, row)
	}
	w := &Watcher{subscriber: s, key: k, row: row, changed: changed}
	row.watchers[w] = struct{}{}
	return w
}

func (s *Subscriber) subscriptionFor(k fsm.Key) *subscription {
	id := s.layout.ShardOf(k)
	sub := s.byShard[id]
	if sub == nil {
		sub = newSubscription(id)
		if s.byShard[id] = sub; s.ctx.Err() == nil {
			s.pollers.Go(func() { s.poll(sub) })
		}
	}
	return sub
}

// followLayout moves rows to the shards that a split has given them. A child begins where
// its parent was, so they do not go backwards.
func (s *Subscriber) followLayout() {
	layout := s.router.Layout()
	if layout == s.layout {
		return
	}
	s.layout = layout
	for _, parent := range slices.Collect(maps.Values(s.byShard)) {
		for k, row := range parent.rows {
			if child := s.subscriptionFor(k); child != parent {
				parent.drop(k)
				child.add(k, row)
				child.heard.Store(parent.heard.Load())
			}
		}
	}
}

type watchedRow struct {
	latest       atomic.Pointer[State]
	subscription atomic.Pointer[subscription]
	watchers     map[*Watcher]struct{}
	attached     attached
}

// A Watcher is one party's interest in one row.
type Watcher struct {
	subscriber *Subscriber
	key        fsm.Key
	row        *watchedRow
	changed    func()
}

// Latest returns the newest state that has arrived, or nil before the first, which
// may be there from the start. It never goes backwards, but unlike a read it can
// lag behind a write that has been answered.
func (w *Watcher) Latest() *State { return w.row.latest.Load() }

// Silence returns how long ago the row's leader last answered. While it can be
// reached, that is at most a few seconds, even if nothing changes.
func (w *Watcher) Silence() time.Duration { return time.Since(*w.row.subscription.Load().heard.Load()) }

// Stop ends the calls to changed. It must be called once.
func (w *Watcher) Stop() {
	w.subscriber.mu.Lock()
	defer w.subscriber.mu.Unlock()
	if delete(w.row.watchers, w); len(w.row.watchers) == 0 {
		w.row.subscription.Load().drop(w.key)
	}
}
