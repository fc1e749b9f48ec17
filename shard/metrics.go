package shard

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/fsm"
)

// Metrics is a [prometheus.Collector] for all of a node's replicas, labelled by
// shard. The control shard is shard 0.
type Metrics struct {
	all []*prometheus.MetricVec

	term, leader, commitIndex, pending, outbox *prometheus.GaugeVec
	lag, outboxAge, answerBytes                *prometheus.GaugeVec
	elections, snapshots, installs, shed       *prometheus.CounterVec
	overBudget, handovers                      *prometheus.CounterVec
	commits, fsyncs                            *prometheus.HistogramVec
}

// NewMetrics returns metrics that are not yet registered.
func NewMetrics() *Metrics {
	m, labels := new(Metrics), []string{"shard"}
	gauge := func(name, help string) *prometheus.GaugeVec {
		v := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "lobbynode_raft_" + name, Help: help}, labels)
		m.all = append(m.all, v.MetricVec)
		return v
	}
	counter := func(name, help string) *prometheus.CounterVec {
		v := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lobbynode_raft_" + name, Help: help}, labels)
		m.all = append(m.all, v.MetricVec)
		return v
	}
	timer := func(name, help string, least float64, buckets int) *prometheus.HistogramVec {
		v := prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "lobbynode_raft_" + name, Help: help, Buckets: prometheus.ExponentialBuckets(least, 2, buckets),
		}, labels)
		m.all = append(m.all, v.MetricVec)
		return v
	}
	m.term = gauge("term", "The replica's current term.")
	m.leader = gauge("leader", "1 if this node leads the shard.")
	m.commitIndex = gauge("commit_index", "The last entry that the replica knows to be committed.")
	m.pending = gauge("pending_calls", "Proposed calls that await an answer, on the leader.")
	m.outbox = gauge("outbox_batches", "Batches that other shards have yet to acknowledge, on the leader.")
	m.outboxAge = gauge("outbox_age_seconds", "How long the oldest of those batches has waited under this leader.")
	m.lag = gauge("lag_entries", "Committed entries that the slowest voter is not known to have, on the leader.")
	m.answerBytes = gauge("answer_bytes", "What the stored answers count for in the shard's budget, on the leader.")
	m.elections = counter("elections_won_total", "Terms in which this node has led the shard.")
	m.handovers = counter("handovers_total", "Times that this node has passed the lead to another on purpose.")
	m.snapshots = counter("snapshots_total", "Snapshots that the replica has taken.")
	m.installs = counter("snapshots_sent_total", "Attempts to send a snapshot to a follower.")
	m.shed = counter("overloaded_total", "Calls refused for overload.")
	m.overBudget = counter("over_budget_total", "Writes refused because their caller or the shard had too many stored answers.")
	m.commits = timer("commit_seconds", "Time from proposing an entry to applying it.", 0.0005, 12)
	m.fsyncs = timer("fsync_seconds", "Time taken to append entries to the log and sync it.", 0.000125, 15)
	return m
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(ch chan<- *prometheus.Desc) {
	for _, c := range m.all {
		c.Describe(ch)
	}
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(ch chan<- prometheus.Metric) {
	for _, c := range m.all {
		c.Collect(ch)
	}
}

// Forget drops the series of a replica that has left the node.
func (m *Metrics) Forget(shard fsm.Shard) {
	for _, v := range m.all {
		v.DeleteLabelValues(strconv.Itoa(int(shard)))
	}
}

type shardMetrics struct {
	term, leader, commitIndex, pending, outbox prometheus.Gauge
	lag, outboxAge, answerBytes                prometheus.Gauge
	elections, snapshots, installs, shed       prometheus.Counter
	overBudget, handovers                      prometheus.Counter
	commits, fsyncs                            prometheus.Observer
}

func (m *Metrics) of(shard fsm.Shard) shardMetrics {
	label := prometheus.Labels{"shard": strconv.Itoa(int(shard))}
	return shardMetrics{
		term: m.term.With(label), leader: m.leader.With(label), commitIndex: m.commitIndex.With(label),
		pending: m.pending.With(label), outbox: m.outbox.With(label), lag: m.lag.With(label), outboxAge: m.outboxAge.With(label),
		answerBytes: m.answerBytes.With(label), overBudget: m.overBudget.With(label),
		elections: m.elections.With(label), handovers: m.handovers.With(label), snapshots: m.snapshots.With(label),
		installs: m.installs.With(label), shed: m.shed.With(label), commits: m.commits.With(label), fsyncs: m.fsyncs.With(label),
	}
}

func (m shardMetrics) leftOffice() {
	m.leader.Set(0)
	m.pending.Set(0)
	m.outbox.Set(0)
	m.answerBytes.Set(0)
}
