package fleet

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// An obstacle is why no instance can be started now. The zero value is none.
type obstacle string

const (
	atCap       obstacle = "max_instances"
	atRegionCap obstacle = "region_max_instances"
	noHost      obstacle = "no_host"
	backingOff  obstacle = "backing_off"
	// awaitingBuild will pass by itself, once a host has fetched the pushed build.
	awaitingBuild obstacle = "awaiting_build"
	// noResources is where a host would do, had it more memory or cores left.
	noResources obstacle = "no_resources"
	// rolledBack is where a canary leaves every request to its main fleet.
	rolledBack obstacle = "rolled_back"
	// needsMatch stops only what never waits: a bare spawn, or one for the pool.
	needsMatch  obstacle = "needs_match"
	filteredOut obstacle = "filtered_out"
	// givingWay stops only a pool, while another fleet's request waits for the host.
	givingWay obstacle = "giving_way"
)

// A host that fails to launch a build is left alone for a doubling time.
const (
	firstBackoff = time.Second
	maxBackoff   = 30 * time.Second
	// backoffMemory is how long after a wait another failure still doubles it.
	backoffMemory = 10 * time.Minute
)

// spawn starts an instance for an allocation, or with none for the pool.
func (f *fleet) spawn(build *pb.BuildState, c *pb.Claim) obstacle {
	return f.spawnIn(regionOrAnywhere(c.GetAllocation().GetRegion()), build, c)
}

func (f *fleet) spawnIn(region string, build *pb.BuildState, c *pb.Claim) obstacle {
	a := c.GetAllocation()
	if a.GetMatchId() == "" && settings.NeedsMatch(build.Build.Settings) != "" {
		return needsMatch
	}
	host, why := f.pickHost(region, build.Build, a)
	if host == nil {
		return f.refine(why, region, build.Build, a)
	}
	host.Reserve(build.Build.Share())
	p := &pb.Permit{InstanceId: f.newInstanceID(a.GetMatchId()), HostId: host.Id, Region: host.Region, Build: build.Build.Id}
	f.countStart(a, p.Region, false)
	if a == nil || a.Warm {
		f.mark(p, pb.Use_USE_WARMING)
	} else {
		f.mark(p, pb.Use_USE_BUSY)
	}
	f.tx.Resume(c.GetCall()).Pass(key.Host(host.Id), &pb.Spawn{
		InstanceId: p.InstanceId, HostId: host.Id, Build: build.Build, Allocation: a, Plenty: f.hasPlenty(p),
	})
	return ""
}

// newInstanceID puts an instance with its first match, which hears of every player who comes or goes.
func (f *fleet) newInstanceID(matchID string) string {
	if matchID == "" || f.scattersInFormat1() {
		return "i-" + f.tx.NewID()
	}
	return f.tx.NewIDIn(f.tx.Layout().ShardOf(key.Match(matchID)), key.InstanceTag, "i-")
}

// pickHost is [fleet.bestHost] within the fleet's cap.
func (f *fleet) pickHost(region string, build *pb.Build, a *pb.Allocation) (*pb.Host, obstacle) {
	if total(f.Builds, size) >= f.Settings.MaxInstances && f.roomIn(region) > 0 {
		return nil, atCap
	}
	return f.bestHost(region, build, a)
}

// bestHost returns the fullest host with room, so that the others can be switched off.
// One that has lately failed to launch the build comes after all that have not.
func (f *fleet) bestHost(region string, build *pb.Build, a *pb.Allocation) (best *pb.Host, why obstacle) {
	regions := f.underCaps(region)
	if len(regions) == 0 {
		return nil, atRegionCap
	}
	why, past := noHost, a.GetProgress()
	for _, region := range regions {
		f.hosts.offer(f.tx, region, build, func(h *pb.Host) *pb.Host {
			switch {
			case !h.Takes(build) || !h.IsIn(region) || f.roomIn(h.Region) <= 0:
			case f.backoff(h.Id, build.Id).GetWaitUntil() > f.tx.Now() || names(past.GetFailedLaunches(), build, h.Id) || names(past.GetSuspects(), build, h.Id):
				why = backingOff
			case a != nil && f.yieldsIn(f.build(build.Id), h.Region): // Only the pool tries it there again.
				why = backingOff
			case a == nil && f.isSpokenFor(h):
				why = givingWay
			case best == nil || cmp.Or(f.failed(h, build)-f.failed(best, build), cmp.Compare(best.Instances, h.Instances), cmp.Compare(h.Id, best.Id)) < 0:
				best = h
			}
			if best == nil || f.failed(best, build) > 0 {
				return nil // An emptier host may do better.
			}
			return best
		})
	}
	if best == nil && why == noHost && slices.ContainsFunc(regions, func(region string) bool { return f.isOnItsWay(build, region) }) {
		why = awaitingBuild
	}
	return best, why
}

