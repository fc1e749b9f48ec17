package sim

import (
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/fleet"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// drainLimit is several times the longest chain of timeouts that a run can draw.
const drainLimit = 3 * time.Minute

// drain stops faults and clients, and waits for everything else to go by itself.
func (w *world) drain() {
	w.calm = true
	w.note("faults and clients stop")
	for limit, unanswered := w.now+drainLimit, w.unanswered; ; {
		w.runUntil(w.now + time.Second)
		w.stopUnreaped()
		w.pardonAll()
		// A tight budget lets a few calls through in each retention, so a flood takes minutes.
		if w.mix.tightBudgets && w.unanswered < unanswered {
			limit, unanswered = w.now+drainLimit, w.unanswered
		}
		left := w.leftover()
		if left == nil {
			break
		}
		if w.now > limit {
			panic(left)
		}
	}
	w.outwaitDeadHosts()
	for _, g := range w.shards {
		for _, r := range g.replicas {
			g.catchUp(r)
		}
		g.audit(g.machine().Freeze())
	}
}

// stopUnreaped does what a backend has to for an instance that the empty reaper leaves alone.
func (w *world) stopUnreaped() {
	for _, id := range w.state.instanceIDs {
		i := w.state.instances[id]
		if i.GetUse() == pb.Use_USE_BUSY && (!i.Build.Settings.EmptyReap || uncounted(i)) && !w.history.placements[id].stopAsked {
			w.backend.stop(id)
		}
	}
}

// leftover describes something that should not be there at the end, or returns nil.
func (w *world) leftover() *Violation {
	if w.unanswered > 0 {
		var oldest *call
		for _, c := range w.calls {
			if !c.done && !c.envelope.Call.Idempotent && (oldest == nil || c.id() < oldest.id()) {
				oldest = c
			}
		}
		return w.violation(checkAnswered, "%s to %s was never answered", oldest, fsm.Key(oldest.envelope.To))
	}
	if w.splitting() {
		return w.violation(checkSplits, "the split into %d shards never ended", w.layout.Shards)
	}
	for _, a := range w.agents {
		if !a.dead && len(a.spool) > 0 {
			return w.violation(checkDrain, "the files of %s are left on %s", a.spool[0].matchID, a.id)
		}
		for _, p := range a.running {
			if !a.dead && !isUp(w.state.instances[p.id]) {
				return w.violation(checkDrain, "the process of %s is left on %s", p.id, a.id)
			}
		}
	}
	for _, g := range w.shards {
		for row := range g.machine().Freeze().All {
			if why := w.whyLeftover(row); why != "" {
				return w.violation(checkDrain, "%s is left: %s", row.Key, why)
			}
		}
	}
	return nil
}

// whyLeftover returns "" for a row that may stay for ever.
func (w *world) whyLeftover(row fsm.Row) string {
	id := row.Key.ID()
	switch table(row.Key) {
	case "G/", "1/", "K/", "00", "03", "06", "07", "09":
		return "" // Settings, keys, the layout, cursors, the format, the defaults and the retention.
	case "Fp", "Fi", "H/", "Hd", "Hi":
		return "" // These agree with the instances, and lost hosts are checked last.
	case "P/", "7/":
		if w.admin.latest.Lobby.GetMaxRooms() > 0 {
			return "" // checkPermitsAgree has tied these to the rooms.
		}
	case "2/":
		if l := decode[pb.MatchIndex](row.Data); l.Bytes != 0 || l.EventBytes != 0 || l.UndeliveredBytes != 0 {
			return "it still counts bytes"
		}
		return ""
	case "3/":
		if decode[pb.FileIndex](row.Data).Bytes != 0 {
			return "it still counts bytes"
		}
		return ""
	case "Q/", "q/":
		if q := decode[pb.Queue](row.Data); q.Tickets != 0 || q.BackfillRequests != 0 || q.Deadline == 0 {
			return "it is not empty, or will not be forgotten"
		}
		return ""
	case "B/", "Bb", "Br", "Bo":
		return "" // A build stays until it is removed, and its name after that.
	case "Gv":
		return w.whyVersionIsLeft(decode[pb.GameVersion](row.Data))
	case "O/":
		return "" // It is checked against the hosts.
	case "W/":
		return w.whyWantedIsWrong()
	case "F/":
		return w.whyPoolIsWrong(id)
	case "i/":
		i := w.state.instances[id]
		if i.Use != pb.Use_USE_IDLE || i.State != ready || i.Draining {
			return "it is not in a pool"
		}
		return ""
	case "is", "iS":
		// Those of reservations that ran out in the pool. checkLists has tied each to a seat.
		if i := w.state.instances[id]; i != nil && seats.List.IsLong(i) {
			return ""
		}
	}
	return "it should have ended"
}

func (w *world) whyPoolIsWrong(name string) string {
	want := settings.Find(w.admin.latest.Fleets, name)
	if want == nil {
		return "it was removed"
	}
	n, reaped := w.instancesOf(name), true
	// A halted roll keeps the pool's floor, so it tries again only if there is room.
	halted := fleet.View(name, w.state.fleets[name]).Status == "halted"
	stuck := halted && (n >= want.MaxInstances || !w.hostWithRoom("", want))
	stuck = stuck || awaitsApply(w.state.fleets[name].Builds[0])
	stuck = stuck || want.Protocol == agentv1.ProtocolPlain && !settings.KeepsPool(want) && halted
	for _, i := range w.state.instances {
		if has := i.Build.Settings; isUp(i) && has.Name == name {
			stays := stuck || w.fitsNowhereIn(i.Region, want) || haltsIn(w.state.fleets[name].Builds[0], i.Region) && !w.hostWithRoom(i.Region, want)
			if reaped = reaped && has.EmptyReap; has.Command[0] != want.Command[0] && !stays || has.Version != want.Version {
				return "its roll never replaced " + i.Id
			}
		}
	}
	return w.whySizeIsWrong(want, reaped)
}

// fitsNowhereIn reports whether every host of a region would lack the labels, the place, the memory
// or the cores for another of a fleet's newest servers, even without its older ones.
func (w *world) fitsNowhereIn(region string, want *pb.FleetSettings) bool {
	newest := w.state.fleets[want.Name].Builds[0].Build.Id
	for _, h := range w.state.hosts {
		places, memory, millicores := h.Instances+1, h.ReservedMemory+want.Memory, h.ReservedMillicores+want.Millicores
		for _, i := range w.state.instances {
			if has := i.Build.Settings; isUp(i) && i.HostId == h.Id && has.Name == want.Name && i.Build.Id != newest {
				places, memory, millicores = places-1, memory-has.Memory, millicores-has.Millicores
			}
		}
		if h.Open() && h.Region == region && h.HasLabels(want.HostLabels) && places <= h.Capacity && memory <= h.Memory && millicores <= h.Millicores {
			return false
		}
	}
	return want.Memory+want.Millicores > 0 || len(want.HostLabels) > 0
}

// hasNothingToPool reports whether a fleet has gone back to a build that cannot start without a match.
func hasNothingToPool(f *pb.Fleet) bool {
	return awaitsApply(f.Builds[0]) && slices.ContainsFunc(f.Builds[1:], func(b *pb.BuildState) bool {
		return b.Proven && settings.NeedsMatch(b.Build.Settings) != ""
	})
}

// outwaitDeadHosts runs the control shard alone through the hour for which a lost
// host stays listed.
func (w *world) outwaitDeadHosts() {
	g := w.shards[fsm.Control]
	for _, dead := range w.agents {
		for waited := time.Duration(0); dead.dead && (w.state.hosts[dead.id] != nil || w.state.duties[dead.id] != nil); waited += time.Second {
			if waited > time.Hour+drainLimit {
				w.fail(checkDrain, "%s is left, long after it was lost", dead.id)
			}
			e := &pb.Entry{Format: fsm.Format, Term: g.term, Elapsed: int64(time.Second)}
			for _, a := range w.agents {
				if !a.dead {
					e.Renewals = append(e.Renewals, &pb.Renewal{Key: []byte(key.Host(a.id)), Epoch: a.epoch})
				}
			}
			g.commit(&proposal{entry: e})
		}
	}
}
