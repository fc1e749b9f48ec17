// Package host holds the rules of a game host: its agent's lease, the instances
// that it should run, and its drain. It is part of lobbynode's implementation, not
// its public API.
package host

import (
	"slices"
	"strings"
	"time"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/hosting"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

const (
	online      = lobbyv1.HostState_HOST_STATE_ONLINE
	unreachable = lobbyv1.HostState_HOST_STATE_UNREACHABLE
	lost        = lobbyv1.HostState_HOST_STATE_LOST

	// unreachableAfter is long enough for an agent to move to another node.
	unreachableAfter = 5 * time.Second
	// lostRetention keeps a lost host in the list, and remembers that it was draining.
	lostRetention = time.Hour
)

// Register adds the rules of hosts.
func Register(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.Host]{
		Tag: key.HostTag, Due: due, Lease: lease, Wake: wake, Count: count, Index: hosting.Index,
	})
	fsm.Attach(e, key.HostInstances)
	fsm.On(e, register)
	fsm.On(e, retime)
	fsm.On(e, drain)
	fsm.On(e, spawn)
	fsm.OnMany(e, vacate)
	fsm.On(e, requestLogs)
	fsm.On(e, sendLogs)
	fsm.On(e.Since(2), requestInput)
	fsm.On(e.Since(2), claimInput)
	fsm.On(e.Since(2), finishInput)
	fsm.On(e.Since(2), giveNotice)
	migrateFormat1(e)
	registerRegions(rules)

	fsm.On(fsm.Register(rules, fsm.Kind[pb.HostDemand]{Tag: key.HostDemandTag, Count: countDemand}).Since(2), replaceDemand)
}

func due(h *pb.Host) fsm.Time { return fsm.Earliest(h.Deadline, h.Notice.GetDeadline()) }

// lease grows with each state, because all count from the last heartbeat.
func lease(h *pb.Host) (epoch uint64, ttl time.Duration) {
	switch ttl = time.Duration(h.LostTimeout); h.State {
	case online:
		ttl = min(ttl, unreachableAfter)
	case lost:
		ttl += lostRetention
	}
	return h.Epoch, ttl
}

func wake(tx *fsm.Tx, h *pb.Host) {
	expireRequests(tx, h)
	expireNotice(tx, h)
	switch {
	case !tx.Lapsed():
	case h.State == online && time.Duration(h.LostTimeout) > unreachableAfter:
		leave(tx, h)
	case h.State != lost:
		h.Epoch = 0
		become(tx, h, lost)
		vacateAll(tx, h)
		announce(tx, h)
	default:
		key.HostDuties.Delete(tx, "")
		h.Reset()
	}
}

func register(tx *fsm.Tx, h *pb.Host, m *agentv1.RegisterRequest) error {
	ignoreNewsInFormat1(tx, m)
	if m.Leaving {
		leave(tx, h)
		return nil
	}
	changed := h.Address != m.Address || !slices.Equal(h.OtherAddresses, m.OtherAddresses) || h.Region != m.Region || h.Trouble != m.Trouble
	changed = changed || h.ProbePort != m.ProbePort || h.ProbeUrl != m.ProbeUrl
	h.ProbePort, h.ProbeUrl = m.ProbePort, m.ProbeUrl
	h.Id, h.Name, h.Address, h.Region, h.Capacity = tx.Key().ID(), m.Name, m.Address, m.Region, m.Capacity
	h.OtherAddresses = m.OtherAddresses
	h.LostTimeout, h.RegisteredAt, h.AgentFormat, h.Trouble = settings.Lobby(tx).HostLostTimeout, tx.Wall(), m.Format, m.Trouble
	h.Memory, h.Millicores, h.Containment = m.Memory, m.Millicores, m.Containment
	otherKind := noteBuilds(h, m) || !slices.Equal(h.Labels, m.Labels)
	h.Labels, h.Machine = m.Labels, m.Machine
	switch {
	case h.State != online:
		h.Epoch = tx.Next()
		become(tx, h, online)
	case changed && !silentInFormat1(tx):
		h.Epoch = tx.Next() // If this was a stale request, its agent must come and say so.
		tellInstances(tx, h)
	case otherKind:
		h.Epoch = tx.Next()
	}
	tx.Renew()
	announce(tx, h)
	tx.Reply(h)
	return nil
}

// noteBuilds records the pushed builds that a host has and awaits, and reports whether they have changed.
func noteBuilds(h *pb.Host, m *agentv1.RegisterRequest) (changed bool) {
	changed = !slices.Equal(h.Builds, m.Builds) || !slices.Equal(h.AwaitedBuilds, m.AwaitedBuilds)
	h.AllowsBuilds, h.BuildsOnly, h.Builds, h.AwaitedBuilds = m.AllowsBuilds, m.BuildsOnly, m.Builds, m.AwaitedBuilds
	return changed
}

// leave makes an online host unreachable, until its agent registers again.
func leave(tx *fsm.Tx, h *pb.Host) {
	if h.State == online {
		h.Epoch = 0
		become(tx, h, unreachable)
		announce(tx, h)
	}
}

// retime makes a changed host_lost_timeout hold for hosts that are already online.
func retime(tx *fsm.Tx, h *pb.Host, s *pb.LobbySettings) error {
	if h.State == online && h.LostTimeout != s.HostLostTimeout {
		h.LostTimeout = s.HostLostTimeout
		tx.Renew()
	}
	return nil
}

func become(tx *fsm.Tx, h *pb.Host, state lobbyv1.HostState) {
	h.State = state
	tellInstances(tx, h)
	tx.Emit(telemetry.EventHostChanged, "host", h.Id, "name", h.Name, "state", display.Name(state))
}

func errNotFound(tx *fsm.Tx) error {
	return refuse.HostNotFound.Because("no_such_host", tx.Key().ID())
}

func count(h *pb.Host, add func(fsm.Gauge, int)) {
	add(fsm.Gauge{Name: telemetry.GaugeHosts, Labels: [2]string{display.Name(h.State)}}, 1)
	if h.State == online && h.Trouble != "" {
		add(fsm.Gauge{Name: telemetry.GaugeTroubledHosts}, 1)
	}
	if h.Notice.GetDeadline() != 0 {
		add(fsm.Gauge{Name: telemetry.GaugeHostsOnNotice}, 1)
	}
}

// View returns the public form of a host.
func View(h *pb.Host) *lobbyv1.Host {
	return &lobbyv1.Host{
		Id: h.Id, Name: h.Name, Address: h.Address, Region: h.Region, State: h.State, Draining: h.Draining, Trouble: h.Trouble,
		AllowsBuilds: h.AllowsBuilds, Capacity: h.Capacity, Instances: h.Instances, RegisteredAt: display.Timestamp(h.RegisteredAt),
		Cpu: display.CPU(h.Millicores), ReservedCpu: display.CPU(h.ReservedMillicores),
		MemoryBytes: h.Memory, ReservedMemoryBytes: h.ReservedMemory, Containment: containment(h),
		Deadline: display.Timestamp(h.Notice.GetWall()), Surplus: h.Surplus, Machine: h.Machine,
		Addresses: display.Addresses(h.Address, h.OtherAddresses), Labels: labels(h),
	}
}

func labels(h *pb.Host) map[string]string {
	all := map[string]string{}
	for _, label := range h.Labels {
		name, value, _ := strings.Cut(label, "=")
		all[name] = value
	}
	return all
}
