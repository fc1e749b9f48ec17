// Package server assembles one node: its share of the cluster, the API in front
// of it, the webhook sender, its logs and its metrics. It is part of lobbynode's
// implementation, not its public API.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/net/netutil"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/rules"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/console"
	"github.com/lobbynode/lobbynode/internal/demand"
	"github.com/lobbynode/lobbynode/internal/gateway"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/terminal"
	"github.com/lobbynode/lobbynode/internal/gateway/limit"
	"github.com/lobbynode/lobbynode/internal/gateway/login"
	"github.com/lobbynode/lobbynode/internal/gateway/socket"
	"github.com/lobbynode/lobbynode/internal/gateway/spread"
	"github.com/lobbynode/lobbynode/internal/matcher"
	"github.com/lobbynode/lobbynode/internal/monitor"
	"github.com/lobbynode/lobbynode/internal/pools"
	"github.com/lobbynode/lobbynode/internal/store"
	"github.com/lobbynode/lobbynode/internal/webhook"
)

// Config describes one node.
type Config struct {
	// Cluster's Rules, OnEvent, Lead, Log, Registry, Digest, Sockets, Store, APIAddress and OpsAddress
	// are filled in by Start. Its Bind is also the address of the API.
	Cluster cluster.Config
	// Zero picks a free port.
	APIPort, OpsPort int
	// OpsBind is the address of the ops port; if empty, [PrivateOrLoopback] chooses.
	OpsBind string
	TLS     TLSConfig
	// DisableRootKey refuses the admin keys that derive from the cluster secrets.
	DisableRootKey bool
	// Open lets every request that has no session token act as an admin and an
	// agent. It is for development, and is refused unless Bind is loopback.
	Open    bool
	Sockets socket.Config
	Logins  login.Config
	Limits  limit.Config
	Store   store.Options
	// Play, if set, serves /play/.
	Play http.Handler
	// Log may be nil.
	Log *slog.Logger
}

// A Server is a running node.
type Server struct {
	node      *cluster.Node
	store     *store.Store
	gateway   *gateway.Gateway
	registry  *prometheus.Registry
	api       *service
	ops       *Ops
	followers terminal.Followers

	stop context.CancelFunc
	done chan struct{}
	// Both are set before done closes.
	fatal, closeErr error
}

// Start binds the ports and opens the data directory. It does not wait for the
// cluster to form: see [Server.WaitReady].
func Start(c Config) (*Server, error) {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.Cluster.Bind = cmp.Or(c.Cluster.Bind, defaultBind)
	ip, err := netip.ParseAddr(c.Cluster.Bind)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--bind is %q, but must be an IP address such as 127.0.0.1", c.Cluster.Bind)
	case c.Open && !ip.IsLoopback():
		return nil, fmt.Errorf("a development node asks for no keys, so it binds only to loopback, not to %s; use `lobbynode server` for that", ip)
	}
	cert, err := c.TLS.load(ip)
	if err := cmp.Or(err, c.Logins.Check(), c.Store.Check()); err != nil {
		return nil, err
	}
	api, err := listen(c.Cluster.Bind, c.APIPort, "--api-port")
	if err != nil {
		return nil, err
	}
	ops, err := listen(cmp.Or(c.OpsBind, PrivateOrLoopback(c.Cluster.Bind)), c.OpsPort, "--ops-port")
	if err != nil {
		return nil, errors.Join(err, api.Close())
	}
	s, err := assemble(c, cert, api, ops)
	if err != nil {
		return nil, errors.Join(err, api.Close(), ops.Close())
	}
	return s, nil
}

func assemble(c Config, cert *certificate, api, ops net.Listener) (*Server, error) {
	s := &Server{registry: NewRegistry(), done: make(chan struct{})}
	events := newEvents(c.Log, s.registry)
	c.Cluster.OnEvent = events.add
	hosts, matches := new(monitor.Hosts), matcher.New(c.Log, s.registry)
	census := limit.NewCensus(c.Sockets.Limits)
	c.Cluster.Sockets = census.Players
	if err := s.startNode(c, api, ops, hosts, matches); err != nil {
		return nil, err
	}
	view := monitor.New(s.node, hosts, c.Log)
	s.registry.MustRegister(newGauges(s.node.Replicas, view.Settings))
	keys := auth.NewKeyring(s.node, c.Cluster.Secret, c.Log)
	keys.AlsoAccept(c.Cluster.OtherSecrets...)
	if c.DisableRootKey {
		keys.DisableRoot()
	}
	sockets := spread.New(census.Players, s.node.OthersSockets, s.registry)
	s.gateway = gateway.New(gateway.Config{
		Cluster: s.node, Rows: s.node, Surveyor: s.node, Monitor: view, Hosts: hosts, Downloads: view, Keys: keys, Store: s.store,
		Nodes: s.node, Followers: &s.followers, Referee: matcher.NewReferee(s.node, matches, s.registry),
		Census: census, Spreader: sockets, Open: c.Open, Log: c.Log, Registry: s.registry,
		Sockets: c.Sockets, Logins: c.Logins, Limits: c.Limits,
	})

	mux := http.NewServeMux()
	mux.Handle("/", s.gateway.Handler())
	mux.Handle("/ui/", console.Handler())
	mux.Handle("GET /{$}", http.RedirectHandler("/ui/", http.StatusFound))
	if c.Play != nil {
		mux.Handle("/play/", http.StripPrefix("/play", c.Play))
	}
	handleProbes(mux, s.WaitReady)
	tasks := []func(context.Context){paceCollections, keys.Run, events.run, view.Run, s.store.Run, sockets.Run}
	tasks = append(tasks, func(ctx context.Context) { matches.FollowRegions(ctx, s.node) })
	var secure *tls.Config
	if cert != nil {
		secure, tasks = s.useCertificate(cert), append(tasks, func(ctx context.Context) { cert.Follow(ctx, c.Log) })
	}
	api = shortBacklogs{api}
	if c.Limits.Connections > 0 {
		api = netutil.LimitListener(api, c.Limits.Connections)
	}
	s.api = serve(api, mux, secure, c.Log)
	s.ops = serveOps(ops, OpsConfig{
		Registry: s.registry, Ready: s.WaitReady, Log: c.Log, Targets: view.ServeTargets,
		Summary: func() proto.Message { return view.Summaries(0).Summary },
	})
	c.Log.Info("node started", "event", "node_start", "node", s.NodeID(), "api", s.URL(), "ops", s.OpsURL(), "gossip", s.GossipAddress())

	var running context.Context
	running, s.stop = context.WithCancel(context.Background())
	go s.supervise(running, tasks...)
	return s, nil
}

