package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/cluster/bootstrap"
	"github.com/lobbynode/lobbynode/cluster/datadir"
	"github.com/lobbynode/lobbynode/cluster/discovery"
	"github.com/lobbynode/lobbynode/cluster/load"
	"github.com/lobbynode/lobbynode/cluster/membership"
	"github.com/lobbynode/lobbynode/cluster/placement"
	"github.com/lobbynode/lobbynode/cluster/pulse"
	"github.com/lobbynode/lobbynode/cluster/replicas"
	"github.com/lobbynode/lobbynode/cluster/routing"
	"github.com/lobbynode/lobbynode/cluster/status"
	"github.com/lobbynode/lobbynode/cluster/upgrade"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
	"github.com/lobbynode/lobbynode/transport"
)

// oldestFormat is the oldest that this build reads.
const oldestFormat = 1

// Start binds the ports and opens the directory. It does not wait for peers.
func Start(cfg Config) (*Node, error) {
	cfg, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	dir, err := datadir.Open(cfg.DataDir, cfg.dirOptions())
	if err != nil {
		return nil, err
	}
	n := &Node{cfg: cfg, dir: dir, meter: load.NewMeter(), steppedDown: make(chan struct{}), split: make(chan struct{}, 1), closers: []func() error{dir.Close}}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.stopping, n.beginStopping = context.WithCancel(n.ctx)
	n.release = sync.OnceValue(n.releaseInTime)
	if err := n.start(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (c Config) dirOptions() datadir.Options {
	return datadir.Options{
		Shards: c.Shards, SeeksCluster: c.BootstrapExpect > 0 || len(c.Join) > 0,
		SecretChecks: func(node string) [][]byte { return c.derivedKeys("directory of " + node) },
	}
}

func (n *Node) start() error {
	shardMetrics, placementMetrics := shard.NewMetrics(), placement.NewMetrics()
	if err := n.register(shardMetrics, placementMetrics, n.meter); err != nil {
		return err
	}
	if err := n.register(n.timing.metrics()...); err != nil {
		return err
	}
	if err := n.listen(); err != nil {
		return err
	}
	s := n.assemble(shardMetrics, placementMetrics)
	formed := n.ClusterID() != ""
	if formed {
		n.membership.Publish()
	}
	pulses := pulse.New(n.ID(), n.transport.Stream(pulseChannel), n.replicas, &n.timing.roundTrips)
	n.wg.Go(func() { pulses.Run(n.ctx) })
	n.transport.Serve(s.handle)
	// A node that has failed must fall silent at once, so that others take over.
	n.wg.Go(func() {
		<-n.ctx.Done()
		n.transport.Close()
	})
	if formed {
		if err := n.openReplicas(); err != nil {
			return err
		}
	}
	n.runInBackground(s, formed)
	return nil
}

func (n *Node) register(collectors ...prometheus.Collector) error {
	if n.cfg.Registry == nil {
		return nil
	}
	for _, c := range collectors {
		if err := n.cfg.Registry.Register(c); err != nil {
			return err
		}
		n.onClose(func() { n.cfg.Registry.Unregister(c) })
	}
	return nil
}

// listen binds both ports.
func (n *Node) listen() (err error) {
	cfg := n.cfg
	n.book = discovery.NewBook(n.dir, cfg.Log)
	n.transport, err = transport.Listen(transport.Config{
		Address: hostPort(cfg.Bind, cfg.PeerPort), Secrets: cfg.secrets(), Node: n.ID(),
		Cluster: n.ClusterID, Resolve: n.book.PeerAddress, Log: cfg.Log,
	})
	if err != nil {
		return fmt.Errorf("cannot listen for peers: %w; stop whatever holds the port, or change --peer-port or --bind", err)
	}
	n.onClose(n.transport.Close)
	n.gossip, err = discovery.StartGossip(discovery.GossipConfig{
		Bind: cfg.Bind, Advertise: cfg.Advertise, Port: cfg.GossipPort, Keys: cfg.derivedKeys("gossip"), Log: cfg.Log,
		Self: &wire.Member{
			Id: n.ID(), Boot: n.dir.Identity().Boot, Zone: cfg.Zone, MinFormat: oldestFormat, MaxFormat: cfg.maxFormat,
			PeerAddress: n.PeerAddress(), ApiAddress: cfg.APIAddress, OpsAddress: cfg.OpsAddress,
		},
	}, n.book)
	if err != nil {
		return err
	}
	n.closers = append(n.closers, n.gossip.Close)
	return nil
}

// assemble connects the node's parts, and starts none of them.
func (n *Node) assemble(shardMetrics *shard.Metrics, placementMetrics *placement.Metrics) *server {
	cfg := n.cfg
	s := &server{digest: cfg.Digest, explain: cfg.Explain, relay: cfg.Relay, sockets: cfg.Sockets, fail: n.stop, meter: n.meter}
	var placing placement.Config

	n.router = routing.New(n.ctx, n.ID(), s.serve, n.transport)
	n.replicas = replicas.NewSet(replicas.Config{Disk: n.dir, Router: n.router, Transport: n.transport, Shared: shard.Config{
		Rules: cfg.Rules, Log: cfg.Log, Metrics: shardMetrics, Fail: n.stop, OnEvent: cfg.OnEvent, Limits: cfg.limits,
		ElectionTimeout: n.timing.electionTimeout, OnAppend: n.timing.writes.Add,
		Replicas:  func() int { return len(n.replicas.All()) },
		OnLayout:  n.noteSplit,
		OnApplied: func(id fsm.Shard, took time.Duration) { n.meter.Add(id, load.Rules, took) },
		Lead:      func(ctx context.Context, id fsm.Shard) { n.lead(ctx, id, placing) },
	}})
	n.closers = append(n.closers, n.replicas.Close)
	n.subscriber = watch.NewSubscriber(n.ctx, n.router)
	n.onClose(n.subscriber.Close)
	n.membership = membership.NewStore(membership.Config{
		Disk: n.dir, Router: n.router, Replicas: n.replicas, Fail: n.stop,
		OnChange: func(m *pb.Membership) {
			n.timing.membership.Store(m)
			n.book.SetMembership(m)
			before := n.Layout()
			n.router.SetMembership(m)
			if n.replicas.Wake(); m.Splitting && n.Layout() != before {
				n.meter.Split(before)
				n.noteSplit()
			}
		},
	})
	n.inspector = &status.Inspector{Membership: n.membership, Router: n.router, Self: n.gossip.Self, Peers: n.book.All}

	s.replicas = n.replicas
	s.surveyor = &membership.Surveyor{
		Store: n.membership, Router: n.router, Replicas: n.replicas, Self: n.gossip.Self, Alive: n.book.Alive,
		Stopping: func() bool { return n.stopping.Err() != nil }, Chunks: cfg.Store, Loads: n.meter.Parts, Delays: n.timing.delays,
	}
	s.founder = bootstrap.NewFounder(bootstrap.Config{
		Expect: cfg.BootstrapExpect, FoundAfter: cfg.FoundAfter, Shards: cfg.Shards, Voters: cfg.Voters, Join: cfg.Join,
		Disk: n.dir, Peers: n.book, Router: n.router, Self: n.gossip.Self, Missed: n.transport.Missed, Log: cfg.Log,
	})
	placing = placement.Config{
		Node: n.ID(), Membership: n.membership, Surveyor: s.surveyor, Router: n.router,
		Peers: n.book.All, Replicas: n.replicas.All, Metrics: placementMetrics, Log: cfg.Log,
		HealAfter: cfg.HealAfter, SteadyAfter: cfg.steadyAfter, ForgetAfter: cfg.forgetAfter, AutoSplit: cfg.AutoSplit,
	}
	s.leader = placement.NewLeader(placing)
	return s
}

// runInBackground starts the work that lasts as long as the node.
func (n *Node) runInBackground(s *server, formed bool) {
	joiner := discovery.NewJoiner(discovery.JoinConfig{
		Addresses: n.cfg.Join, BootstrapExpect: n.cfg.BootstrapExpect, DataDir: n.cfg.DataDir, Log: n.cfg.Log,
	}, n.gossip, n.book)
	n.run(joiner.Run)
	n.wg.Go(func() { s.surveyor.Spread(n.ctx, n.split) })
	n.run(func(ctx context.Context) error {
		err := joiner.AwaitFirstRound(ctx)
		if err == nil && !formed {
			err = n.enterCluster(ctx, s.founder)
		}
		if err == nil {
			s.surveyor.Run(ctx)
		}
		return err
	})
	n.run(func(ctx context.Context) error {
		return upgrade.Run(ctx, n, n.replicas, func(row fsm.Row) { n.finalFormat.Store(&row) }, n.cfg.Log)
	})
	n.wg.Go(func() {
		<-n.stopping.Done()
		s.leader.Shed(n.ctx, sync.OnceFunc(func() { close(n.steppedDown) }))
	})
}

// enterCluster founds or joins one, and starts the node's replicas.
func (n *Node) enterCluster(ctx context.Context, founder *bootstrap.Founder) error {
	if err := founder.Run(ctx); err != nil {
		return err
	}
	n.membership.Publish()
	n.gossip.Announce()
	if err := n.book.Save(); err != nil {
		return err
	}
	n.cfg.Log.Info("in a cluster", "event", "cluster_joined", "cluster", n.ClusterID(), "node", n.ID(),
		"shards", n.Shards(), "replicas", len(n.dir.Identity().Replicas))
	return n.openReplicas()
}

func (n *Node) openReplicas() error {
	if err := n.replicas.Open(n.ctx); err != nil {
		return err
	}
	n.run(n.replicas.Run)
	return nil
}

func (n *Node) noteSplit() {
	select {
	case n.split <- struct{}{}:
	default:
	}
}

// lead does a leader's work for one term.
func (n *Node) lead(ctx context.Context, id fsm.Shard, placing placement.Config) {
	var work sync.WaitGroup
	defer work.Wait()
	if id == fsm.Control {
		work.Go(func() { placement.Reconcile(ctx, placing) })
	}
	if n.cfg.Lead != nil {
		n.cfg.Lead(ctx, id)
	}
}

// run gives a task a goroutine, and stops the node if it fails.
func (n *Node) run(task func(context.Context) error) {
	n.wg.Go(func() {
		if err := task(n.ctx); err != nil {
			n.stop(err)
		}
	})
}

func (n *Node) onClose(free func()) {
	n.closers = append(n.closers, func() error {
		free()
		return nil
	})
}
