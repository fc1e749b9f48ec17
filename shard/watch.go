package shard

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
)

const (
	// longestPoll makes a living subscriber ask again, so that each end knows that
	// the other is there. Agents' streams take twice this for a shard that is out of reach.
	longestPoll      = 2 * time.Second
	subscriptionIdle = 30 * time.Second
)

// ErrUnsubscribed means that a subscription began under another leader, or has
// been forgotten.
var ErrUnsubscribed = errors.New("no such subscription")

// A Poll is one request of a subscription. It may be repeated or abandoned, but
// one with edits must be answered before the next is sent.
type Poll struct {
	// Number counts from one, which creates the subscription.
	Subscription, Number uint64
	// Batch and Entries are those of the last changes that the subscriber received.
	Batch, Entries uint64
	Add, Drop      []fsm.Key
}

// Changes are the newest states of rows that have changed or have just been added.
type Changes struct {
	Batch, Entries uint64
	Rows           []fsm.Row
	// SubRows are those attached to the rows: all of them, unless their row is partial.
	SubRows []fsm.Row
	// Partial has the places in Rows of those that come with only the sub-rows that have
	// changed or gone.
	Partial []uint32
}

// Poll applies a poll's edits and returns what has changed. If there were no
// edits, it waits a while for a change. It writes nothing to the log, so a leader
// that has just been deposed can answer, but never with an older state than the
// subscriber has seen.
func (r *Replica) Poll(ctx context.Context, p Poll) (Changes, error) {
	t := r.term.Load()
	var entries uint64
	r.state.read(func(m *fsm.Machine) { entries = m.Position().Entries })
	if t == nil || entries < p.Entries {
		return Changes{}, ErrNotLeader
	}
	s, poller := t.watches.subscribe(p)
	if s == nil {
		return Changes{}, ErrUnsubscribed
	}
	if len(p.Add)+len(p.Drop) == 0 {
		select {
		case <-poller:
		case <-time.After(longestPoll):
		case <-t.ctx.Done():
			return Changes{}, ErrNotLeader
		case <-ctx.Done():
			return Changes{}, ctx.Err()
		}
	}
	t.watches.mu.Lock()
	defer t.watches.mu.Unlock()
	if s.poller != poller {
		return Changes{Batch: p.Batch, Entries: p.Entries}, nil
	}
	changes, err := Changes{}, ErrNotLeader
	r.state.read(func(m *fsm.Machine) {
		if t.watches.catchUp(m, r.state.last) {
			changes, err = t.watches.collect(s, m), nil
		}
	})
	return changes, err
}

// watches holds a term's subscriptions. They are indexed by row, so an entry costs
// what it changes, however many subscribe.
type watches struct {
	rules *fsm.Rules
	mu    sync.Mutex
	byID  map[uint64]*subscription
	byKey map[fsm.Key][]watch
	swept time.Time
	// entries is how many the shard had applied with the last one whose changes are marked.
	entries uint64
}

// A watch is one subscription's interest in one row.
type watch struct {
	subscription *subscription
	// queued says that the row is in the subscription's news.
	queued bool
	owed
}

// owed is what a subscriber lacks of the sub-rows that are attached to a row.
type owed struct {
	all     bool
	changed map[fsm.Key]struct{}
}

func (o *owed) add(subRow fsm.Key) {
	if o.changed == nil {
		o.changed = map[fsm.Key]struct{}{}
	}
	o.changed[subRow] = struct{}{}
}

type sentRow struct {
	key fsm.Key
	owed
}

// A subscription holds no states, only which rows are news, so a slow subscriber
// costs no more than a quick one.
type subscription struct {
	watched int
	news    []fsm.Key

	number uint64
	asked  time.Time
	// poller belongs to the newest request, which alone may collect.
	poller signal
	batch  uint64
	sent   []sentRow // in that batch
}

func newWatches(rules *fsm.Rules) *watches {
	return &watches{rules: rules, byID: map[uint64]*subscription{}, byKey: map[fsm.Key][]watch{}}
}

// subscribe makes p its subscription's newest request, or returns nil.
func (ws *watches) subscribe(p Poll) (*subscription, signal) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	s := ws.byID[p.Subscription]
	if s == nil && p.Number == 1 {
		s = new(subscription)
		ws.byID[p.Subscription] = s
	}
	if s == nil || p.Number < s.number {
		return nil, nil
	}
	if s.poller != nil {
		s.poller.raise()
	}
	s.number, s.asked, s.poller = p.Number, time.Now(), newSignal()
	for _, k := range p.Drop {
		ws.drop(k, func(w watch) bool { return w.subscription == s })
	}
	if p.Batch != s.batch {
		ws.sendAgain(s)
	}
	for _, k := range p.Add {
		w := ws.add(s, k)
		w.all = true
		w.mark(k)
	}
	if len(s.news) > 0 {
		s.poller.raise()
	}
	if s.watched == 0 {
		delete(ws.byID, p.Subscription)
	}
	return s, s.poller
}

