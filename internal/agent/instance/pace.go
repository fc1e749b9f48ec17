package instance

import (
	"time"

	"github.com/lobbynode/lobbynode/internal/agent/loop"
)

// A pace keeps some work within a rate, after a burst. Both are in the time that the work is charged.
type pace struct {
	paidAt time.Time // when all the work so far is within the rate
}

// allows reports whether more may be done now, and if not, arranges a turn for when it may.
func (p *pace) allows(l *loop.Loop, now time.Time, burst time.Duration) bool {
	return l.Due(now, p.paidAt.Add(-burst))
}

func (p *pace) charge(now time.Time, cost time.Duration) {
	if p.paidAt.Before(now) {
		p.paidAt = now
	}
	p.paidAt = p.paidAt.Add(cost)
}
