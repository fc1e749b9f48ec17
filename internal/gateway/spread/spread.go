// Package spread evens out players' sockets among the nodes. No node directs the others: one that
// has more than its share asks some of its clients to move, and tells them that share. A node
// takes a client who is moving only while it has fewer. So nobody needs to know which address
// leads to which node, and one load balancer's will do.
package spread

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

const (
	// A node compares itself with the others once in each round.
	round        = 5 * time.Second
	countTimeout = time.Second
	// It starts to shed once it is over its share by a tenth, and by more than slack sockets.
	slack = 8
	// In each step it asks a thousandth of its sockets, which is 1% a second, and at least one.
	step = 100 * time.Millisecond
	// A client that is still here after overdue has not found a node.
	overdue = 15 * time.Second
	// The window is how many clients may be on their way. It grows with each that leaves, and
	// shrinks with each that stays, so clients that cannot reach the other nodes are seldom asked.
	leastWindow, mostWindow = 4, 1024
	maxTries                = 64
)

// A Spreader asks one node's clients to move. It is safe for concurrent use.
type Spreader struct {
	here   func() int
	others func(context.Context) []int
	asks   prometheus.Counter
	added  chan struct{}

	mu sync.Mutex
	// Each client is in one of these, where the one to be asked next, or that was asked first, leads.
	settled, leaving list.List
	window           int
}

// A Client is a socket that can be asked to move.
type Client struct {
	spreader *Spreader
	ask      func(*lobbyv1.Move) bool
	// These are under the spreader's lock. in is nil once the socket has closed.
	in      *list.List
	element *list.Element
	asked   time.Time
}

// New returns a spreader that asks nobody until Run. here counts the players' sockets on this
// node, and others those on each of the rest.
func New(here func() int, others func(context.Context) []int, registry prometheus.Registerer) *Spreader {
	return &Spreader{
		here: here, others: others, window: leastWindow, added: make(chan struct{}, 1),
		asks: promauto.With(registry).NewCounter(prometheus.CounterOpts{
			Name: "lobbynode_socket_moves_asked_total", Help: "Requests that a client take its socket to a node that has fewer.",
		}),
	}
}

// Add takes in a socket, which must later be removed. ask must not wait, and reports false if
// this is a bad moment.
func (s *Spreader) Add(ask func(*lobbyv1.Move) bool) *Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &Client{spreader: s, ask: ask}
	c.goTo(&s.settled)
	select {
	case s.added <- struct{}{}:
	default:
	}
	return c
}

// Remove says that the socket has closed, and whether that was for another node.
func (c *Client) Remove(moved bool) {
	s := c.spreader
	s.mu.Lock()
	defer s.mu.Unlock()
	if moved && c.in == &s.leaving {
		s.window = min(s.window+1, mostWindow)
	}
	c.goTo(nil)
}

// goTo puts the client at the back of a list, or in none.
func (c *Client) goTo(to *list.List) {
	if c.in != nil {
		c.in.Remove(c.element)
	}
	if c.in = to; to != nil {
		c.element = to.PushBack(c)
	}
}

// Run sheds sockets whenever the node has too many, until ctx ends.
func (s *Spreader) Run(ctx context.Context) {
	for shedding := false; s.awaitClients(ctx); {
		next := time.Now().Add(round)
		shedding = s.shed(ctx, next, shedding)
		sleep(ctx, time.Until(next))
	}
}

// awaitClients keeps a node that has nobody to ask from waking the others.
func (s *Spreader) awaitClients(ctx context.Context) bool {
	s.mu.Lock()
	none := s.settled.Len()+s.leaving.Len() == 0
	s.mu.Unlock()
	if none {
		select {
		case <-s.added:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// shed does one round's asking, and reports whether there is more to do. Once it has begun,
// it goes on until the node is close to its share.
func (s *Spreader) shed(ctx context.Context, until time.Time, begun bool) bool {
	if s.here() <= slack {
		return false
	}
	share, nodes := s.share(ctx)
	if !begun && s.here() <= share+max(share/10, slack) {
		return false
	}
	move := &lobbyv1.Move{Below: uint32(share), Tries: uint32(min(2*nodes, maxTries))}
	for ; nodes > 1 && ctx.Err() == nil && time.Now().Before(until); sleep(ctx, step) {
		here := s.here()
		excess := here - share - share/50 // The last few places elsewhere are hard to find.
		if excess <= 0 {
			return false
		}
		s.askSome(move, max(here/1000, 1), excess)
	}
	return nodes > 1
}

// share returns the mean of the nodes' sockets, rounded up.
func (s *Spreader) share(ctx context.Context) (share, nodes int) {
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	counts, total := append(s.others(ctx), s.here()), 0
	for _, n := range counts {
		total += n
	}
	return (total + len(counts) - 1) / len(counts), len(counts)
}

// askSome asks up to n clients, so that at most excess are on their way.
func (s *Spreader) askSome(move *lobbyv1.Move, n, excess int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.leaving.Len() > 0 && time.Since(first(&s.leaving).asked) >= overdue {
		first(&s.leaving).goTo(&s.settled)
		s.window = max(s.window-1, leastWindow)
	}
	for range min(n, s.settled.Len(), min(excess, s.window)-s.leaving.Len()) {
		c := first(&s.settled)
		if !c.ask(move) {
			c.goTo(&s.settled)
			continue
		}
		c.asked = time.Now()
		c.goTo(&s.leaving)
		s.asks.Inc()
	}
}

func first(l *list.List) *Client { return l.Front().Value.(*Client) }

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
