package fleet

import (
	"cmp"
	"iter"
	"slices"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/allocation"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

const (
	// permits has a sub-row for each instance, named by its ID.
	permits fsm.Table[pb.Permit, *pb.Permit] = 'p'
	// pool repeats the idle ones, by build and region.
	pool fsm.Table[pb.Permit, *pb.Permit] = 'i'
)

// poolPrefix selects a build's idle instances in a region, or with none in any.
func poolPrefix(build uint64, region string) string {
	if region == "" {
		return fsm.Ordinal(build)
	}
	return fsm.Ordinal(build) + region + "\xff"
}

// mark changes an instance's use, and keeps the tables and counts in step.
func (f *fleet) mark(p *pb.Permit, use pb.Use) {
	// Sorting by host makes claims fill one host before the next.
	poolName := poolPrefix(p.Build, p.Region) + p.HostId + p.InstanceId
	if p.Use == pb.Use_USE_IDLE {
		pool.Delete(f.tx, poolName)
	}
	f.tally(p, -1)
	if p.Use = use; use != pb.Use_USE_IDLE {
		p.Traits = nil
	}
	p.Yields = p.Yields && use == pb.Use_USE_LEAVING
	f.tally(p, +1)
	switch use {
	case pb.Use_USE_GONE:
		permits.Delete(f.tx, p.InstanceId)
		return
	case pb.Use_USE_IDLE:
		pool.Put(f.tx, poolName, p)
	}
	permits.Put(f.tx, p.InstanceId, p)
}

func (f *fleet) tally(p *pb.Permit, n int32) {
	b := f.build(p.Build)
	i, found := b.FindTally(p.Region)
	if !found {
		b.Tallies = slices.Insert(b.Tallies, i, &pb.Tally{Region: p.Region})
		f.poolIn(p.Region)
	}
	switch t := b.Tallies[i]; p.Use {
	case pb.Use_USE_WARMING:
		b.Warming, t.Warming = b.Warming+n, t.Warming+n
	case pb.Use_USE_IDLE:
		b.Idle, t.Idle = b.Idle+n, t.Idle+n
	case pb.Use_USE_BUSY:
		b.Busy, t.Busy = b.Busy+n, t.Busy+n
	case pb.Use_USE_LEAVING:
		b.Leaving, t.Leaving = b.Leaving+n, t.Leaving+n
		if p.Yields {
			t.Yielding += n
		}
	}
}

// instanceNews overrides what the fleet assumed: a claim or a retirement is only
// a request, and the instance decides.
func instanceNews(tx *fsm.Tx, state *pb.Fleet, news []*pb.InstanceNews) error {
	f := open(tx, state)
	for _, m := range news {
		f.hear(m)
	}
	f.reconcile()
	for _, m := range news {
		if m.Use == pb.Use_USE_IDLE && !m.Spare {
			f.lend(m.InstanceId) // Only now, as those who were waiting come first.
		}
	}
	return nil
}

func (f *fleet) hear(m *pb.InstanceNews) {
	p := permits.Get(f.tx, m.InstanceId)
	if p == nil {
		return
	}
	f.judge(p, m)
	if m.Borrowed && p.Use != pb.Use_USE_BUSY { // Or a claim that it has beaten was counted in its place.
		f.noteStart(p.Region, true)
	}
	if m.Displaced {
		f.CooldownUntil = 0 // Its replacement is no refill.
	}
	if m.Spare {
		f.reap(p)
		return
	}
	if m.StartupTime != 0 {
		f.build(p.Build).NoteStartup(m.StartupTime)
	}
	returned := p.Use == pb.Use_USE_BUSY && m.Use == pb.Use_USE_IDLE
	if m.Region != nil {
		f.mark(p, pb.Use_USE_GONE) // From the old region.
		p.Region = *m.Region
		f.poolIn(p.Region).Shrinking = true // Its empty_grace may have passed while the old pool needed it.
	}
	p.Traits = m.Traits
	f.mark(p, m.Use)
	// Under steady load an old build would otherwise be reused for ever.
	if returned && p.Build != f.Builds[0].Build.Id && !halted(f.Fleet) && !isHalt(recordIn(f.Builds[0], p.Region)) {
		f.retire(p, reasons.Drained)
	}
	f.retireIfMisplaced(p)
}

// reap hears, once, that an instance has been idle for empty_grace.
func (f *fleet) reap(p *pb.Permit) {
	switch home := f.poolIn(p.Region); {
	case p.Use != pb.Use_USE_IDLE:
	case f.canSpare(home):
		f.retire(p, reasons.EmptyReap)
	case f.In(home.Region).Idle > home.Target:
		home.Shrinking = true
	}
}

// idleFor returns the first idle instance that will do, of the newest build that has one, or nil.
func (f *fleet) idleFor(a *pb.Allocation) *pb.Permit {
	for _, state := range f.Builds {
		if state.Idle == 0 || !f.usable(state) {
			continue
		}
		build := state.Build
		for _, p := range f.inOrderOfClaims(build.Id, a.Region) {
			if allocation.Passes(a.Filter, cmp.Or(p.Traits, build.Settings.Traits)) && !names(a.Progress.GetSuspects(), build, p.HostId) {
				return p
			}
		}
	}
	return nil
}

func (f *fleet) idle() int32 { return total(f.Builds, (*pb.BuildState).GetIdle) }

func (f *fleet) retire(p *pb.Permit, reason string) {
	f.mark(p, pb.Use_USE_LEAVING)
	f.tx.Send(key.Instance(p.InstanceId), &pb.Retire{Reason: reason})
}

// idleIn yields a build's idle instances in a region, or [pb.Anywhere]. The loop may retire them.
func (f *fleet) idleIn(b *pb.BuildState, region string) iter.Seq[*pb.Permit] {
	return func(yield func(*pb.Permit) bool) {
		prefix := poolPrefix(b.Build.Id, region)
		if region == pb.Anywhere {
			prefix = poolPrefix(b.Build.Id, "")
		}
		for _, p := range pool.All(f.tx, prefix) {
			if (region == pb.Anywhere || region == p.Region) && !yield(p) {
				return
			}
		}
	}
}

func (f *fleet) firstIdle(b *pb.BuildState, region string) *pb.Permit {
	for p := range f.idleIn(b, region) {
		return p
	}
	return nil
}

// oldestIdle returns an idle instance in a region, of the oldest of some builds that has one, or nil.
func (f *fleet) oldestIdle(region string, builds []*pb.BuildState) *pb.Permit {
	for _, b := range slices.Backward(builds) {
		if pb.CountIn(region, b).Idle > 0 {
			return f.firstIdle(b, region)
		}
	}
	return nil
}

// PermitPrefix returns the prefix of a fleet's permits, one for each instance that counts against its cap.
func PermitPrefix(fleet string) fsm.Key { return permits.Key(key.Fleet(fleet), "") }
