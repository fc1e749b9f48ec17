package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/bootstrap"
	"github.com/lobbynode/lobbynode/cluster/discovery"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/shard"
)

const (
	// DefaultShards is the number of data shards when Config.Shards is zero.
	DefaultShards = bootstrap.DefaultShards
	// DefaultGossipPort is assumed for a Config.Join entry with no port, unless
	// this node has a gossip port of its own configured.
	DefaultGossipPort = 7302
	// DefaultVoters is the number of voters a shard when Config.Voters is zero.
	DefaultVoters = wire.DefaultVoters
	// DefaultHealAfter is long enough for a restart, and for most reboots.
	DefaultHealAfter = 2 * time.Minute

	// These two keep a node's description within gossip's 512 bytes.
	maxZoneBytes       = 63
	maxAPIAddressBytes = 270
	maxFounders        = 99
)

// Config describes one node. DataDir, Secret and Rules are required, and a new
// node also needs BootstrapExpect or Join.
type Config struct {
	// DataDir holds the node's identity and its replicas. It is created if need be.
	DataDir string
	// Secret is the cluster secret, as [ParseSecret] returns it.
	Secret []byte
	// OtherSecrets are accepted from peers too, while the secret is being rotated.
	OtherSecrets [][]byte

	// Bind is the IP address to listen on; 127.0.0.1 if empty. Advertise is the
	// one that peers dial; Bind if empty, so it is required when Bind is a wildcard.
	Bind, Advertise string
	// PeerPort serves Raft and forwarded calls, and GossipPort serves
	// memberlist. Zero picks a free port.
	PeerPort, GossipPort int
	// APIAddress is published to peers, and appears in their [Node.Status].
	APIAddress string
	// OpsAddress is an IP and port that is published too, and appears in their [Node.Poll].
	OpsAddress string
	// Join lists gossip addresses of other nodes, as HOST or HOST:PORT. Names
	// are resolved again on every attempt. It may include this node.
	Join []string

	// BootstrapExpect is the number of nodes that found a new cluster together.
	// Only those nodes may set it. It has no effect once the node has a cluster.
	BootstrapExpect int
	// FoundAfter is how long a lone founder first listens for a cluster that had a
	// node at its address. If it was wiped, nothing else would tell it so.
	FoundAfter time.Duration
	// Shards is the number of data shards, now or before a split. Zero means whatever the cluster has,
	// or [DefaultShards] for a new one.
	Shards int
	// Zone names the node's failure domain. A shard's voters avoid sharing one.
	Zone string
	// Voters is how many each shard of a new cluster has, given enough nodes. The
	// highest among the founders counts. It has no effect once the node has a cluster.
	Voters int
	// HealAfter is how long a node may be down before its replicas are rebuilt
	// elsewhere. The control shard's leader goes by its own.
	HealAfter time.Duration
	// AutoSplit doubles the data shards when there are too few for the nodes. Here too,
	// the control shard's leader goes by its own.
	AutoSplit bool

	Rules *fsm.Rules
	// Log and Registry may be nil.
	Log      *slog.Logger
	Registry prometheus.Registerer

	// OnEvent, if set, receives the events of the shards that this node leads.
	// It runs on the apply path of several shards at once, and must not block.
	// An event can be lost in a failover.
	OnEvent func(fsm.Event)
	// Lead, if set, runs in a goroutine for each term in which this node leads
	// a shard, once the replica has applied all earlier terms. It must return
	// when ctx ends, which it does with the term, and at a split, after which it
	// runs again. It can start before [Start] has returned.
	Lead func(ctx context.Context, shard fsm.Shard)
	// Explain, if set, answers [Node.Explain] for what Lead is doing. If it returns
	// [shard.ErrNotLeader], the question is asked again.
	Explain func(context.Context, fsm.Shard, fsm.Key) ([]byte, error)
	// Relay, if set, takes what another node gives [Node.Relay] for this one.
	Relay func(context.Context, []byte) error
	// Digest, if set, answers a [Node.Poll]. It too can be called before [Start] has returned.
	Digest func() *wire.Digest
	// Sockets, if set, answers [Node.OthersSockets], and can be called as early.
	Sockets func() int
	// Store, if set, says how the node's share of the chunks is, and can be called as early.
	// While that is unsettled, the node is not drained, and is not removed.
	Store func() *lobbyv1.NodeStore

	// Tests lower the rest. See [placement.Config] for the durations.
	limits                   shard.Limits
	steadyAfter, forgetAfter time.Duration
	// maxFormat is the newest that the node says it has.
	maxFormat uint32
}

