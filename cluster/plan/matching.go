package plan

import "slices"

const (
	// leastMatching is the time, in cores, below which it does not matter who matches.
	leastMatching = 1e-4
	// leastShare is the part of all matching that is worth a handover.
	leastShare = 0.03
	// maxTrials bounds the chains that are tried out, as each takes a search of its own.
	maxTrials = 8
)

// matchingChain relieves a node that does over half of the matching, where loads leave a
// choice. Matching may be little of the load now, but it grows fastest in a surge, and no
// other replica shares it.
func (d *draft) matchingChain() chain {
	total, byNode := 0.0, map[string]float64{}
	for _, g := range d.Shards {
		total, byNode[g.Leader] = total+g.Matching, byNode[g.Leader]+g.Matching
	}
	i := slices.IndexFunc(d.Nodes, func(n Node) bool { return byNode[n.ID] > total/2 })
	if i < 0 || total < leastMatching || d.workers() < 3 {
		return nil
	}
	byShare := d.Cluster
	byShare.Shards = slices.Clone(d.Shards)
	for i, g := range d.Shards {
		byShare.Shards[i].Load = g.Matching / total
	}
	shares, from, trials := newDraft(byShare), d.Nodes[i].ID, 0
	return shares.chainFrom(from, shares.ceiling(from), func(c chain) bool {
		if d.Shards[c[0].Shard].Matching < leastShare*total || !d.keepsLoads(c) {
			return false
		}
		trials++
		return trials <= maxTrials && d.wouldLast(c)
	})
}

// wouldLast reports whether loads would move no leader after a chain. If they did, the two
// aims might take turns for ever.
func (d *draft) wouldLast(c chain) bool {
	after := newDraft(d.Cluster)
	after.follow(c)
	for i := range after.Shards {
		after.Shards[i].Pinned = false
	}
	return after.bestChain() == nil
}

// keepsLoads reports whether a chain leaves no node clearly busier than the busiest of them is.
func (d *draft) keepsLoads(c chain) bool {
	change := map[string]int{}
	for _, h := range c {
		g := d.Shards[h.Shard]
		change[g.Leader] -= Weight(g.Load)
		change[h.To] += Weight(g.Load)
	}
	before, after := 0, 0
	for node, by := range change {
		before, after = max(before, d.led[node]), max(after, d.led[node]+by)
	}
	return after < before+margin(before)/2
}
