package placement

import (
	"strconv"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/cluster/plan"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Metrics collects what this node's reconcilers see and do.
type Metrics struct {
	nodes, voters, moving *prometheus.Desc
	splitting, advisable  *prometheus.Desc
	moves                 *prometheus.CounterVec
	// seen is nil unless this node leads the control shard.
	seen atomic.Pointer[observation]
}

// An observation is a membership, and who had answered the reconciler. Neither changes.
type observation struct {
	membership   *pb.Membership
	answers      map[string]*wire.NodeInfo
	splitAdvised bool
}

// NewMetrics returns metrics that have yet to be registered.
func NewMetrics() *Metrics {
	const from = ", on the control shard's leader."
	m := &Metrics{
		nodes:     prometheus.NewDesc("lobbynode_nodes", "Nodes in the membership"+from, []string{"state"}, nil),
		voters:    prometheus.NewDesc("lobbynode_shard_voters", "A shard's intended voters, by whether their nodes answer"+from, []string{"shard", "state"}, nil),
		moving:    prometheus.NewDesc("lobbynode_shard_moving", "1 while a replica of the shard is moving"+from, []string{"shard"}, nil),
		splitting: prometheus.NewDesc("lobbynode_splitting", "1 while the data shards are being doubled"+from, nil, nil),
		advisable: prometheus.NewDesc("lobbynode_split_advisable", "1 while the data shards are too busy, or too few for the nodes"+from, nil, nil),
		moves: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "lobbynode_replica_moves_total", Help: "Moves of replicas that this node has begun.",
		}, []string{"reason"}),
	}
	for reason := plan.Heal; reason <= plan.Balance; reason++ {
		m.moves.WithLabelValues(reason.String()) // Prometheus sees a rise only from a zero.
	}
	return m
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	m.moves.Describe(out)
	out <- m.nodes
	out <- m.voters
	out <- m.moving
	out <- m.splitting
	out <- m.advisable
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.moves.Collect(out)
	seen := m.seen.Load()
	if seen == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, n int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), labels...)
	}
	gauge(m.splitting, oneIf(seen.membership.Splitting))
	gauge(m.advisable, oneIf(seen.splitAdvised && !seen.membership.Splitting))
	for state, n := range seen.nodeStates() {
		gauge(m.nodes, n, state)
	}
	for s, set := range seen.membership.Shards {
		up, label := 0, strconv.Itoa(s)
		for _, id := range nodes.Holders(set.Voters) {
			if seen.answers[id] != nil {
				up++
			}
		}
		gauge(m.voters, up, label, "up")
		gauge(m.voters, len(set.Voters)-up, label, "down")
		gauge(m.moving, oneIf(set.Moving), label)
	}
}

func oneIf(is bool) int {
	if is {
		return 1
	}
	return 0
}

func (o *observation) nodeStates() map[string]int {
	states := map[string]int{"up": 0, "down": 0, "lost": 0}
	for _, n := range o.membership.Nodes {
		switch {
		case o.answers[n.Id] != nil:
			states["up"]++
		case n.LostAt != 0:
			states["lost"]++
		default:
			states["down"]++
		}
	}
	return states
}
