package fleet

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm/game"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func (f *fleet) configure(m *pb.Configure) {
	old := f.Settings
	f.Settings = m.Settings
	if m.Settings != nil {
		f.adopt(m)
	}
	if !proto.Equal(old, m.Settings) {
		f.CooldownUntil = 0
	}
	if m.Settings == nil || m.Settings.Version != old.GetVersion() {
		for _, b := range line.All(f.tx, "") {
			if !f.serves(b) {
				f.leaveLine(b)
				f.reroute(b)
			}
		}
	}
	// One that is still starting may never finish, and would hold its permit.
	for _, p := range permits.All(f.tx, "") {
		if p.Use == pb.Use_USE_WARMING && (m.Settings == nil || p.Build != f.Builds[0].Build.Id && f.build(p.Build) != f.fallback()) {
			f.retire(p, game.Drained)
		}
	}
	if m.Settings.GetWarmPool() < old.GetWarmPool() {
		for _, b := range slices.Backward(f.Builds) {
			for b.Idle > 0 && f.idle() > m.Settings.GetWarmPool() {
				f.retireOne(b)
			}
		}
	}
}

// adopt makes the configured build the newest. Going back to one that is still
// running keeps its instances.
func (f *fleet) adopt(m *pb.Configure) {
	build := &pb.Build{Settings: proto.CloneOf(m.Settings), JoinTokenSecret: m.JoinTokenSecret}
	build.Settings.MaxInstances, build.Settings.WarmPool, build.Settings.WarmCooldown = 0, 0, 0
	state := &pb.BuildState{Build: build}
	for i, b := range f.Builds {
		if proto.Equal(b.Build.Settings, build.Settings) && b.Build.JoinTokenSecret == build.JoinTokenSecret {
			if i == 0 {
				return
			}
			state, f.Builds = b, slices.Delete(f.Builds, i, i+1)
			break
		}
	}
	if state.Build.Id == 0 {
		f.LastBuild++
		state.Build.Id = f.LastBuild
	}
	f.Builds, f.LastError, f.CooldownUntil = slices.Insert(f.Builds, 0, state), "", 0
}

func (f *fleet) build(id uint64) *pb.BuildState {
	for _, b := range f.Builds {
		if b.Build.Id == id {
			return b
		}
	}
	return nil
}

// interchangeable reports whether a build serves the same players as the newest.
func (f *fleet) interchangeable(b *pb.BuildState) bool {
	return f.Settings != nil && b.Build.Settings.Version == f.Settings.Version
}

// fallback returns the build that stands in while the newest is unproven, or nil.
func (f *fleet) fallback() *pb.BuildState {
	for _, b := range f.Builds {
		if b.Proven && f.interchangeable(b) {
			if b == f.Builds[0] {
				return nil
			}
			return b
		}
	}
	return nil
}

// halted reports whether the newest build has only ever failed.
func halted(f *pb.Fleet) bool { return f.Builds[0].Failed && !f.Builds[0].Proven }

func (f *fleet) launched(p *pb.Permit) {
	b := f.build(p.Build)
	if b == f.Builds[0] {
		f.LastError = ""
	}
	b.Proven = true
	f.Backoffs = slices.DeleteFunc(f.Backoffs, func(b *pb.Backoff) bool { return b.HostId == p.HostId && b.Build == p.Build })
}

func (f *fleet) launchFailed(p *pb.Permit, why string) {
	was := halted(f.Fleet)
	f.build(p.Build).Failed, f.LastError = true, why
	f.backOff(p)
	if !was && halted(f.Fleet) {
		f.tx.Emit(game.EventRollHalted, "fleet", f.name(), "build", strconv.FormatUint(p.Build, 10), "error", why)
	}
}

func (f *fleet) forgetBuilds() {
	var newest *pb.BuildState
	if f.Settings != nil {
		newest = f.Builds[0]
	}
	fallback := f.fallback()
	f.Builds = slices.DeleteFunc(f.Builds, func(b *pb.BuildState) bool { return size(b) == 0 && b != newest && b != fallback })
}
