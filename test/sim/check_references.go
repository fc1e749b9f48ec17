package sim

import (
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// checkReferences runs whenever no message is in flight. Entities must then agree
// about each other, so whatever has no deadline provably hangs on something that
// has one.
func (w *world) checkReferences() {
	w.checkPlayersAgree()
	w.checkRoomsAgree()
	w.checkInstancesAgree()
	w.checkMatchesAgree()
	w.checkFilesAgree()
	w.checkConductAgrees()
	w.checkQueuesAgree()
	w.checkEntriesAgree()
	w.checkNobodyWaitsInVain()
	w.checkPoolsAgree()
	for _, p := range w.players {
		w.checkKicked(w.history.sessions[p.id])
	}
}

func (w *world) checkPlayersAgree() {
	for id, p := range w.state.players {
		// A lapse can wait for the player's lock, behind a call that waits for a receipt.
		if p.Lapsed && !w.shardOf(key.Player(id)).awaitsReceipts() || p.RoomId != "" && memberOf(w.state.room(p.RoomId), id) == nil {
			w.fail(checkReferences, "%s holds on to room %s, which they are out of", id, p.RoomId)
		}
		for _, instance := range p.Seats {
			if seatOf(w.state.instances[instance], id).GetState() == seatGone {
				w.fail(checkReferences, "%s holds on to a seat on %s, which has ended", id, instance)
			}
		}
	}
}

func (w *world) checkRoomsAgree() {
	for _, r := range w.state.rooms {
		if !isOpen(r) {
			continue
		}
		for _, m := range r.Members {
			if w.state.players[m.PlayerId].GetRoomId() != r.Id {
				w.fail(checkReferences, "room %s has %s, who does not know", r.Id, m.PlayerId)
			}
		}
		switch phase := w.state.matches[r.MatchId].GetPhase(); {
		case r.State == roomMatching && r.MatchId != "" && phase != pending && (phase != live || r.Search.GetAcceptBy() == 0), r.InstanceId != "" && phase != live:
			w.fail(checkReferences, "room %s waits for news of %s, which will send none", r.Id, r.MatchId)
		}
	}
	w.checkPermitsAgree()
}

func (w *world) checkInstancesAgree() {
	up, duties := 0, 0
	for id, i := range w.state.instances {
		if !isUp(i) {
			continue
		}
		up++
		switch match := i.Allocation.GetMatchId(); {
		case w.state.permits[id].GetUse() != i.Use:
			w.fail(checkReferences, "%s is %v, and its fleet has it as %v", id, i.Use, w.state.permits[id].GetUse())
		case !slices.Contains(w.state.instancesOn(i.HostId), id):
			w.fail(checkReferences, "%s is not among the duties of %s", id, i.HostId)
		case i.OnLoan && w.state.fleets[i.Build.Settings.Name].Lending != i.Build.Id:
			w.fail(checkReferences, "%s is on loan, and its fleet does not lend its build", id)
		case (i.PausedSince == 0) != w.state.hosts[i.HostId].InService(), i.Draining != w.state.hosts[i.HostId].Draining:
			w.fail(checkReferences, "%s has missed news of %s", id, i.HostId)
		case i.HostDeadline != w.state.hosts[i.HostId].Notice.GetWall():
			w.fail(checkReferences, "%s has not heard the deadline of %s", id, i.HostId)
		case i.Running() && i.HostDeadline != 0 && w.state.hosts[i.HostId].Notice.Deadline == 0:
			w.fail(checkDeadlines, "%s has outlasted the deadline of %s", id, i.HostId)
		case playing(i) && w.state.matches[match].GetInstanceId() != id:
			w.fail(checkOneMatch, "%s is playing %s, which is not there", id, match)
		}
		w.checkSeatsAgree(i)
		w.checkHostAgrees(i, w.state.hosts[i.HostId])
	}
	for _, a := range w.agents {
		duties += len(w.state.instancesOn(a.id))
	}
	if len(w.state.permits) != up || duties != up {
		w.fail(checkReferences, "%d instances have %d permits and %d places on hosts", up, len(w.state.permits), duties)
	}
}

// checkHostAgrees requires that nobody waits for a host that is out of service, or is sent
// to where it used to be.
func (w *world) checkHostAgrees(i *pb.Instance, h *pb.Host) {
	switch waited := i.SpawnCall != nil || i.Allocation != nil && i.Play == nil; {
	case w.shards[fsm.Control].machine().Format() == 1:
	case waited && !h.InService():
		w.fail(checkHosts, "a request waits for %s, whose host is out of service", i.Id)
	case i.Address != h.Address || !slices.Equal(i.OtherAddresses, h.OtherAddresses) || i.Region != h.Region || w.state.permits[i.Id].Region != h.Region:
		w.fail(checkHosts, "%s is not where %s is", i.Id, h.Id)
	}
}

// checkSeatsAgree compares an instance's seats with its players and, once it has
// its agent's newest report, with who is really on the server.
func (w *world) checkSeatsAgree(i *pb.Instance) {
	for _, s := range i.Seats {
		told := slices.Contains(w.state.players[s.PlayerId].GetSeats(), i.Id)
		if s.State != seatGone && (s.Announced || i.Play != nil && !w.beingAsked(s)) && !told {
			w.fail(checkReferences, "%s has a seat on %s, and does not know", s.PlayerId, i.Id)
		}
	}
	p := w.processes[i.Id]
	if !playing(i) || i.State != allocated || i.Revision != p.status.Revision {
		return
	}
	for _, c := range p.status.Match.Connections {
		s := seatOf(i, c.PlayerId)
		switch welcome := c.State == linkUp && c.Generation >= s.GetMinGeneration(); {
		case welcome && s.GetState() == seatGone:
			w.fail(checkCaps, "%s is playing on %s with no seat, and is not being kicked", c.PlayerId, i.Id)
		case !welcome && s.GetState() == seatConnected:
			w.fail(checkReferences, "%s has a connected seat on %s, and is not there", c.PlayerId, i.Id)
		case s != nil && !s.Played && w.mix.upgradeAt == 0 && !blind(i) && !slices.Contains(w.history.placements[i.Id].turnedAway, c.PlayerId):
			w.fail(checkEntries, "%s has been on %s, and would be a no-show", c.PlayerId, i.Id)
		}
	}
}

func (w *world) checkMatchesAgree() {
	done := 0
	for id, m := range w.state.matches {
		switch i := w.state.instances[m.InstanceId]; m.Phase {
		case pending:
			w.checkAllocationHeld(m)
		case live:
			if !playing(i) || i.Allocation.MatchId != id {
				w.fail(checkOutcomes, "%s is live, and %s will never finish it", id, m.InstanceId)
			}
		default:
			if done++; !m.Final && w.processes[m.InstanceId].played(id).resultStored {
				w.fail(checkOutcomes, "%s is %s, though %s was told that its result was stored", id, m.Outcome, m.InstanceId)
			}
		}
	}
	for _, e := range w.state.index {
		if m := w.state.matches[e.MatchId]; m.GetPosition() != e.Position || e.Undelivered != (m.Deadline == 0) {
			w.fail(checkOutcomes, "the match index is wrong about %s", e.MatchId)
		}
	}
	if len(w.state.index) != done {
		w.fail(checkOutcomes, "the match indexes list %d of %d finished matches", len(w.state.index), done)
	}
}

// checkAllocationHeld finds the one holder of a pending match's allocation.
func (w *world) checkAllocationHeld(m *pb.Match) {
	holders := 0
	if m.Gathering != nil {
		holders++
		w.require(m.Deadline != 0, checkDeadlines, "%s waits for its rooms with no deadline", m.Id)
	}
	for _, c := range w.state.waiting {
		if c.Allocation.MatchId == m.Id {
			holders++
			w.require(m.Deadline != 0, checkDeadlines, "%s waits in line with no deadline", m.Id)
		}
	}
	for _, i := range w.state.instances {
		if i.Allocation.GetMatchId() == m.Id && i.Play == nil {
			holders++
		}
	}
	if holders != 1 {
		w.fail(checkReferences, "the allocation of %s has %d holders", m.Id, holders)
	}
}

func (w *world) checkNobodyWaitsInVain() {
	for k, c := range w.state.waiting {
		b, fleets := c.Allocation, c.Allocation.Progress.Fleets
		if w.state.matches[b.MatchId].GetPhase() != pending {
			w.fail(checkReferences, "%s waits in line, and is not pending", b.MatchId)
		}
		// It waits for its first fleet alone if it came in format 1, or if its mode has since gone.
		if w.mix.upgradeAt != 0 || settings.Find(w.state.settings[key.Settings(fsm.Control)].Modes, b.Mode) == nil {
			fleets = []string{k.ID()}
		}
		others := w.otherRegionsDue(b)
		for _, name := range fleets {
			if w.couldStart(name, b.Region) {
				w.fail(checkReferences, "%s waits, though fleet %s and a host have room", b.MatchId, name)
			}
			for _, region := range others {
				if w.couldStart(name, region) || w.hasIdleIn(name, region) {
					w.fail(checkRegions, "%s waits for %q, though fleet %s could serve it in %s", b.MatchId, b.Region, name, region)
				}
			}
		}
	}
}

func (w *world) couldStart(fleet, region string) bool {
	f := w.state.fleets[fleet]
	return len(f.GetBackoffs()) == 0 && w.instancesOf(fleet) < f.GetSettings().GetMaxInstances() && w.hostWithRoom(region, f.Settings)
}

func (w *world) instancesOf(fleet string) (n int32) {
	for _, i := range w.state.instances {
		if isUp(i) && i.Build.Settings.Name == fleet {
			n++
		}
	}
	return n
}

// hostWithRoom reports whether a host could take an instance of a fleet, whichever of its
// builds the fleet may start: the newest, or one that has worked.
func (w *world) hostWithRoom(region string, f *pb.FleetSettings) bool {
	if w.isClosed(w.state.fleets[f.Name]) {
		return false
	}
	memory, millicores := f.Memory, f.Millicores
	for _, b := range w.state.fleets[f.Name].Builds {
		if b.Proven {
			memory, millicores = max(memory, b.Build.Settings.Memory), max(millicores, b.Build.Settings.Millicores)
		}
	}
	for _, h := range w.state.hosts {
		if !hasLabelsFor(h, w.state.fleets[f.Name]) || !w.isUnderCap(f, h.Region) {
			continue
		}
		if h.HasRoom() && hasFilesFor(h, w.state.fleets[f.Name]) && h.ReservedMemory+memory <= h.Memory && h.ReservedMillicores+millicores <= h.Millicores && (region == "" || region == h.Region) {
			return true
		}
	}
	return false
}
