// Package cluster joins nodes into one replicated store. It is part of lobbynode's
// implementation, not its public API.
//
// A [Node] only wires together the packages below this one:
//
//	datadir     the node's directory and identity
//	discovery   gossip, and the address book of other nodes
//	bootstrap   founding a cluster, or entering one
//	membership  the node's copy of who is in the cluster, and who holds what
//	replicas    the replicas that the node holds
//	pulse       their heartbeats, in one message for each peer
//	routing     taking a request to its shard's leader
//	watch       keeping copies of rows current
//	load        how busy each shard is
//	placement   moving replicas and leaders, as package plan decides
//	status      what operators and monitors are told
//	upgrade     raising the format
package cluster

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/cluster/datadir"
	"github.com/lobbynode/lobbynode/cluster/discovery"
	"github.com/lobbynode/lobbynode/cluster/load"
	"github.com/lobbynode/lobbynode/cluster/membership"
	"github.com/lobbynode/lobbynode/cluster/replicas"
	"github.com/lobbynode/lobbynode/cluster/routing"
	"github.com/lobbynode/lobbynode/cluster/status"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
	"github.com/lobbynode/lobbynode/transport"
)

const (
	// How long Close waits. A healthy node may have a large snapshot to finish.
	closeTimeout       = time.Minute
	failedCloseTimeout = 8 * time.Second
	// stepDownTimeout bounds [Node.StepDown]. What is left then goes by election.
	stepDownTimeout = 5 * time.Second
)

var errClosed = errors.New("the node has stopped")

// A Node is one member of a cluster. Its methods are safe for concurrent use.
type Node struct {
	cfg Config
	// finalFormat is the control shard's, once it is this build's. A higher one stops the node, so
	// players' calls that need a format are spared a read of that shard.
	finalFormat atomic.Pointer[fsm.Row]
	// held has the last that was read of each shard's settings, by key. Players' calls read them,
	// and they are large and seldom change.
	held sync.Map

	dir        *datadir.Dir
	book       *discovery.Book
	gossip     *discovery.Gossip
	transport  *transport.Transport
	router     *routing.Router
	subscriber *watch.Subscriber
	replicas   *replicas.Set
	membership *membership.Store
	inspector  *status.Inspector
	meter      *load.Meter
	timing     timing

	// split has a signal once the node, or a replica on it, has taken a new layout.
	split chan struct{}

	// stopping ends when the node is told to step down, or stops.
	stopping      context.Context
	beginStopping context.CancelFunc
	steppedDown   chan struct{}

	// ctx ends when the node stops, with the reason as its cause.
	ctx  context.Context
	stop context.CancelCauseFunc
	wg   sync.WaitGroup
	// closers free what Start acquired, and release runs them once, the last first.
	closers []func() error
	release func() error
}

// Call sends a call to its origin. See [routing.Router.Call].
func (n *Node) Call(ctx context.Context, e *pb.Envelope) (*pb.Answer, error) {
	return n.router.Call(ctx, e)
}

// Get reads a row, linearizably. An absent row is no error: see [fsm.Row.Exists].
func (n *Node) Get(ctx context.Context, k fsm.Key) (fsm.Row, error) {
	if final := n.finalFormat.Load(); final != nil && k == final.Key {
		return *final, nil
	}
	if k != "" && k.Tag() == key.SettingsTag {
		return n.getAndHold(ctx, k)
	}
	reading, err := n.router.Read(ctx, k)
	return reading.Row, err
}

func (n *Node) getAndHold(ctx context.Context, k fsm.Key) (fsm.Row, error) {
	held := fsm.Row{Key: k}
	if last, ok := n.held.Load(k); ok {
		held = last.(fsm.Row)
	}
	row, err := n.router.Reread(ctx, held)
	if err == nil && row.Version != held.Version {
		n.held.Store(k, row)
	}
	return row, err
}

// GetWith reads an entity and some of its sub-rows at one moment. See [routing.Router.ReadWith].
func (n *Node) GetWith(ctx context.Context, k fsm.Key, subRows []fsm.Key) (fsm.Row, []fsm.Row, error) {
	reading, err := n.router.ReadWith(ctx, k, subRows)
	return reading.Row, reading.SubRows, err
}

// Scan yields rows in key order. See [routing.Router.Scan].
func (n *Node) Scan(ctx context.Context, prefix, after fsm.Key) iter.Seq2[fsm.Row, error] {
	return n.router.Scan(ctx, prefix, after)
}

// Explain asks about a row. See [routing.Router.Explain].
func (n *Node) Explain(ctx context.Context, k fsm.Key) ([]byte, error) {
	return n.router.Explain(ctx, k)
}

// Relay hands a message to the [Config.Relay] of a node, which may be this one, at most once.
func (n *Node) Relay(ctx context.Context, node string, message []byte) error {
	_, err := n.router.Ask(ctx, node, &wire.Request{Kind: &wire.Request_Relay{Relay: message}})
	return err
}

// Find yields the entities that a query selects. See [routing.Router.Find].
func (n *Node) Find(ctx context.Context, q *fsm.Query, after fsm.Place, expect int) iter.Seq2[fsm.Hit, error] {
	return n.router.Find(ctx, q, after, expect)
}

