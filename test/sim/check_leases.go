package sim

import (
	"time"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A lease brackets the last renewal in log time, without reading the row's header.
type lease struct {
	// beat is the last accepted heartbeat, from which the lease must last its TTL.
	beat fsm.Time
	// touched is the last thing that may have renewed it, from which it must not
	// last longer.
	touched fsm.Time
	// ttl is a host's host_lost_timeout, as it was before this entry.
	ttl int64
	// lostAt is when a host was last lost.
	lostAt fsm.Time
}

func (g *shard) checkRenewal(r *pb.Renewal, accepted bool) {
	k := fsm.Key(r.Key)
	if !accepted {
		g.reach("heartbeat refused")
		return
	}
	l := g.history.hosts[k.ID()]
	if s := g.history.sessions[k.ID()]; s != nil {
		g.require(r.Epoch == s.epoch, checkSessions, "a heartbeat of %s in epoch %d was accepted in %d", k.ID(), r.Epoch, s.epoch)
		l = &s.lease
	}
	// Deadlines fire before renewals, so a lapse in this entry goes by the last beat.
	l.touched = g.clock
	g.beats = append(g.beats, l)
}

func present(p *pb.Player) bool { return p.GetRoomId() != "" && !p.Lapsed }

func (g *shard) checkPlayer(row fsm.Row, was, is *pb.Player) {
	id := row.Key.ID()
	if is != nil && row.Deadline() == 0 && len(is.Seats) == 0 && !is.Lapsed {
		g.fail(checkDeadlines, "%s has no lease, no seat and no room to leave", id)
	}
	s := g.history.sessions[id]
	if s == nil {
		return // A guest has seats and no session.
	}
	g.pushPromise(s, id, was, is)
	lapsed := present(was) && is.GetLeftReason() == reasons.LeaseExpired
	expired := was.GetEpoch() != 0 && is.GetEpoch() == 0 && s.ending == 0
	switch age := g.clock - s.beat; {
	case (lapsed || expired) && len(was.Seats) > 0:
		g.fail(checkLeases, "the lease of %s ended while they had a seat", id)
	case lapsed && age < was.LeaseTtl, expired && age < was.SessionIdle:
		g.fail(checkLeases, "the lease of %s ended only %v after a heartbeat", id, time.Duration(age))
	case was.GetLapsed() && present(is) && s.open == 0:
		g.fail(checkLeases, "the lease of %s revived", id)
	case lapsed:
		g.reach("lease lapsed")
	case expired:
		g.reach("session expired")
	}
	// A call that was admitted in time may still be answered.
	if is.GetEpoch() == 0 && s.open == 0 {
		s.end()
	}
	// A seat can come and go within one entry, so any change may hide a renewal.
	s.touched = g.clock
}

// checkLeasesEnd checks the upper bound. An entry adds at most a second and fires
// deadlines first, so a lease that is never older than its TTL after an entry
// ends within a second more.
func (g *shard) checkLeasesEnd() {
	for _, l := range g.beats {
		l.beat = g.clock
	}
	g.beats = g.beats[:0]
	if g.id == fsm.Control {
		g.checkHostLeasesEnd()
		return
	}
	for _, client := range g.players {
		if g.shardOf(key.Player(client.id)) != g {
			continue
		}
		p, s := g.state.players[client.id], g.history.sessions[client.id]
		if s.open > 0 || len(p.GetSeats()) > 0 {
			s.touched = g.clock
			continue
		}
		if age := g.clock - s.touched; present(p) && age >= p.LeaseTtl || !present(p) && p.GetEpoch() != 0 && age >= p.SessionIdle {
			g.fail(checkLeases, "the lease of %s still holds %v after it was last renewed", client.id, time.Duration(age))
		}
	}
}

func (g *shard) checkHostLeasesEnd() {
	for _, a := range g.agents {
		h, l := g.state.hosts[a.id], g.history.hosts[a.id]
		if age := g.clock - l.touched; h != nil && h.State != hostLost && age >= h.LostTimeout {
			g.fail(checkLeases, "%s is not lost %v after its last heartbeat", a.id, time.Duration(age))
		}
		l.ttl = h.GetLostTimeout()
	}
}

func (g *shard) checkHostLost(id string) {
	l := g.history.hosts[id]
	l.lostAt = g.clock
	age := g.clock - l.beat
	g.require(age >= l.ttl, checkLeases, "%s was lost only %v after a heartbeat", id, time.Duration(age))
	for _, p := range g.history.placements {
		p.lost = p.lost || p.host == id
	}
}

func (g *shard) checkHost(row fsm.Row, was, is *pb.Host) {
	g.reachMove("host", was.GetState(), is.GetState())
	if is == nil {
		return
	}
	g.require(row.Deadline() != 0, checkDeadlines, "%s has no lease", is.Id)
	if n := len(g.state.instancesOn(is.Id)); n > int(is.Capacity) || n != int(is.Instances) {
		g.fail(checkCaps, "%s has %d instances, counts %d and has a capacity of %d", is.Id, n, is.Instances, is.Capacity)
	}
	g.checkReservations(is)
	g.checkNotice(was, is)
}

// checkReservations holds a host to what it offers, by its instances' own settings. One
// that is on its way to its shard has no row yet, and one that has closed still counts.
func (g *shard) checkReservations(h *pb.Host) {
	var memory, millicores int64
	complete := true
	for _, id := range g.state.instancesOn(h.Id) {
		f := g.state.instances[id].GetBuild().GetSettings()
		memory, millicores, complete = memory+f.GetMemory(), millicores+f.GetMillicores(), complete && f != nil
	}
	g.require(memory <= h.ReservedMemory && millicores <= h.ReservedMillicores && (!complete || memory == h.ReservedMemory && millicores == h.ReservedMillicores),
		checkCaps, "%s counts %d bytes and %d millicores, and its instances have %d and %d", h.Id, h.ReservedMemory, h.ReservedMillicores, memory, millicores)
	g.require(h.ReservedMemory <= h.Memory && h.ReservedMillicores <= h.Millicores,
		checkCaps, "%s has given out %d bytes and %d millicores, of %d and %d", h.Id, h.ReservedMemory, h.ReservedMillicores, h.Memory, h.Millicores)
}
