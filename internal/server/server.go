// Package server assembles one node: its share of the cluster, the API in front
// of it, the webhook sender, its logs and its metrics. It is part of lobbynode's
// implementation, not its public API.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/cluster"
)

// Config describes one node.
type Config struct {
	// Cluster's Rules, OnEvent, Lead, Log, Registry and APIAddress are filled in
	// by Start. Its Bind is also the address of the API and ops ports.
	Cluster cluster.Config
	// Zero picks a free port.
	APIPort, OpsPort int
	// Open lets every request that has no session token act as an admin and an
	// agent. It is for development, and is refused unless Bind is loopback.
	Open bool
	// Log may be nil.
	Log *slog.Logger
}

// A Server is a running node.
type Server struct {
	node     *cluster.Node
	registry *prometheus.Registry
	api      *service
	ops      *Ops
}

// Start binds the ports and opens the data directory. It does not wait for the
// cluster to form: see [Server.WaitReady].
func Start(c Config) (*Server, error) {
	l, err := listen(cmp.Or(c.Cluster.Bind, defaultBind), c.APIPort, "--api-port")
	if err != nil {
		return nil, err
	}
	s := &Server{registry: NewRegistry()}
	if s.node, err = cluster.Start(c.Cluster); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	mux := http.NewServeMux()
	handleProbes(mux, s.WaitReady)
	s.api = serve(l, mux, cmp.Or(c.Log, slog.New(slog.DiscardHandler)))
	s.ops, err = StartOps(OpsConfig{Bind: c.Cluster.Bind, Port: c.OpsPort, Registry: s.registry, Ready: s.WaitReady, Log: c.Log})
	return s, err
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
func (s *Server) WaitReady(ctx context.Context) error { return s.node.Ready(ctx) }

// Done is closed once the server has stopped, by Close or a fatal error.
func (s *Server) Done() <-chan struct{} { return s.node.Done() }

// Err returns the fatal error that stopped the server, or nil.
func (s *Server) Err() error { return s.node.Err() }

// Close stops the server and waits for its goroutines.
func (s *Server) Close() error { return errors.Join(s.api.close(), s.ops.Close(), s.node.Close()) }
