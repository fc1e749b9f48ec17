package host

import (
	"slices"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// migrateFormat1 has each agent register again, as format 1 did not store its format.
// The host stays online meanwhile. Its instances get sub-rows, and hear where it is now.
func migrateFormat1(e fsm.Entity[pb.Host]) {
	fsm.Migrate(e, 2, func(tx *fsm.Tx, h *pb.Host) {
		if h.State == online {
			h.Epoch = tx.Next()
		}
		ids := duties(tx).InstanceIds
		relistInFormat1(tx, h, nil)
		for _, id := range ids {
			enlist(tx, h, id, &pb.Share{})
		}
		tellInstances(tx, h)
		noteRegions(tx)
	})
}

// listsInDutiesInFormat1 reports whether a host's instances are all in one row, its duties.
func listsInDutiesInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

func relistInFormat1(tx *fsm.Tx, h *pb.Host, ids []string) {
	d := duties(tx)
	d.InstanceIds, h.Instances = ids, int32(len(ids))
	save(tx, h, d)
}

func delistInFormat1(tx *fsm.Tx, h *pb.Host, instanceID string) bool {
	ids := duties(tx).InstanceIds
	i := slices.Index(ids, instanceID)
	if i >= 0 {
		relistInFormat1(tx, h, slices.Delete(ids, i, i+1))
	}
	return i >= 0
}

// ignoreNewsInFormat1 drops what a newer agent says of itself, as an older node would.
func ignoreNewsInFormat1(tx *fsm.Tx, m *agentv1.RegisterRequest) {
	if tx.Format() == 1 {
		m.Trouble, m.Leaving, m.OtherAddresses = "", false, nil
		m.Builds, m.AwaitedBuilds, m.Labels = nil, nil, nil
	}
}

// offersOnlyRoomInFormat1 reports whether fleets hear of a host only when it has room.
func offersOnlyRoomInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// silentInFormat1 reports whether instances do not hear of a host's new address.
func silentInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// containment speaks for a host that has registered in format 1, or with such an agent.
func containment(h *pb.Host) *lobbyv1.Containment {
	if h.Containment != nil {
		return h.Containment
	}
	return &lobbyv1.Containment{
		Limits: agentv1.LimitsNone, Isolation: agentv1.IsolationNone,
		IsolationGap: "games may be able to read the agent's key and each other's secrets, until every node and then the agent is upgraded",
	}
}
