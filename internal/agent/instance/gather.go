package instance

import (
	"time"

	"github.com/lobbynode/lobbynode/internal/agent/loop"
	"github.com/lobbynode/lobbynode/internal/agent/record"
)

const (
	// After a burst that covers a small match, an instance's comings and goings are stored and reported this often.
	gatherFor   = 50 * time.Millisecond
	gatherBurst = 32 * gatherFor
	// mostGathered lines are stored at once, so that the cluster's count of free seats is never far out.
	mostGathered = 16
	// gatherRespite is for a server that waits for each answer before it sends its next line.
	gatherRespite = time.Second
)

// A gatherer lets the comings and goings of a busy instance share a write, and a report with
// the cluster's commit of it. Until they are written they are not acknowledged, so none can be lost.
type gatherer struct {
	rec  *record.Record
	loop *loop.Loop

	writes, reports pace
	gathering       bool
	resumeAt        time.Time
}

// waits reports whether this turn's write is left to a later one.
func (g *gatherer) waits(now time.Time) bool {
	held, unhurried := g.loop.Held()
	gathered := g.gathering
	switch g.gathering = false; {
	case !g.rec.Unsaved() || g.rec.Pressing() || !unhurried || held >= g.most() || now.Before(g.resumeAt):
	case !g.writes.allows(g.loop, now, gatherBurst):
		g.gathering = true
	default:
		if gathered && held == 1 {
			g.resumeAt = now.Add(gatherRespite)
		}
		g.writes.charge(now, gatherFor)
	}
	return g.gathering
}

// reportWaits is the same for a report that could go now. It is paced apart from the writes,
// since those cannot wait for a server that admits its players through the agent.
func (g *gatherer) reportWaits(now time.Time) bool {
	switch {
	case g.rec.Pressing() || g.rec.Seats.Unreported() >= g.most():
	case !g.reports.allows(g.loop, now, gatherBurst):
		return true
	default:
		g.reports.charge(now, gatherFor)
	}
	return false
}

// most is fewer in a match that is nearly full, where a newcomer may be waiting for a leaver's seat.
func (g *gatherer) most() int {
	if m := g.rec.Match; m != nil && m.Capacity > 0 {
		return min(max((m.Capacity-g.rec.Seated())/2, 1), mostGathered)
	}
	return mostGathered
}
