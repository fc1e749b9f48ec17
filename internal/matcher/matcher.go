// Package matcher turns queued rooms into lineups. It is part of lobbynode's
// implementation, not its public API.
//
// An [Index] is the algorithm, and a [Matcher] keeps one for each partition of a queue
// whose shard its node leads. It only proposes, and the rules check each lineup again, so
// the algorithm can change between releases without replicas disagreeing. For a mode whose
// matcher is external, a [Referee] checks what that proposes.
package matcher

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// Cluster is what a matcher needs of the replicated store.
type Cluster interface {
	Finder
	Getter
	watch.Source
	Layout() fsm.Layout
	// Matched adds to a shard's load, by which leaders are spread.
	Matched(g fsm.Shard, took time.Duration)
	Call(context.Context, *pb.Envelope) (*pb.Answer, error)
	Watch(context.Context, fsm.Key) iter.Seq2[fsm.Row, error]
}

// A Matcher proposes lineups to every queue that has no external one.
type Matcher struct {
	log       *slog.Logger
	complaint rate.Sometimes
	waits     *prometheus.HistogramVec
	regions   atomic.Pointer[pb.HostRegions]

	// terms are held by Run, as a shard's next one can begin before its last has returned.
	terms [fsm.MaxShards + 1]sync.Mutex

	mu sync.Mutex
	// crews has none for a shard that is not running. Each is replaced, and never modified.
	crews   [fsm.MaxShards + 1]crew
	tickets uint64
	waited  float64
}

// New returns a matcher that is idle until Run.
func New(log *slog.Logger, registry prometheus.Registerer) *Matcher {
	return &Matcher{
		log:       log,
		complaint: rate.Sometimes{Interval: time.Minute},
		waits: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name:    "lobbynode_queue_wait_seconds",
			Help:    "How long tickets waited to be matched.",
			Buckets: []float64{0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600},
		}, []string{"mode"}),
	}
}

// A crew is the workers of one shard, by queue.
type crew map[fsm.Key]*worker

// Run matches a shard's queues until ctx ends, which it must with the shard's term or layout.
func (m *Matcher) Run(ctx context.Context, c Cluster, g fsm.Shard) {
	m.terms[g].Lock()
	defer m.terms[g].Unlock()
	var current crew
	defer func() { m.replaceCrew(g, current, nil) }()
	for row, err := range c.Watch(ctx, key.Settings(g)) {
		if err != nil {
			return
		}
		game, err := decode[pb.Settings](row)
		if err != nil {
			m.complain(ctx, "", err)
			continue
		}
		next := crew{}
		for queue, mode := range queuesIn(c.Layout(), g, game.Modes) {
			w := current[queue]
			if w != nil && !proto.Equal(w.mode, mode) {
				w.close()
				w = nil
			}
			if w == nil {
				w = m.startWorker(ctx, c, mode, queue)
			}
			next[queue] = w
		}
		m.replaceCrew(g, current, next)
		current = next
	}
}

// queuesIn yields a shard's queues that have the built-in matcher, with their modes.
func queuesIn(layout fsm.Layout, g fsm.Shard, modes []*pb.ModeSettings) iter.Seq2[fsm.Key, *pb.ModeSettings] {
	return func(yield func(fsm.Key, *pb.ModeSettings) bool) {
		for _, mode := range modes {
			if mode.ExternalMatcher || !slices.Contains(mode.Entry, settings.EntryQueue) {
				continue
			}
			for _, queue := range append(key.Queues(mode.Name), key.Queue(mode.Name, key.Whole)) {
				if layout.ShardOf(queue) == g && !yield(queue, mode) {
					return
				}
			}
		}
	}
}

// replaceCrew closes the workers that are not among the next.
func (m *Matcher) replaceCrew(g fsm.Shard, old, next crew) {
	m.mu.Lock()
	m.crews[g] = next
	m.mu.Unlock()
	for queue, w := range old {
		if next[queue] != w {
			w.close()
		}
	}
}

func (m *Matcher) record(mode string, waits []int64) {
	histogram := m.waits.WithLabelValues(mode)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, wait := range waits {
		seconds := time.Duration(wait).Seconds()
		histogram.Observe(seconds)
		m.tickets, m.waited = m.tickets+1, m.waited+seconds
	}
}

// Waited returns how many tickets it has ever matched, and the sum of their waits.
func (m *Matcher) Waited() (tickets uint64, seconds float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tickets, m.waited
}

func (m *Matcher) complain(ctx context.Context, mode string, err error) {
	if ctx.Err() == nil {
		m.complaint.Do(func() { m.log.Warn("a matching pass failed", "event", "matching_failed", "mode", mode, "error", err) })
	}
}
