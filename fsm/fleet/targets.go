package fleet

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/hosting"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// A fleet has a pool in each region, and each pool a target. The policy outside the log
// advises on it, and the game file's numbers and caps hold whatever the policy says.

// The reasons for a pool's target.
const (
	TargetFixed      = "fixed"
	TargetShare      = "share"
	TargetDemand     = "demand"
	TargetPercentage = "percentage"
	TargetWarmMin    = "warm_min"
	TargetSchedule   = "schedule"
	TargetCap        = "max_instances"
	TargetNoHost     = "no_host"
)

// recentStarts is how many matches a pool's share of warm starts is of, at most.
const recentStarts = 1000

func (f *fleet) pools() []*pb.Pool {
	if f.hasOnePoolInFormat1() {
		return []*pb.Pool{f.poolIn(pb.Anywhere)}
	}
	return f.Pools
}

// poolIn returns a region's pool, which it adds if need be.
func (f *fleet) poolIn(region string) *pb.Pool {
	if f.hasOnePoolInFormat1() {
		return &pb.Pool{Region: pb.Anywhere, Hosted: true, Target: f.Settings.GetWarmPool()}
	}
	i, found := f.FindPool(region)
	if !found {
		f.Pools = slices.Insert(f.Pools, i, &pb.Pool{Region: region, Reason: TargetNoHost})
	}
	return f.Pools[i]
}

// hostChanged has the fleet look again where it has hosts.
func (f *fleet) hostChanged(m *pb.HostChanged) {
	f.Surveyed = nil
	host := fsm.Peek[pb.Host](f.tx, key.Host(m.HostId))
	for _, b := range f.Builds {
		if !host.HasLabels(b.Build.Settings.HostLabels) {
			for _, p := range pool.All(f.tx, poolPrefix(b.Build.Id, host.Region)+m.HostId) {
				f.retireIfMisplaced(p)
			}
		}
	}
}

// retireIfMisplaced stops an idle instance whose host has lost a label that it needs.
func (f *fleet) retireIfMisplaced(p *pb.Permit) {
	labels := f.build(p.Build).Build.Settings.HostLabels
	if len(labels) > 0 && p.Use == pb.Use_USE_IDLE && !fsm.Peek[pb.Host](f.tx, key.Host(p.HostId)).HasLabels(labels) {
		f.retire(p, reasons.Drained)
	}
}

// survey finds the regions that have hosts for the builds that fill the pools, unless
// neither have changed.
func (f *fleet) survey() {
	if f.hasOnePoolInFormat1() || len(f.Builds) == 0 {
		return
	}
	builds := []uint64{f.Builds[0].Build.Id, f.fallback().GetBuild().GetId()}
	if slices.Equal(builds, f.Surveyed) {
		return
	}
	f.Surveyed = slices.Clone(builds)
	for _, p := range f.Pools {
		p.Hosted = false
	}
	for _, id := range builds {
		if b := f.build(id); b != nil && f.Settings != nil {
			for _, region := range hosting.RegionsFor(f.tx, b.Build, maxRegions) {
				f.poolIn(region).Hosted = true
			}
		}
	}
	f.retarget()
}

func (f *fleet) advise(m *pb.Advise) {
	for _, advice := range m.Pools {
		if p := f.PoolIn(advice.Region); p != nil {
			p.Advice, advice.Region = advice, ""
		}
	}
	f.retarget()
}

// A target is a pool's while it is being worked out.
type target struct {
	pool   *pb.Pool
	size   int32
	reason string
}

func (t *target) atLeast(size int32, reason string) {
	if size > t.size {
		t.size, t.reason = size, reason
	}
}

func (f *fleet) retarget() {
	var all, sharing []*target
	hosted := 0
	for _, p := range f.Pools {
		if p.Hosted {
			hosted++
		}
		t := f.ownTarget(p)
		if all = append(all, t); p.Hosted && f.shares(p) {
			sharing = append(sharing, t)
		}
	}
	f.share(sharing, settings.SharedPool(f.Settings))
	for _, t := range all {
		p := t.pool
		if most := f.capOf(p.Region); p.Hosted && t.size > most {
			t.size, t.reason = most, TargetCap
		}
		// To grow is no refill, but to get back the only hosts is.
		if t.size > p.Target && (p.Reason != TargetNoHost || hosted > 1) {
			f.CooldownUntil = 0
		}
		p.Target, p.Reason, p.Shrinking = t.size, t.reason, p.Shrinking || t.size < p.Target
	}
}

