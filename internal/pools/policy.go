// Package pools advises fleets on the size of their warm pools. It is part of lobbynode's
// implementation, not its public API.
//
// A [Policy] is the algorithm, which has no clock and no I/O, and an [Adviser] runs one for each
// fleet on the control shard's leader. It only proposes, and the rules keep to the game file
// whatever it says, so it can change between releases without replicas disagreeing.
package pools

import (
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/internal/schedule"
)

// Interval is how often a policy is asked.
const Interval = time.Second

const (
	// patience is how long a pool must have been too large before each step down.
	patience = time.Minute
	// shareEvery is the least time between two moves of a fixed pool.
	shareEvery = 5 * time.Minute
	// fewestToShareBy is how many recent matches it takes to move a fixed pool.
	fewestToShareBy = 10
)

// A Policy advises one fleet. Its advice depends only on what it has been shown, and a new one
// carries on from the advice that the fleet has stored. The zero value is ready to use.
type Policy struct {
	regions  map[string]*region
	sharedAt time.Duration

	// schedules are those of `sizing`, parsed.
	sizing    *pb.Sizing
	schedules []timed
}

// A region is what the policy remembers of one pool.
type region struct {
	demand
	surges surges
	// size is the warm_pool that the rest is for.
	size *pb.PoolSize
	// since is when the pool was last no larger than it had to be, or last shrank, and most is
	// the most that it has needed since.
	since time.Duration
	most  int32
}

type timed struct {
	schedule.Schedule
	region  string
	warmMin int32
}

// Advise returns the advice that differs from what the fleet has. `now` is on any clock that
// never goes back, and `wall` matters only to schedules.
func (p *Policy) Advise(f *pb.Fleet, now time.Duration, wall time.Time) (changed []*pb.Advice) {
	if f.Settings == nil {
		return nil
	}
	p.observe(f, now)
	shares, startup := p.shares(f, now), time.Duration(f.StartupTime())
	usual := p.usualSizes(f, startup)
	for i, pool := range f.Pools {
		if !pool.Hosted { // Its advice stays for when its hosts are back.
			continue
		}
		r, size, rate := p.regions[pool.Region], pool.Advice.GetSize(), 0.0
		switch want := settings.PoolSize(f.Settings, pool.Region); {
		case want.GetAuto():
			var needed int32
			needed, rate = r.need(now, startup, usual[i], f.Settings.MaxInstances)
			size = r.follow(now, want, size, needed)
		case want.GetPercent() > 0:
			size = r.follow(now, want, size, (f.In(pool.Region).Busy*want.Percent+99)/100)
		default:
			if share, moved := shares[pool.Region]; moved {
				size = share
			}
			r.size = nil
		}
		scheduled := p.scheduled(pool.Region, wall, startup)
		if size != pool.Advice.GetSize() || scheduled != pool.Advice.GetScheduled() {
			perHour := math.Round(min(max(rate, r.usual)*3600, math.MaxInt32))
			changed = append(changed, &pb.Advice{Region: pool.Region, Size: size, Scheduled: scheduled, MatchesPerHour: int32(perHour)})
		}
	}
	return changed
}

func (p *Policy) observe(f *pb.Fleet, now time.Duration) {
	if p.regions == nil {
		p.regions, p.sharedAt = map[string]*region{}, now-shareEvery
	}
	for name := range p.regions {
		if f.PoolIn(name) == nil {
			delete(p.regions, name)
		}
	}
	for _, pool := range f.Pools {
		r, total := p.regions[pool.Region], pool.WarmStarts+pool.ColdStarts
		if r == nil || total < r.total() { // The pool may have gone and come back.
			prior := float64(pool.Advice.GetMatchesPerHour()) / 3600
			r = &region{demand: newDemand(now, total, prior), size: settings.PoolSize(f.Settings, pool.Region), since: now}
			p.regions[pool.Region] = r
		}
		r.record(now, total)
	}
	if p.sizing != f.Settings.Sizing && !proto.Equal(p.sizing, f.Settings.Sizing) {
		p.sizing, p.schedules = f.Settings.Sizing, parseSchedules(f.Settings.Sizing)
	}
}

