package client

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestALinkPingsOnlyANodeThatIsLate(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		// The node pings at this interval, and answers, until it freezes. The game waits from a time on.
		interval, freezes, waits time.Duration
		pings                    []time.Duration
	}{
		"idle":                    {5 * s, 16 * s, time.Hour, []time.Duration{2 * s, 4 * s, 21 * s}},
		"a short lease":           {s, 7 * s / 2, time.Hour, []time.Duration{5 * s}},
		"a long lease":            {11 * s, 23 * s, time.Hour, []time.Duration{2 * s, 4 * s, 6 * s, 8 * s, 10 * s, 17 * s, 19 * s, 21 * s, 28 * s}},
		"a call to a frozen node": {5 * s, 16 * s, 35 * s / 2, []time.Duration{2 * s, 4 * s, 18 * s}},
		"always waiting":          {5 * s, 8 * s, 0, []time.Duration{2 * s, 4 * s, 7 * s, 9 * s}},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, h := time.Now(), newHearing()
			go func() {
				for at := c.interval; at < c.freezes; at += c.interval {
					time.Sleep(c.interval)
					h.ping(context.Background(), nil)
				}
			}()
			var pings []time.Duration
			h.await(t.Context(), func() bool { return time.Since(began) >= c.waits }, func() {
				if pings = append(pings, time.Since(began)); time.Since(began) < c.freezes {
					h.frame()
				}
			})
			if left := time.Since(began); !slices.Equal(pings, c.pings) || left != pings[len(pings)-1]+pingAfter {
				t.Errorf("%s: pinged at %v, want %v, and left at %v", name, pings, c.pings, left)
			}
		})
	}
}
