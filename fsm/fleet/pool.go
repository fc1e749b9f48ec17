package fleet

import (
	"slices"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm/hosting"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// A shortfall is why a pool could not be filled.
type shortfall struct {
	region string
	why    obstacle
}

// refill brings the pools up to their targets with the newest build. Until that build
// has started once, only one instance tries it, and the last good build keeps
// the pools full.
func (f *fleet) refill() {
	if f.closed() {
		return
	}
	newest, older := f.Builds[0], f.Builds[1:]
	var short []shortfall
	if fallback := f.fallback(); fallback != nil {
		// The trial comes before any pool, which would take back the room that was made for it.
		var why obstacle
		wanted := slices.ContainsFunc(f.pools(), func(p *pb.Pool) bool { return p.Target > 0 })
		if size(newest) == 0 && !newest.IgnoresMatches && newest.Rollback == nil && (wanted || newest.Failed && !f.startsOnlyForMatches()) {
			why = f.spawn(newest, nil)
			short = append(short, shortfall{pb.Anywhere, why})
		}
		// Or smaller servers would take, piece by piece, the room that is being made for a larger one.
		if why != noResources || halted(f.Fleet) || total(older, (*pb.BuildState).GetLeaving) == 0 {
			f.topUp(f.refillHalted(), fallback, older)
			f.standInWhereHalted()
		}
	} else if pools := f.refillHalted(); slices.ContainsFunc(pools, func(p *pb.Pool) bool { return pb.CountIn(p.Region, older...).Pooled() > 0 }) {
		short = f.fill(pools, newest, f.Builds[:1]) // A roll is no refill, and has no cooldown.
	} else {
		f.topUp(pools, newest, f.Builds[:1])
		f.standInWhereHalted()
	}
	for _, s := range short {
		f.makeRoomForRoll(s)
	}
	f.rebalance()
}

// startsOnlyForMatches reports whether the fleet must not try a build on an idle
// instance. A plain server with no pool may count on its match being in its environment.
func (f *fleet) startsOnlyForMatches() bool {
	return f.Settings.Protocol == agentv1.ProtocolPlain && !settings.KeepsPool(f.Settings)
}

// topUp fills the pools that follow demand at once, and the fixed ones once in each warm_cooldown.
func (f *fleet) topUp(pools []*pb.Pool, b *pb.BuildState, counted []*pb.BuildState) {
	var elastic, fixed []*pb.Pool
	for _, p := range pools {
		if settings.FollowsDemand(settings.PoolSize(f.Settings, p.Region)) {
			elastic = append(elastic, p)
		} else if f.CooldownUntil == 0 {
			fixed = append(fixed, p)
		}
	}
	f.fill(elastic, b, counted)
	before := b.Warming
	if f.fill(fixed, b, counted); b.Warming > before {
		f.CooldownUntil = f.tx.In(f.Settings.WarmCooldown)
	}
}

// fill starts instances of a build until the counted builds meet some pools' targets. The emptiest
// pool is always next, so that a cap leaves each with something.
func (f *fleet) fill(pools []*pb.Pool, b *pb.BuildState, counted []*pb.BuildState) (short []shortfall) {
	has := func(p *pb.Pool) int64 { return int64(pb.CountIn(p.Region, counted...).Pooled()) }
	blocked := func(p *pb.Pool) bool {
		return slices.ContainsFunc(short, func(s shortfall) bool { return s.region == p.Region })
	}
	start := func(p *pb.Pool) bool {
		why := f.spawnIn(p.Region, b, nil)
		if why != "" {
			short = append(short, shortfall{p.Region, why})
		}
		return why == ""
	}
	for {
		var emptiest *pb.Pool
		for _, p := range pools {
			if has(p) < int64(p.Target) && !blocked(p) && (emptiest == nil || has(p)*int64(emptiest.Target) < has(emptiest)*int64(p.Target)) {
				emptiest = p
			}
		}
		if emptiest == nil {
			break
		}
		start(emptiest)
	}
	// The fleet's number holds even if a region has no room for its share: the others keep it meanwhile.
	// An older build that keeps it there needs no stand-in, which would only be retired as one too many.
	kept := func() int32 {
		n := f.shared(counted).Pooled()
		for _, p := range pools {
			if b == f.Builds[0] && f.shares(p) && blocked(p) {
				n += pb.CountIn(p.Region, f.Builds[1:]...).Pooled()
			}
		}
		return n
	}
	lacking := len(short) > 0 || b == f.filler() && f.shortWhereHalted()
	for _, p := range pools {
		for lacking && p.Hosted && f.shares(p) && !blocked(p) && kept() < settings.SharedPool(f.Settings) && start(p) {
			p.Shrinking = true
		}
	}
	return short
}

// shared counts some builds' pooled instances in the regions that share the fleet's number.
func (f *fleet) shared(builds []*pb.BuildState) (sum pb.Counts) {
	for _, p := range f.Pools {
		if f.shares(p) {
			c := pb.CountIn(p.Region, builds...)
			if isHalt(recordIn(f.Builds[0], p.Region)) { // Another build keeps that one.
				c = f.In(p.Region)
			}
			sum.Idle, sum.Warming = sum.Idle+c.Idle, sum.Warming+c.Warming
		}
	}
	return sum
}

// makeRoomForRoll dips one below the target, when a pool alone fills the fleet or its
// region's hosts, and the roll could otherwise never move.
func (f *fleet) makeRoomForRoll(s shortfall) {
	full := s.region
	if s.why == atCap {
		full = pb.Anywhere
	}
	if has := f.In(full); s.why == "" || halted(f.Fleet) || has.Idle != has.Size() {
		return
	}
	// Where the newest build has halted, an older one would take its place straight back.
	if !hasHalts(f.Builds[0]) {
		s.region = full
	}
	for _, p := range f.inTheWayOfRoll(s) {
		f.retire(p, reasons.Drained)
		f.CooldownUntil = 0
	}
}

// inTheWayOfRoll returns older idle instances without which the newest build could start. To stop
// any other would only have the pool replace it, for ever.
func (f *fleet) inTheWayOfRoll(s shortfall) []*pb.Permit {
	newest, older := f.Builds[0].Build, f.Builds[1:]
	canGo := func(region string) bool {
		return slices.ContainsFunc(f.underCaps(region), func(region string) bool { return f.anyHost(hosting.Taking(region, newest)) })
	}
	switch {
	case s.why != atCap && s.why != atRegionCap && s.why != noHost && s.why != noResources:
		return nil
	case f.rollsBlindlyInFormat1() && s.why != noResources, s.why == atCap && canGo(s.region):
		if p := f.oldestIdle(s.region, older); p != nil {
			return []*pb.Permit{p}
		}
	case s.why == atRegionCap:
		for _, home := range f.Pools {
			p := f.oldestIdle(home.Region, older)
			if p != nil && (s.region == pb.Anywhere || s.region == home.Region) && f.anyHost(hosting.Taking(home.Region, newest)) {
				return []*pb.Permit{p}
			}
		}
	}
	for going := range f.waysToFit(newest, s.region, older) {
		return going // One server's share of a host may not be enough.
	}
	return nil
}

// rebalance moves a server from a pool that is too large to one that is too small, when the
// fleet's cap leaves no other way.
func (f *fleet) rebalance() {
	from := slices.IndexFunc(f.Pools, func(p *pb.Pool) bool { return p.Shrinking && f.In(p.Region).Idle > p.Target })
	if all := f.In(pb.Anywhere); from < 0 || all.Size() < f.Settings.MaxInstances || all.Yielding > 0 {
		return
	}
	for _, p := range f.Pools {
		if f.In(p.Region).Pooled() >= p.Target {
			continue
		}
		build := f.filler().Build
		if f.yieldsIn(f.filler(), p.Region) {
			build = f.standby(p.Region).Build
		}
		if host, _ := f.bestHost(p.Region, build, nil); host != nil && f.failed(host, build) == 0 {
			f.yield(f.oldestIdle(f.Pools[from].Region, f.Builds))
			f.CooldownUntil = 0
			return
		}
	}
}

// canSpare reports whether a pool could do with one idle instance fewer.
func (f *fleet) canSpare(p *pb.Pool) bool {
	// It may be keeping the share of a region that has no room.
	standsIn := f.shares(p) && f.shared(f.Builds).Idle <= settings.SharedPool(f.Settings)
	idle := f.In(p.Region).Idle
	return idle > p.Target && (!standsIn || idle > f.capOf(p.Region))
}

// retireSurplus retires the idle instances of older builds, and those of a pool that
// is shrinking, as soon as their pool can do without them.
func (f *fleet) retireSurplus() {
	for i, b := range slices.Backward(f.Builds) {
		for b.Idle > 0 && !f.usable(b) {
			f.retire(f.firstIdle(b, pb.Anywhere), reasons.Drained)
		}
		for _, p := range f.pools() {
			for pb.CountIn(p.Region, b).Idle > 0 && ((i > 0 || p.Shrinking) && f.canSpare(p) || i > 0 && !p.Hosted || f.yieldsIn(b, p.Region)) {
				f.retire(f.firstIdle(b, p.Region), reasons.Drained)
			}
		}
	}
}