// usualSizes returns, for each of a fleet's pools, what "auto" calls for at its usual rate.
func (p *Policy) usualSizes(f *pb.Fleet, startup time.Duration) []int32 {
	loads := make([]float64, len(f.Pools))
	for i, pool := range f.Pools {
		if pool.Hosted && settings.PoolSize(f.Settings, pool.Region).GetAuto() {
			loads[i] = min(p.regions[pool.Region].usual*startup.Seconds(), float64(f.Settings.MaxInstances))
		}
	}
	return sizesFor(loads)
}

// need raises a pool's usual size for surges, and returns the matches a second that it is then for.
func (r *region) need(now, startup time.Duration, usual, most int32) (servers int32, rate float64) {
	surge, surging := r.surge(now, startup)
	var peak int32
	if surging {
		peak = int32(min(r.within(now, min(startup, memory)), float64(most)))
		r.surges.record(now, peak)
	}
	recurring := r.surges.recurring(now)
	// A burst like the last ones will be over before any more servers are ready.
	if float64(peak) <= alike*float64(recurring) {
		surge = 0
	}
	servers, rate = usual, r.usual
	if r.surges.within(now, memory) { // The usual rate may not have caught up yet.
		rate = max(surge, r.mean(now))
		servers = max(servers, smallest(min(rate*startup.Seconds(), float64(most)), surgeColdShare).size)
	}
	if peak = max(peak, recurring); peak > servers && startup > 0 {
		servers, rate = peak, float64(peak)/startup.Seconds()
	}
	return min(servers, most), rate
}

// follow returns a pool's next size. It grows at once, and sheds half of what it has not needed
// in each minute. A changed warm_pool holds at once.
func (r *region) follow(now time.Duration, want *pb.PoolSize, size, needed int32) int32 {
	needed = max(needed, 1)
	changed := want.GetAuto() != r.size.GetAuto() || want.GetPercent() != r.size.GetPercent()
	switch r.size, r.most = want, max(r.most, needed); {
	case needed >= size || changed:
		size = needed
	case now-r.since >= patience:
		size -= (size - r.most + 1) / 2
	default:
		return size
	}
	r.since, r.most = now, 0
	return size
}

// shares divides a fixed pool by demand, or returns nil if it should stay as it is.
func (p *Policy) shares(f *pb.Fleet, now time.Duration) map[string]int32 {
	if now-p.sharedAt < shareEvery {
		return nil
	}
	var pools []*pb.Pool
	var weights []int64
	var matches int64
	for _, pool := range f.Pools {
		if pool.Hosted && settings.PoolSize(f.Settings, pool.Region) == nil {
			n := int64(p.regions[pool.Region].within(now, memory))
			pools, weights, matches = append(pools, pool), append(weights, n), matches+n
		}
	}
	n := settings.SharedPool(f.Settings)
	if n == 0 || len(pools) < 2 || matches < fewestToShareBy {
		return nil
	}
	p.sharedAt = now
	// The rules give each region one, as far as the pool goes, and those with the most advice first.
	spare := n - int32(len(pools))
	if spare < 0 {
		spare = 2 * int32(len(pools))
	}
	shares := map[string]int32{}
	for i, part := range settings.Apportion(spare, weights) {
		shares[pools[i].Region] = 1 + part
	}
	return shares
}

// scheduled returns the highest warm_min in force. It begins early, so that the servers are ready on time.
func (p *Policy) scheduled(region string, wall time.Time, startup time.Duration) (most int32) {
	for _, s := range p.schedules {
		if (s.region == "" || s.region == region) && s.warmMin > most && s.InForce(wall, startup) {
			most = s.warmMin
		}
	}
	return most
}

// parseSchedules leaves out none that a game file can have.
func parseSchedules(sizing *pb.Sizing) (parsed []timed) {
	for _, s := range sizing.GetSchedules() {
		if zone, err := schedule.Zone(s.Zone); err == nil {
			if times, err := schedule.New(s.Cron, zone, time.Duration(s.Length)); err == nil {
				parsed = append(parsed, timed{times, s.Region, s.WarmMin})
			}
		}
	}
	return parsed
}
