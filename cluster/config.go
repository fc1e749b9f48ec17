// Package cluster joins nodes into one replicated store: it finds peers, forms
// the Raft groups, and routes every request to the right leader in one hop. It
// is part of lobbynode's implementation, not its public API.
package cluster

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/fsm"
)

const (
	// DefaultShards is the number of data groups when Config.Shards is zero.
	DefaultShards = 4
	// DefaultGossipPort is assumed for a Config.Join entry with no port, unless
	// this node has a gossip port of its own configured.
	DefaultGossipPort = 7302
)

// Config describes one node. DataDir, Secret and Rules are required, and a new
// node also needs BootstrapExpect or Join.
type Config struct {
	// DataDir holds the node's identity and its replicas. It is created if need be.
	DataDir string
	// Secret is the cluster secret, as [ParseSecret] returns it.
	Secret []byte

	// Bind is the IP address to listen on; 127.0.0.1 if empty. Advertise is the
	// one that peers dial; Bind if empty, so it is required when Bind is a wildcard.
	Bind, Advertise string
	// PeerPort serves Raft and forwarded calls, and GossipPort serves
	// memberlist. Zero picks a free port.
	PeerPort, GossipPort int
	// APIAddress is published to peers, and appears in their [Status].
	APIAddress string
	// Join lists gossip addresses of other nodes, as HOST or HOST:PORT. Names
	// are resolved again on every attempt. It may include this node.
	Join []string

	// BootstrapExpect is the number of nodes that found a new cluster together.
	// Only those nodes may set it. It has no effect once the node has a cluster.
	BootstrapExpect int
	// Shards is the number of data groups. Zero means whatever the cluster has,
	// or [DefaultShards] for a new one.
	Shards int
	// Zone names the node's failure domain. A group's voters avoid sharing one.
	Zone string

	Rules *fsm.Rules
	// Log and Registry may be nil.
	Log      *slog.Logger
	Registry prometheus.Registerer

	// OnEvent, if set, receives the events of the groups that this node leads.
	// It runs on the apply path of several groups at once, and must not block.
	// An event can be lost in a failover.
	OnEvent func(fsm.Event)
	// Lead, if set, runs in a goroutine for each term in which this node leads
	// a group, once the replica has applied all earlier terms. It must return
	// when ctx ends, which it does with the term. It can start before [Start]
	// has returned.
	Lead func(ctx context.Context, group fsm.Group)
}
