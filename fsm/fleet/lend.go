package fleet

import (
	"iter"

	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A large pool lends its idle instances: any match in the same shard as one may take it, and the
// fleet hears afterwards. That keeps the control shard off the path of most claims. A loan changes
// nothing here. The fleet can still claim or retire the instance, which decides, as it always does.

// lends reports whether any idle instance of the newest build will do for any request to the fleet.
func (f *fleet) lends() bool {
	return f.Settings != nil && f.Builds[0].Proven && !halted(f.Fleet) && !hasHalts(f.Builds[0]) && !f.claimsAllInFormat1()
}

// hasPlenty reports whether an instance's pool has more idle ones like it than there are shards.
// With fewer, most matches would find none beside them.
func (f *fleet) hasPlenty(p *pb.Permit) bool {
	return f.lends() && p.Build == f.Builds[0].Build.Id && int(pb.CountIn(p.Region, f.Builds[0]).Idle) > f.tx.Layout().Shards
}

func (f *fleet) lend(instanceID string) {
	if p := permits.Get(f.tx, instanceID); p.GetUse() == pb.Use_USE_IDLE && f.hasPlenty(p) {
		f.Lending = p.Build
		f.tx.SendUnhurried(key.Instance(instanceID), &pb.Lend{})
	}
}

// inOrderOfClaims yields a build's idle instances. Borrowers take the oldest, and the fleet hears late,
// so it begins at the other end. Otherwise a steady stream of them could beat each of its claims.
func (f *fleet) inOrderOfClaims(build uint64, region string) iter.Seq2[string, *pb.Permit] {
	if build == f.Lending {
		return pool.Backward(f.tx, poolPrefix(build, region))
	}
	return pool.All(f.tx, poolPrefix(build, region))
}

// recallLoans is for a build that is no longer the one that every match should get. The pool alone
// would not do: an instance that counts as busy may be idle again, and have had its loan since.
func (f *fleet) recallLoans() {
	if f.Lending == 0 || f.lends() && f.Lending == f.Builds[0].Build.Id {
		return
	}
	for _, p := range permits.All(f.tx, "") {
		if p.Build == f.Lending && (p.Use == pb.Use_USE_IDLE || p.Use == pb.Use_USE_BUSY) {
			f.tx.Send(key.Instance(p.InstanceId), &pb.Lend{Recall: true})
		}
	}
	f.Lending = 0
}
