package instance

import (
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func due(i *pb.Instance) fsm.Time {
	first := fsm.Earliest(i.Deadline, i.EmptyUntil, cutoffDue(i.Play))
	if seatClockRuns(i) {
		for _, s := range i.Seats {
			first = fsm.Earliest(first, s.Deadline)
		}
	}
	return first
}

// serving reports whether players could connect, and the host is in touch.
func serving(i *pb.Instance) bool {
	return i.PausedSince == 0 && (i.State == ready || i.State == allocated)
}

// seatClockRuns reports whether players could connect, and we would hear of it.
func seatClockRuns(i *pb.Instance) bool { return serving(i) && !i.Blind() }

func (i *instance) wake() {
	if seatClockRuns(i.Instance) {
		i.seats.Expire()
	}
	switch empty, late := i.tx.Passed(i.EmptyUntil), i.tx.Passed(i.Deadline); {
	case empty && i.Use == pb.Use_USE_IDLE:
		// Only the fleet knows whether the pool can spare it.
		i.EmptyUntil, i.Offered, i.news.Spare = 0, true, true
	case empty:
		i.stop(reasons.EmptyReap)
	case !late:
	case i.State == spawning:
		i.stop(reasons.StartupTimeout)
	case i.State == assigning:
		i.stop(reasons.SetMatchFailed)
	case i.State == closed:
		i.Reset()
	case i.playing():
		i.stop(reasons.MaxDuration)
	default:
		i.stop(reasons.Finished) // It could have been reused, but never said READY.
	}
}

// settle ends every step. It derives what follows from the new state, so that no
// rule has to remember to.
func (i *instance) settle() {
	if i.Id == "" {
		return
	}
	if i.Draining && i.Allocation == nil && i.seats.Taken() == 0 && !i.withheld() {
		i.stop(reasons.Drained)
	}
	if i.playing() && i.Allocation.FromQueue != nil {
		i.dismissParties()
		i.publishVacancies()
	}
	if i.ComingMaxDuration = 0; i.Allocation != nil && i.Play == nil {
		i.ComingMaxDuration = i.allocatedMode().MaxDuration
	}
	use := i.use()
	if use != i.Use || !i.reapable() {
		i.EmptyUntil, i.Offered = 0, false
	}
	if i.reapable() && !i.Offered {
		i.awaitReaping()
	}
	i.tellFleet(use)
	i.seats.SetClock(i.clockRan, seatClockRuns(i.Instance))
	i.seats.ForgetOld()
	if i.playing() {
		i.seats.PublishRoster()
	}
}

// awaitReaping times an empty server. Only a blind one has seats here, and their players
// still get their time to arrive.
func (i *instance) awaitReaping() {
	if i.EmptyUntil == 0 {
		i.EmptyUntil = i.tx.In(i.fleet().EmptyGrace)
		for s := range i.seats.AllLive() {
			i.EmptyUntil = max(i.EmptyUntil, s.Deadline)
		}
	}
	for _, s := range i.Seats { // Only these can have changed since.
		i.EmptyUntil = max(i.EmptyUntil, s.Deadline)
	}
}

func (i *instance) reapable() bool {
	empty := i.seats.Taken() == 0 && i.Players == 0
	if i.Blind() {
		empty = i.countsPlayers() && i.Players == 0
	}
	return i.fleet().EmptyReap && serving(i.Instance) && empty && !i.Play.GetFinished() && !i.withheld()
}

func (i *instance) use() pb.Use {
	switch {
	case i.State == closed:
		return pb.Use_USE_GONE
	case i.State == stopping:
		return pb.Use_USE_LEAVING
	case !i.Shape.Warm || i.Allocation != nil || i.seats.Taken() > 0 || i.PausedSince != 0 || i.withheld():
		return pb.Use_USE_BUSY
	case i.State == spawning:
		return pb.Use_USE_WARMING
	}
	return pb.Use_USE_IDLE
}
