package fsm_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

const callDeadline = time.Minute + longestWait

func newClusterAt(t *testing.T, format uint32) *cluster {
	c := newCluster(t)
	for _, g := range layout.All() {
		c.apply(g, &pb.Entry{Format: format})
	}
	return c
}

func TestStrandedCallEndsAtItsDeadlineAndNeverRunsAgain(t *testing.T) {
	c, a := newClusterAt(t, 2), in(1, 0)
	c.call("x", a, &pb.Pair{Key: "strand"})
	c.advance(1, callDeadline-time.Millisecond)
	c.wantAnswer("x", "none")

	// A replica that comes from a snapshot must not take the call for a finished one.
	if err := c.shards[1].Restore(bytes.NewReader(save(t, c.shards[1].Freeze()))); err != nil {
		t.Fatal(err)
	}
	c.advance(1, time.Millisecond)
	c.wantAnswer("x", fsm.ReasonInternal)

	clear(c.answers)
	c.call("x", a, &pb.Pair{Key: "strand"})
	c.wantAnswer("x", fsm.ReasonInternal)
	c.wantCount(a, 1)
}

func TestAnswerThatComesAfterTheDeadlineIsDroppedAndFreesTheLock(t *testing.T) {
	c, a, b := newClusterAt(t, 2), in(1, 0), in(2, 0)
	slow := envelope("slow", a, &pb.Refusal{Reason: "pass", Sentence: b})
	slow.Call.Origin = []byte(toyTag.Key(in(1, 1)))
	c.apply(1, &pb.Entry{Calls: []*pb.Envelope{slow}})
	c.advance(1, callDeadline)
	c.wantAnswer("slow", fsm.ReasonInternal)

	c.call("next", a, &pb.Refusal{Reason: "add"})
	c.wantAnswer("next", "none") // The first may yet take effect, so it keeps the lock.
	c.deliver(1, 2)
	c.deliver(2, 1)
	c.wantAnswer("next", "ok")
	c.wantAnswer("slow", fsm.ReasonInternal)
	if len(c.events) != 1 || c.events[0].Name != fsm.EventCallExpired {
		t.Errorf("got events %v, want only the expiry", c.events)
	}
}

func TestCallStrandedInFormat1GetsADeadlineWhenTheFormatRises(t *testing.T) {
	c := newClusterAt(t, 1)
	c.call("x", in(1, 0), &pb.Pair{Key: "strand"})
	c.advance(1, 2*callDeadline)
	c.apply(1, &pb.Entry{Format: 2})
	c.advance(1, callDeadline-time.Millisecond)
	c.wantAnswer("x", "none")
	c.advance(1, time.Millisecond)
	c.wantAnswer("x", fsm.ReasonInternal)
}
