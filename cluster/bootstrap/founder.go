// Package bootstrap gets a new node into a cluster: one that exists if there is any,
// and otherwise one that it founds with its peers. It is part of lobbynode's
// implementation, not its public API.
//
// Founding is a two-phase commit. The founder with the lowest ID proposes a bootstrap
// configuration, and every founder promises itself to it, on disk. Only then does the
// proposer adopt it, and the rest follow whoever has. A promise binds until its
// proposer is seen to have dropped the configuration, so however many nodes race, and
// wherever they crash, no node is counted towards two clusters.
package bootstrap

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/cluster/discovery"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

const (
	retryInterval = 100 * time.Millisecond
	askTimeout    = 2 * time.Second
	// reminderInterval spaces out the messages of a node that is still waiting.
	reminderInterval = 10 * time.Second
	// missedFor outlasts the pause between a cluster's calls for a node that is down.
	missedFor = 5 * time.Second
)

// A Disk is the node's directory.
type Disk interface {
	Identity() *wire.Identity
	Update(func(*wire.Identity)) error
	CheckCluster(*wire.BootstrapConfig, *pb.Membership) error
	Adopt(*wire.BootstrapConfig, *pb.Membership) error
}

// Peers is the address book.
type Peers interface {
	All() []discovery.Peer
	Alive() []discovery.Peer
	Changed() <-chan struct{}
}

// A Router reaches other nodes.
type Router interface {
	AskAll(ctx context.Context, nodes []string, req *wire.Request) ([]*wire.Reply, []error)
}

// Config describes one node's part in founding.
type Config struct {
	// Expect is the number of founders, or zero for a node that only joins.
	Expect int
	// FoundAfter is how long a lone founder first listens for a cluster.
	FoundAfter time.Duration
	// Shards and Voters are what the node was asked for, or zero.
	Shards, Voters int
	// Join is named in the log while the node waits.
	Join []string

	Disk   Disk
	Peers  Peers
	Router Router
	// Self describes this node.
	Self func() *wire.Member
	// Missed reports whether some cluster has lately called for a node that is not here.
	Missed func(within time.Duration) bool
	Log    *slog.Logger
}

// A Founder gets a node into a cluster, and answers others who are looking for one.
type Founder struct {
	cfg Config
	// mu orders a promise and an adoption.
	mu sync.Mutex
}

// NewFounder returns a founder that answers at once, and asks once it runs.
func NewFounder(cfg Config) *Founder { return &Founder{cfg: cfg} }

// Run returns nil once the node's directory has a cluster. Gossip must already have
// tried the node's peers, so that an existing cluster has had its chance to veto.
func (f *Founder) Run(ctx context.Context) error {
	if f.cfg.Expect == 1 {
		select {
		case <-time.After(f.cfg.FoundAfter):
		case <-ctx.Done():
		}
	}
	for remind := time.Now().Add(time.Second); ctx.Err() == nil; {
		found, obstacle, err := f.negotiate(ctx)
		if err != nil {
			return err
		}
		if found.GetBootstrap() != nil {
			return f.adopt(found)
		}
		if time.Now().After(remind) {
			remind = time.Now().Add(reminderInterval)
			f.cfg.Log.Info("no cluster yet: "+obstacle, "event", "cluster_waiting", "join", f.cfg.Join)
		}
		select {
		case <-f.cfg.Peers.Changed():
		case <-time.After(retryInterval):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Answer says where this node stands, after promising itself to a proposal if it
// can. An error means that the disk has failed.
func (f *Founder) Answer(req *wire.BootstrapRequest) (*wire.Reply, error) {
	if len(req.GetProposal().GetFounders()) > 0 {
		if err := f.promise(req.Proposal); err != nil {
			return nil, err
		}
	}
	return &wire.Reply{Bootstrap: f.state()}, nil
}

func (f *Founder) state() *wire.BootstrapState {
	id := f.cfg.Disk.Identity()
	return &wire.BootstrapState{
		Bootstrap: id.Bootstrap, Promise: id.Promise, Membership: id.Membership, MaxFormat: f.cfg.Self().MaxFormat,
		Expect: uint32(f.cfg.Expect), Shards: uint32(f.cfg.Shards), Voters: uint32(f.cfg.Voters),
	}
}

// promise binds this node to a configuration, if it is free and that suits it.
func (f *Founder) promise(config *wire.BootstrapConfig) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	id := f.cfg.Disk.Identity()
	free := id.Bootstrap == nil && id.Promise == nil && !f.vetoed()
	if suits := len(config.Founders) == f.cfg.Expect && f.cfg.Disk.CheckCluster(config, nil) == nil; !free || !suits {
		return nil
	}
	return f.cfg.Disk.Update(func(id *wire.Identity) { id.Promise = config })
}

func (f *Founder) dropPromise() error {
	return f.cfg.Disk.Update(func(id *wire.Identity) { id.Promise = nil })
}

func (f *Founder) adopt(found *wire.BootstrapState) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.cfg.Disk.Adopt(found.Bootstrap, found.Membership)
}

// vetoed reports whether any known node has a cluster, even one that is down.
func (f *Founder) vetoed() bool {
	return slices.ContainsFunc(f.cfg.Peers.All(), func(p discovery.Peer) bool { return p.Cluster != "" })
}
