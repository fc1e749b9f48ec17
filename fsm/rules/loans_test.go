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
	if warm := f.Pools[0].WarmStarts; warm < largePool {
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