// complete returns the configuration with its defaults, or what is wrong with it.
func (c Config) complete() (Config, error) {
	c.Bind = cmp.Or(strings.TrimSpace(c.Bind), "127.0.0.1")
	c.Advertise = cmp.Or(strings.TrimSpace(c.Advertise), c.Bind)
	c.Zone = strings.TrimSpace(c.Zone)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.HealAfter = cmp.Or(c.HealAfter, DefaultHealAfter)
	c.steadyAfter, c.forgetAfter = cmp.Or(c.steadyAfter, 3*time.Second), cmp.Or(c.forgetAfter, time.Hour)
	c.maxFormat = cmp.Or(c.maxFormat, fsm.Format)
	var join []string
	for _, entry := range c.Join {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		address, err := discovery.ParseAddress(entry, cmp.Or(c.GossipPort, DefaultGossipPort))
		if err != nil {
			return c, err
		}
		join = append(join, address)
	}
	c.Join = join
	return c, c.check()
}

func (c Config) check() error {
	_, bindErr := netip.ParseAddr(c.Bind)
	advertise, advertiseErr := netip.ParseAddr(c.Advertise)
	switch {
	case c.DataDir == "":
		return errors.New("a data directory is required: set --data-dir")
	case len(c.Secret) < minSecretChars:
		return errors.New("a cluster secret is required: make one with `lobbynode keygen` and set --secret-file")
	case c.Rules == nil:
		return errors.New("cluster: Config.Rules is required")
	case bindErr != nil:
		return fmt.Errorf("--bind %q is not an IP address", c.Bind)
	case advertiseErr != nil:
		return fmt.Errorf("--advertise %q is not an IP address", c.Advertise)
	case advertise.IsUnspecified():
		return fmt.Errorf("other nodes cannot dial %s: set --advertise to this machine's IP address", c.Advertise)
	case c.PeerPort < 0 || c.PeerPort > 65535:
		return fmt.Errorf("--peer-port %d is not a port", c.PeerPort)
	case c.GossipPort < 0 || c.GossipPort > 65535:
		return fmt.Errorf("--gossip-port %d is not a port", c.GossipPort)
	case c.BootstrapExpect < 0 || c.BootstrapExpect > maxFounders:
		return fmt.Errorf("--bootstrap-expect is %d, and must be from 1 to %d", c.BootstrapExpect, maxFounders)
	case c.Shards < 0 || c.Shards > fsm.MaxShards:
		return fmt.Errorf("--shards is %d, and must be from 1 to %d", c.Shards, fsm.MaxShards)
	case c.Voters != 0 && !nodes.ValidVoters(c.Voters):
		return fmt.Errorf("--voters is %d, and must be 1, 3 or 5", c.Voters)
	case c.HealAfter < time.Second:
		return fmt.Errorf("--heal-after is %s, and must be at least 1s", c.HealAfter)
	case len(c.Zone) > maxZoneBytes:
		return fmt.Errorf("--zone is longer than %d bytes", maxZoneBytes)
	case len(c.APIAddress) > maxAPIAddressBytes:
		return fmt.Errorf("the API address is longer than %d bytes", maxAPIAddressBytes)
	}
	return nil
}
