package instance

import (
	"cmp"
	"strings"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

// slack lets the agent's own timeouts, which know more, fire before ours.
const slack = int64(3 * time.Second)

func (i *instance) spawn(m *pb.Spawn) error {
	i.Id, i.Build, i.CreatedAt = m.InstanceId, m.Build, i.tx.Wall()
	i.HostId, i.Address, i.OtherAddresses, i.Region = m.HostId, m.Address, m.OtherAddresses, m.Region
	i.SpawnedAs, i.Shape, i.Plenty = shapeOf(m.Allocation), shapeOf(m.Allocation), m.Plenty
	i.enter(spawning, i.fleet().StartupTimeout+slack)
	if m.Allocation.GetMatchId() != "" {
		i.take(m.Allocation)
	} else {
		i.SpawnCall, i.SpawnRequest = i.tx.Park(), m.Allocation
	}
	i.Use = i.use() // Its fleet knows.
	return nil
}

// startupTime returns how long the instance has been spawning.
func (i *instance) startupTime() int64 {
	began := i.Deadline - i.fleet().StartupTimeout - slack
	return max(i.tx.Now()-began, 1)
}

// shapeOf returns what an allocation asks of a server. With none, it is for the pool.
func shapeOf(a *pb.Allocation) *pb.Shape {
	return &pb.Shape{
		Mode: a.GetMode(), Capacity: a.GetCapacity(), Spectators: a.GetSpectators(), Teams: a.GetTeams(), Bots: a.GetBots(), Warm: a == nil || a.Warm,
	}
}

// enter moves to a state that lasts at most `limit`, or with zero has no limit.
func (i *instance) enter(state lobbyv1.InstanceState, limit int64) {
	i.State, i.Deadline = state, i.tx.In(limit)
	i.EmptyUntil, i.Offered = 0, false
	// Reservations count from when their players could first connect.
	for s := range i.seats.AllLive() {
		if s.State == reserved {
			s.Deadline = i.seats.Deadline(i.fleet().ReservationTimeout)
		}
	}
}

func (i *instance) becomeReady() {
	if i.enter(ready, 0); i.Allocation != nil {
		i.awaitAck()
	}
}

func (i *instance) stopOnRequest(*lobbyv1.StopInstanceRequest) error {
	if i.Id == "" {
		return i.mustRun()
	}
	i.stop(reasons.Stopped)
	i.tx.Reply(i.summary())
	return nil
}

// retire stops an instance of the pool. One that has been claimed meanwhile has
// told its fleet so, and stays.
func (i *instance) retire(m *pb.Retire) error {
	if i.Use == pb.Use_USE_IDLE || i.Use == pb.Use_USE_WARMING {
		i.stop(m.Reason)
	}
	return nil
}

// stop orders the process to end. Its players are free at once, but a result
// counts until it is gone.
func (i *instance) stop(reason string) {
	if !i.Running() {
		return
	}
	i.ClosedReason = reason
	failedLaunch := i.State == spawning && (reason == reasons.SpawnFailed || reason == reasons.Exited || reason == reasons.StartupTimeout ||
		reason == reasons.OutOfMemory && !i.excusesMemoryInFormat1())
	switch why := strings.TrimSuffix(reason+": "+i.ClosedDetail, ": "); {
	case failedLaunch:
		i.news.LaunchError = why
	case reason == reasons.SetMatchFailed && i.PausedSince == 0: // A silent host says nothing of the build.
		i.news.MatchError = why
	}
	i.failSpawn(failedLaunch)
	switch {
	case i.playing():
		i.Play.Ended = cmp.Or(i.Play.Ended, i.PausedSince, i.tx.Now()) // Nobody abandons a server that has fallen silent.
		i.tx.Send(key.Match(i.Allocation.MatchId), &pb.Ending{})
	case i.Allocation != nil && i.Play == nil:
		i.failAllocation(failedLaunch)
	}
	i.tellEnd()
	i.seats.FreeAll()
	i.enter(stopping, 0) // It now hangs on its host's lease.
}

// close records that the process is gone, which returns its permit and its place.
func (i *instance) close() {
	if i.playing() {
		i.finish(nil, i.ClosedReason, i.ClosedDetail)
	}
	i.tellEnd()
	i.seats.Clear()
	i.Players, i.PausedSince = 0, 0
	i.enter(closed, settings.Lobby(i.tx).ClosedRetention)
	if host, m := key.Host(i.HostId), (&pb.Vacate{InstanceId: i.Id}); i.Plenty {
		i.tx.SendAside(host, m)
	} else {
		i.tx.Send(host, m)
	}
	i.tx.Emit(telemetry.EventInstanceClosed, "instance", i.Id, "fleet", i.fleet().Name, "host", i.HostId, "reason", i.ClosedReason)
}
