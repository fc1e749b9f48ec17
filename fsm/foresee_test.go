package fsm_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// foresee takes shard 1's messages to shard 2, and looks at what comes back.
func (c *cluster) foresee() (answers []*pb.Answer, urgent bool) {
	c.deliver(1, 2)
	return c.shards[1].Foresee(c.shards[2].Outbox(1, 0, 1<<20))
}

func TestAForeseenAnswerIsTheOneThatIsStoredHoweverLate(t *testing.T) {
	c, a, b := newClusterAt(t, 2), in(1, 0), in(2, 0)
	c.call("x", a, &pb.Refusal{Reason: "pass", Sentence: b})
	c.call("waits", a, &pb.Refusal{Reason: "pass", Sentence: b})
	answers, urgent := c.foresee()
	if len(answers) != 1 || urgent {
		t.Fatalf("foresaw %v (urgent: %v)", answers, urgent)
	}
	c.advance(1, 2*callDeadline)
	c.wantAnswer("x", "none")
	c.wantAnswer("waits", fsm.ReasonInternal)
	if c.deliver(2, 1); !proto.Equal(c.answers["x"], answers[0]) {
		t.Errorf("foresaw %v, and stored %v", answers[0], c.answers["x"])
	}
	if answers, _ := c.foresee(); answers != nil {
		t.Errorf("foresaw %v, of a call that has ended and one that has expired", answers)
	}
}

func TestOnlyAHoldersAnswerIsForeseen(t *testing.T) {
	a, b := in(1, 0), in(2, 0)
	for name, tc := range map[string]struct {
		format uint32
		call   fsm.Message
	}{
		"no lock":  {2, &pb.Pair{Key: "pass", Value: b}},
		"format 1": {1, &pb.Refusal{Reason: "pass", Sentence: b}},
	} {
		c := newClusterAt(t, tc.format)
		c.call("x", a, tc.call)
		if answers, urgent := c.foresee(); answers != nil || !urgent {
			t.Errorf("%s: foresaw %v (urgent: %v)", name, answers, urgent)
		}
	}
}

func TestADeliveryWithNewsForOthersIsUrgent(t *testing.T) {
	a, b := in(1, 0), in(2, 0)
	for to, want := range map[string]bool{a: false, in(1, 1): true} {
		c := newClusterAt(t, 2)
		c.call("x", a, &pb.Refusal{Reason: "pass", Sentence: b})
		c.call("news", b, &pb.Pair{Key: "send", Value: to})
		if answers, urgent := c.foresee(); len(answers) != 1 || urgent != want {
			t.Errorf("with news for %s, foresaw %v (urgent: %v)", to, answers, urgent)
		}
	}
}