// ownTarget returns what a pool is due, apart from any share of the fleet's number.
func (f *fleet) ownTarget(p *pb.Pool) *target {
	if !p.Hosted {
		return &target{p, 0, TargetNoHost}
	}
	size := settings.PoolSize(f.Settings, p.Region)
	t := &target{p, size.GetCount(), TargetFixed}
	switch advised := max(p.Advice.GetSize(), 1); {
	case size.GetAuto():
		t.size, t.reason = advised, TargetDemand
	case size.GetPercent() > 0:
		t.size, t.reason = advised, TargetPercentage
	}
	t.atLeast(f.Settings.Sizing.GetWarmMin(), TargetWarmMin)
	if len(f.Settings.Sizing.GetSchedules()) > 0 {
		t.atLeast(p.Advice.GetScheduled(), TargetSchedule)
	}
	return t
}

// share raises some targets until they come to n: first each to one, and then as the advice has it.
func (f *fleet) share(targets []*target, n int32) {
	reason := TargetShare
	if len(targets) == 1 && n == f.Settings.WarmPool {
		reason = TargetFixed
	}
	slices.SortStableFunc(targets, func(a, b *target) int {
		return cmp.Or(
			cmp.Compare(b.pool.Advice.GetSize(), a.pool.Advice.GetSize()),
			cmp.Compare(min(b.pool.Target, 1), min(a.pool.Target, 1)), // Between equals, nothing moves.
			cmp.Compare(f.In(b.pool.Region).Busy, f.In(a.pool.Region).Busy),
		)
	})
	for _, t := range targets {
		n -= min(t.size, f.capOf(t.pool.Region))
	}
	for _, t := range targets {
		if t.size == 0 && n > 0 && f.capOf(t.pool.Region) > 0 {
			t.atLeast(1, reason)
			n--
		}
	}
	// What a region's cap leaves over goes round again.
	for n > 0 && len(targets) > 0 {
		weights := make([]int64, len(targets))
		for i, t := range targets {
			weights[i] = int64(max(t.pool.Advice.GetSize()-t.size, 0))
		}
		for i, part := range settings.Apportion(n, weights) {
			t := targets[i]
			n -= min(part, max(f.capOf(t.pool.Region)-t.size, 0))
			t.atLeast(t.size+part, reason)
		}
		targets = slices.DeleteFunc(targets, func(t *target) bool { return t.size >= f.capOf(t.pool.Region) })
	}
}

// capOf returns the most instances that a region could have.
func (f *fleet) capOf(region string) int32 {
	if most, ok := settings.RegionCap(f.Settings, region); ok {
		return min(most, f.Settings.MaxInstances)
	}
	return f.Settings.GetMaxInstances()
}

// shares reports whether a pool is part of the fleet's number.
func (f *fleet) shares(p *pb.Pool) bool {
	return settings.PoolSize(f.Settings, p.Region) == nil && !f.hasOnePoolInFormat1()
}

// countStart records how a match got its server, which is also the demand that the policy sees.
func (f *fleet) countStart(a *pb.Allocation, region string, wasIdle bool) {
	if a.GetMatchId() == "" || a.Progress.GetFailures() > 0 {
		return
	}
	waited := len(f.Lines) > 0 && places.Get(f.tx, a.MatchId) != nil
	f.noteStart(region, wasIdle && !waited)
}

func (f *fleet) noteStart(region string, warm bool) {
	p := f.poolIn(region)
	if warm {
		p.WarmStarts, p.RecentWarm = p.WarmStarts+1, p.RecentWarm+1
	} else {
		p.ColdStarts, p.RecentCold = p.ColdStarts+1, p.RecentCold+1
	}
	if p.RecentWarm+p.RecentCold >= recentStarts {
		p.RecentWarm, p.RecentCold = p.RecentWarm/2, p.RecentCold/2
	}
}

// tidyPools forgets those that are of no more use.
func (f *fleet) tidyPools() {
	for _, b := range f.Builds {
		b.Tallies = slices.DeleteFunc(b.Tallies, func(t *pb.Tally) bool { return t.Warming+t.Idle+t.Busy+t.Leaving == 0 })
	}
	f.Pools = slices.DeleteFunc(f.Pools, func(p *pb.Pool) bool {
		has := f.In(p.Region)
		p.Shrinking = p.Shrinking && has.Pooled() > p.Target
		return !p.Hosted && has.Size() == 0
	})
}
