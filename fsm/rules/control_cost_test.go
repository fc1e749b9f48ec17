package rules_test

import (
	"fmt"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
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
	// A small pool has its claim, the end of its server and the start of the next.
	before, small, large := perJourney(1, 2), perJourney(fsm.Format, 2), perJourney(fsm.Format, 40)
	if t.Logf("%v, %v and %v", before, small, large); small > 3 || large > before/8 {
		t.Errorf("a journey hurries it %v times with a small pool and %v with a large one, and %v in format 1", small, large, before)
	}
}

// travelTogether plays so many matches at once, so that each delivery has news of several.
func (s *script) travelTogether(wave, matches int) {
	each := func(verb string, wanted func(*pb.Instance) bool) {
		s.holding = true
		for _, row := range s.rows(key.InstanceTag) {
			if i := decode[pb.Instance](s.t, row.Data); wanted(i) {
				s.run(s.aliases[i.Id] + " " + verb)
			}
		}
		s.holding = false
		s.deliver()
	}
	for n := range matches {
		s.allocate(fmt.Sprint("m", wave, "-", n))
	}
	s.deliver()
	for _, verb := range []string{"acks", "result={}", "gone"} {
		each(verb, func(i *pb.Instance) bool {
			return i.Allocation != nil && i.State != lobbyv1.InstanceState_INSTANCE_STATE_CLOSED
		})
	}
	each("starts", func(i *pb.Instance) bool { return i.State == lobbyv1.InstanceState_INSTANCE_STATE_SPAWNING })
}

// BenchmarkTheControlShardsPartInAMatch replays its log, as each replica does. It is saturated
// only when it is busy, and then each data shard sends it news of dozens of matches at a time.
func BenchmarkTheControlShardsPartInAMatch(b *testing.B) {
	const matches = 400
	for _, together := range []int{1, 20 * layout.Shards} {
		b.Run(fmt.Sprint(together, "_at_once"), func(b *testing.B) {
			s := withPool(b, fsm.Format, 200)
			setUp := len(s.logs[fsm.Control])
			for wave := range matches / together {
				s.travelTogether(wave, together)
			}
			if f := decode[pb.Fleet](b, s.row(key.Fleet("arena")).Data).Builds[0]; f.Record.GetGood() != matches || f.Idle != 200 {
				b.Fatalf("the matches were not all played and replaced: %v", f)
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
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*matches), "µs/match")
		})
	}
}
