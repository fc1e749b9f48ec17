package instance

import (
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/allocation"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// The fields by which instances are found.
const (
	byState  fsm.Field = "state"
	byFleet  fsm.Field = "fleet"
	byMode   fsm.Field = "mode"
	byHost   fsm.Field = "host"
	byRegion fsm.Field = "region"
	byMatch  fsm.Field = "match"
)

func index(i *pb.Instance, add func(fsm.Term)) {
	add(byState.Equals(int64(i.State)))
	add(byFleet.Is(i.Build.GetSettings().GetName()))
	add(byMode.Is(i.Shape.GetMode()))
	add(byHost.Is(i.HostId))
	add(byRegion.Is(i.Region))
	add(byMatch.Is(i.Allocation.GetMatchId()))
	allocation.IndexLoan(i, add)
}

// Select returns a query for the instances that pass a request's filters.
func Select(f *lobbyv1.ListInstancesRequest) *fsm.Query {
	q := fsm.Select(key.InstanceTag).
		Filter(byFleet, f.Fleet).Filter(byMode, f.Mode).Filter(byHost, f.HostId).Filter(byRegion, f.Region).Filter(byMatch, f.MatchId)
	if f.State != lobbyv1.InstanceState_INSTANCE_STATE_UNSPECIFIED {
		q.Where(byState.Equals(int64(f.State)))
	}
	return q
}
