// Package load measures how busy shards are. It is part of lobbynode's implementation,
// not its public API.
//
// A shard's load is the time that its leaders have lately spent on it in each second, so
// 1 is about one core. Each node averages only what it did itself, and [Sum] adds the
// nodes up. After a handover one node's average fades as fast as the other's grows, so a
// shard keeps its load wherever its leader goes, and nothing has to be handed over.
package load

import (
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
)

const (
	// window is the time constant of the average. It is long, so that a burst moves no leader.
	window = time.Minute
	// negligible is the load below which a shard is not reported.
	negligible = 1e-5
)

// Work is something that a leader spends time on.
type Work string

// The kinds of work.
const (
	// Rules is applying entries, which a shard does on one core.
	Rules Work = "rules"
	// Queries is answering scans and searches.
	Queries Work = "queries"
	// Matching is the passes over a shard's queues.
	Matching Work = "matching"
)

// A Meter averages the time that one node spends on the shards that it leads. It has no
// timer, so it costs an idle node nothing. It is safe for concurrent use.
type Meter struct {
	prometheus.Collector
	seconds *prometheus.CounterVec

	mu       sync.Mutex
	averages map[fsm.Shard]average
}

// A Load is in cores.
type Load struct {
	// Matching is part of Total.
	Total, Matching float64
}

type average struct {
	Load
	at time.Time
}

func (a average) fadedBy(now time.Time) Load {
	left := math.Exp(-now.Sub(a.at).Seconds() / window.Seconds())
	return Load{a.Total * left, a.Matching * left}
}

// NewMeter returns a meter whose metrics have yet to be registered.
func NewMeter() *Meter {
	seconds := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "lobbynode_shard_busy_seconds_total", Help: "Time that this node has spent on the shard as its leader.",
	}, []string{"shard", "work"})
	return &Meter{Collector: seconds, seconds: seconds, averages: map[fsm.Shard]average{}}
}

// Add counts work that has just ended.
func (m *Meter) Add(shard fsm.Shard, work Work, took time.Duration) {
	m.seconds.WithLabelValues(strconv.Itoa(int(shard)), string(work)).Add(took.Seconds())
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	load, more := m.averages[shard].fadedBy(now), took.Seconds()/window.Seconds()
	if load.Total += more; work == Matching {
		load.Matching += more
	}
	m.averages[shard] = average{load, now}
}

// Split shares each data shard's load with its child. Otherwise the parents would look as
// busy as before for a while, and a second split would be advised.
func (m *Meter) Split(before fsm.Layout) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, parent := range before.All() {
		if a, known := m.averages[parent]; known && parent != fsm.Control {
			a.Total, a.Matching = a.Total/2, a.Matching/2
			m.averages[parent], m.averages[before.Child(parent)] = a, a
		}
	}
}

// Parts returns this node's part of each shard's load.
func (m *Meter) Parts() (parts []*wire.Load) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for shard, a := range m.averages {
		if load := a.fadedBy(now); load.Total >= negligible {
			parts = append(parts, &wire.Load{Shard: uint32(shard), Load: load.Total, Matching: load.Matching})
		}
	}
	return parts
}

// Sum returns each shard's load, from the nodes' answers to a survey.
func Sum(answers map[string]*wire.NodeInfo) map[fsm.Shard]Load {
	loads := map[fsm.Shard]Load{}
	for _, info := range answers {
		for _, part := range info.GetLoads() {
			sum := loads[fsm.Shard(part.Shard)]
			loads[fsm.Shard(part.Shard)] = Load{sum.Total + part.Load, sum.Matching + part.Matching}
		}
	}
	return loads
}
