package rules_test

import (
	"fmt"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

const largePool = 24

func withLargePool(t *testing.T) *script {
	s := newScript(t)
	s.run(fmt.Sprintf(`set fleet.arena warm_pool=%[1]d max_instances=%[1]d warm_cooldown="0s"`, largePool))
	s.run("host h1 capacity:100")
	s.run("startall")
	return s
}

// claimed returns the matches that have instances, and how many instances are on loan.
func (s *script) claimed() (matches map[string]bool, onLoan int) {
	matches = map[string]bool{}
	for _, row := range s.rows(key.InstanceTag) {
		i := decode[pb.Instance](s.t, row.Data)
		if i.OnLoan {
			onLoan++
		}
		if id := i.Allocation.GetMatchId(); matches[id] {
			s.t.Fatalf("%s has two instances", id)
		} else if id != "" {
			matches[id] = true
		}
	}
	return matches, onLoan
}

func (s *script) allocate(matchID string) {
	s.begin(key.Match(matchID), &pb.Allocation{MatchId: matchID, Mode: "duel"}, &pb.Call{}, func(*pb.Answer) {})
}

func TestALargePoolServesMatchesWithNoWordToTheControlShard(t *testing.T) {
	s := withLargePool(t)
	if _, onLoan := s.claimed(); onLoan != largePool-layout.Shards {
		t.Fatalf("%d of %d instances are on loan", onLoan, largePool)
	}
	before := len(s.logs[fsm.Control])
	for n := range largePool + 1 {
		s.allocate(fmt.Sprint("m", n))
	}
	if matches, _ := s.claimed(); len(matches) < largePool/2 || len(s.logs[fsm.Control]) != before {
		t.Fatalf("only %d matches had servers before any message was delivered", len(matches))
	}
	// The rest ask the fleet, which at first takes the borrowed instances to be idle.
	s.deliver()
	matches, onLoan := s.claimed()
	f := decode[pb.Fleet](t, s.row(key.Fleet("arena")).Data)
	if len(matches) != largePool || onLoan != 0 || f.Builds[0].Busy != largePool || len(f.Lines) != 1 || f.Lines[0].Length != 1 {
		t.Errorf("%d matches have servers and %d are on loan, in %v", len(matches), onLoan, f)
	}
	if warm := f.Pools[0].WarmStarts; warm != largePool {
		t.Errorf("the pool has counted %d warm starts", warm)
	}
}

func TestANewBuildEndsTheLoansOfTheOld(t *testing.T) {
	s := withLargePool(t)
	s.run(`set fleet.arena command=["/srv/new"] max_instances=60`)
	if _, onLoan := s.claimed(); onLoan != 0 {
		t.Fatalf("%d instances of the old build are still on loan", onLoan)
	}
	s.run("startall")
	s.run("startall")
	if _, onLoan := s.claimed(); onLoan == 0 {
		t.Error("the new build lends nothing")
	}
}

func TestALoanIsRecalledFromAnInstanceThatItsFleetCountsAsBusy(t *testing.T) {
	s := withLargePool(t)
	// The fleet's claim is refused, since the server's labels have changed, and so it stays on loan.
	label := func(value string) {
		for _, row := range s.rows(key.InstanceTag) {
			s.run(s.aliases[row.Key.ID()] + " label=map/" + value)
		}
	}
	label("dust")
	s.run("hold")
	s.run(`backend AllocateInstance mode:"duel" match_id:"picky" labels{key:"map" value:"dust"}`)
	s.deliverFrom(layout.ShardOf(key.Match("picky")))
	if f := decode[pb.Fleet](t, s.row(key.Fleet("arena")).Data); f.Builds[0].Busy != 1 {
		t.Fatalf("the fleet has claimed nothing: %v", f)
	}
	label("mesa")
	s.run(`set fleet.arena command=["/srv/new"] max_instances=60`)
	s.deliverFrom(fsm.Control)
	if matches, onLoan := s.claimed(); onLoan != 0 || len(matches) != 0 {
		t.Fatalf("%d instances of the old build are still on loan, and %d have matches", onLoan, len(matches))
	}
}

func TestALoanIsOnlyForItsOwnRegion(t *testing.T) {
	s := withLargePool(t)
	for n := range largePool {
		id := fmt.Sprint("m", n)
		s.begin(key.Match(id), &pb.Allocation{MatchId: id, Mode: "duel", Region: "elsewhere"}, &pb.Call{}, func(*pb.Answer) {})
	}
	s.deliver()
	if matches, _ := s.claimed(); len(matches) > 0 {
		t.Errorf("%d matches got servers in another region", len(matches))
	}
}

// asksFleet begins an allocation, and reports whether it has left for the control shard.
func (s *script) asksFleet(a *pb.Allocation) bool {
	before := s.hurried
	s.begin(key.Match(a.MatchId), a, &pb.Call{}, func(*pb.Answer) {})
	return s.hurried > before
}

func TestAMatchThatLostALoanAsksTheFleet(t *testing.T) {
	s := withLargePool(t)
	if s.asksFleet(&pb.Allocation{MatchId: "m1", Mode: "duel"}) {
		t.Error("a new match did not borrow")
	}
	if !s.asksFleet(&pb.Allocation{MatchId: "m2", Mode: "duel", Progress: &pb.Progress{Borrows: true}}) {
		t.Error("it looked for another loan, as would all who lost with it")
	}
}

func TestBorrowersDoNotBeatTheFleetsClaims(t *testing.T) {
	const pool = 200 // Enough for several leaves of the store.
	s := withPool(t, fsm.Format, pool)
	s.run(fmt.Sprintf("set fleet.arena max_instances=%d", pool))
	next := 0
	for round := range 20 {
		s.asksFleet(&pb.Allocation{MatchId: fmt.Sprint("asks", round), Mode: "duel", Progress: &pb.Progress{Borrows: true}})
		for range layout.Shards {
			s.allocate(fmt.Sprint("m", next))
			next++
		}
		// The fleet chooses knowing nothing of the latest loans.
		asker := layout.ShardOf(key.Match(fmt.Sprint("asks", round)))
		s.deliverFrom(asker)
		s.deliverFrom(fsm.Control)
		if matches, _ := s.claimed(); !matches[fmt.Sprint("asks", round)] {
			t.Fatalf("in round %d the fleet's claim was lost", round)
		}
		s.deliver()
	}
}

func TestAServerThatReturnsToASmallPoolIsNoLongerSlowToTell(t *testing.T) {
	s := newScript(t)
	s.run(fmt.Sprintf(`set fleet.arena warm_pool=%[1]d max_instances=%[1]d warm_cooldown="0s" reuse=true`, largePool))
	s.run("host h1 capacity:100")
	s.run("startall")
	for n := range largePool {
		s.allocate(fmt.Sprint("m", n))
	}
	s.deliver()
	for _, row := range s.rows(key.InstanceTag) {
		if i := decode[pb.Instance](t, row.Data); i.Plenty {
			for _, verb := range []string{"acks", "result={}", "ready"} {
				s.run(s.aliases[i.Id] + " " + verb)
			}
			if i = decode[pb.Instance](t, s.row(row.Key).Data); i.Use != pb.Use_USE_IDLE || i.Plenty {
				t.Errorf("it is %v, and its news can still wait: %v", i.Use, i.Plenty)
			}
			return
		}
	}
	t.Fatal("no instance was from a large pool")
}
