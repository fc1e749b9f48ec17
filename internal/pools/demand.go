package pools

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// memory is how long counts are kept.
	memory = 10 * time.Minute
	// smoothing is how slowly the usual rate forgets. Longer is less noisy, and later to see that
	// an evening's rise has ended.
	smoothing = 32 * time.Minute
	// shortestSpan is the first of the doubling spans that are searched for a surge.
	shortestSpan = 2500 * time.Millisecond
	// surprise is the log of how much likelier a long span's matches must be at their own rate than
	// at the usual one, for them to be a surge.
	surprise = 5
	// A span under longSpan needs more surprise, by wariness for each factor of e. There are more of
	// them for chance to fill, and a mistake is multiplied up to a whole start-up time.
	longSpan = 80 * time.Second
	wariness = 2.5
	// doubt is how many standard deviations of a count are put down to chance.
	doubt = 2
	// fewestInSurge keeps two matches on a quiet night from being taken for one.
	fewestInSurge = 3
)

// demand is the recent history of one pool's matches.
type demand struct {
	// counts has the running total whenever it has changed, back to the last before memory.
	counts []count
	// prior is the rate that is assumed for the time before the first count.
	prior float64
	// usual is the matches a second as of `at`, and trend is how much that grows in a second.
	usual, trend float64
	at           time.Duration
}

type count struct {
	at    time.Duration
	total uint64
}

// newDemand begins a history with a running total, and the rate that is assumed until then.
func newDemand(now time.Duration, total uint64, prior float64) demand {
	return demand{counts: []count{{now, total}}, prior: prior, usual: prior, at: now}
}

func (d *demand) total() uint64 { return d.counts[len(d.counts)-1].total }

func (d *demand) record(now time.Duration, total uint64) {
	matches := total - d.total()
	if matches > 0 {
		d.counts = append(d.counts, count{now, total})
	}
	d.counts = d.counts[max(d.lastBy(now-memory), 0):]
	d.smooth(now, float64(matches))
}

// smooth moves the usual rate on by Holt's method, which follows a slope without lagging, and so
// can average over far more matches than a plain window. It is slow to follow a step, so the
// rate is also kept within chance of the latest counts, and closest from below.
func (d *demand) smooth(now time.Duration, matches float64) {
	passed := (now - d.at).Seconds()
	over := max(smoothing.Seconds(), 2*passed) // Or a long pause would overshoot.
	unforeseen := matches - d.usual*passed
	usual := max(d.usual+d.trend*passed+2*unforeseen/over, 0)

	allowing := func(span time.Duration, deviations float64) float64 {
		return (d.within(now, span) + deviations*math.Sqrt(usual*span.Seconds()+0.25)) / span.Seconds()
	}
	d.at, d.usual = now, min(max(usual, allowing(memory/2, -1.5)), allowing(memory, doubt))
	// The fall from a rush would otherwise be held against a quiet night for hours.
	steepest := d.usual / (2 * over)
	d.trend = min(max(d.trend+unforeseen/(over*over), -steepest), steepest)
}

// lastBy returns the index of the last count that was made by some time, or -1.
func (d *demand) lastBy(t time.Duration) int {
	i, _ := slices.BinarySearchFunc(d.counts, t+1, func(c count, t time.Duration) int { return cmp.Compare(c.at, t) })
	return i - 1
}

// within returns the number of matches in the span that ends now.
func (d *demand) within(now, span time.Duration) float64 {
	if i := d.lastBy(now - span); i >= 0 {
		return float64(d.total() - d.counts[i].total)
	}
	first := d.counts[0]
	return float64(d.total()-first.total) + d.prior*(first.at-(now-span)).Seconds()
}

// mean returns the matches a second of the last ten minutes.
func (d *demand) mean(now time.Duration) float64 { return d.within(now, memory) / memory.Seconds() }

// surge reports whether some span has had more matches than chance explains, and if so the matches
// a second to prepare for, some time ahead.
func (d *demand) surge(now, ahead time.Duration) (rate float64, surging bool) {
	for span := shortestSpan; span < memory; span *= 2 {
		n, usual := d.within(now, span), d.usual*span.Seconds()
		if n < fewestInSurge || n <= usual {
			continue
		}
		if n*math.Log(n/usual)-(n-usual) < surprise+wariness*max(math.Log(longSpan.Seconds()/span.Seconds()), 0) {
			continue
		}
		// The highest of several spans flatters, so each is taken at the low end of its error.
		surge := (n - doubt*math.Sqrt(n)) / span.Seconds()
		// What has risen since the span before, by more than chance, goes on rising.
		if before := d.within(now, min(2*span, memory)) - n; span >= min(ahead, longSpan) && 2*span <= memory {
			rise := max(n-before-doubt*math.Sqrt(n+before), 0) / span.Seconds()
			surge += rise * min(0.5+ahead.Seconds()/span.Seconds(), 2)
		}
		rate, surging = max(rate, surge), true
	}
	return rate, surging
}
