package routing

import (
	"slices"
	"sync"
)

// A route is this node's way to one shard's leader.
type route struct {
	renewals, unhurried renewals

	mu sync.Mutex
	// holders are the nodes that the membership gives a replica.
	holders []string
	// guess is where to send. Observed is the local replica's last known leader,
	// and moved is closed when that changes.
	guess, observed string
	moved           chan struct{}
}

func newRoute() *route {
	return &route{unhurried: renewals{gap: unhurriedGap}, moved: make(chan struct{})}
}

func (r *route) setHolders(holders []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.holders = holders; !slices.Contains(holders, r.guess) {
		r.guess = holders[0]
	}
}

func (r *route) current() (node string, moved <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.guess, r.moved
}

// observe takes the local replica's word. A change frees the requests that are
// stuck on a frozen or unreachable leader.
func (r *route) observe(leader string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.guess = leader
	if r.observed != leader {
		close(r.moved)
		r.observed, r.moved = leader, make(chan struct{})
	}
}

// redirect follows a node's hint, or with none, tries the next holder.
func (r *route) redirect(from, hint string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.guess != from: // Another request has already moved on.
	case hint != "":
		r.guess = hint
	default:
		r.guess = r.holders[(slices.Index(r.holders, from)+1)%len(r.holders)]
	}
}
