package fsm

// A Gauge is a count that the engine keeps over the entities of a shard.
type Gauge struct {
	Name   string
	Labels [2]string
}

type count struct {
	gauge Gauge
	n     int
}

// A share is what a gauge counts in one shard of the finest layout. Keeping
// those apart lets a split divide the gauges without decoding a row.
type share struct {
	gauge Gauge
	shard Shard
}

type gauges struct {
	shares map[share]int
	finest Layout
	// collect appends to collected. It is made once, as every step needs it twice.
	collect   func(Gauge, int)
	collected *[]count
}

func newGauges(l Layout) gauges {
	collected := new([]count)
	return gauges{map[share]int{}, l.Finest(), func(g Gauge, n int) { *collected = append(*collected, count{g, n}) }, collected}
}

// Gauges returns the counts that are not zero.
func (m *Machine) Gauges() map[Gauge]int {
	totals := map[Gauge]int{}
	for s, n := range m.shares {
		totals[s.gauge] += n
	}
	return totals
}

// count appends what an entity adds to the gauges.
func (g *gauges) count(k *kind, state Message, to []count) []count {
	*g.collected = to
	k.count(state, g.collect)
	return *g.collected
}

func (g *gauges) addCounts(k Key, counts []count, sign int) {
	shard := g.finest.ShardOf(k)
	for _, c := range counts {
		s := share{c.gauge, shard}
		if n := g.shares[s] + sign*c.n; n == 0 {
			delete(g.shares, s)
		} else {
			g.shares[s] = n
		}
	}
}

// handOverCounts moves to another's gauges what this one counts in some shards of the finest layout.
func (g *gauges) handOverCounts(to *gauges, moves func(Shard) bool) {
	for s, n := range g.shares {
		if moves(s.shard) {
			to.shares[s] = n
			delete(g.shares, s)
		}
	}
}
