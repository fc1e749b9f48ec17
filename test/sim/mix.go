package sim

import (
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/fsm/conduct"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// A mix is the size, pace and luck of one run. Each fault is absent from some
// runs and common in others: with all of them always on, few matches would get
// far enough to reach the later states.
type mix struct {
	shards, replicas, hosts, players int

	busyFor, tick, latency, commit                    time.Duration
	playerEvery, backendEvery, adminEvery, faultEvery time.Duration

	// The chance of each, per message.
	loss, delay, repeats float64
	// The chance that an entry takes long to commit, so that the next jumps the clock.
	slowDisk float64
	// The chance, per turn, that a player does something senseless, that an agent
	// fails, and that a game server does.
	folly, agentFaults, serverFaults float64
	// The chance that a launch or a webhook delivery goes wrong.
	badLaunches, webhookFaults float64
	// flood has a player send more calls at once than their inbox holds.
	flood bool
	// tightBudgets leaves room for so few stored answers that calls are refused.
	tightBudgets bool
	theme        theme
	// hostDies has an agent go for good.
	hostDies bool
	// queueing is the chance that a player who wants a game queues for it.
	queueing float64
	// crowd favours matches from the queue.
	crowd bool
	// shortList is the longest list that stays in its entity's row. The usual length
	// is more than a run has players.
	shortList int32
	// upgradeAt is when a cluster that began at format 1 rises. Zero is a new cluster.
	upgradeAt time.Duration
	geography geography
	// splits is how often the shards double, at most.
	splits int
}

func (w *world) drawMix() mix {
	return mix{
		shards: pick(w, 1, 2, 2, 3, 4), replicas: pick(w, 2, 2, 2, 3), hosts: pick(w, 1, 2, 2, 3), players: 2 + w.rng.IntN(5),
		busyFor: w.between(8*time.Second, 18*time.Second), tick: pick(w, 250*ms, 700*ms, 1000*ms),
		latency: pick(w, ms, 10*ms, 80*ms), commit: pick(w, ms, 10*ms, 60*ms),
		playerEvery: pick(w, 300*ms, 600*ms), backendEvery: pick(w, 200*ms, 600*ms, 5000*ms),
		adminEvery: pick(w, 1000*ms, 3000*ms, time.Minute), faultEvery: pick(w, 500*ms, 2000*ms, 8000*ms),
		loss: pick(w, 0, 0.01, 0.1), delay: pick(w, 0, 0.01, 0.1), repeats: pick(w, 0, 0.03, 0.15),
		slowDisk: pick(w, 0, 0, 0.01, 0.1),
		folly:    pick(w, 0.02, 0.1, 0.3), agentFaults: pick(w, 0, 0.01, 0.03), serverFaults: pick(w, 0, 0.01, 0.04),
		badLaunches: pick(w, 0, 0.1, 0.4), webhookFaults: pick(w, 0, 0.3, 1),
		flood: w.chance(0.06), hostDies: w.chance(0.03), queueing: pick(w, 0, 0, 0.5, 0.9),
		shortList: pick[int32](w, 1, 1, 2, settings.NewDefaults().ShortList), tightBudgets: w.chance(0.14),
		upgradeAt: pick(w, 0, 0, 0, w.between(time.Second, 8*time.Second)),
		geography: w.drawGeography(),
	}
}

// seconds draws a setting. All are short, so that a run of seconds meets them.
func (w *world) seconds(lo, hi time.Duration) int64 {
	return int64(w.between(lo*time.Second, hi*time.Second).Round(100 * ms))
}

func (w *world) drawSettings() *pb.Settings {
	lobby := settings.DefaultLobby()
	lobby.RequestRetention, lobby.SingleSession = w.seconds(3, 8), w.chance(0.85)
	lobby.StartAckTimeout, lobby.GameIdleTimeout = w.seconds(1, 3), w.seconds(1, 6)
	lobby.WaitTimeout = pick(w, 0, w.seconds(2, 8), w.seconds(2, 8))
	lobby.ClosedRetention, lobby.MatchRetention = w.seconds(1, 4), w.seconds(2, 12)
	w.drawLimits(lobby)
	if w.mix.upgradeAt == 0 && w.chance(0.5) {
		lobby.Events = conduct.Types()
	}
	s := &pb.Settings{Lobby: lobby, Fleets: []*pb.FleetSettings{w.drawFleet("arena")}}
	if w.chance(0.5) {
		s.Fleets = append(s.Fleets, w.drawFleet("beta"))
	}
	for _, name := range []string{"duel", "party"} {
		s.Modes = append(s.Modes, w.drawMode(s, name))
	}
	w.makeRoomForCrowd(s)
	w.makeRoomForTheme(s)
	return s
}

// drawLimits draws the lobby's settings that an admin also changes later.
func (w *world) drawLimits(lobby *pb.LobbySettings) {
	lobby.MaxRooms = pick[int32](w, 0, 0, 1, 2, 3, 64) // The last is enough for blocks of permits.
	lobby.LeaseTtl, lobby.SessionIdle, lobby.HostLostTimeout = w.seconds(2, 4), w.seconds(2, 10), w.seconds(2, 12)
	if w.chance(0.2) { // Two deadlines of one lease then pass in the same entry.
		lobby.SessionIdle, lobby.HostLostTimeout = lobby.LeaseTtl+int64(100*ms), int64(5100*ms)
	}
	lobby.MatchStorage = pick[int64](w, 200, 1000, 256e6)
	w.drawFileLimits(lobby)
	lobby.WebhookUrl = pick(w, "", "https://backend.example/results")
}

func (w *world) drawFleet(name string) *pb.FleetSettings {
	f := settings.DefaultFleet(name)
	f.Command, f.Reuse, f.EmptyReap = []string{w.newID("build")}, w.chance(0.5), w.chance(0.85)
	if name != "arena" {
		f.Version = pick(w, "", "2")
	}
	w.drawSizes(f)
	f.StartupTimeout, f.SetMatchTimeout, f.SetMatchRetries = w.seconds(2, 3), int64(500*ms), pick[int32](w, 0, 2)
	f.ReservationTimeout, f.ReconnectWindow, f.EmptyGrace = w.seconds(1, 4), w.seconds(1, 4), w.seconds(1, 3)
	f.LobbyLostTimeout, f.StopGrace = w.seconds(2, 8), w.seconds(1, 2)
	w.drawProtocol(f)
	w.drawShare(f)
	w.drawPushedBuild(f)
	if w.mix.upgradeAt == 0 && name == "arena" { // Format 1 has no such keys.
		f.Stdin, f.Ports = agentv1.StdinPipe, []*agentv1.NamedPort{{Name: "query"}, {Name: "rcon", Private: true}}
	}
	return f
}

// drawShare draws what a fleet's servers ask of a host. Any host has room for one.
func (w *world) drawShare(f *pb.FleetSettings) {
	if w.mix.upgradeAt == 0 { // Format 1 has no such keys.
		f.Memory, f.Millicores = pick[int64](w, 0, 0, 1, 2)<<30, pick[int64](w, 0, 0, 500, 1000)
		f.HostLabels = w.drawLabels(0.1)
	}
}

func (w *world) drawSizes(f *pb.FleetSettings) {
	f.MaxInstances = pick[int32](w, 0, 1, 1, 2, 2, 3, 3, 4, 4, 6, 6)
	f.WarmPool, f.WarmCooldown = min(pick[int32](w, 0, 0, 0, 1, 1, 2, 5), f.MaxInstances), w.seconds(0, 2)
	if settings.NeedsMatch(f) != "" {
		f.WarmPool = 0 // The game file allows no other.
	}
	w.drawSizing(f)
}

func (w *world) drawMode(s *pb.Settings, name string) *pb.ModeSettings {
	m := settings.DefaultMode(name, s.Lobby)
	for _, f := range s.Fleets {
		m.Fleets = append(m.Fleets, f.Name)
	}
	if w.chance(0.3) {
		slices.Reverse(m.Fleets)
	}
	m.Fleets = m.Fleets[:1+w.rng.IntN(len(m.Fleets))]
	w.drawWeights(m)
	m.Entry = []string{settings.EntryBackend, settings.EntryPrivate}
	if w.chance(0.1) {
		m.Entry = []string{pick(w, m.Entry...)}
	}
	m.TeamSize, m.QueueTimeout, m.MaxDuration = pick[int32](w, 1, 2), w.seconds(1, 6), pick(w, 0, int64(shortMatch))
	m.ResultOptional, m.JoinInProgress = w.chance(0.3), w.chance(0.4)
	w.drawSpectators(m)
	w.setRegionKeys(m)
	w.drawPass(m)
	if w.mix.queueing > 0 && w.chance(0.95) {
		w.drawQueue(m)
	}
	return m
}

func (w *world) drawQueue(m *pb.ModeSettings) {
	m.Entry = append(m.Entry, settings.EntryQueue)
	w.drawCooldowns(m)
	m.QueueTimeout, m.AcceptTimeout, m.Backfill = w.seconds(2, 10), pick(w, 0, w.seconds(1, 2)), w.chance(0.4)
	if w.chance(0.4) {
		m.MinPlayers, m.StartShortAfter, m.FillWithBots = 1, w.seconds(1, 3), w.chance(0.5)
	}
	if w.chance(0.3) {
		m.Rating, m.RatingWindow, m.RatingWiden = "rating", 50, 100
	}
	if w.chance(0.2) {
		m.EqualAttributes = []string{"veteran"}
	}
	w.drawRoles(m)
}

// shortMatch is the max_duration of the modes that have one.
const shortMatch = 5 * time.Second
