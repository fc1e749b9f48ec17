package allocation

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// The fields by which instances on loan are found.
const (
	lentBy fsm.Field = "lent by"
	lentIn fsm.Field = "lent in"
)

// IndexLoan adds the terms by which [Borrow] finds an instance.
func IndexLoan(i *pb.Instance, add func(fsm.Term)) {
	if i.OnLoan {
		add(lender(i.Build.Settings))
		add(lentIn.Is(i.Region))
	}
}

func lender(f *pb.FleetSettings) fsm.Term { return lentBy.Is(f.Name + "\xff" + f.Version) }

// Borrow returns the ID of an instance in this shard that is on loan, in the fleet and the region
// that a routed allocation wants most, or "". Anything that needs judgment is left to the fleet.
func Borrow(tx *fsm.Tx, a *pb.Allocation) string {
	fleet, region := settings.Find(settings.Of(tx).Fleets, a.Progress.Fleets[0]), a.Region
	// Matches that look in one step's wake all find the same instance. Were the losers to look
	// again, they would all find the next.
	if fleet == nil || a.Filter != nil || a.Progress.Failures > 0 || a.Progress.Borrows {
		return ""
	}
	if len(a.Regions) > 0 {
		best := a.Regions[0]
		if best.After == nil || *best.After > 0 {
			return ""
		}
		region = best.Region
	}
	for i := range fsm.Find[pb.Instance](tx, fsm.Select(key.InstanceTag).Where(lender(fleet)).Filter(lentIn, region)) {
		if region == "" || region == i.Region {
			return i.Id
		}
	}
	return ""
}
