package limit

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

const (
	// A node takes fresh work while it could finish all that it has within
	// maxDelay, at its recent pace.
	maxDelay = 300 * time.Millisecond
	// MinCalls is how many calls a node takes at any pace. Calls share entries, so
	// if this is too low, a node of many shards never gets up to its pace.
	MinCalls = 1024
	// The pace is measured over loadSlots slots. A call older than that is waiting
	// for a shard and not for its turn, so it keeps out no work for other shards.
	loadSlot  = 100 * time.Millisecond
	loadSlots = 20

	// These bound memory, whatever the pace. Ongoing work may use twice as much.
	maxCalls     = 16_384
	maxWaits     = 65_536 // streams, and calls that wait for a server
	maxPages     = 128
	maxHeldBytes = 128 << 20
	// smallBody is not counted in maxHeldBytes, so that large requests cannot
	// crowd out ordinary ones.
	smallBody = 4 << 10
)

var errBusy = refusal.New(refuse.Overloaded, "this node has more calls than it can take; retry shortly")

// Load counts what a node has taken on, and refuses more than it can serve.
type Load struct {
	began time.Time
	// arriving is the bytes of HTTP requests that are still being read.
	arriving atomic.Int64

	mu                         sync.Mutex
	calls, waits, pages, bytes int
	// slots is a ring, in which newest is the number of the last slot used.
	slots  [loadSlots]activity
	newest int
	recent activity // the sum of slots
	rush   rush
}

// activity counts the calls that began in a span and have not ended, and those
// that ended in it.
type activity struct{ running, ended int }

// NewLoad returns the load of an idle node.
func NewLoad() *Load { return &Load{began: time.Now()} }

// Check refuses a call for which there is no room, before its request is read.
func (l *Load) Check(r *rpc.Route) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case r.Has(rpc.LogsIn) && l.rush.on():
		return errRush
	case !l.hasRoom(r, 0):
		return errBusy
	}
	return nil
}

// Enter counts a call until leave is called, or refuses it.
func (l *Load) Enter(r *rpc.Route, bytes int) (leave func(), err error) {
	if r.Urgency() == rpc.Vital {
		return func() {}, nil
	}
	bytes = max(0, bytes-smallBody)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.hasRoom(r, bytes) {
		return nil, errBusy
	}
	slot := l.newest
	l.count(r, slot, bytes, 1)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.advance()
		l.count(r, slot, bytes, -1)
		l.slots[l.newest%loadSlots].ended++
		l.recent.ended++
	}, nil
}

func (l *Load) hasRoom(r *rpc.Route, bytes int) bool {
	l.advance()
	share := 1
	switch r.Urgency() {
	case rpc.Vital:
		return true
	case rpc.Ongoing:
		share = 2
	case rpc.Fresh:
		if l.recent.running >= max(MinCalls, l.recent.ended*int(maxDelay/loadSlot)/loadSlots) {
			return false
		}
	}
	switch {
	case bytes > 0 && l.bytes+bytes > share*maxHeldBytes, pagesOf(r) > 0 && l.pages+pagesOf(r) > share*maxPages:
		return false
	case r.Waits:
		return l.waits < share*maxWaits
	}
	return l.calls < share*maxCalls
}

// count adds a call that began in the slot, or with an n of -1 takes it away.
func (l *Load) count(r *rpc.Route, slot, bytes, n int) {
	l.bytes += n * bytes
	l.pages += n * pagesOf(r)
	if r.Waits {
		l.waits += n
		return
	}
	l.calls += n
	if slot > l.newest-loadSlots {
		l.slots[slot%loadSlots].running += n
		l.recent.running += n
	}
}

// advance forgets the slots that have grown old.
func (l *Load) advance() {
	now := int(time.Since(l.began) / loadSlot)
	for slot := max(l.newest, now-loadSlots) + 1; slot <= now; slot++ {
		old := &l.slots[slot%loadSlots]
		l.recent.running -= old.running
		l.recent.ended -= old.ended
		*old = activity{}
	}
	l.newest = now
}

// pagesOf counts the methods that cost far more than their requests, in pages of a list.
func pagesOf(r *rpc.Route) int {
	if r.Limits.Paged || r.Has(rpc.AsksMatcher) {
		return 1
	}
	return 0
}
