package load

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lobbynode/lobbynode/cluster/wire"
)

func TestAShardKeepsItsLoadThroughAHandoverAndLosesItWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := NewMeter(), NewMeter()
		work := func(m *Meter, length time.Duration) {
			for range length / time.Second {
				time.Sleep(time.Second)
				m.Add(1, Rules, 300*time.Millisecond)
				m.Add(1, Matching, 100*time.Millisecond)
			}
		}
		want := func(when string, load float64) {
			got := Sum(map[string]*wire.NodeInfo{"old": {Loads: old.Parts()}, "next": {Loads: next.Parts()}})
			if math.Abs(got[1].Total-load) > 0.01 || math.Abs(got[1].Matching-load/4) > 0.01 {
				t.Errorf("%s, the loads are %v; want %v", when, got, load)
			}
		}
		work(old, time.Second)
		want("after a burst", 0)
		work(old, 10*window)
		want("under steady work", 0.4)
		for range 10 {
			work(next, window/3)
			want("after a handover", 0.4)
		}
		if time.Sleep(time.Hour); len(old.Parts())+len(next.Parts()) > 0 {
			t.Errorf("an hour later, they report %v and %v", old.Parts(), next.Parts())
		}
	})
}
