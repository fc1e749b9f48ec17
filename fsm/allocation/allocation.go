// Package allocation holds what matches, fleets and instances agree on about an
// allocation: a request for a server. It is part of lobbynode's implementation,
// not its public API.
//
// An allocation passes from one entity to the next, and a backend's call goes with it:
//
//	match.allocate      takes the match's ID
//	fleet.findServer    claims an idle instance, starts one, or parks the call in line
//	instance.assign     takes the match, and parks the call
//	instance.acknowledged  answers the call, once the server has the match
//
// A match that finds an instance on loan in its own shard skips the fleet: see [Borrow].
// For a new instance, host.spawn and instance.spawn stand in for instance.assign. If
// the fleet or the instance cannot serve it, it returns to match.unplaced.
package allocation

import (
	"cmp"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

const (
	// maxFailures is how many instances may fail one allocation, as its build may be broken.
	maxFailures = 3
	// maxFailedLaunches is how many hosts may fail to launch it, as each may lack something
	// that the next has. Those failures come sooner, and count only here.
	maxFailedLaunches = 8
)

// Exhausted reports whether an allocation has failed too often to go out again.
func Exhausted(a *pb.Allocation) bool {
	hosts := len(a.Progress.FailedLaunches)
	return int(a.Progress.Failures)-hosts >= maxFailures || hosts >= maxFailedLaunches
}

// LongestWait returns how long an allocation can take under today's settings: its time
// in line, and then that of each instance to start and to acknowledge it.
func LongestWait(tx *fsm.Tx) time.Duration {
	var inLine, onInstance int64
	for _, mode := range settings.Of(tx).Modes {
		inLine = max(inLine, mode.QueueTimeout)
	}
	for _, fleet := range settings.Of(tx).Fleets {
		onInstance = max(onInstance, fleet.StartupTimeout+AckTimeout(fleet))
	}
	return time.Duration(inLine + (maxFailures+maxFailedLaunches)*onInstance)
}

// AckTimeout returns how long a fleet's server has to acknowledge a match.
func AckTimeout(f *pb.FleetSettings) int64 { return f.SetMatchTimeout * int64(f.SetMatchRetries+1) }

// Origin returns who an allocation is for, which is also the entry that it uses.
func Origin(a *pb.Allocation) string {
	switch {
	case a.Reservation != 0:
		return agentv1.OriginServer
	case a.FromQueue != nil:
		return settings.EntryQueue
	case len(a.RoomIds) > 0:
		return settings.EntryPrivate
	}
	return settings.EntryBackend
}

// ForRooms reports whether rooms wait for an allocation, and may give it up.
func ForRooms(a *pb.Allocation) bool { return a.FromQueue != nil || len(a.RoomIds) > 0 }

// Route checks an allocation against today's settings, fills in what it left to its
// mode, and lists the fleets that can serve it.
func Route(tx *fsm.Tx, a *pb.Allocation) (*pb.ModeSettings, *pb.Refusal) {
	mode, err := settings.Enter(tx, a.Mode, Origin(a))
	if Origin(a) == agentv1.OriginServer {
		mode, err = settings.Mode(tx, a.Mode)
	}
	if err != nil {
		return nil, err
	}
	a.Capacity, a.Teams = cmp.Or(a.Capacity, settings.Seats(mode)), cmp.Or(a.Teams, mode.Teams)
	if a.Bots == nil {
		a.Bots = new(mode.Bots)
	}
	a.Spectators = min(mode.Spectators, max(settings.MaxSeats-a.Capacity, 0))
	if err := checkEntrants(a); err != nil {
		return nil, err
	}
	a.Progress = cmp.Or(a.Progress, &pb.Progress{})
	a.Progress.Asked = 0
	if a.Version == "" && !ForRooms(a) {
		a.Progress.Fleets = slices.Clone(mode.Fleets) // A backend that names no version takes any.
	} else {
		a.Progress.Fleets, err = settings.FleetsFor(tx, mode, a.Version)
	}
	weigh(tx, mode, a)
	return mode, err
}

func checkEntrants(a *pb.Allocation) *pb.Refusal {
	var watching int32
	for _, p := range a.Players {
		if p.Spectator {
			watching++
		}
	}
	switch playing := int32(len(a.Players)) - watching; {
	case playing > a.Capacity:
		return refuse.InstanceFull.Because("over_capacity", playing, a.Capacity)
	case watching > a.Spectators:
		return refuse.InstanceFull.Because("too_many_spectators", watching, a.Mode, a.Spectators)
	}
	return nil
}

// Unplaced returns the message that sends an allocation back to its match.
func Unplaced(a *pb.Allocation, next pb.Unplaced_Next, why *pb.Refusal, cause string) *pb.Unplaced {
	return &pb.Unplaced{Allocation: a, Next: next, Refusal: why, Cause: cause}
}
