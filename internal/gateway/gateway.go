// Package gateway serves the public API and the agents' API. It routes each request to its
// handler, and admits it: it authenticates, limits and validates. It keeps no state of its
// own, so its crash leaves nothing half done. It is part of lobbynode's implementation, not
// its public API.
//
// Start with routes.go. A request arrives through http.go or package socket, passes the gate
// in gate.go, and goes to login or to one of the packages under handlers, which turns it
// into a call or a read on the cluster.
package gateway

import (
	"context"
	"iter"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/lobbynode/lobbynode/cluster/routing"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/age"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/admin"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/agents"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/fleets"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/instances"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/queues"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/terminal"
	"github.com/lobbynode/lobbynode/internal/gateway/limit"
	"github.com/lobbynode/lobbynode/internal/gateway/login"
	"github.com/lobbynode/lobbynode/internal/gateway/origin"
	"github.com/lobbynode/lobbynode/internal/gateway/push"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/gateway/socket"
	"github.com/lobbynode/lobbynode/internal/gateway/spread"
	"github.com/lobbynode/lobbynode/internal/matcher"
)

// Cluster is all that the gateway's parts need of the replicated state. Each of them
// declares its own share, and is given no more.
type Cluster interface {
	entity.Caller
	entity.Getter
	entity.ListGetter
	entity.Scanner
	matcher.Asker
	Find(ctx context.Context, q *fsm.Query, after fsm.Place, expect int) iter.Seq2[fsm.Hit, error]
	FindFirst(context.Context, *fsm.Query) ([]fsm.Hit, error)
	Renew(ctx context.Context, k fsm.Key, epoch uint64) (fsm.Row, bool, error)
	RenewUnhurried(ctx context.Context, k fsm.Key, epoch uint64) (fsm.Row, bool, error)
	RenewInPassing(routing.Passing)
	Watch(context.Context, fsm.Key) iter.Seq2[fsm.Row, error]
	Ready(context.Context) error
	ClusterID() string
	Shards() int
}

// Hosts keeps what agents say outside Raft, and gives it back.
type Hosts interface {
	agents.Monitor
	instances.Monitor
}

// Config is what a gateway is made from. All but Open and the settings are required.
type Config struct {
	Cluster   Cluster
	Rows      push.Rows
	Surveyor  admin.Surveyor
	Monitor   admin.Monitor
	Hosts     Hosts
	Downloads fleets.Monitor
	Keys      *auth.Keyring
	Store     Store
	Nodes     terminal.Nodes
	Followers *terminal.Followers
	Referee   queues.Referee
	Census    *limit.Census
	Spreader  *spread.Spreader
	// Open makes every request without a session token an admin's and an agent's.
	// Whoever sets it must listen on loopback only.
	Open     bool
	Log      *slog.Logger
	Registry prometheus.Registerer

	// The settings.
	Sockets socket.Config
	Logins  login.Config
	Limits  limit.Config
}

// A Gateway answers API requests.
type Gateway struct {
	routes  []*rpc.Route
	gate    *gate
	sockets *socket.Server
	store   Store

	open    bool
	origins origin.Policy
	proxies limit.Proxies

	keys         keyring
	clusterReady func(context.Context) error
	stopping     context.Context
	stop         context.CancelFunc
}

// New returns a gateway. See [Gateway.Handler].
func New(c Config) *Gateway {
	c.Sockets = c.Sockets.WithDefaults()
	g := &Gateway{
		open: c.Open, origins: origin.Policy{Allowed: c.Sockets.AllowedOrigins, Loopback: c.Open}, proxies: c.Limits.TrustedProxies,
		keys: keyring{c.Keys, c.Open}, clusterReady: c.Cluster.Ready, store: c.Store,
	}
	g.stopping, g.stop = context.WithCancel(context.Background())
	c.Cluster = checkingAges{c.Cluster, age.NewFormat1(c.Cluster)}
	h := newHandlers(c, g.keys, g.methodsOf)
	g.routes = h.routes()
	g.gate = &gate{
		keys: g.keys, players: c.Cluster, throttle: limit.NewThrottle(c.Limits), load: limit.NewLoad(),
		stopping: g.stopping, log: c.Log, metrics: newCallMetrics(c.Registry, g.routes),
	}
	h.agents.Gate = g.gate
	promauto.With(c.Registry).NewGaugeFunc(prometheus.GaugeOpts{Name: "lobbynode_log_followers", Help: "Open FollowInstanceLogs streams."},
		func() float64 { return float64(c.Followers.Count()) })
	g.sockets = socket.NewServer(c.Sockets, socket.Parts{
		Routes: g.routes, Gate: g.gate, Keys: g.keys, Leases: c.Cluster, Feeds: h.watcher.Feeds, Census: c.Census,
		Spreader: c.Spreader, Load: g.gate.load, Open: c.Open, Stopping: g.stopping, Log: c.Log, Registry: c.Registry,
	})
	return g
}

// methodsOf lists the methods that a role may call.
func (g *Gateway) methodsOf(role auth.Role) (names []string) {
	for _, r := range g.routes {
		if r.Who == rpc.Anyone || r.Who&role != 0 {
			names = append(names, r.Name())
		}
	}
	return names
}

// Ready returns nil once a call sent now can succeed, or else what is missing
// when ctx ends.
func (g *Gateway) Ready(ctx context.Context) error {
	if g.stopping.Err() != nil {
		return fault.ErrStopping
	}
	if err := g.clusterReady(ctx); err != nil {
		return err
	}
	_, err := g.keys.Secrets(ctx)
	return err
}

// Drain ends streams and long waits with `unavailable`, so that their callers
// move to another node. Ordinary calls are left to finish.
func (g *Gateway) Drain() { g.stop() }

// WaitForSockets returns once every socket has closed, which is within seconds of [Gateway.Drain].
func (g *Gateway) WaitForSockets() { g.sockets.Wait() }
