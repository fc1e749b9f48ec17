package shard

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/tally"
)

func queuedCall(at fsm.Key, ongoing bool) *request {
	e := tally.Call(at, &tally.Add{})
	e.Call.Ongoing = ongoing
	return &request{call: e}
}

func TestALeaderThatIsBehindTakesOnlyOngoingCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(Limits{}.withDefaults(), layout)
		must(t, q.add(queuedCall(here, false)))
		time.Sleep(2 * maxQueueDelay)
		for range laneRequests - 1 {
			must(t, q.add(queuedCall(here, false)))
		}
		says(t, q.add(queuedCall(here, false)), "waiting to be written")

		leave := queuedCall(here, true)
		must(t, q.add(leave))
		if calls := q.take().entry.Calls; len(calls) != laneRequests+1 || calls[0] != leave.call {
			t.Errorf("the entry has %d calls, and begins with %v", len(calls), calls[0])
		}
		for range laneRequests + 1 { // A burst alone is no delay.
			must(t, q.add(queuedCall(here, false)))
		}
	})
}

func TestRenewalsThatRideAlongNeedNoEntryUntilOneIsFull(t *testing.T) {
	q := newQueue(Limits{}.withDefaults(), layout)
	add := func(renewals int, ridesAlong bool) {
		r := renewalRequest(slices.Repeat([]*pb.Renewal{{Key: []byte(here), Epoch: 1}}, renewals))
		r.ridesAlong = ridesAlong
		must(t, q.add(r))
	}
	expect := func(urgent bool, taken int) {
		t.Helper()
		requests, riders := q.waiting()
		if got := len(q.take().entry.Renewals); requests != urgent || riders != (taken > 0) || got != taken {
			t.Errorf("urgent is %v, riders is %v, and the entry took %d renewals", requests, riders, got)
		}
	}
	add(2, true)
	expect(false, 2)
	add(2, true)
	add(1, false)
	expect(true, 3)
	add(laneRequests, true)
	add(1, true)
	expect(false, laneRequests)
	expect(true, 1)
	expect(false, 0)
}

func TestOngoingCallsAreBoundedToo(t *testing.T) {
	q := newQueue(Limits{Queued: 2, Backlog: 5}.withDefaults(), layout)
	q.setBacklog(2, 5)
	says(t, q.add(queuedCall(there, false)), "shard 2 is not keeping up")
	must(t, q.add(queuedCall(there, true)))
	q.setBacklog(2, 10)
	says(t, q.add(queuedCall(there, true)), "shard 2 is not keeping up")
	must(t, q.add(queuedCall(here, true)))
	says(t, q.add(queuedCall(here, true)), "waiting to be written")
}

func TestACallGrowsOlderInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, aged := newQueue(Limits{}.withDefaults(), layout), queuedCall(here, false)
		aged.call.Call.Age = int64(time.Second)
		must(t, q.add(aged))
		must(t, q.add(queuedCall(here, false)))
		time.Sleep(time.Minute)
		if calls := q.take().entry.Calls; calls[0].Call.Age != int64(61*time.Second) || calls[1].Call.Age != 0 {
			t.Errorf("the entry has %v", calls)
		}
	})
}
