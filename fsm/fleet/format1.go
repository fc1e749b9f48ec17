package fleet

import (
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// migrateFormat1 reshapes the allocations that wait in line, and counts the instances by region.
func migrateFormat1(e fsm.Entity[pb.Fleet]) {
	fsm.MigrateTable(e, 2, line)
	fsm.Migrate(e, 2, func(tx *fsm.Tx, state *pb.Fleet) {
		f := open(tx, state)
		for _, b := range f.Builds {
			b.Warming, b.Idle, b.Busy, b.Leaving = 0, 0, 0, 0
		}
		for _, p := range permits.All(tx, "") {
			f.tally(p, +1)
		}
		f.survey()
		for _, p := range f.Pools {
			p.Shrinking = true // Format 1 kept the whole pool wherever it fitted.
		}
		f.Deadline = tx.In(1) // It acts on that in a step of its own.
	})
}

// hasOnePoolInFormat1 reports whether a fleet has one pool for all regions.
func (f *fleet) hasOnePoolInFormat1() bool { return f.tx.Format() == 1 }

// yieldsNothingInFormat1 reports whether an idle instance stays, whoever waits.
func (f *fleet) yieldsNothingInFormat1() bool { return f.tx.Format() == 1 }

// rollsBlindlyInFormat1 reports whether a roll stops an old instance, whether or not a new one could then start.
func (f *fleet) rollsBlindlyInFormat1() bool { return f.tx.Format() == 1 }

// shrinkInFormat1 stops what a smaller warm_pool leaves over, which no pool remembers to.
func (f *fleet) shrinkInFormat1(old *pb.FleetSettings) {
	size := f.Settings.GetWarmPool()
	for f.hasOnePoolInFormat1() && size < old.GetWarmPool() && f.idle() > size {
		f.retire(f.oldestIdle(pb.Anywhere, f.Builds), reasons.Drained)
	}
}

// forgivesInFormat1 reports whether a host is as good as any once its back-off has passed,
// so that nothing is kept of why it failed.
func (f *fleet) forgivesInFormat1() bool { return f.tx.Format() == 1 }

// keepsLineInFormat1 reports whether an allocation in line waits for this fleet alone.
func (f *fleet) keepsLineInFormat1() bool { return f.tx.Format() == 1 }

// scattersInFormat1 reports whether a new instance is in any shard, wherever its match is.
func (f *fleet) scattersInFormat1() bool { return f.tx.Format() == 1 }

// judgesNoMatchesInFormat1 reports whether a build is judged only as a whole, and only by its starts.
func (f *fleet) judgesNoMatchesInFormat1() bool { return f.tx.Format() == 1 }

// endHiddenByFormat1 excuses a match that is over though no news said how. Its instance's
// shard was still at format 1, which tells only of a match's beginning.
func endHiddenByFormat1(m *pb.InstanceNews) pb.MatchEnd {
	if m.Use == pb.Use_USE_IDLE || m.Use == pb.Use_USE_GONE {
		return pb.MatchEnd_MATCH_END_EXCUSED
	}
	return pb.MatchEnd_MATCH_END_UNSPECIFIED
}

// claimsAllInFormat1 reports whether the fleet lends no instance.
func (f *fleet) claimsAllInFormat1() bool { return f.tx.Format() == 1 }
