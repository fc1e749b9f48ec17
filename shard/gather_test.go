package shard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// traffic is three simulated seconds of calls to one of four shards.
type traffic struct {
	commit time.Duration
	// Calls either come at random, at a rate a second, or from workers that each wait for an answer.
	rate, workers int
	caller        func(call int) *pb.Call
}

func onManyCores(shards int) *gatherer {
	return newGatherer(shards, 16, func() int { return shards + 1 })
}

func player(n int) *pb.Call { return &pb.Call{Caller: fmt.Sprint("player-", n)} }

// lead returns the entries written for each call, and the longest pause after one.
func (tr traffic) lead() (entriesPerCall float64, longest time.Duration) {
	const length = 3 * time.Second
	arrivals, random := make([]time.Duration, tr.workers), rand.New(rand.NewPCG(1, 2))
	for range tr.rate * int(length/time.Second) {
		arrivals = append(arrivals, time.Duration(random.Int64N(int64(length))))
	}
	slices.Sort(arrivals)
	g, began, entries, calls := onManyCores(4), time.Now(), 0, 0
	for now := time.Duration(0); len(arrivals) > 0 && now < length; entries++ {
		now = max(now, arrivals[0])
		e := new(pb.Entry)
		for ; len(arrivals) > 0 && arrivals[0] <= now; arrivals, calls = arrivals[1:], calls+1 {
			e.Calls = append(e.Calls, &pb.Envelope{Call: tr.caller(calls)})
		}
		applied := now + tr.commit
		pause := g.pause(batch{entry: e}, began.Add(now), tr.commit, len(arrivals) > 0 && arrivals[0] <= applied)
		arrivals = append(arrivals, slices.Repeat([]time.Duration{applied}, tr.workers)...)
		now, longest = applied+pause, max(longest, pause)
	}
	return float64(entries) / float64(calls), longest
}

func TestACrowdSharesEntries(t *testing.T) {
	perCall, longest := traffic{commit: time.Millisecond, rate: 500, caller: player}.lead()
	unspaced, _ := traffic{commit: time.Millisecond, rate: 500, caller: func(int) *pb.Call { return player(0) }}.lead()
	t.Logf("%.2f entries a call; %.2f for one caller at the same rate", perCall, unspaced)
	if perCall > unspaced/3 || longest > longestSpacing {
		t.Errorf("a crowd took %.2f entries a call against one caller's %.2f, with pauses of up to %s", perCall, unspaced, longest)
	}
}

func TestNobodyWaitsInVain(t *testing.T) {
	backend := func(n int) *pb.Call { return &pb.Call{KeyId: "backend", Caller: fmt.Sprint(n)} }
	for name, tr := range map[string]traffic{
		"one player":              {commit: time.Millisecond, workers: 1, caller: func(int) *pb.Call { return player(0) }},
		"four players":            {commit: 2 * time.Millisecond, workers: 4, caller: func(n int) *pb.Call { return player(n % 4) }},
		"a backend's workers":     {commit: time.Millisecond, workers: 4, caller: backend},
		"players one at a time":   {commit: 3 * time.Millisecond, workers: 1, caller: player},
		"a crowd on a slow disk":  {commit: longestSpacing, rate: 40, caller: player},
		"a crowd of distant ones": {commit: 30 * time.Millisecond, rate: 30, caller: player},
	} {
		if _, longest := tr.lead(); longest > 0 {
			t.Errorf("%s: paused for %s", name, longest)
		}
	}
}

func TestCallersWhoWaitForAnswersAreHardlySlowed(t *testing.T) {
	for workers := 1; workers <= 32; workers *= 2 {
		const commit = time.Millisecond
		tr := traffic{commit: commit, workers: workers, caller: func(n int) *pb.Call { return player(n % workers) }}
		if _, longest := tr.lead(); longest > 2*commit {
			t.Errorf("%d players had pauses of %s", workers, longest)
		}
	}
}

func TestSpacingEndsWithTheCrowd(t *testing.T) {
	entry := func(callers int) batch {
		e := new(pb.Entry)
		for n := range callers {
			e.Calls = append(e.Calls, &pb.Envelope{Call: player(n)})
		}
		return batch{entry: e}
	}
	began := time.Now()
	crowded := func() *gatherer {
		g := onManyCores(4)
		if g.pause(entry(1000), began, 0, false); g.spacing(0) != longestSpacing || len(g.callers) > 40 {
			t.Fatalf("a crowd, counted as %d, has entries %s apart", len(g.callers), g.spacing(0))
		}
		return g
	}
	if pause := crowded().pause(entry(2), began.Add(2*crowdWindow), time.Millisecond, false); pause > 0 {
		t.Errorf("paused for %s after a silence", pause)
	}
	g := crowded()
	for range aloneAfter {
		g.pause(entry(1), began, 0, false)
	}
	if g.spacing(0) > 0 {
		t.Errorf("a lone caller's entries are %s apart", g.spacing(0))
	}
}

func TestAFloodWaitsAsLongOnAnyLayout(t *testing.T) {
	few, many := onManyCores(4).floodPause(64, time.Second), onManyCores(16).floodPause(16, time.Second)
	if few == 0 || few != many {
		t.Errorf("256 requests pause 4 shards for %s, and 16 for %s", few, many)
	}
}

func TestAFloodWaitsLongerWhereReplicasOutnumberCores(t *testing.T) {
	usual := onManyCores(16).floodPause(16, time.Second)
	for replicas, want := range map[int]time.Duration{5: usual, 9: 2 * usual, 17: 4 * usual, 257: 4 * usual} {
		if got := newGatherer(16, 2, func() int { return replicas }).floodPause(16, time.Second); got != want {
			t.Errorf("with %d replicas on two cores, the pause is %s, want %s", replicas, got, want)
		}
	}
}
