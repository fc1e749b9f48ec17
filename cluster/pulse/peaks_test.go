package pulse

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyWhatRecursWithinTheWindowIsAPeak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Peaks
		after := func(what string, sample, lasting, want time.Duration) {
			t.Helper()
			for range lasting / time.Second {
				p.Add(sample)
				time.Sleep(time.Second)
			}
			if got := p.Recurring(); got != want {
				t.Errorf("after %s: got %v, want %v", what, got, want)
			}
		}
		const usual, slow = time.Millisecond, 700 * time.Millisecond
		after("a start", usual, span, 0)
		after("a minute", usual, time.Minute, usual)
		after("one stall", slow, span, usual)
		after("a rest", usual, time.Minute, usual)
		after("two more", slow, 2*span, slow)
		after("a whole window", usual, Window, usual)
	})
}