// roomIn returns how many more instances a region's own max_instances allows.
func (f *fleet) roomIn(region string) int32 {
	if most, ok := settings.RegionCap(f.Settings, region); ok {
		return most - f.In(region).Size()
	}
	return math.MaxInt32
}

// underCaps returns where to search for a host, so that no search steps over those of a region
// that is at its cap.
func (f *fleet) underCaps(region string) (regions []string) {
	if f.roomIn(region) <= 0 {
		return nil
	}
	full := func(p *pb.Pool) bool { return p.Hosted && f.roomIn(p.Region) <= 0 }
	if region != pb.Anywhere || !slices.ContainsFunc(f.Pools, full) {
		return []string{region}
	}
	for _, p := range f.Pools {
		if p.Hosted && !full(p) {
			regions = append(regions, p.Region)
		}
	}
	return regions
}

// refine tells a want of hosts from a want of memory or cores on them, which has other cures.
func (f *fleet) refine(why obstacle, region string, build *pb.Build, a *pb.Allocation) obstacle {
	if why != noHost || build.Share().IsEmpty() {
		return why
	}
	unlimited := proto.CloneOf(build)
	unlimited.Settings.Memory, unlimited.Settings.Millicores = 0, 0
	if host, _ := f.pickHost(region, unlimited, a); host == nil {
		return why
	}
	return noResources
}

// names reports whether a list of an allocation's failures has the build on a host.
func names(failures []string, build *pb.Build, hostID string) bool {
	return len(failures) > 0 && slices.Contains(failures, build.On(hostID))
}

// failed returns 1 if a host has lately failed to launch a build, and otherwise 0.
func (f *fleet) failed(h *pb.Host, build *pb.Build) int {
	if f.backoff(h.Id, build.Id) == nil || f.forgivesInFormat1() {
		return 0
	}
	return 1
}

func (f *fleet) backoff(host string, build uint64) *pb.Backoff {
	for _, b := range f.Backoffs {
		if b.HostId == host && b.Build == build {
			return b
		}
	}
	return nil
}

func (f *fleet) backOff(p *pb.Permit, why string) {
	b := f.backoff(p.HostId, p.Build)
	if b == nil {
		b = &pb.Backoff{HostId: p.HostId, Build: p.Build}
		f.Backoffs = append(f.Backoffs, b)
	}
	if !f.forgivesInFormat1() {
		b.Error, _, _ = strings.Cut(why, "\n")
	}
	// Launches that fail together count once.
	if b.WaitUntil <= f.tx.Now() {
		b.WaitUntil = fsm.After(f.tx.Now(), min(firstBackoff<<min(b.Failures, 8), maxBackoff))
		b.Failures++
	}
}

// forgetBackoffs drops the stale ones, and returns when the next one ends or goes stale.
func (f *fleet) forgetBackoffs() (next fsm.Time) {
	f.Backoffs = slices.DeleteFunc(f.Backoffs, func(b *pb.Backoff) bool {
		return f.build(b.Build) == nil || f.tx.Passed(fsm.After(b.WaitUntil, backoffMemory))
	})
	for _, b := range f.Backoffs {
		if b.WaitUntil > f.tx.Now() {
			next = fsm.Earliest(next, b.WaitUntil)
		} else if !f.forgivesInFormat1() {
			next = fsm.Earliest(next, fsm.After(b.WaitUntil, backoffMemory))
		}
	}
	return next
}
