package limit

import (
	"cmp"
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// The defaults of [Sockets].
const (
	DefaultMaxSockets                = 50_000
	DefaultMaxSocketsPerAddress      = 2_000
	DefaultMaxSocketsPerPlayer       = 8
	DefaultMaxUnauthenticatedSockets = 4_096
)

// Sockets limits the sockets of one node. A WatchSession stream counts as a socket.
// Zero means the default.
type Sockets struct {
	Max, MaxPerAddress, MaxPerPlayer, MaxUnauthenticated int
	// Patience is how long a connection waits for a turn to authenticate. It has no flag. The
	// default is less than a client takes to give a node up.
	Patience time.Duration
}

// strangerShare keeps one address from taking all the turns of sockets that have
// not authenticated: it may have one in this many.
const strangerShare = 8

// A Census counts a node's sockets and WatchSession streams, and holds them to
// their limits.
type Census struct {
	limits    Sockets
	strangers turns

	mu                     sync.Mutex
	open, waiting, players int
	byAddress              map[string]*origin
	byPlayer               map[string]int
}

// An origin has the connections from one address, with those that are waiting.
type origin struct {
	network   string
	count     int
	strangers turns
}

// turns has an item for each connection that is authenticating. Others wait in order.
type turns chan struct{}

func (t turns) take(ctx context.Context) bool {
	select {
	case t <- struct{}{}: // A free turn is taken even if ctx has ended.
		return true
	default:
	}
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t turns) giveBack() { <-t }

// NewCensus returns a census of no connections.
func NewCensus(limits Sockets) *Census {
	limits.Max = cmp.Or(limits.Max, DefaultMaxSockets)
	limits.MaxPerAddress = cmp.Or(limits.MaxPerAddress, DefaultMaxSocketsPerAddress)
	limits.MaxPerPlayer = cmp.Or(limits.MaxPerPlayer, DefaultMaxSocketsPerPlayer)
	limits.MaxUnauthenticated = cmp.Or(limits.MaxUnauthenticated, DefaultMaxUnauthenticatedSockets)
	limits.Patience = cmp.Or(limits.Patience, 3*time.Second)
	return &Census{limits: limits, strangers: make(turns, limits.MaxUnauthenticated), byAddress: map[string]*origin{}, byPlayer: map[string]int{}}
}

// A Place is one connection's place in the census.
type Place struct {
	census   *Census
	from     *origin
	stranger bool
	player   string
}

// Enter counts a connection that has yet to say whose it is. If there are too many of those,
// it waits: when a node dies its players all come at once, and each turn takes only a round
// trip, where a refusal would cost them seconds of their lease.
func (c *Census) Enter(ctx context.Context, address netip.Addr) (*Place, error) {
	from, err := c.lineUp(network(address))
	if err != nil {
		return nil, err
	}
	err = c.awaitTurn(ctx, from)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting--
	p := &Place{census: c, from: from, stranger: err == nil}
	if err == nil && c.open >= c.limits.Max {
		err = c.full()
	}
	if err != nil {
		p.release()
		return nil, err
	}
	c.open++
	return p, nil
}

func (c *Census) full() error {
	return refusal.New(refuse.Overloaded, "this node has its limit of %d sockets (--max-sockets); use another", c.limits.Max)
}

func (c *Census) lineUp(network string) (*origin, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from := c.byAddress[network]
	switch l := c.limits; {
	case c.open >= l.Max || c.waiting >= l.Max:
		return nil, c.full()
	case from == nil:
		from = &origin{network: network, strangers: make(turns, (l.MaxUnauthenticated+strangerShare-1)/strangerShare)}
		c.byAddress[network] = from
	case from.count >= l.MaxPerAddress:
		return nil, refusal.New(refuse.RateLimited, "this address has its limit of %d sockets on this node (--max-sockets-per-address)", l.MaxPerAddress)
	}
	from.count++
	c.waiting++
	return from, nil
}

func (c *Census) awaitTurn(ctx context.Context, from *origin) error {
	ctx, cancel := context.WithTimeout(ctx, c.limits.Patience)
	defer cancel()
	if !from.strangers.take(ctx) {
		return refusal.New(refuse.RateLimited, "this address has its limit of %d sockets that have not authenticated; retry shortly", cap(from.strangers))
	}
	if !c.strangers.take(ctx) {
		from.strangers.giveBack()
		return refusal.New(refuse.Overloaded, "this node has its limit of %d sockets that have not authenticated (--max-unauthenticated-sockets); retry shortly", cap(c.strangers))
	}
	return nil
}

// Identify says whose the connection is, and refuses a player who has too many. Unless below is
// zero, the player wants a node that has fewer players' sockets than that.
func (p *Place) Identify(caller auth.Caller, below int) error {
	c := p.census
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case caller.Role != auth.Player:
	case c.byPlayer[caller.ID] >= c.limits.MaxPerPlayer:
		return refusal.New(refuse.RateLimited, "this player has their limit of %d sockets on this node (--max-sockets-per-player); close one", c.limits.MaxPerPlayer)
	case below > 0 && c.players >= below:
		return refusal.New(refuse.Overloaded, "this node has its share of sockets; try another")
	default:
		p.player = caller.ID
		c.byPlayer[p.player]++
		c.players++
	}
	p.endTurn()
	return nil
}

// Leave gives the place up. It must be called once.
func (p *Place) Leave() {
	c := p.census
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open--
	if p.player != "" {
		c.players--
		if c.byPlayer[p.player]--; c.byPlayer[p.player] == 0 {
			delete(c.byPlayer, p.player)
		}
	}
	p.release()
}

// release gives back what the connection has had since it lined up.
func (p *Place) release() {
	p.endTurn()
	if p.from.count--; p.from.count == 0 {
		delete(p.census.byAddress, p.from.network)
	}
}

func (p *Place) endTurn() {
	if p.stranger {
		p.census.strangers.giveBack()
		p.from.strangers.giveBack()
	}
	p.stranger = false
}

// Size returns the number of connections, as a gauge takes it.
func (c *Census) Size() float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return float64(c.open)
}

// Players returns how many of the connections are players'.
func (c *Census) Players() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.players
}