// FindFirst returns each shard's first. See [routing.Router.FindFirst].
func (n *Node) FindFirst(ctx context.Context, q *fsm.Query) ([]fsm.Hit, error) {
	return n.router.FindFirst(ctx, q)
}

// Renew renews a lease. See [routing.Router.Renew].
func (n *Node) Renew(ctx context.Context, k fsm.Key, epoch uint64) (fsm.Row, bool, error) {
	return n.router.Renew(ctx, k, epoch)
}

// RenewUnhurried is [Node.Renew] for a caller who can wait a little, to share a commit with others.
func (n *Node) RenewUnhurried(ctx context.Context, k fsm.Key, epoch uint64) (fsm.Row, bool, error) {
	return n.router.RenewUnhurried(ctx, k, epoch)
}

// RenewInPassing renews a lease that has seconds to spare. See [routing.Router.RenewInPassing].
func (n *Node) RenewInPassing(p routing.Passing) { n.router.RenewInPassing(p) }

// Ready waits for every shard to answer. See [routing.Router.Ready].
func (n *Node) Ready(ctx context.Context) error { return n.router.Ready(ctx) }

// Watch yields the states of a row. See [watch.Subscriber.Watch].
func (n *Node) Watch(ctx context.Context, k fsm.Key) iter.Seq2[fsm.Row, error] {
	return n.subscriber.Watch(ctx, k)
}

// Subscribe keeps a copy of a row current. See [watch.Subscriber.Subscribe].
func (n *Node) Subscribe(k fsm.Key, changed func()) *watch.Watcher {
	return n.subscriber.Subscribe(k, changed)
}

// Status gives a full account of the cluster. See [status.Inspector.Status].
func (n *Node) Status(ctx context.Context) status.Cluster { return n.inspector.Status(ctx) }

// Poll takes a quick look at the cluster. See [status.Inspector.Poll].
func (n *Node) Poll(ctx context.Context) status.Poll { return n.inspector.Poll(ctx) }

// Matched adds the time of a matcher's pass to the load of the shard that has its queue.
func (n *Node) Matched(id fsm.Shard, took time.Duration) { n.meter.Add(id, load.Matching, took) }

// Replicas returns the account of each replica that this node holds.
func (n *Node) Replicas() map[fsm.Shard]shard.Status {
	all := map[fsm.Shard]shard.Status{}
	for id, replica := range n.replicas.All() {
		all[id] = replica.Status()
	}
	return all
}

// ID returns the node's ID.
func (n *Node) ID() string { return n.dir.Identity().Node }

// ClusterID returns the cluster's ID, or "" until the cluster has formed.
func (n *Node) ClusterID() string { return n.dir.Identity().ClusterID() }

// Layout returns the latest that the node knows of, which a split doubles. It has no
// shards until the cluster has formed. A request is answered only by a shard of the same
// layout, so if this is the same before and after a read, the read went by it.
func (n *Node) Layout() fsm.Layout { return n.router.Layout() }

// Shards returns the number of data shards in [Node.Layout].
func (n *Node) Shards() int { return n.Layout().Shards }

// Split doubles the data shards, if there are so many. It returns once that is decided, and
// is harmless to repeat. The membership says when it is done. A refusal is an error.
func (n *Node) Split(ctx context.Context, from int) error {
	if err := n.membership.Propose(ctx, &pb.SplitShards{From: uint32(from)}); err != nil {
		return err
	}
	_, err := n.membership.Read(ctx)
	return err
}

// PeerAddress returns the advertised HOST:PORT for Raft and forwarded calls.
func (n *Node) PeerAddress() string { return hostPort(n.cfg.Advertise, n.transport.Port()) }

// GossipAddress returns the advertised HOST:PORT that other nodes can join.
func (n *Node) GossipAddress() string { return n.gossip.Address() }

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// StepDown hands this node's leaderships to others, before it stops. It returns
// when it leads nothing that another node can take, or after five seconds. The
// node still serves, but from now on passes on any leadership that comes to it.
func (n *Node) StepDown() {
	n.beginStopping()
	select {
	case <-n.steppedDown:
	case <-n.ctx.Done():
	case <-time.After(stepDownTimeout):
	}
}

// Done is closed when the node has stopped serving, by Close or a fatal error.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err returns the fatal error that stopped the node, or nil.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// Close stops the node and waits for its goroutines. It is needed after a fatal
// error too, and may be called again. After an error from it, the process must exit.
func (n *Node) Close() error {
	n.stop(errClosed)
	return n.release()
}

// releaseInTime gives up on what will not stop. Whatever waits for Raft does so for
// as long as the disk hangs, and a failed node that lingers is never restarted.
func (n *Node) releaseInTime() error {
	limit := closeTimeout
	if n.Err() != nil {
		limit = failedCloseTimeout
	}
	released := make(chan error, 1)
	go func() {
		n.wg.Wait()
		var errs []error
		for _, free := range slices.Backward(n.closers) {
			errs = append(errs, free())
		}
		released <- errors.Join(errs...)
	}()
	select {
	case err := <-released:
		return err
	case <-time.After(limit):
		return fmt.Errorf("the node has not stopped within %v, and still has its files open; check the disk", limit)
	}
}
