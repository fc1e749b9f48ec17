package fsm_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func TestMessagesApplyOnceAndInOrder(t *testing.T) {
	c, a, b := newCluster(t), in(1, 0), in(2, 0)
	c.call("1", a, &pb.Pair{Key: "send", Value: b})
	c.call("2", a, &pb.Pair{Key: "send", Value: b})

	c.apply(2, &pb.Entry{Deliveries: []*pb.Delivery{c.shards[1].Outbox(2, 1, 1<<20)}})
	c.wantCount(b, 0) // The second batch came without the first.
	c.deliver(1, 2)
	c.deliver(1, 2)
	c.wantCount(b, 2)

	c.apply(1, &pb.Entry{Acks: []*pb.Ack{{To: 2, Seq: 3}}})
	if n := c.shards[1].Backlog(2); n != 2 {
		t.Fatalf("an ack for a batch never sent left a backlog of %d, want 2", n)
	}
	c.apply(1, &pb.Entry{Acks: []*pb.Ack{{To: 2, Seq: c.shards[2].Received(1)}}})
	if d := c.shards[1].Outbox(2, 0, 1<<20); d != nil {
		t.Fatalf("the outbox still has %v", d)
	}
}

func TestRetryTakesEffectOnce(t *testing.T) {
	c, a, b := newCluster(t), in(1, 0), in(2, 0)
	pass := &pb.Pair{Key: "pass", Value: b}
	c.call("x", a, pass)
	c.call("x", a, pass) // While it is in flight.
	c.wantAnswer("x", "none")
	c.deliver(1, 2)
	c.deliver(2, 1)
	c.wantAnswer("x", "ok")

	clear(c.answers)
	c.advance(1, retention-1)
	c.call("x", a, pass)
	c.wantAnswer("x", "ok")
	c.wantCount(a, 1)

	other := envelope("x", a, pass)
	other.Call.Digest = 1
	c.apply(1, &pb.Entry{Calls: []*pb.Envelope{other}})
	c.wantAnswer("x", fsm.ReasonConflict)

	c.advance(1, 1)
	c.call("x", a, pass)
	c.wantCount(a, 2)
}

func TestFailedStepLeavesNothing(t *testing.T) {
	for verb, reason := range map[string]string{"refuse": "no", "panic": fsm.ReasonInternal} {
		c, a, b := newCluster(t), in(1, 0), in(1, 1)
		c.call("x", a, &pb.Pair{Key: verb, Value: b})
		c.wantAnswer("x", reason)
		c.wantCount(a, 0)
		c.wantCount(b, 0)
		if c.shards[1].Get(notes.Key(toyTag.Key(a), "note")).Exists() || len(c.shards[1].Gauges()) > 0 {
			t.Errorf("%s left a sub-row or a gauge", verb)
		}
		if slices.ContainsFunc(c.events, func(e fsm.Event) bool { return e.Name == "tried" }) {
			t.Errorf("%s left its event", verb)
		}
	}
}

func TestCallsWaitForTheLock(t *testing.T) {
	c, a, b := newCluster(t), in(1, 0), in(2, 0)
	c.call("first", a, &pb.Refusal{Reason: "pass", Sentence: b})
	for i := range fsm.MaxInbox + 1 {
		c.call(strconv.Itoa(i), a, &pb.Refusal{Reason: "add"})
	}
	last := strconv.Itoa(fsm.MaxInbox)
	c.wantAnswer("0", "none")
	c.wantAnswer(last, fsm.ReasonOverloaded)

	c.call("bypass", a, &pb.Pair{Key: "add"})
	c.wantCount(a, 2)

	c.deliver(1, 2)
	c.deliver(2, 1)
	c.wantCount(a, 2+fsm.MaxInbox)
	c.call(last, a, &pb.Refusal{Reason: "add"}) // Overload is no stored answer.
	c.wantAnswer(last, "ok")
}

func TestReplyOnceDeliveredInFormat1(t *testing.T) {
	c, a, b := newCluster(t), in(1, 0), in(2, 0)
	c.call("x", a, &pb.Pair{Key: "send and wait", Value: b})
	c.deliver(2, 1)
	c.wantAnswer("x", "none")
	c.deliver(1, 2)
	c.wantCount(b, 1)
	c.deliver(2, 1)
	c.wantAnswer("x", "ok")
}

func TestReplyOnceDeliveredNeedsOnlyTheReceipt(t *testing.T) {
	c, a, b := newCluster(t), in(1, 0), in(2, 0)
	wait := &pb.Pair{Key: "send and wait", Value: b}
	c.retry(a, wait, 0)
	if answers, urgent := c.shards[1].Released(2, 0, 0); answers != nil || urgent {
		t.Errorf("with nothing received, %v is released (urgent: %v)", answers, urgent)
	}
	c.deliver(1, 2)
	c.wantCount(b, 1)
	if d := c.shards[2].Outbox(1, 0, 1<<20); d != nil {
		t.Errorf("the receiver sent back %v", d)
	}
	if answers, urgent := c.shards[1].Released(2, 0, 1); len(answers) != 1 || answers[0].Refusal != nil || urgent {
		t.Errorf("the receipt released %v (urgent: %v)", answers, urgent)
	}

	// The leader that gave the answer is lost, and the next gets no receipt for an hour.
	c.advance(1, time.Hour)
	c.retry(a, wait, time.Hour)
	c.wantAnswer("x", "none")
	c.apply(1, &pb.Entry{Acks: []*pb.Ack{{To: 2, Seq: 1}}})
	c.wantAnswer("x", "ok")
	c.retry(a, wait, time.Hour)
	c.wantAnswer("x", "ok")
	c.wantCount(b, 1)
}

