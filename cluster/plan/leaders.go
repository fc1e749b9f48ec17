package plan

import (
	"cmp"
	"slices"
)

const (
	// idle is what a shard weighs at least, in thousandths of a core. So quiet shards all
	// weigh the same, and are spread by their number.
	idle = 10
	// marginPercent is how much loads must differ to count as different. They wander, and
	// without this, leaders would follow them to and fro.
	marginPercent = 10
)

func margin(weight int) int { return max(idle, weight*marginPercent/100) }

// Weight returns what it costs a node to lead a shard that has some load.
func Weight(load float64) int { return max(idle, int(load*1000)) }

// A Handover passes a shard's leadership to another of its voters.
type Handover struct {
	Shard int
	To    string
}

// Handovers returns up to [AtOnce] handovers that make the nodes' loads more even, or
// more if one chain needs them. It returns none while replicas are on their way.
func Handovers(c Cluster) (handovers []Handover) {
	d := newDraft(c)
	if slices.ContainsFunc(d.Shards, func(g Shard) bool { return g.Leader == "" || g.Moving && d.whole(g) }) {
		return nil
	}
	for {
		chain := d.bestChain()
		if chain == nil {
			chain = d.matchingChain()
		}
		if chain == nil || len(handovers) > 0 && len(handovers)+len(chain) > AtOnce {
			return handovers
		}
		d.follow(chain)
		handovers = append(handovers, chain...)
	}
}

// A chain is handovers in which each node that takes a shard gives up the next. It reaches
// a node that shares no shard with the first, and if it comes back, it trades a heavy
// shard for a light one.
type chain []Handover

func (d *draft) follow(c chain) {
	for _, h := range c {
		g := &d.Shards[h.Shard]
		d.led[g.Leader] -= Weight(g.Load)
		d.led[h.To] += Weight(g.Load)
		g.Leader, g.Pinned = h.To, true
	}
}

// bestChain relieves the busiest node that can be relieved.
func (d *draft) bestChain() chain {
	busiest := slices.Clone(d.Nodes)
	slices.SortStableFunc(busiest, func(a, b Node) int { return d.led[b.ID] - d.led[a.ID] })
	for _, n := range busiest {
		ceiling := d.ceiling(n.ID)
		if !slices.ContainsFunc(d.Nodes, func(to Node) bool { return to.eligible() && d.led[to.ID] < ceiling }) {
			continue
		}
		if c := d.chainFrom(n.ID, ceiling, func(chain) bool { return true }); c != nil {
			return c
		}
	}
	return nil
}

// ceiling returns the most that a chain from a node may leave on any that gains. That is
// below what the node has, so chains cannot undo each other.
func (d *draft) ceiling(node string) int {
	measured := 0
	for _, g := range d.Shards {
		if g.Leader == node {
			measured += Weight(g.Load) - idle
		}
	}
	return d.led[node] - margin(measured)
}

// chainFrom finds the best of the shortest allowed chains that relieve a node, and take no other over a ceiling.
func (d *draft) chainFrom(from string, ceiling int, allowed func(chain) bool) (best chain) {
	offers, seen := d.offers(), map[Handover]bool{}
	var least outcome
	for chains := []chain{nil}; len(chains) > 0 && best == nil; {
		var longer []chain
		for _, c := range chains {
			giver := from
			if c != nil {
				giver = c[len(c)-1].To
			}
			for _, h := range offers[giver] {
				if slices.ContainsFunc(c, func(earlier Handover) bool { return earlier.To == h.To }) {
					continue
				}
				next := append(slices.Clone(c), h)
				if o, useful := d.outcomeOf(from, next, ceiling); useful && (best == nil || o.compare(least) < 0) && allowed(next) {
					best, least = next, o
				}
				if !seen[h] && h.To != from {
					seen[h], longer = true, append(longer, next)
				}
			}
		}
		chains = longer
	}
	return best
}

// offers lists the handovers that each node could make.
func (d *draft) offers() map[string][]Handover {
	offers := map[string][]Handover{}
	// The control shard comes last, as its leader is the one that plans.
	for i, g := range slices.Backward(d.Shards) {
		for _, to := range g.Voters {
			if to != g.Leader && !g.Pinned && !g.Moving && d.byID[to].eligible() {
				offers[g.Leader] = append(offers[g.Leader], Handover{i, to})
			}
		}
	}
	return offers
}

// An outcome is what a chain leaves on the nodes. Lower is better.
type outcome struct {
	// peak is the most on the first node, or on any that gains.
	peak int
	// end is what the last node has.
	end int
}

func (a outcome) compare(b outcome) int { return cmp.Or(a.peak-b.peak, a.end-b.end) }

func (d *draft) outcomeOf(from string, c chain, ceiling int) (o outcome, useful bool) {
	weight := func(i int) int { return Weight(d.Shards[c[i].Shard].Load) }
	last, relief := len(c)-1, weight(0)
	for i, h := range c[:last] {
		if gain := weight(i) - weight(i+1); gain > 0 {
			o.peak = max(o.peak, d.led[h.To]+gain)
		}
	}
	if o.end = d.led[c[last].To] + weight(last); c[last].To == from {
		relief, o.end = relief-weight(last), o.end-relief
	} else {
		o.peak = max(o.peak, o.end)
	}
	useful = o.peak <= ceiling && relief >= margin(weight(0))
	o.peak = max(o.peak, d.led[from]-relief)
	return o, useful
}
