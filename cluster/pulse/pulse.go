// Package pulse carries the heartbeats of all the shards that two nodes share, in one
// message each way, and measures round trips by them. It is part of lobbynode's
// implementation, not its public API.
//
// Pulses have connections of their own, so that they wait behind no request and no disk.
// Nothing relies on their arrival: a shard that misses them goes back to Raft's own
// heartbeats, as it does with a node of a release that sends none.
package pulse

import (
	"bufio"
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/shard"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

// Replicas are those that this node holds.
type Replicas interface {
	Get(fsm.Shard) *shard.Replica
	All() map[fsm.Shard]*shard.Replica
}

// An Exchange is one node's end of all its pulses.
type Exchange struct {
	node       string
	network    shard.Network
	replicas   Replicas
	origin     time.Time
	roundTrips *Peaks

	mu    sync.Mutex
	links map[string]*link
}

// New returns an exchange that does nothing until it runs. It takes over the network,
// and adds the round trips to every peer to roundTrips.
func New(node string, network shard.Network, replicas Replicas, roundTrips *Peaks) *Exchange {
	return &Exchange{node: node, network: network, replicas: replicas, roundTrips: roundTrips, origin: time.Now(), links: map[string]*link{}}
}

// Run sends and receives until ctx ends.
func (e *Exchange) Run(ctx context.Context) {
	var work sync.WaitGroup
	defer work.Wait()
	defer e.network.Close()
	work.Go(func() {
		for conn, err := e.network.Accept(); err == nil; conn, err = e.network.Accept() {
			work.Go(func() { e.receive(conn) })
		}
	})
	for ctx.Err() == nil {
		e.offer(ctx, e.gather(), &work)
		select {
		case <-cadence.Next(cadence.Beat):
		case <-ctx.Done():
		}
	}
}

// gather returns the beats for each node.
func (e *Exchange) gather() map[string][]*wire.Beat {
	all := map[string][]*wire.Beat{}
	for id, replica := range e.replicas.All() {
		b, others := replica.Beat()
		beat := &wire.Beat{Shard: uint32(id), From: b.From, Leader: b.Leader, Term: b.Term, Commit: b.Commit, Hears: b.Hears}
		for _, node := range nodes.Holders(others) {
			all[node] = append(all[node], beat)
		}
	}
	return all
}

// offer keeps a link to just the nodes that have beats coming, and hands them over.
func (e *Exchange) offer(ctx context.Context, all map[string][]*wire.Beat, work *sync.WaitGroup) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for node, l := range e.links {
		if all[node] == nil {
			l.stop()
			delete(e.links, node)
		}
	}
	for node, beats := range all {
		l := e.links[node]
		if l == nil {
			ctx, stop := context.WithCancel(ctx)
			l = &link{Exchange: e, to: node, stop: stop, beats: make(chan []*wire.Beat)}
			e.links[node] = l
			work.Go(func() { l.run(ctx) })
		}
		select {
		case l.beats <- beats:
		default: // The link is down or stuck, and these would be stale by the time it is not.
		}
	}
}

func (e *Exchange) receive(conn net.Conn) {
	defer conn.Close()
	for r := bufio.NewReader(conn); ; {
		var p wire.Pulse
		if conn.SetReadDeadline(time.Now().Add(nodes.MaxElectionTimeout)) != nil || protodelim.UnmarshalFrom(r, &p) != nil {
			return
		}
		for _, b := range p.Beats {
			if replica := e.replicas.Get(fsm.Shard(b.Shard)); replica != nil {
				replica.Hear(shard.Beat{From: b.From, Leader: b.Leader, Term: b.Term, Commit: b.Commit, Hears: b.Hears})
			}
		}
		e.mu.Lock()
		l := e.links[p.Node]
		e.mu.Unlock()
		if l != nil {
			l.heard(&p)
		}
	}
}

// clock never steps, and goes on from one run of a node to the next.
func (e *Exchange) clock() int64 { return e.origin.UnixNano() + int64(time.Since(e.origin)) }