// sendAgain follows the loss of a subscription's last batch.
func (ws *watches) sendAgain(s *subscription) {
	for _, lost := range s.sent {
		if w := ws.find(s, lost.key); w != nil {
			w.all = w.all || lost.all
			for subRow := range lost.changed {
				w.add(subRow)
			}
			w.mark(lost.key)
		}
	}
}

// follow reports whether any subscription watches a row.
func (ws *watches) follow(k fsm.Key) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return len(ws.byKey[k]) > 0
}

// find returns nil if the subscription does not watch the row.
func (ws *watches) find(s *subscription, k fsm.Key) *watch {
	all := ws.byKey[k]
	for i := range all {
		if all[i].subscription == s {
			return &all[i]
		}
	}
	return nil
}

func (ws *watches) add(s *subscription, k fsm.Key) *watch {
	if w := ws.find(s, k); w != nil {
		return w
	}
	ws.byKey[k] = append(ws.byKey[k], watch{subscription: s})
	s.watched++
	return ws.find(s, k)
}

// drop ends some of a row's watches.
func (ws *watches) drop(k fsm.Key, which func(watch) bool) {
	for _, w := range ws.byKey[k] {
		if which(w) {
			w.subscription.watched--
		}
	}
	if left := slices.DeleteFunc(ws.byKey[k], which); len(left) > 0 {
		ws.byKey[k] = left
	} else {
		delete(ws.byKey, k)
	}
}

// mark makes news of the watch's row.
func (w *watch) mark(k fsm.Key) {
	if s := w.subscription; !w.queued {
		w.queued, s.news = true, append(s.news, k)
		s.poller.raise()
	}
}

// notify takes in the rows that an entry has changed.
func (ws *watches) notify(changed entryChanges) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if changed.entries > ws.entries {
		ws.mark(changed)
	}
	if time.Since(ws.swept) > subscriptionIdle {
		ws.sweep()
	}
}

// catchUp takes in an entry that has been applied, and of which the term has yet to hear.
// Otherwise a row could be sent without the sub-rows that changed with it. A term has one
// entry in flight, so if more are missing, it has been deposed, and catchUp reports false.
func (ws *watches) catchUp(m *fsm.Machine, last entryChanges) bool {
	if last.entries == ws.entries+1 {
		ws.mark(last)
	}
	return ws.entries == m.Position().Entries
}

func (ws *watches) mark(changed entryChanges) {
	ws.entries = changed.entries
	for _, k := range changed.keys {
		all := ws.byKey[k]
		for i := range all {
			all[i].mark(k)
		}
		if owner, attached := ws.rules.AttachedTo(k); attached {
			all = ws.byKey[owner]
			for i := range all {
				all[i].add(k)
				all[i].mark(owner)
			}
		}
	}
}

// sweep forgets the subscribers that have stopped asking.
func (ws *watches) sweep() {
	ws.swept = time.Now()
	idle := func(s *subscription) bool { return ws.swept.Sub(s.asked) > subscriptionIdle }
	before := len(ws.byID)
	maps.DeleteFunc(ws.byID, func(_ uint64, s *subscription) bool { return idle(s) })
	if len(ws.byID) == before {
		return
	}
	for k := range ws.byKey {
		ws.drop(k, func(w watch) bool { return idle(w.subscription) })
	}
}

// collect takes a page of a subscription's news, oldest first. A row and its sub-rows
// are never parted, so that together they are the state at one moment.
func (ws *watches) collect(s *subscription, m *fsm.Machine) Changes {
	s.batch, s.sent = s.batch+1, nil
	changes := Changes{Batch: s.batch, Entries: m.Position().Entries}
	for bytes := 0; len(s.news) > 0 && bytes < pageBytes; s.news = s.news[1:] {
		k := s.news[0]
		if w := ws.find(s, k); w != nil && w.queued {
			bytes += changes.add(m, k, w.owed, ws.rules.CanHaveAttached(k))
			s.sent = append(s.sent, sentRow{k, w.owed})
			w.queued, w.owed = false, owed{}
		}
	}
	return changes
}

// add reads a row with the sub-rows that are owed, and returns their size.
func (c *Changes) add(m *fsm.Machine, k fsm.Key, o owed, attached bool) (bytes int) {
	row, before := m.Get(k), len(c.SubRows)
	switch {
	case !attached:
	case o.all:
		c.SubRows = append(c.SubRows, m.Attached(k)...)
	default:
		c.Partial = append(c.Partial, uint32(len(c.Rows)))
		for subRow := range o.changed {
			c.SubRows = append(c.SubRows, m.Get(subRow))
		}
	}
	c.Rows = append(c.Rows, row)
	for _, subRow := range c.SubRows[before:] {
		bytes += len(subRow.Key) + len(subRow.Data)
	}
	return bytes + len(k) + len(row.Data)
}
