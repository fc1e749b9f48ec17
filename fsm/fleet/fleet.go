// Package fleet holds the rules of a fleet: its caps, its warm pools, the allocations
// that wait for it, and the roll from one build to the next. It is part of
// lobbynode's implementation, not its public API.
//
// Every message only records a fact. After each, the fleet looks at where it
// stands and does whatever is now possible.
package fleet

import (
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

// Register adds the rules of fleets, of the dispatcher, and of the list of wanted builds.
func Register(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.Fleet]{Tag: key.FleetTag, Due: (*pb.Fleet).GetDeadline, Count: count, Index: index,
		Wake: func(tx *fsm.Tx, state *pb.Fleet) { open(tx, state).reconcile() },
	})
	on(e, (*fleet).configure)
	on(e, (*fleet).findServer)
	on(e, (*fleet).withdraw)
	fsm.OnMany(e, instanceNews)
	on(e, (*fleet).hostHasRoom)
	on(e.Since(2), (*fleet).hostChanged)
	on(e.Since(2), (*fleet).advise)
	fsm.On(e.Since(2), handOver)
	fsm.On(e.Since(2), makeWay)
	fsm.On(e.Since(2), rollBackOnRequest)
	migrateFormat1(e)

	fsm.On(fsm.Register(rules, fsm.Kind[pb.Nothing]{Tag: key.DispatcherTag}), dispatch)
	fsm.On(fsm.Register(rules, fsm.Kind[pb.WantedBuilds]{Tag: key.WantedTag}).Since(2), replaceWanted)
}

// A fleet is the entity in the course of one step.
type fleet struct {
	*pb.Fleet
	tx    *fsm.Tx
	hosts hosts

	// wereInNeed are the regions whose lines needed room before the step.
	wereInNeed []string
	// toAsk are the other fleets of the allocations that have joined the line or widened in the step.
	toAsk []string
	// promised is how many of the permits that are being yielded are for the lines seen so far.
	promised    int32
	knownRivals []*fleet
	knowsRivals bool
}

func open(tx *fsm.Tx, state *pb.Fleet) *fleet {
	f := &fleet{Fleet: state, tx: tx}
	f.wereInNeed = f.linesInNeed()
	return f
}

func on[M any, P fsm.Ptr[M]](e fsm.Entity[pb.Fleet], rule func(*fleet, P)) {
	fsm.On(e, func(tx *fsm.Tx, state *pb.Fleet, m P) error {
		f := open(tx, state)
		rule(f, m)
		f.reconcile()
		return nil
	})
}

func (f *fleet) name() string { return f.tx.Key().ID() }

// hostHasRoom has nothing to record: it is only a reason to reconcile.
func (*fleet) hostHasRoom(*pb.HostHasRoom) {}

// reconcile ends every step, and does whatever is now possible.
func (f *fleet) reconcile() {
	if f.tx.Passed(f.CooldownUntil) {
		f.CooldownUntil = 0
	}
	f.survey()
	widensAt := f.widenLine()
	f.serveWaiting()
	f.retireSurplus()
	f.yieldPlaces()
	if f.Settings != nil {
		f.refill()
		f.offerRoom()
	}
	f.askForRoom()
	f.recallLoans()
	f.tidyPools()
	f.forgetRegions()
	f.forgetBuilds()
	f.askForFiles()
	f.Deadline = fsm.Earliest(f.CooldownUntil, widensAt, f.forgetBackoffs())
	if len(f.Builds) == 0 {
		f.Reset()
	}
}

// total sums a count over builds.
func total(builds []*pb.BuildState, of func(*pb.BuildState) int32) (n int32) {
	for _, b := range builds {
		n += of(b)
	}
	return n
}

func size(b *pb.BuildState) int32 { return b.Warming + b.Idle + b.Busy + b.Leaving }

func waiting(f *pb.Fleet) (n int32) {
	for _, l := range f.Lines {
		n += l.Length
	}
	return n
}

func count(f *pb.Fleet, add func(fsm.Gauge, int)) {
	labels := [2]string{f.Builds[0].Build.Settings.Name}
	add(fsm.Gauge{Name: telemetry.GaugeInstancePermits, Labels: labels}, int(total(f.Builds, size)))
	add(fsm.Gauge{Name: telemetry.GaugeWaiting, Labels: labels}, int(waiting(f)))
	countRollout(f, add)
}

// View returns the public form of a fleet.
func View(name string, f *pb.Fleet) *lobbyv1.Fleet {
	newest, older := f.Builds[0], f.Builds[1:]
	v := &lobbyv1.Fleet{
		Name: name, Version: newest.Build.Settings.Version, Build: newest.Build.Id, BuildName: newest.Build.Settings.BuildName, Status: "steady",
		MaxInstances: f.Settings.GetMaxInstances(), WarmPool: f.Settings.GetWarmPool(),
		Instances: total(f.Builds, size), Outdated: total(older, size),
		Idle: total(f.Builds, (*pb.BuildState).GetIdle), Warming: total(f.Builds, (*pb.BuildState).GetWarming),
		Waiting: waiting(f), WaitingReason: f.WaitingReason, LastError: lastError(f),
	}
	for _, b := range f.Backoffs {
		if b.Build == newest.Build.Id {
			v.FailedLaunches = append(v.FailedLaunches, &lobbyv1.FailedLaunch{HostId: b.HostId, Error: b.Error})
		}
	}
	switch {
	case f.Settings == nil:
		v.Status = "removed"
	case newest.Rollback != nil:
		v.Status = "rolled_back"
	case halted(f) || hasHalts(newest):
		v.Status = "halted"
	case slices.ContainsFunc(older, func(b *pb.BuildState) bool { return b.Idle+b.Warming > 0 }):
		v.Status = "rolling"
	}
	return v
}
