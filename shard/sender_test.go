package shard

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/tally"
)

func TestSenderRecoversFromDeliveriesThatOvertake(t *testing.T) {
	s := newSolo(t, Limits{})
	must(t, s.Close())
	var mu sync.Mutex
	var received, skipped uint64
	overtaken := make(chan struct{})
	s.config.Deliver = func(ctx context.Context, _ fsm.Shard, d *pb.Delivery) (uint64, error) {
		if firstBatch(d) == 1 {
			select {
			case <-overtaken:
			case <-ctx.Done():
			}
		}
		time.Sleep(rand.N(3 * time.Millisecond))
		mu.Lock()
		defer mu.Unlock()
		for _, b := range d.Batches {
			if b.Seq == received+1 {
				received++
			} else if skipped++; skipped == 1 {
				close(overtaken)
			}
		}
		return received, nil
	}
	must(t, s.open())
	s.awaitOffice()

	const entries = 50
	for range entries {
		call := tally.Call(here, &tally.Add{Then: string(there)})
		must(t, s.term.Load().queue.add(&request{call: call, callID: fsm.CallID(call.Call), done: make(chan struct{})}))
		must(t, s.write(t.Context())) // so that each has an entry, and a batch, of its own
	}
	eventually(t, "every batch to arrive, and the outbox to empty", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return received == entries && s.Status().Outbox == 0
	})
}

func TestUnhurriedMessagesWaitALittleForCompany(t *testing.T) {
	s := newSolo(t, Limits{})
	must(t, s.Close())
	deliveries := make(chan time.Time, 1)
	s.config.Deliver = func(_ context.Context, _ fsm.Shard, d *pb.Delivery) (uint64, error) {
		deliveries <- time.Now()
		return d.Batches[len(d.Batches)-1].Seq, nil
	}
	must(t, s.open())
	s.awaitOffice()
	send := func() time.Duration {
		began := time.Now()
		_, err := s.Call(t.Context(), tally.Call(here, &tally.Add{Later: string(there)}))
		must(t, err)
		return (<-deliveries).Sub(began)
	}
	// A sender that has just begun, or has just sent, takes whatever it finds.
	eventually(t, "a message to be held back, and then sent", func() bool { return send() >= unhurriedWait })
}

func TestACallThatAwaitsADeliveryIsAnsweredOnItsReceipt(t *testing.T) {
	s := newSolo(t, Limits{})
	must(t, s.Close())
	delivering, receipt := make(chan struct{}), make(chan struct{})
	s.config.Format = fsm.Format
	s.config.Deliver = func(ctx context.Context, _ fsm.Shard, d *pb.Delivery) (uint64, error) {
		close(delivering)
		select {
		case <-receipt:
		case <-ctx.Done():
		}
		return d.Batches[len(d.Batches)-1].Seq, nil
	}
	must(t, s.open())
	s.awaitOffice()
	call, answered := tally.Call(here, &tally.Add{Later: string(there), Await: true}), make(chan uint64, 1)
	ask := func() {
		a, _ := s.Call(t.Context(), call)
		answered <- tally.Count(a.GetBody())
	}
	go ask()
	<-delivering
	if must(t, s.write(t.Context())); len(answered) > 0 {
		t.Fatal("the call was answered before its message was received")
	}
	func() {
		s.writes.Lock() // Nothing more can commit.
		defer s.writes.Unlock()
		close(receipt)
		eventually(t, "the answer", func() bool { return len(answered) > 0 })
	}()
	first := <-answered
	if ask(); first != 1 || <-answered != 1 {
		t.Error("the call and its retry did not both get the count of one")
	}
}
