package host

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// enlist counts an instance against the host.
func enlist(tx *fsm.Tx, h *pb.Host, instanceID string, share *pb.Share) {
	if listsInDutiesInFormat1(tx) {
		relistInFormat1(tx, h, append(duties(tx).InstanceIds, instanceID))
		return
	}
	key.HostInstances.Put(tx, instanceID, share)
	h.Reserve(share)
}

// delist undoes enlist, and reports whether there was anything to undo.
func delist(tx *fsm.Tx, h *pb.Host, instanceID string) bool {
	if listsInDutiesInFormat1(tx) {
		return delistInFormat1(tx, h, instanceID)
	}
	share := key.HostInstances.Get(tx, instanceID)
	if share == nil {
		return false
	}
	key.HostInstances.Delete(tx, instanceID)
	h.Release(share)
	return true
}

// listed returns the IDs of all the host's instances.
func listed(tx *fsm.Tx) (ids []string) {
	if listsInDutiesInFormat1(tx) {
		return duties(tx).InstanceIds
	}
	for id := range key.HostInstances.All(tx, "") {
		ids = append(ids, id)
	}
	return ids
}

// spawn takes an instance that a fleet has placed here. Another fleet may have
// taken the room since that one looked, so the host has the last word.
func spawn(tx *fsm.Tx, h *pb.Host, m *pb.Spawn) error {
	if !h.Takes(m.Build) {
		fleet := key.Fleet(m.Build.Settings.Name)
		tx.Send(fleet, &pb.InstanceNews{InstanceId: m.InstanceId, Use: pb.Use_USE_GONE})
		if m.Allocation != nil {
			tx.Pass(fleet, m.Allocation)
		}
		return nil
	}
	enlist(tx, h, m.InstanceId, m.Build.Share())
	m.Address, m.OtherAddresses, m.Region = h.Address, h.OtherAddresses, h.Region
	tx.Pass(key.Instance(m.InstanceId), m)
	return nil
}

func vacate(tx *fsm.Tx, h *pb.Host, gone []*pb.Vacate) error {
	hadRoom, had, freed := h.HasRoom(), h.Unreserved(), false
	for _, m := range gone {
		freed = delist(tx, h, m.InstanceId) || freed
	}
	switch {
	case !freed:
	case !hadRoom:
		offerRoom(tx, h)
	case !had.Covers(h.Unreserved()):
		// The other fleets fitted already, or still do not.
		offerRoomTo(tx, h, func(b *pb.BuildState) bool { return !had.Covers(b.Build.Share()) && h.Fits(b.Build.Share()) })
	}
	return nil
}

func vacateAll(tx *fsm.Tx, h *pb.Host) {
	if listsInDutiesInFormat1(tx) {
		relistInFormat1(tx, h, nil)
	}
	for _, id := range listed(tx) {
		delist(tx, h, id)
	}
}

func tellInstances(tx *fsm.Tx, h *pb.Host) {
	news := &pb.HostNews{
		OutOfService: !h.InService(), Draining: h.Draining, Notice: h.Notice, Lost: h.State == lost,
		Address: h.Address, OtherAddresses: h.OtherAddresses, Region: h.Region,
	}
	for _, id := range listed(tx) {
		tx.Send(key.Instance(id), news)
	}
}

// offerRoom wakes the fleets, starting with the one whose allocation has waited longest.
func offerRoom(tx *fsm.Tx, h *pb.Host) { offerRoomTo(tx, h, func(*pb.BuildState) bool { return true }) }

// offerRoomTo wakes only the fleets with a build that gains.
func offerRoomTo(tx *fsm.Tx, h *pb.Host, gains func(*pb.BuildState) bool) {
	if !h.HasRoom() {
		return
	}
	for _, f := range fleetsInTurn(tx) {
		if f.Settings != nil && slices.ContainsFunc(f.Builds, gains) {
			tx.Send(key.Fleet(f.Settings.Name), &pb.HostHasRoom{})
		}
	}
}

// announce tells the fleets, in the same order, that the host has come, gone or changed.
func announce(tx *fsm.Tx, h *pb.Host) {
	if offersOnlyRoomInFormat1(tx) {
		offerRoom(tx, h)
		return
	}
	noteRegions(tx)
	for _, f := range fleetsInTurn(tx) {
		if f.Settings != nil {
			tx.Send(key.Fleet(f.Settings.Name), &pb.HostChanged{HostId: h.Id})
		}
	}
}

func fleetsInTurn(tx *fsm.Tx) []*pb.Fleet {
	return slices.SortedStableFunc(fsm.Each[pb.Fleet](tx, key.FleetTag), func(a, b *pb.Fleet) int {
		return cmp.Compare(a.FirstPlace-1, b.FirstPlace-1) // Zero, for none, wraps to last.
	})
}
