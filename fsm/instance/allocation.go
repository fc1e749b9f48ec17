package instance

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm/allocation"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// assign is a claim by the fleet or by a match, or a backend's choice of this instance. All are
// decided here, so no two can win.
func (i *instance) assign(a *pb.Allocation) error {
	var why *pb.Refusal
	if a.InstanceId != "" {
		why = i.checkAssignment(a)
	} else if i.Use != pb.Use_USE_IDLE || !allocation.Passes(a.Filter, traits(i.Instance)) {
		// Its fleet is about to hear why.
		i.misjudged = i.Plenty && i.Use != pb.Use_USE_IDLE && !a.Progress.Borrows
		why = refuse.InstanceLimit.Because("claim_lost")
	} else if why = i.checkNew(a); why != nil {
		i.stop(reasons.Finished) // Or the fleet would claim it for the same match again.
	}
	if why != nil {
		i.tx.Pass(key.Match(a.MatchId), allocation.Unplaced(a, pb.Unplaced_NEXT_RETRY, why, ""))
		return nil
	}
	if a.InstanceId == "" && !i.remembersUnusedSeatsInFormat1() {
		i.seats.Clear() // Reservations that ran out in the pool were not for this match.
	}
	i.news.Borrowed, i.claimedByFleet = a.Progress.Borrows, a.InstanceId == "" && !a.Progress.Borrows
	if i.take(a); i.State == ready {
		i.awaitAck()
	}
	return nil
}

// pastMatches is more than an agent remembers.
const pastMatches = 16

// checkNew refuses the ID of a match that was played here and has since been
// forgotten. The agent's reports of the old match would pass for the new one's.
func (i *instance) checkNew(a *pb.Allocation) *pb.Refusal {
	if slices.Contains(i.PastMatches, a.MatchId) {
		return refuse.WrongState.Because("match_played_before", i.Id, a.MatchId)
	}
	return nil
}

// checkAssignment completes an allocation that named this instance.
func (i *instance) checkAssignment(a *pb.Allocation) *pb.Refusal {
	if err := cmp.Or(i.mustRun(), i.checkNew(a)); err != nil {
		return err
	}
	if i.Allocation != nil {
		return refuse.WrongState.Because("instance_has_match", i.Id, i.Allocation.MatchId)
	}
	if i.PausedSince != 0 && !i.waitsForHostInFormat1() {
		return refuse.HostUnreachable.Because("host_out_of_service", i.HostId, i.Id)
	}
	if !i.accepts(a) {
		return i.errWithheld()
	}
	if a.Mode = cmp.Or(a.Mode, i.Shape.Mode, i.firstMode()); a.Mode == i.Shape.Mode {
		a.Capacity, a.Teams, a.Bots = i.Shape.Capacity, i.Shape.Teams, new(i.Shape.Bots)
	}
	if _, err := allocation.Route(i.tx, a); err != nil {
		return err
	}
	if !slices.Contains(a.Progress.Fleets, i.fleet().Name) {
		return refuse.BadRequest.Because("mode_lacks_fleet", a.Mode, i.fleet().Name)
	}
	players := make([]string, len(a.Players))
	for n, p := range a.Players {
		players[n] = p.PlayerId
	}
	return i.seats.MustFit(a.Capacity, players...)
}

func (i *instance) firstMode() string {
	for _, mode := range settings.Of(i.tx).Modes {
		if slices.Contains(mode.Fleets, i.fleet().Name) && slices.Contains(mode.Entry, settings.EntryBackend) {
			return mode.Name
		}
	}
	return ""
}

// take gives the instance its match, and parks the call until the server has it too.
// The players hear of their seats only once the match is certain.
func (i *instance) take(a *pb.Allocation) {
	i.Allocation, i.AllocationCall, i.Shape = a, i.tx.Park(), shapeOf(a)
	early := i.seats.All()
	for _, p := range a.FromQueue.GetParties() {
		i.seats.Offer(p, 0)
	}
	// Those who chose a team go first, so that the rest even the teams out.
	for _, chose := range []bool{true, false} {
		for _, p := range a.Players {
			if (p.Team != nil) == chose {
				i.seatEntrant(p)
			}
		}
	}
	for _, s := range early {
		i.seats.FitTeam(s)
	}
}

// seatEntrant seats a player whom a backend has listed, or a member of the match's own room.
func (i *instance) seatEntrant(p *pb.Entrant) {
	e := seats.Entry{Way: seats.ByBackend, Players: []string{p.PlayerId}, Team: p.Team, Spectator: p.Spectator}
	if allocation.ForRooms(i.Allocation) {
		e.Way = seats.ByRoom
	}
	if i.seats.Vet(e) != nil { // The game file has made their team smaller since they chose it.
		e.Team = nil
	}
	if s := i.seats.Enter(e, p.PlayerId); e.Way == seats.ByRoom {
		i.seats.Brief(s, &pb.Brief{PartyId: i.Allocation.RoomIds[0], Passed: p.Passed})
	}
}