func TestReceiptIsUrgentIfTheAnswerHasFurtherToGo(t *testing.T) {
	c, origin, a, b := newCluster(t), in(2, 1), in(1, 0), in(2, 0)
	e := envelope("x", a, &pb.Pair{Key: "send and wait", Value: b})
	e.Call.Origin = []byte(toyTag.Key(origin))
	c.apply(2, &pb.Entry{Format: 2, Calls: []*pb.Envelope{e}})
	c.apply(1, &pb.Entry{Format: 2, Deliveries: []*pb.Delivery{c.shards[2].Outbox(1, 0, 1<<20)}})
	c.deliver(1, 2)
	if answers, urgent := c.shards[1].Released(2, 0, 1); answers != nil || !urgent {
		t.Errorf("the receipt released %v (urgent: %v)", answers, urgent)
	}
	c.wantAnswer("x", "none")
	c.apply(1, &pb.Entry{Acks: []*pb.Ack{{To: 2, Seq: 1}}})
	c.deliver(1, 2)
	c.wantAnswer("x", "ok")
}

func TestBadCallsAreContained(t *testing.T) {
	c, a := newCluster(t), in(1, 0)
	garbled := envelope("garbled", a, &pb.Pair{})
	garbled.Body = []byte{0xff}
	nowhere := envelope("nowhere", a, &pb.Pair{})
	nowhere.To = []byte("z")
	c.apply(1, &pb.Entry{Calls: []*pb.Envelope{garbled, nowhere, envelope("unknown", a, &pb.Nothing{}), {}, envelope("astray", in(2, 0), &pb.Pair{})}})
	c.deliver(1, 0)
	c.deliver(0, 1)
	for _, id := range []string{"garbled", "nowhere", "unknown"} {
		c.wantAnswer(id, fsm.ReasonInternal)
	}
	if len(c.events) != 5 {
		t.Errorf("got events %v, want a fault for each of 5 calls", c.events)
	}
}

func TestRateLimitedCallRunsWhenItIsRetried(t *testing.T) {
	c := newCluster(t)
	c.call("1", in(1, 0), &pb.Pair{Key: "not yet"})
	c.wantAnswer("1", fsm.ReasonRateLimited)
	c.call("1", in(1, 0), &pb.Pair{Key: "add"})
	c.wantAnswer("1", "ok")
}

// retry sends the call "x" in format 2, with an age.
func (c *cluster) retry(toyID string, m fsm.Message, age time.Duration) {
	clear(c.answers)
	c.apply(1, &pb.Entry{Format: 2, Calls: []*pb.Envelope{fsm.WithAge(envelope("x", toyID, m), age)}})
}

func TestAnOldRetryGetsItsAnswerOrIsNotRun(t *testing.T) {
	c, a := newCluster(t), in(1, 0)
	pass := &pb.Pair{Key: "pass", Value: in(2, 0)}
	c.retry(a, pass, retention-1)
	c.retry(a, pass, time.Hour) // While it is in flight.
	c.wantAnswer("x", "none")
	c.deliver(1, 2)
	c.deliver(2, 1)
	c.advance(1, retention-1)
	c.retry(a, pass, time.Hour)
	c.wantAnswer("x", "ok")

	c.advance(1, 1)
	c.retry(a, pass, retention)
	c.wantAnswer("x", fsm.ReasonOutcomeUnknown)
	c.wantCount(a, 1)
}

func TestALongerRetentionCountsOnlyForLaterAnswers(t *testing.T) {
	c, a, add := newCluster(t), in(1, 0), &pb.Pair{Key: "add"}
	kept, rules := time.Second, toyRules()
	rules.Retention = func(*fsm.Tx) time.Duration { return kept }
	c.shards[1] = fsm.New(rules, layout, 1)
	c.retry(a, add, 1)
	for i, longer := range []time.Duration{time.Minute, time.Hour} {
		kept = longer
		c.advance(1, time.Second)
		for range 2 { // Before an answer is stored under it, and after.
			c.retry(a, add, time.Duration(i+1)*time.Second)
			c.wantAnswer("x", fsm.ReasonOutcomeUnknown)
			c.call(longer.String(), in(1, 1), add)
		}
	}
	c.wantCount(a, 1)

	c.advance(1, 2*time.Minute)
	c.retry(a, add, 90*time.Second) // Another call, which began under the last.
	c.wantCount(a, 2)
}

func TestOutboxIsUnhurriedOnlyIfAllOfAnEntrysMessagesAre(t *testing.T) {
	c, from, to := newCluster(t), in(1, 0), in(2, 0)
	for i, entry := range []struct {
		verbs                []string
		unhurried, leisurely int
	}{
		{[]string{"send unhurried", "send unhurried"}, 1, 0}, {[]string{"send unhurried", "pass"}, 0, 0}, {[]string{"send"}, 0, 0},
		{[]string{"send at leisure"}, 1, 1}, {[]string{"send at leisure", "send unhurried"}, 1, 0}, {[]string{"send at leisure", "send"}, 0, 0},
	} {
		e := new(pb.Entry)
		for j, verb := range entry.verbs {
			e.Calls = append(e.Calls, envelope(fmt.Sprint(i, j), from, &pb.Pair{Key: verb, Value: to}))
		}
		if got := c.apply(1, e); len(got.Outboxes) != 1 || len(got.Unhurried) != entry.unhurried || len(got.Leisurely) != entry.leisurely {
			t.Errorf("%q: outboxes %v grew; %v are unhurried, and %v leisurely", entry.verbs, got.Outboxes, got.Unhurried, got.Leisurely)
		}
	}
	c.deliver(1, 2)
	c.wantCount(to, 10)
}
