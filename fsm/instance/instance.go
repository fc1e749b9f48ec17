// Package instance holds the rules of a game server process and its seats. It is
// part of lobbynode's implementation, not its public API.
//
//	spawning → ready → assigning → allocated → stopping → closed
//
// With reuse, allocated returns to ready. The instance records what should
// happen; its host's agent reads that as an order, and reports what did.
package instance

import (
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

const (
	spawning  = lobbyv1.InstanceState_INSTANCE_STATE_SPAWNING
	ready     = lobbyv1.InstanceState_INSTANCE_STATE_READY
	assigning = lobbyv1.InstanceState_INSTANCE_STATE_ASSIGNING
	allocated = lobbyv1.InstanceState_INSTANCE_STATE_ALLOCATED
	stopping  = lobbyv1.InstanceState_INSTANCE_STATE_STOPPING
	closed    = lobbyv1.InstanceState_INSTANCE_STATE_CLOSED

	gone      = lobbyv1.SeatState_SEAT_STATE_UNSPECIFIED
	reserved  = lobbyv1.SeatState_SEAT_STATE_RESERVED
	connected = lobbyv1.SeatState_SEAT_STATE_CONNECTED
	held      = lobbyv1.SeatState_SEAT_STATE_HELD
)

// Register adds the rules of instances.
func Register(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.Instance]{Tag: key.InstanceTag, Due: due, Count: count, Index: index, Wake: func(tx *fsm.Tx, state *pb.Instance) {
		i := open(tx, state)
		i.wake()
		i.settle()
	}})
	fsm.Keep(e, seats.List)
	fsm.Keep(e, seats.Parties)
	on(e, (*instance).spawn)
	on(e, (*instance).assign)
	on(e, (*instance).verdict)
	on(e, (*instance).fill)
	on(e, (*instance).report)
	on(e, (*instance).hostNews)
	on(e, (*instance).retire)
	on(e, (*instance).stopOnRequest)
	on(e, (*instance).reserveSlots)
	on(e, (*instance).releaseSlots)
	on(e, (*instance).createJoinToken)
	on(e, (*instance).registerReconnect)
	on(e, (*instance).forSeat)
	on(e, (*instance).checkSeat)
	on(e, (*instance).dropConnection)
	on(e.Since(2), (*instance).checkEntry)
	on(e.Since(2), (*instance).setNewcomers)
	on(e.Since(2), (*instance).passInput)
	on(e.Since(2), (*instance).lend)
	on(e.Since(2), (*instance).keepPromise)
	migrateFormat1(e)
}

// An instance is the entity in the course of one step.
type instance struct {
	*pb.Instance
	tx    *fsm.Tx
	seats *seats.Table
	// news collects what the fleet must hear.
	news      *pb.InstanceNews
	newTraits bool
	// misjudged is set if the fleet has acted on old news, and so needs the latest at once.
	misjudged bool
	// claimedByFleet is set if the fleet has taken the instance out of its pool, and so counts it as busy already.
	claimedByFleet bool
	// clockRan is whether seats timed out before this step.
	clockRan bool
}

func open(tx *fsm.Tx, state *pb.Instance) *instance {
	return &instance{Instance: state, tx: tx, seats: seats.Open(tx, state), news: &pb.InstanceNews{}, clockRan: seatClockRuns(state)}
}

func on[M any, P fsm.Ptr[M]](e fsm.Entity[pb.Instance], rule func(*instance, P) error) {
	fsm.On(e, func(tx *fsm.Tx, state *pb.Instance, m P) error {
		i := open(tx, state)
		if err := rule(i, m); err != nil {
			return err
		}
		i.settle()
		return nil
	})
}

// fleet returns the settings that the instance was started with.
func (i *instance) fleet() *pb.FleetSettings { return i.Build.GetSettings() }

// mustRun is the refusal for a call that needs a running instance, or nil.
func (i *instance) mustRun() *pb.Refusal {
	switch {
	case i.Id == "":
		return refuse.InstanceNotFound.Because("no_such_instance", i.tx.Key().ID())
	case !i.Running():
		return i.errClosed()
	}
	return nil
}

func (i *instance) errClosed() *pb.Refusal {
	if i.ClosedDetail == "" {
		return refuse.InstanceClosed.Because("instance_ended", i.Id, i.ClosedReason)
	}
	return refuse.InstanceClosed.Because("instance_ended_with_detail", i.Id, i.ClosedReason, i.ClosedDetail)
}

func count(i *pb.Instance, add func(fsm.Gauge, int)) {
	if i.State == closed {
		return
	}
	add(fsm.Gauge{Name: telemetry.GaugeInstances, Labels: [2]string{i.Build.Settings.Name, display.Name(i.State)}}, 1)
	if i.Port != 0 {
		add(fsm.Gauge{Name: telemetry.GaugePorts}, 1)
	}
	for state := reserved; state <= held; state++ {
		if n := seats.InState(i, state); n > 0 {
			add(fsm.Gauge{Name: telemetry.GaugeSeats, Labels: [2]string{display.Name(state)}}, n)
		}
	}
}
