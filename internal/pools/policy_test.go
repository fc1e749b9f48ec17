package pools

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A bench is a fleet that takes whatever it is advised, with servers that start in 10 s.
type bench struct {
	Policy
	fleet *pb.Fleet
	now   time.Duration
}

var midnight = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newBench(warmPool int32, s *pb.Sizing) *bench {
	return &bench{fleet: &pb.Fleet{
		Settings: &pb.FleetSettings{MaxInstances: 1000, WarmPool: warmPool, Sizing: s},
		Builds:   []*pb.BuildState{{StartupTime: int64(10 * time.Second), Tallies: []*pb.Tally{{Region: "eu"}}}},
		Pools:    []*pb.Pool{{Region: "eu", Hosted: true}, {Region: "us", Hosted: true}},
	}}
}

func auto() *bench { return newBench(0, &pb.Sizing{Pool: &pb.PoolSize{Auto: true}}) }

// run has some matches start in eu each second, and returns its advice at the end.
func (b *bench) run(d time.Duration, matches uint64) *pb.Advice {
	for end := b.now + d; b.now < end; b.now += Interval {
		b.fleet.Pools[0].WarmStarts += matches
		for _, a := range b.Advise(b.fleet, b.now, midnight.Add(b.now)) {
			b.fleet.PoolIn(a.Region).Advice = a
		}
	}
	return b.fleet.Pools[0].Advice
}

func between(t *testing.T, what string, got, low, high int32) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: %d, want %d to %d", what, got, low, high)
	}
}

func TestSizesAgreeWithErlangsTable(t *testing.T) {
	for load, want := range map[float64]int32{0: 1, 1: 5, 10: 18, 100: 117} {
		between(t, "at 1%", smallest(load, 0.01).size, want, want)
	}
}

func TestServersGoWhereTheySaveMost(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var together, apart int32
	for range 1000 {
		loads := make([]float64, 1+rng.IntN(5))
		for i := range loads {
			loads[i] = math.Pow(10, 4*rng.Float64()-2)
		}
		var matches, cold float64
		var spare int32
		for i, size := range sizesFor(loads) {
			f := smallest(loads[i], worstColdShare)
			if size < f.size {
				t.Fatalf("with loads %v, region %d has only %d", loads, i, size)
			}
			for f.size < size {
				f = f.grown()
			}
			alone := smallest(loads[i], coldShare).size
			matches, cold, spare = matches+f.load, cold+f.cold, spare+alone-size
			together, apart = together+size, apart+alone
		}
		if cold > coldShare*matches || spare < 0 {
			t.Fatalf("with loads %v, %.2f%% are cold, and %d servers are saved", loads, 100*cold/matches, spare)
		}
	}
	if together >= apart {
		t.Errorf("%d servers, against %d with the same chance in each region", together, apart)
	}
}

func TestTheUsualRateKeepsUp(t *testing.T) {
	for name, rate := range map[string]func(hour float64) float64{
		"with a rise":  func(h float64) float64 { return 0.1 + 0.1*h },
		"with a fall":  func(h float64) float64 { return 0.6 - 0.1*h },
		"after a rush": func(h float64) float64 { return 0.02 + 5*max(1-math.Floor(h), 0) },
	} {
		d, total := newDemand(0, 0, 0), 0.0
		for now := time.Duration(0); now < 4*time.Hour; now += Interval {
			total += rate(now.Hours())
			d.record(now, uint64(total))
		}
		if math.Abs(d.usual/rate(4)-1) > 0.03 {
			t.Errorf("%s: %.4f a second, want %.4f", name, d.usual, rate(4))
		}
	}
}

func TestAutoStopsAtMaxInstances(t *testing.T) {
	between(t, "in a flood", auto().run(time.Minute, 1e12).Size, 1000, 1000)
}

func TestAutoGrowsAtOnceAndShrinksSlowly(t *testing.T) {
	b := auto()
	between(t, "with no matches", b.run(time.Minute, 0).Size, 1, 1)
	between(t, "10 s into a rush", b.run(10*time.Second, 2).Size, 20, 60)
	between(t, "once it is steady", b.run(time.Hour, 2).Size, 30, 33)
	between(t, "the other region", b.fleet.Pools[1].Advice.Size, 1, 1)
	between(t, "a minute after", b.run(time.Minute, 0).Size, 28, 33)
	between(t, "20 minutes after", b.run(20*time.Minute, 0).Size, 1, 2)
	between(t, "an hour after", b.run(40*time.Minute, 0).Size, 1, 1)
}

func TestTheNextLeaderCarriesOn(t *testing.T) {
	b := auto()
	size := b.run(3*time.Hour, 2).Size
	b.Policy, b.now = Policy{}, 0
	for range 15 {
		between(t, "after a failover", b.run(time.Minute, 2).Size, size-1, size+1)
	}
}

func TestOnlyBurstsThatRecurAreExpected(t *testing.T) {
	b := auto()
	b.run(time.Minute, 0)
	b.run(10*time.Second, 5)
	between(t, "after one", b.run(20*time.Minute, 0).Size, 1, 2)
	b.run(10*time.Second, 5)
	between(t, "after two", b.run(20*time.Minute, 0).Size, 50, 50)
	between(t, "in a third", b.run(10*time.Second, 5).Size, 50, 50)
	between(t, "an hour on", b.run(70*time.Minute, 0).Size, 1, 1)
}

func TestAPercentageIsRoundedUp(t *testing.T) {
	b := newBench(0, &pb.Sizing{Pool: &pb.PoolSize{Percent: 20}})
	between(t, "of none", b.run(Interval, 0).Size, 1, 1)
	b.fleet.Builds[0].Tallies[0].Busy = 51
	between(t, "of 51", b.run(Interval, 0).Size, 11, 11)
}

func TestAFixedPoolMovesToTheDemand(t *testing.T) {
	b := newBench(6, nil)
	between(t, "eu", b.run(time.Minute, 1).Size, 5, 5)
	between(t, "us", b.fleet.Pools[1].Advice.Size, 1, 1)
}

func TestAScheduleBeginsOneStartUpEarly(t *testing.T) {
	b := newBench(0, &pb.Sizing{Schedules: []*pb.Schedule{
		{Cron: "5 0 * * *", Length: int64(time.Minute), WarmMin: 7},
		{Cron: "5 0 * * *", Length: int64(time.Hour), WarmMin: 9, Region: "us"},
	}})
	between(t, "too early", b.run(290*time.Second, 0).GetScheduled(), 0, 0)
	between(t, "10 s before", b.run(Interval, 0).GetScheduled(), 7, 7)
	between(t, "afterwards", b.run(70*time.Second, 0).GetScheduled(), 0, 0)
	between(t, "us", b.fleet.Pools[1].Advice.Scheduled, 9, 9)
}
