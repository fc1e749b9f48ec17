package demand

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/pools"
)

// A trial is some matches, and servers that take from 80% to 120% of a time to start.
type trial struct {
	// rate is the matches a second from which a region's were drawn.
	rate    func(region int, now time.Duration) float64
	regions [3][]match
	length  time.Duration
	startup time.Duration
	// busy is each region's running matches at each second, which no policy changes.
	busy [3][]int32
}

func newTrial(s scenario, peak float64, startup time.Duration, seed uint64) *trial {
	t := &trial{regions: s.draw(peak, seed), length: leadIn + s.length, startup: startup}
	t.rate = func(r int, now time.Duration) float64 { return peak * s.weights[r] * s.rate(r, (now-leadIn).Hours()) }
	for r, matches := range t.regions {
		busy := make([]int32, (t.length+time.Hour)/time.Second)
		for _, m := range matches {
			busy[m.at/time.Second+1]++
			busy[(m.at+m.lasts)/time.Second+1]--
		}
		for i := 1; i < len(busy); i++ {
			busy[i] += busy[i-1]
		}
		t.busy[r] = busy
	}
	return t
}

// A score is what a policy has cost players, and hosts.
type score struct {
	matches, cold int
	idle          time.Duration
	// writes counts the advice that went into the log.
	writes int
	// unused is the time that servers took to start, which were then stopped without a match.
	unused time.Duration
}

func (s score) plus(o score) score {
	return score{s.matches + o.matches, s.cold + o.cold, s.idle + o.idle, s.writes + o.writes, s.unused + o.unused}
}

func (s score) warm() float64 { return 100 * (1 - float64(s.cold)/float64(s.matches)) }

// A pool does in one region what the rules do, given room and no cooldown: a claim is replaced at
// once, a match that finds nothing idle starts its own server, and a lower target retires idle ones.
type pool struct {
	score
	matches []match
	startup time.Duration
	rng     *rand.Rand
	build   *pb.BuildState

	target int32
	// ready is when each of its servers is or was ready, in order.
	ready  []time.Duration
	starts uint64
}

func (t *trial) pool(region int) *pool {
	return &pool{matches: t.regions[region], startup: t.startup, rng: rand.New(rand.NewPCG(1, uint64(region))), build: &pb.BuildState{}}
}

// advance plays the matches up to a time.
func (p *pool) advance(to time.Duration) {
	for ; len(p.matches) > 0 && p.matches[0].at <= to; p.matches = p.matches[1:] {
		now := p.matches[0].at
		warm := p.take(now)
		if p.starts++; now >= leadIn {
			if p.score.matches++; !warm {
				p.cold++
			}
		}
		p.resize(now, p.target)
	}
}

func (p *pool) take(now time.Duration) bool {
	if len(p.ready) == 0 || p.ready[0] > now {
		return false
	}
	p.idle += max(now-max(p.ready[0], leadIn), 0)
	p.ready = p.ready[1:]
	return true
}

func (p *pool) resize(now time.Duration, target int32) {
	for p.target = target; len(p.ready) < int(target); {
		took := time.Duration(float64(p.startup) * (0.8 + 0.4*p.rng.Float64()))
		p.build.NoteStartup(int64(took))
		i, _ := slices.BinarySearch(p.ready, now+took)
		p.ready = slices.Insert(p.ready, i, now+took)
	}
	for len(p.ready) > int(target) && p.ready[target] <= now {
		if p.take(now); now >= leadIn {
			p.unused += p.startup
		}
	}
}

func (p *pool) finish(end time.Duration) score {
	p.advance(end)
	for len(p.ready) > 0 && p.ready[0] <= end {
		p.take(end)
	}
	return p.score
}