func (s *Server) startNode(c Config, api, ops net.Listener, hosts *monitor.Hosts, matches *matcher.Matcher) (err error) {
	webhooks := webhook.New(c.Log, s.registry)
	adviser := pools.New(c.Log, s.registry)
	started := make(chan struct{})
	config := c.Cluster
	config.Rules, config.Log, config.Registry = rules.New(), c.Log, s.registry
	advertised := cmp.Or(strings.TrimSpace(config.Advertise), config.Bind)
	ip, _ := netip.ParseAddr(advertised) // The cluster refuses a bad one.
	config.APIAddress = net.JoinHostPort(advertised, strconv.Itoa(api.Addr().(*net.TCPAddr).Port))
	config.OpsAddress = monitor.Reachable(ops.Addr().String(), ip)
	config.Digest = func() *wire.Digest {
		tickets, seconds := matches.Waited()
		return &wire.Digest{Hosts: hosts.Heard(), TicketsMatched: tickets, WaitedSeconds: seconds}
	}
	config.Store = func() *lobbyv1.NodeStore {
		select {
		case <-started:
			return s.store.Report()
		default:
			return &lobbyv1.NodeStore{UnsettledReason: "is starting"}
		}
	}
	config.Explain, config.Relay = matches.Explain, s.followers.Deliver
	config.Lead = func(ctx context.Context, id fsm.Shard) {
		select {
		case <-started:
			var others sync.WaitGroup
			defer others.Wait()
			others.Go(func() { matches.Run(ctx, s.node, id) })
			if id == fsm.Control {
				others.Go(func() { adviser.Run(ctx, s.node) })
				demand.Run(ctx, s.node, c.Log)
			} else {
				webhooks.Run(ctx, s.node, id)
			}
		case <-ctx.Done():
		}
	}
	if s.node, err = cluster.Start(config); err != nil {
		return err
	}
	if s.store, err = s.openStore(c); err != nil {
		return errors.Join(err, s.node.Close())
	}
	close(started)
	return nil
}

// supervise runs the background tasks until Close is called or any part fails,
// and then stops the parts from the outside in.
func (s *Server) supervise(running context.Context, tasks ...func(context.Context)) {
	defer close(s.done)
	background, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	for _, task := range tasks {
		workers.Go(func() { task(background) })
	}
	select {
	case <-running.Done():
	case <-s.node.Done():
	case <-s.api.done:
	case <-s.ops.service.done:
	}
	s.node.StepDown()
	s.gateway.Drain()
	s.gateway.WaitForSockets()
	s.closeErr = errors.Join(s.api.close(), s.ops.Close(), s.node.Close())
	s.fatal = cmp.Or(s.node.Err(), s.api.err, s.ops.service.err)
	cancel()
	workers.Wait()
}

// URL returns where this machine reaches the API, such as http://127.0.0.1:7300.
func (s *Server) URL() string { return s.api.url }

// OpsURL returns where this machine reaches /metrics.
func (s *Server) OpsURL() string { return s.ops.URL() }

// NodeID returns the node's ID.
func (s *Server) NodeID() string { return s.node.ID() }

// GossipAddress returns the HOST:PORT that other nodes can join.
func (s *Server) GossipAddress() string { return s.node.GossipAddress() }

// Registry returns what /metrics serves, for an agent in the same process to add to.
func (s *Server) Registry() *prometheus.Registry { return s.registry }

// WaitReady returns nil once a call sent now can succeed. If ctx ends first, it
// says what is missing.
func (s *Server) WaitReady(ctx context.Context) error { return s.gateway.Ready(ctx) }

// Done is closed once the server has stopped, by Close or a fatal error.
func (s *Server) Done() <-chan struct{} { return s.done }

// Err returns the fatal error that stopped the server, or nil.
func (s *Server) Err() error {
	select {
	case <-s.done:
		return s.fatal
	default:
		return nil
	}
}

// Close stops the server and waits for its goroutines. It can be called again.
func (s *Server) Close() error {
	s.stop()
	<-s.done
	return s.closeErr
}
