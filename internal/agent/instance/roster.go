package instance

import (
	"time"

	"github.com/lobbynode/lobbynode/internal/agent/loop"
	"github.com/lobbynode/lobbynode/internal/agent/record"
)

// Every protocol gives a server its roster whole, so rosters are paced by their size: 4,000
// seats a second, after a burst of as many. A roster of 2,000 waits half a second at most.
const (
	timePerSeat = 250 * time.Microsecond
	rosterBurst = time.Second
)

// rosterPace decides when the server hears of a changed roster.
type rosterPace struct {
	rec  *record.Record
	loop *loop.Loop

	stale bool // an order has come since the last
	sent  pace
}

// due reports whether the roster should go now. One that must wait gives way to the next.
func (p *rosterPace) due(now time.Time) bool {
	if !p.stale || !p.rec.Seating() || p.rec.Order.Match.Over || !p.sent.allows(p.loop, now, rosterBurst) {
		return false
	}
	p.stale = false
	p.sent.charge(now, time.Duration(p.rec.Seated())*timePerSeat)
	return true
}