// advised plays a trial under the real policy. Watch, if set, sees each second's targets.
func (t *trial) advised(s *pb.FleetSettings, watch func(now time.Duration, f *pb.Fleet)) (sum score) {
	var policy pools.Policy
	var regions []*pool
	build := &pb.BuildState{}
	f := &pb.Fleet{Settings: s, Builds: []*pb.BuildState{build}}
	for r, name := range []string{"a", "b", "c"} {
		regions, f.Pools = append(regions, t.pool(r)), append(f.Pools, &pb.Pool{Region: name, Hosted: true})
		regions[r].build, build.Tallies = build, append(build.Tallies, &pb.Tally{Region: name})
	}
	for now := time.Duration(0); now < t.length; now += pools.Interval {
		for r, p := range regions {
			p.advance(now)
			f.Pools[r].WarmStarts, build.Tallies[r].Busy = p.starts, t.busy[r][now/time.Second]
		}
		advice := policy.Advise(f, now, time.Time{})
		for _, a := range advice {
			f.PoolIn(a.Region).Advice = a
		}
		if len(advice) > 0 && now >= leadIn {
			sum.writes++
		}
		for r, p := range regions {
			f.Pools[r].Target = max(f.Pools[r].Advice.GetSize(), 1)
			p.resize(now, f.Pools[r].Target)
		}
		if watch != nil {
			watch(now, f)
		}
	}
	for _, p := range regions {
		sum = sum.plus(p.finish(t.length))
	}
	return sum
}

func (t *trial) auto(watch func(time.Duration, *pb.Fleet)) score {
	return t.advised(&pb.FleetSettings{MaxInstances: 100_000, Sizing: &pb.Sizing{Pool: &pb.PoolSize{Auto: true}}}, watch)
}

// bestFixed returns the cheapest of all ways to give each region one size, of those that leave at
// most so many matches cold.
func (t *trial) bestFixed(cold int) (best score, sizes [3]int32) {
	type option struct {
		score
		size int32
	}
	var options [3][]option
	for r := range options {
		play := func(size int32) score {
			p := t.pool(r)
			p.resize(0, size)
			return p.finish(t.length)
		}
		size, s := least(cold, play)
		for options[r] = append(options[r], option{s, size}); s.cold > cold/20; options[r] = append(options[r], option{s, size}) {
			size++
			s = play(size)
		}
	}
	for _, a := range options[0] {
		for _, b := range options[1] {
			for _, c := range options[2] {
				if s := a.plus(b.score).plus(c.score); s.cold <= cold && (best.matches == 0 || s.idle < best.idle) {
					best, sizes = s, [3]int32{a.size, b.size, c.size}
				}
			}
		}
	}
	return best, sizes
}

// bestShared returns the smallest number for the whole fleet that does as well, when the policy
// moves it between the regions.
func (t *trial) bestShared(cold int) score {
	_, s := least(cold, func(n int32) score { return t.advised(&pb.FleetSettings{MaxInstances: 100_000, WarmPool: 2 + n}, nil) })
	return s
}

// bestPercentage returns the smallest buffer that does as well, in steps of 0.1% of the running
// matches. It is rounded up, is at least one, and follows them both ways every second.
func (t *trial) bestPercentage(cold int) score {
	_, s := least(cold, func(tenths int32) (sum score) {
		for r := range t.regions {
			p := t.pool(r)
			for now := time.Duration(0); now < t.length; now += time.Second {
				p.advance(now)
				p.resize(now, max((t.busy[r][now/time.Second]*tenths+999)/1000, 1))
			}
			sum = sum.plus(p.finish(t.length))
		}
		return sum
	})
	return s
}

// least searches for the smallest setting that leaves at most so many matches cold. If none
// does, the score has more.
func least(cold int, play func(int32) score) (int32, score) {
	low, high := int32(0), int32(16)
	best := play(high)
	for best.cold > cold {
		if high >= 1<<14 {
			return high, best
		}
		low, high = high, 2*high
		best = play(high)
	}
	for high-low > 1 {
		middle := (low + high) / 2
		if s := play(middle); s.cold <= cold {
			high, best = middle, s
		} else {
			low = middle
		}
	}
	return high, best
}
