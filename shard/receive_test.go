package shard

import (
	"context"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/tally"
)

// awaitingShard2 has a call in flight that holds the lock of here. It returns what shard 2
// sends back, which counts one at here and then answers.
func awaitingShard2(t *testing.T) (_ *solo, back *pb.Delivery, answered chan *pb.Answer) {
	s := newSolo(t, Limits{})
	must(t, s.Close())
	sent := make(chan *pb.Delivery, 2)
	s.config.Format = fsm.Format
	s.config.Deliver = func(ctx context.Context, _ fsm.Shard, d *pb.Delivery) (uint64, error) {
		sent <- d
		<-ctx.Done()
		return 0, ctx.Err()
	}
	must(t, s.open())
	s.awaitOffice()
	answered = make(chan *pb.Answer, 1)
	go func(r *Replica) {
		a, _ := r.Call(t.Context(), fsm.NewEnvelope(here, &pb.Pair{Value: there.ID()}, &pb.Call{Origin: []byte(here), Id: []byte("x")}))
		answered <- a
	}(s.Replica)
	shard2 := fsm.New(s.config.Rules, layout, 2)
	_, err := shard2.Apply(1, &pb.Entry{Format: fsm.Format, Deliveries: []*pb.Delivery{<-sent}})
	must(t, err)
	return s, shard2.Outbox(1, 0, laneBytes), answered
}

func TestACallIsAnsweredBeforeItsOriginCommitsAgain(t *testing.T) {
	s, back, answered := awaitingShard2(t)
	if _, err := s.Get(t.Context(), here); err != nil {
		t.Fatalf("a call with no answer yet held up a read: %v", err)
	}
	func() {
		s.writes.Lock() // Nothing more can commit.
		defer s.writes.Unlock()
		go func() { _, _ = s.Receive(t.Context(), back) }()
		eventually(t, "the answer", func() bool { return len(answered) > 0 })
	}()
	got, err := s.Get(t.Context(), here)
	if must(t, err); tally.Count((<-answered).GetBody()) != 1 || tally.Count(got.Row.Data) != 1 {
		t.Error("the answer and the read after it did not both have the count of one")
	}
}

func TestAnAnsweredDeliveryIsUrgentOnlyForAWatcher(t *testing.T) {
	s, back, _ := awaitingShard2(t)
	if s.term.Load().answerEarly(back) {
		t.Error("nobody waits for the delivery, yet it is urgent")
	}
	_, err := s.Poll(t.Context(), Poll{Subscription: 1, Number: 1, Add: []fsm.Key{here}})
	if must(t, err); !s.term.Load().answerEarly(back) {
		t.Error("a watcher is kept waiting for the delivery")
	}
}

func TestANewLeaderHoldsReadsThatCouldMissAnAnswer(t *testing.T) {
	s, back, _ := awaitingShard2(t)
	must(t, s.Close())
	must(t, s.open())
	s.awaitOffice()

	read := &request{key: here, done: make(chan struct{})}
	must(t, s.term.Load().queue.add(read))
	rows, _, err := s.Renew(t.Context(), []*pb.Renewal{{Key: []byte(here), Epoch: 1}})
	if must(t, err); !rows[0].Behind {
		t.Error("a renewal's row passed for current")
	}
	_, err = s.Receive(t.Context(), back)
	must(t, err)
	if <-read.done; tally.Count(read.reading.Row.Data) != 1 {
		t.Error("the read missed the call's news")
	}
}
