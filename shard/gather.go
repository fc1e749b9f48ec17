package shard

import (
	"cmp"
	"time"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// An entry costs each replica two fsyncs and a dozen wake-ups, however little it holds.
// So a leader waits for more to share it with, but only where more is likely to come.
// Floods and crowds are the cluster's, estimated from one shard's, so that the same load
// waits as long however many shards it is spread over.
const (
	// Under a flood, the pause after an entry grows with the requests that it held.
	floodFrom       = 32
	pausePerRequest = 150 * time.Microsecond / fewestShards
	longestPause    = 25 * time.Millisecond
	// fewestShards stops a flood on one or two shards from looking like a trickle.
	fewestShards = 4
	// Each replica pays for its own entries. So on a node with more than replicasPerCore of them,
	// a flood's pauses are longer in proportion, up to mostCrowding times.
	replicasPerCore, mostCrowding = 2, 4

	// A crowd of callers who each do little never fills an entry, so entries are spaced by
	// its size. A few callers who each wait for an answer would only be slowed, and hardly are.
	spacingPerCaller = 125 * time.Microsecond
	longestSpacing   = 20 * time.Millisecond
	// wellShared requests in one shard's entry make it cheap enough. Spacing shrinks to nothing
	// as entries near that, so it does not limit how many calls a shard can take.
	wellShared = 16
	// crowdWindow is the time over which callers are counted.
	crowdWindow = time.Second
	// aloneAfter calls in a row that met no other, the callers are taken to come one at a time.
	aloneAfter = 16
)

// A gatherer decides how long a leader pauses after each entry. Only the leading goroutine uses it.
type gatherer struct {
	shards int
	// replicas counts those on this node, which has so many cores.
	replicas func() int
	cores    int
	// callers are those seen since the window opened, and lastCrowd is how many the one before had.
	callers   map[string]struct{}
	opened    time.Time
	lastCrowd int
	// alone counts the latest calls that met no other. Until two have met, none waits.
	alone int
}

func newGatherer(shards, cores int, replicas func() int) *gatherer {
	return &gatherer{shards: shards, cores: cores, replicas: replicas, callers: map[string]struct{}{}, alone: aloneAfter}
}

// pause takes a batch that has just been applied, when it was proposed, how long it
// took, and whether a call arrived meanwhile. It returns the least time until the next.
func (g *gatherer) pause(b batch, proposed time.Time, took time.Duration, callWaits bool) time.Duration {
	e := b.entry
	g.count(e.Calls, proposed)
	switch {
	case len(e.Calls) > 1 || len(e.Calls) == 1 && callWaits:
		g.alone = 0
	case len(e.Calls) == 1:
		g.alone++
	}
	spacing := g.spacing(len(e.Calls) + len(e.Deliveries) + len(b.reads))
	// Spacing includes the commit, so slow disks and distant nodes wait no longer for it.
	return max(g.floodPause(len(e.Calls)+len(e.Renewals), took), spacing-took)
}

// floodPause is bounded by what the last commit took, so that it suits any disk.
func (g *gatherer) floodPause(requests int, took time.Duration) time.Duration {
	all := requests * max(g.shards, fewestShards)
	if requests < 2 || all < floodFrom {
		return 0
	}
	crowding := min(max(g.replicas()/(replicasPerCore*g.cores), 1), mostCrowding)
	return time.Duration(crowding) * min(time.Duration(all)*pausePerRequest, 2*took, longestPause)
}

func (g *gatherer) spacing(requests int) time.Duration {
	if g.alone >= aloneAfter || requests >= wellShared {
		return 0
	}
	widest := min(g.spacingFor(max(g.lastCrowd, len(g.callers))), longestSpacing)
	return widest * time.Duration(wellShared-requests) / wellShared
}

func (g *gatherer) spacingFor(callers int) time.Duration {
	return time.Duration(callers*g.shards) * spacingPerCaller
}

// count stops once more callers would make no difference. All calls with one API key are one caller's.
func (g *gatherer) count(calls []*pb.Envelope, now time.Time) {
	if age := now.Sub(g.opened); age >= crowdWindow {
		if g.lastCrowd = len(g.callers); age >= 2*crowdWindow {
			g.lastCrowd = 0
		}
		g.opened = now
		clear(g.callers)
	}
	for _, e := range calls {
		if g.spacingFor(len(g.callers)) >= longestSpacing {
			return
		}
		g.callers[cmp.Or(e.Call.GetKeyId(), e.Call.GetCaller(), string(e.To))] = struct{}{}
	}
}
