// Package cadence times a node's periodic work so that it falls together. Waking a
// process costs far more than most such work does, so an idle node should wake once
// for all of it. It is part of lobbynode's implementation, not its public API.
package cadence

import "time"

// Beat is how often an idle node wakes. Periods should be multiples of it.
const Beat = 125 * time.Millisecond

// Until returns the time to the next multiple of a period on the wall clock. That is
// never more than the period, whatever happens to the clock.
func Until(period time.Duration) time.Duration {
	now := time.Now()
	return now.Truncate(period).Add(period).Sub(now)
}

// Next is [time.After] for the next multiple of a period.
func Next(period time.Duration) <-chan time.Time { return time.After(Until(period)) }

// Shorten cuts up to a [Beat] from a wait that begins now, so that it ends on one.
func Shorten(d time.Duration) time.Duration {
	end := time.Now().Add(d)
	return d - end.Sub(end.Truncate(Beat))
}

// After is [time.After], but up to a [Beat] early. Unlike [Next], it does not have all
// nodes do some long-period work at once.
func After(d time.Duration) <-chan time.Time { return time.After(Shorten(d)) }
