package queues

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitsStayTrueOnPartitionsWithDifferentClocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const second = int64(time.Second)
		c := newClock()
		var young, old dial
		// A ticket arrives in each as the stream begins.
		logs := map[*dial]int64{&young: 5 * second, &old: 9000 * second}
		since := map[*dial]int64{&young: logs[&young], &old: logs[&old]}
		tick := func(running ...*dial) {
			time.Sleep(time.Second)
			for _, d := range running {
				logs[d] += second
				before := c.now
				if c.read(d, logs[d], logs[d]); c.now < before {
					t.Fatal("the clock went back")
				}
			}
		}
		want := func(d *dial, seconds int64) {
			t.Helper()
			if waited := c.now - (since[d] + d.offset); waited != seconds*second {
				t.Fatalf("it has waited %v, want %d s", time.Duration(waited), seconds)
			}
		}
		tick(&young, &old)
		offset := old.offset
		for range 10 { // The young one's shard is down.
			tick(&old)
		}
		tick(&young, &old)
		want(&young, 2)
		want(&old, 12)

		time.Sleep(time.Minute) // Both are.
		tick(&old, &young)
		want(&young, 3)
		want(&old, 13)
		if old.offset != offset {
			t.Error("the partition that never fell behind was set again")
		}
	})
}
