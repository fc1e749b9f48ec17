package gameserver

import (
	"maps"
	"slices"
	"sync"

	"github.com/lobbynode/lobbynode/api/control"
)

// request is a line that is sent until the agent answers it.
type request struct {
	message  control.Message
	playerID string            // set if the line is about a seat
	answered func(control.Ack) // may be nil

	seq      uint64
	previous *request // the last one about the same player, if it was unanswered
}

// outbox holds the unanswered requests. It outlives every connection.
type outbox struct {
	mu      sync.Mutex
	seq     uint64
	pending map[uint64]*request
	latest  map[string]*request // by player
}

func newOutbox() *outbox {
	return &outbox{pending: map[uint64]*request{}, latest: map[string]*request{}}
}

// reserve returns a number that no request will have.
func (o *outbox) reserve() uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.seq++
	return o.seq
}

func (o *outbox) add(r *request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.seq++
	r.seq = o.seq
	o.pending[r.seq] = r
	if r.playerID != "" {
		r.previous, o.latest[r.playerID] = o.latest[r.playerID], r
	}
}

// after returns the unanswered lines numbered above seq, in order.
func (o *outbox) after(seq uint64) []control.Line {
	o.mu.Lock()
	defer o.mu.Unlock()
	var lines []control.Line
	add := func(n uint64) {
		if r := o.pending[n]; r != nil {
			lines = append(lines, control.Line{Seq: n, Message: r.message})
		}
	}
	if seq == 0 {
		for _, n := range slices.Sorted(maps.Keys(o.pending)) {
			add(n)
		}
		return lines
	}
	for n := seq + 1; n <= o.seq; n++ {
		add(n)
	}
	return lines
}

// remove returns the request that seq answers, or nil if that was a repeat. It
// also gives up on earlier lines about the same player: a CONNECT resent after
// its DISCONNECT was accepted would leave a ghost in the seat.
func (o *outbox) remove(seq uint64) *request {
	o.mu.Lock()
	defer o.mu.Unlock()
	r := o.pending[seq]
	if r == nil {
		return nil
	}
	for old := r; old != nil; old = old.previous {
		delete(o.pending, old.seq)
	}
	r.previous = nil
	if o.latest[r.playerID] == r {
		delete(o.latest, r.playerID)
	}
	return r
}
