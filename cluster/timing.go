package cluster

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/pulse"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// timing is the cluster's election timeout, and what this node has measured of the
// delays that it must allow for.
type timing struct {
	// membership is apart from the directory's copy, so that reading it waits for no disk.
	membership         atomic.Pointer[pb.Membership]
	writes, roundTrips pulse.Peaks
}

func (t *timing) electionTimeout() time.Duration { return nodes.ElectionTimeout(t.membership.Load()) }

func (t *timing) delays() *lobbyv1.NodeDelays {
	measured := func(p *pulse.Peaks) *durationpb.Duration {
		if d := p.Recurring(); d > 0 {
			return durationpb.New(d)
		}
		return nil
	}
	return &lobbyv1.NodeDelays{Fsync: measured(&t.writes), RoundTrip: measured(&t.roundTrips)}
}

func (t *timing) metrics() []prometheus.Collector {
	gauge := func(name, help string, value func() time.Duration) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "lobbynode_raft_" + name, Help: help}, func() float64 { return value().Seconds() })
	}
	return []prometheus.Collector{
		gauge("election_timeout_seconds", "The cluster's election timeout, as this node knows it.", t.electionTimeout),
		gauge("round_trip_seconds", "The slowest round trip to another node that has recurred in the last five minutes.", t.roundTrips.Recurring),
	}
}
