// Package socket serves the WebSocket, which carries a client's calls and their replies, pushes
// a player's updates, and keeps their lease alive for as long as they answer pings.
package socket

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/cluster/routing"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/limit"
	"github.com/lobbynode/lobbynode/internal/gateway/push"
	"github.com/lobbynode/lobbynode/internal/gateway/request"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/gateway/spread"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// Path is where a node serves sockets.
const Path = "/v1/socket"

// A Gate admits and serves a socket's calls, as it does those that come over HTTP. The
// errors of Admit, Readmit and Serve have been through Fail.
type Gate interface {
	Admit(ctx context.Context, r *rpc.Route, from netip.Addr, credential, hostSecret string) (*rpc.Call, error)
	Readmit(ctx context.Context, r *rpc.Route, earlier *rpc.Call) (*rpc.Call, error)
	Serve(ctx context.Context, c *rpc.Call, in request.Payload, send func(proto.Message) error) (proto.Message, error)
	Fail(ctx context.Context, r *rpc.Route, err error) *fault.Failure
}

// A Keyring says whether the credential of a socket's owner is still good.
type Keyring interface {
	Version() uint64
	Recheck(credential string) error
}

// Leases renews players' leases.
type Leases interface {
	Renew(ctx context.Context, k fsm.Key, epoch uint64) (fsm.Row, bool, error)
	RenewInPassing(routing.Passing)
}

// Parts is what a [Server] works with. All are required.
type Parts struct {
	Routes   []*rpc.Route
	Gate     Gate
	Keys     Keyring
	Leases   Leases
	Feeds    *push.Feeds
	Census   *limit.Census
	Load     *limit.Load
	Spreader *spread.Spreader
	// Open lets a first frame have no credential.
	Open bool
	// Stopping closes every socket when it ends.
	Stopping context.Context
	Log      *slog.Logger
	Registry prometheus.Registerer
}

// A Server holds a node's sockets.
type Server struct {
	Parts
	config Config
	routes map[string]*rpc.Route
	// handshake stands for the socket itself, in checks and metrics. It is never refused
	// for load: a player who is reconnecting needs a socket to keep their place.
	handshake *rpc.Route
	closes    *prometheus.CounterVec

	mu sync.Mutex
	// Once awaited is set, nothing is added to running.
	awaited bool
	running sync.WaitGroup
}

// NewServer returns a server with no sockets. See [Server.Upgrade].
func NewServer(c Config, parts Parts) *Server {
	metrics := promauto.With(parts.Registry)
	s := &Server{
		Parts: parts, config: c.WithDefaults(), routes: map[string]*rpc.Route{},
		handshake: &rpc.Route{Procedure: Path, Who: rpc.Players | rpc.Readers, Traits: rpc.KeepsLease},
		closes: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "lobbynode_socket_closes_total",
			Help: "Sockets that have closed, by the reason given; `client` if the client went first, and `moved` or `move_refused` for a move.",
		}, []string{"reason"}),
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "lobbynode_sockets", Help: "Open sockets and WatchSession streams."}, parts.Census.Size)
	for _, r := range parts.Routes {
		s.routes[r.Name()] = r
	}
	return s
}

// route finds a method that a socket can carry.
func (s *Server) route(method string) (*rpc.Route, error) {
	switch r := s.routes[strings.TrimPrefix(method, "/")]; {
	case r == nil:
		return nil, refusal.New(fault.UnknownMethod, "there is no method %q; names look like lobby.v1.RoomService/CreateRoom", fault.Clip(method))
	case r.Stream || r.Who == rpc.Agents:
		return nil, refusal.New(fault.UnknownMethod, "the socket does not carry %s; call it over HTTP", r.Name())
	default:
		return r, nil
	}
}

// Upgrade starts a socket. It does not wait for it, so that the request, its
// buffers and its goroutine's deep stack are freed.
func (s *Server) Upgrade(w http.ResponseWriter, req *http.Request, from netip.Addr) error {
	if req.Header.Get("Upgrade") == "" {
		return refusal.New(refuse.BadRequest, "%s is a WebSocket; if there is a proxy, it must pass on the Upgrade header over HTTP/1.1", Path)
	}
	place, err := s.Census.Enter(req.Context(), from)
	if err != nil {
		return err
	}
	if !s.expect() {
		place.Leave()
		return refusal.New(fault.Unavailable, "%v; use another", fault.ErrStopping)
	}
	done := func() {
		place.Leave()
		s.running.Done()
	}
	if opened := (&socket{server: s, from: from, place: place}); opened.accept(w, req) == nil {
		go func() {
			defer done()
			opened.run()
		}()
	} else {
		done()
	}
	return nil
}

// expect counts a new socket, unless it is too late.
func (s *Server) expect() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.awaited {
		s.running.Add(1)
	}
	return !s.awaited
}

// Wait returns once every socket has closed, which is at most closeTimeout after
// Stopping ends. No socket opens after it is called.
func (s *Server) Wait() {
	s.mu.Lock()
	s.awaited = true
	s.mu.Unlock()
	s.running.Wait()
}
