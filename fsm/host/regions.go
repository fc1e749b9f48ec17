package host

import (
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/hosting"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// One row lists the regions that have a host, so that each node's matcher can keep a copy,
// and go on without the control shard.

func registerRegions(rules *fsm.Rules) {
	fsm.On(fsm.Register(rules, fsm.Kind[pb.HostRegions]{Tag: key.HostRegionsTag}).Since(2), relistRegions)
}

// noteRegions follows a step in which a host may have opened, closed or moved.
func noteRegions(tx *fsm.Tx) { tx.Send(key.HostRegions, &pb.HostRegions{}) }

func relistRegions(tx *fsm.Tx, r, _ *pb.HostRegions) error {
	r.Regions = hosting.OpenRegions(tx)
	slices.Sort(r.Regions)
	return nil
}
