package queues

import (
	"time"

	"github.com/lobbynode/lobbynode/fsm"
)

// maxDrift is how far a partition's clock may stray from its stream's before it is set again.
const maxDrift = time.Second

// A clock is a stream's one time for partitions whose shards each have their own. It begins at
// the wall time, so that streams roughly agree, and then follows whichever partition is ahead.
type clock struct {
	now fsm.Time
	// It was last moved at this moment, by this dial.
	movedAt time.Time
	movedBy *dial
}

// A dial turns one partition's log time into the stream's.
type dial struct {
	set    bool
	offset int64
}

func newClock() clock { return clock{now: time.Now().UnixNano(), movedAt: time.Now()} }

// read takes a partition's log time, as it was read and as it should be by now. If that has
// fallen behind the others', as in an outage, the dial is set again, so that waits stay true.
func (c *clock) read(d *dial, readAt, byNow fsm.Time) {
	expected := fsm.After(c.now, time.Since(c.movedAt))
	if drift := time.Duration(byNow + d.offset - expected); !d.set || d != c.movedBy && drift.Abs() > maxDrift {
		d.set, d.offset = true, expected-byNow
	}
	if at := readAt + d.offset; at >= c.now {
		c.now, c.movedAt, c.movedBy = at, time.Now().Add(time.Duration(readAt-byNow)), d
	}
}
