package fleet

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

// Regions differ in what their hosts have installed and can reach, so a build that works in
// one has shown nothing about the next. Where it has only ever failed, an older one serves.

func findRecord(b *pb.BuildState, region string) (int, bool) {
	return slices.BinarySearchFunc(b.Regions, region, func(r *pb.RegionRecord, region string) int { return cmp.Compare(r.Region, region) })
}

// recordIn returns how a build has fared in a region, or nil if it has not been tried there.
func recordIn(b *pb.BuildState, region string) *pb.RegionRecord {
	if i, ok := findRecord(b, region); ok {
		return b.Regions[i]
	}
	return nil
}

// isHalt reports whether a build has only ever failed in a region, to start or to take a match.
func isHalt(r *pb.RegionRecord) bool { return r.GetFailed() && !r.GetProven() || r.GetIgnoresMatches() }

func hasHalts(b *pb.BuildState) bool { return slices.ContainsFunc(b.Regions, isHalt) }

// standby returns the older build that serves a region in the newest's place, or nil.
func (f *fleet) standby(region string) *pb.BuildState {
	serves := func(b *pb.BuildState) bool {
		return b != nil && b != f.Builds[0] && sound(b) && !isHalt(recordIn(b, region))
	}
	if b := f.fallback(); serves(b) {
		return b
	}
	return f.newestThat(serves)
}

// yieldsIn reports whether a build leaves a region's requests to another.
func (f *fleet) yieldsIn(b *pb.BuildState, region string) bool {
	return isHalt(recordIn(b, region)) && f.standby(region) != nil
}

// filler returns the build that fills the pools, except where it has halted.
func (f *fleet) filler() *pb.BuildState { return cmp.Or(f.fallback(), f.Builds[0]) }

// refillHalted has standbys keep the pools where the build that fills the rest has halted,
// and tries the newest there again. It returns the other pools.
func (f *fleet) refillHalted() (rest []*pb.Pool) {
	b := f.filler()
	if !hasHalts(b) {
		return f.pools()
	}
	for _, p := range f.pools() {
		if !f.yieldsIn(b, p.Region) {
			rest = append(rest, p)
			continue
		}
		f.fill([]*pb.Pool{p}, f.standby(p.Region), f.Builds[1:])
		if b == f.Builds[0] && pb.CountIn(p.Region, b).Size() == 0 && !recordIn(b, p.Region).IgnoresMatches && !f.startsOnlyForMatches() {
			f.spawnIn(p.Region, b, nil)
		}
	}
	return rest
}

// shortWhereHalted reports whether a standby lacks some of its region's share of the fleet's number.
func (f *fleet) shortWhereHalted() bool {
	return slices.ContainsFunc(f.Pools, func(p *pb.Pool) bool {
		return f.yieldsIn(f.filler(), p.Region) && f.shares(p) && f.In(p.Region).Pooled() < p.Target
	})
}

// standInWhereHalted has standbys keep the part of the fleet's number that fits nowhere else.
func (f *fleet) standInWhereHalted() {
	for _, p := range f.Pools {
		if f.CooldownUntil != 0 || !p.Hosted || !f.yieldsIn(f.filler(), p.Region) || !f.shares(p) {
			continue
		}
		for f.shared(f.Builds).Pooled() < settings.SharedPool(f.Settings) && f.spawnIn(p.Region, f.standby(p.Region), nil) == "" {
			p.Shrinking = true
		}
	}
}

// forgetRegions ends the halts in regions that the fleet has left, as nothing there could.
func (f *fleet) forgetRegions() {
	for _, b := range f.Builds {
		b.Regions = slices.DeleteFunc(b.Regions, func(r *pb.RegionRecord) bool {
			return (isHalt(r) || len(b.Regions) > maxRegions) && f.PoolIn(r.Region) == nil
		})
	}
}

// judgeRegion is judge for the instance's region. It reports whether the build has just halted there.
func (f *fleet) judgeRegion(b *pb.BuildState, p *pb.Permit, m *pb.InstanceNews) bool {
	failure := cmp.Or(m.LaunchError, m.MatchError)
	if failure == "" && !m.Launched && !m.Acknowledged || f.judgesNoMatchesInFormat1() {
		return false
	}
	i, ok := findRecord(b, p.Region)
	if !ok {
		b.Regions = slices.Insert(b.Regions, i, &pb.RegionRecord{Region: p.Region})
	}
	r := b.Regions[i]
	was := isHalt(r)
	r.Proven, r.Played, r.Failed = r.Proven || m.Launched, r.Played || m.Acknowledged, r.Failed || m.LaunchError != ""
	r.IgnoresMatches = !r.Played && (r.IgnoresMatches || m.MatchError != "")
	switch {
	case !isHalt(r):
		r.HostId, r.Error = "", ""
	case failure != "":
		r.HostId = p.HostId
		r.Error, _, _ = strings.Cut(failure, "\n")
	}
	return !was && isHalt(r)
}

// retryRegions forgets the halts that only a match could end, as such a build gets one only when asked.
func (f *fleet) retryRegions(b *pb.BuildState) {
	b.Regions = slices.DeleteFunc(b.Regions, func(r *pb.RegionRecord) bool {
		return r.IgnoresMatches || isHalt(r) && f.startsOnlyForMatches()
	})
}

func (f *fleet) announceHalt(p *pb.Permit) {
	f.tx.Emit(telemetry.EventRollHalted,
		"fleet", f.name(), "build", strconv.FormatUint(p.Build, 10), "region", p.Region, "host", p.HostId, "error", f.LastError)
}
