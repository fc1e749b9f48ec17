package rules_test

import (
	"fmt"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// withPool returns a cluster with a full pool, and a mode that is played from the queue.
func withPool(t failer, format uint32, pool int) *script {
	s := newScriptAt(t, format)
	s.run(fmt.Sprintf(`set fleet.arena warm_pool=%d max_instances=10000 warm_cooldown="0s"`, pool))
	s.run(`set mode.ranked fleets=["arena"] team_size=1`)
	s.run("host h1 capacity:1000")
	s.run("startall")
	s.run("startall")
	return s
}

// travel takes two players from their logins to a result, and refills the pool.
func (s *script) travel(n int) {
	for _, line := range []string{"login a%[1]d b%[1]d", `a%d QuickPlay mode:"ranked"`, `b%d QuickPlay mode:"ranked"`} {
		s.run(fmt.Sprintf(line, n))
	}
	s.run("match ranked")
	for _, row := range s.rows(key.InstanceTag) {
		if i := decode[pb.Instance](s.t, row.Data); i.Allocation != nil && i.Running() {
			for _, verb := range []string{"acks", "result={}", "gone"} {
				s.run(s.aliases[i.Id] + " " + verb)
			}
			s.run("startall")
			return
		}
	}
	s.t.Fatalf("journey %d got no server", n)
}

// Format 1 is the last release's rules. `versus growth` counts whole logs, against its program.
func TestAJourneyHurriesTheControlShardLittle(t *testing.T) {
	const journeys = 10
	perJourney := func(format uint32, pool int) float64 {
		s := withPool(t, format, pool)
		s.hurried = 0
		for n := range journeys {
			s.travel(n)
		}
		return float64(s.hurried) / journeys
	}
	// A small pool has its claim and the news of that, the end of its server and the start of the next.
	before, small, large := perJourney(1, 2), perJourney(fsm.Format, 2), perJourney(fsm.Format, 40)
	if t.Logf("%v, %v and %v", before, small, large); small > 4 || large > before/8 {
		t.Errorf("a journey hurries it %v times with a small pool and %v with a large one, and %v in format 1", small, large, before)
	}
}

// BenchmarkTheControlShardsPartInAMatch replays its log, as each replica does.
func BenchmarkTheControlShardsPartInAMatch(b *testing.B) {
	const journeys = 100
	s := withPool(b, fsm.Format, 40)
	setUp := len(s.logs[fsm.Control])
	for n := range journeys {
		s.travel(n)
	}
	for b.Loop() {
		b.StopTimer()
		m := fsm.New(allRules, layout, fsm.Control)
		for i, e := range s.logs[fsm.Control] {
			if i == setUp {
				b.StartTimer()
			}
			if _, err := m.Apply(1, e); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*journeys), "µs/match")
}