func (i *instance) awaitAck() {
	i.enter(assigning, allocation.AckTimeout(i.fleet())+slack)
}

// failAllocation sends the match elsewhere. After a failed launch it does not wait
// for a place, since the next launch will probably fail too, and the caller
// should hear why.
func (i *instance) failAllocation(failedLaunch bool) {
	next := pb.Unplaced_NEXT_RETRY
	if failedLaunch {
		next = pb.Unplaced_NEXT_RETRY_NOW
	}
	i.blame(i.Allocation.Progress, failedLaunch)
	i.giveBack(next, i.errClosed(), i.ClosedReason)
}

// failSpawn sends a SpawnInstance that still waits to another host, if this one may be to blame.
func (i *instance) failSpawn(failedLaunch bool) {
	call, a := i.tx.Resume(i.SpawnCall), i.SpawnRequest
	i.SpawnCall, i.SpawnRequest = nil, nil
	hostGone := i.ClosedReason == reasons.HostUnreachable || i.ClosedReason == reasons.HostLost || i.ClosedReason == reasons.Preempted
	if a != nil && (hostGone || i.failedQuickly(failedLaunch)) {
		if i.blame(a.Progress, failedLaunch); !allocation.Exhausted(a) {
			a.Progress.OrElse = i.errClosed()
			call.Pass(key.Dispatcher, a)
			return
		}
	}
	call.Refuse(i.errClosed())
}

// failedQuickly is false for a launch that timed out, which takes too long to try on many hosts.
func (i *instance) failedQuickly(failedLaunch bool) bool {
	return failedLaunch && i.ClosedReason != reasons.StartupTimeout
}

// blame records why the instance has stopped in the request that it failed. A host that
// is out of service counts for nothing, as no fleet will choose it again.
func (i *instance) blame(p *pb.Progress, failedLaunch bool) {
	if i.ClosedReason == reasons.HostUnreachable || i.ClosedReason == reasons.Preempted {
		return
	}
	if p.Failures++; i.failedQuickly(failedLaunch) {
		p.FailedLaunches = append(p.FailedLaunches, i.Build.On(i.HostId))
	} else {
		p.Suspects = append(p.Suspects, i.Build.On(i.HostId))
	}
}

// giveBack returns the allocation and its call to the match.
func (i *instance) giveBack(next pb.Unplaced_Next, why *pb.Refusal, cause string) {
	a := i.Allocation
	if q := a.FromQueue; q != nil {
		q.Parties, q.OtherParties = seats.Parties.All(i.tx, i.Instance), nil
	}
	i.tx.Resume(i.AllocationCall).Pass(key.Match(a.MatchId), allocation.Unplaced(a, next, why, cause))
	i.Allocation, i.AllocationCall = nil, nil
}

// allocatedMode has the defaults if the game file has since dropped the mode.
func (i *instance) allocatedMode() *pb.ModeSettings {
	if mode := settings.Find(settings.Of(i.tx).Modes, i.Allocation.Mode); mode != nil {
		return mode
	}
	return settings.Defaults(i.tx).Mode
}

// acknowledged starts the match. A backend's is certain now, so its call is answered.
// A room may have given up meanwhile, and will say.
func (i *instance) acknowledged(collects bool) {
	a, mode := i.Allocation, i.allocatedMode()
	i.Play = &pb.Play{ResultOptional: mode.ResultOptional, MaxDuration: i.durationForAgent(mode), DropIn: mode.JoinInProgress}
	i.news.Acknowledged = true
	for s := range i.seats.AllLive() {
		s.Tentative = s.Tentative && i.needsTicket()
	}
	i.seats.RecountParties()
	i.enter(allocated, mode.MaxDuration)
	i.setCutoff(mode)
	for _, p := range a.FromQueue.GetParties() {
		p.Passed = nil // Its seats have it, and the match can no longer go elsewhere.
	}
	i.tx.Send(key.Match(a.MatchId), &pb.Started{
		InstanceId: i.Id, HostId: i.HostId, Mode: a.Mode, Version: i.fleet().Version, Players: i.seats.FirstRoster(), Collects: collects,
		Venue: &pb.Venue{Fleet: i.fleet().Name, Build: i.Build.Id, BuildName: i.fleet().BuildName, Region: i.Region},
	})
	if !allocation.ForRooms(a) {
		i.confirm()
		i.tx.Resume(i.AllocationCall).ReplyOnceDelivered(i.summary())
	}
	i.AllocationCall, a.Players = nil, nil
}
