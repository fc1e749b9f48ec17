// Package plan decides where replicas and leaders should go next. It is pure: it
// has no clock and no I/O, and the same cluster gives the same plan. It is part of
// lobbynode's implementation, not its public API.
package plan

import (
	"slices"
	"strings"
)

// AtOnce bounds the shards that move together, and the handovers of one plan.
const AtOnce = 4

// Health is how a node has been answering.
type Health int

const (
	// Down has stopped answering, and may soon be back.
	Down Health = iota
	// Lost has been down for too long to wait for.
	Lost
	// Unsteady answers, but has only just begun to, or is about to stop.
	Unsteady
	// Steady can be given work.
	Steady
)

// A Node is a place for replicas.
type Node struct {
	ID string
	// Zone is compared without regard to case. Nodes with none share none.
	Zone   string
	Health Health
	// Draining is to hold nothing. Removing is not waited for once it is lost,
	// even if no node can take its place.
	Draining, Removing bool
}

func (n Node) up() bool       { return n.Health >= Unsteady }
func (n Node) eligible() bool { return n.Health == Steady && !n.Draining }

// A Shard is where one shard is, and where it is going.
type Shard struct {
	// Voters are the nodes that it has, or if it is Moving, will have.
	Voters []string
	Moving bool
	// Leaving are the nodes that a move is taking it from, which may vote until it ends.
	Leaving []string
	// Leader is empty if it has none, and nothing can then change it.
	Leader string
	// Forking keeps its voters where they are, while a split makes a child on the same nodes.
	Forking bool
	// Pinned keeps its leader where it is.
	Pinned bool
	// Load is how much of a core it takes to lead, and Matching is its matchers' part of that.
	Load, Matching float64
}

// A Cluster is all that a plan depends on.
type Cluster struct {
	// Voters is how many a shard should have, given enough nodes.
	Voters int
	Nodes  []Node
	Shards []Shard
}

// A draft is a cluster with the steps of a plan so far applied to it.
type draft struct {
	Cluster
	byID map[string]Node
	// held counts each node's replicas, and led sums the [Weight] of the shards that it leads.
	held, led map[string]int
}

func newDraft(c Cluster) *draft {
	c.Shards = slices.Clone(c.Shards)
	d := &draft{Cluster: c, byID: map[string]Node{}, held: map[string]int{}, led: map[string]int{}}
	for _, n := range c.Nodes {
		n.Zone = strings.ToLower(n.Zone)
		d.byID[n.ID] = n
	}
	for _, g := range c.Shards {
		d.led[g.Leader] += Weight(g.Load)
		for _, id := range g.Voters {
			d.held[id]++
		}
	}
	return d
}

// whole reports whether a shard has a leader and all of its voters.
func (d *draft) whole(g Shard) bool {
	return g.Leader != "" && !slices.ContainsFunc(g.Voters, func(id string) bool { return !d.byID[id].up() })
}
