package sim

import (
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

const (
	spawning  = lobbyv1.InstanceState_INSTANCE_STATE_SPAWNING
	ready     = lobbyv1.InstanceState_INSTANCE_STATE_READY
	assigning = lobbyv1.InstanceState_INSTANCE_STATE_ASSIGNING
	allocated = lobbyv1.InstanceState_INSTANCE_STATE_ALLOCATED
	stopping  = lobbyv1.InstanceState_INSTANCE_STATE_STOPPING
	closed    = lobbyv1.InstanceState_INSTANCE_STATE_CLOSED

	seatGone      = lobbyv1.SeatState_SEAT_STATE_UNSPECIFIED
	seatReserved  = lobbyv1.SeatState_SEAT_STATE_RESERVED
	seatConnected = lobbyv1.SeatState_SEAT_STATE_CONNECTED
	seatHeld      = lobbyv1.SeatState_SEAT_STATE_HELD

	hostOnline = lobbyv1.HostState_HOST_STATE_ONLINE
	hostLost   = lobbyv1.HostState_HOST_STATE_LOST
)

// state is every shard's committed rows at this instant, decoded: a view that no
// part of the real system has. Values are replaced, never modified.
type state struct {
	versions map[fsm.Key]uint64

	players   map[string]*pb.Player
	rooms     map[string]*pb.Room // by code
	instances map[string]*pb.Instance
	matches   map[string]*pb.Match
	events    map[string]*pb.Event
	fleets    map[string]*pb.Fleet
	hosts     map[string]*pb.Host
	duties    map[string]*pb.Duties
	settings  map[fsm.Key]*pb.Settings
	wanted    map[fsm.Key]*pb.WantedBuilds

	// Sub-rows.
	hosted     map[string][]string // instances, by host
	permitsOut map[fsm.Key]*pb.RoomPermits
	stocks     map[fsm.Key]*pb.PermitStock
	// roomPermits are format 1's.
	roomPermits map[string]*pb.Nothing
	permits     map[string]*pb.Permit // by instance
	waiting     map[fsm.Key]*pb.Claim
	index       map[fsm.Key]*pb.IndexEntry
	eventIndex  map[fsm.Key]*pb.IndexEntry
	undelivered map[fsm.Key]*pb.IndexEntry
	files       map[fsm.Key]*pb.FileEntry
	queues      map[fsm.Key]*pb.Queue
	tickets     map[fsm.Key]*pb.Ticket
	backfills   map[fsm.Key]*pb.BackfillRequest

	// Every ID that there has been, in order, for clients to pick from.
	roomIDs, instanceIDs []string
}

func newState() state {
	return state{
		versions: map[fsm.Key]uint64{}, players: map[string]*pb.Player{}, rooms: map[string]*pb.Room{},
		instances: map[string]*pb.Instance{}, matches: map[string]*pb.Match{}, fleets: map[string]*pb.Fleet{},
		hosts: map[string]*pb.Host{}, duties: map[string]*pb.Duties{}, settings: map[fsm.Key]*pb.Settings{},
		hosted: map[string][]string{}, wanted: map[fsm.Key]*pb.WantedBuilds{},
		events: map[string]*pb.Event{}, eventIndex: map[fsm.Key]*pb.IndexEntry{},
		permitsOut: map[fsm.Key]*pb.RoomPermits{}, stocks: map[fsm.Key]*pb.PermitStock{},
		roomPermits: map[string]*pb.Nothing{}, permits: map[string]*pb.Permit{}, waiting: map[fsm.Key]*pb.Claim{},
		index: map[fsm.Key]*pb.IndexEntry{}, undelivered: map[fsm.Key]*pb.IndexEntry{}, files: map[fsm.Key]*pb.FileEntry{},
		queues: map[fsm.Key]*pb.Queue{}, tickets: map[fsm.Key]*pb.Ticket{}, backfills: map[fsm.Key]*pb.BackfillRequest{},
	}
}

// A change is one row before and after an entry. Either may be a nil pointer.
type change struct {
	row     fsm.Row
	was, is fsm.Message
}

// table returns the first two bytes of a key: its kind, and its table within that.
func table(k fsm.Key) string { return string(k[:2]) }

// engineRow reports whether a row is the engine's own, which the checkers do not follow.
func engineRow(k fsm.Key) bool { return k[1] >= '0' && k[1] <= '9' }

// absorb records a row's new value.
func (s *state) absorb(row fsm.Row, whole func() fsm.Message) change {
	k := row.Key
	if s.versions[k] = row.Version; !row.Exists() {
		delete(s.versions, k)
	}
	switch table(k) {
	case "p/":
		return trackEntity(s.players, row, whole)
	case "r/":
		return trackEntity(s.rooms, row, whole)
	case "i/":
		return trackEntity(s.instances, row, whole)
	case "m/":
		return trackEntity(s.matches, row, whole)
	case "F/":
		return trackEntity(s.fleets, row, whole)
	case "H/":
		return trackEntity(s.hosts, row, whole)
	case "Hd":
		return track(s.duties, k.ID(), row)
	case "Hi":
		others := slices.DeleteFunc(slices.Clone(s.hosted[k.ID()]), func(id string) bool { return id == k.Name() })
		if s.hosted[k.ID()] = others; row.Exists() {
			s.hosted[k.ID()] = append(others, k.Name())
		}
	case "1/":
		return track(s.settings, k, row)
	case "W/":
		return track(s.wanted, k, row)
	case "P/":
		return track(s.permitsOut, k, row)
	case "7/":
		return track(s.stocks, k, row)
	case "Pt":
		return track(s.roomPermits, k.Name(), row)
	case "Fp":
		return track(s.permits, k.Name(), row)
	case "Fl":
		return track(s.waiting, k, row)
	case "Q/", "q/":
		return track(s.queues, k, row)
	case "Qt", "qt":
		return track(s.tickets, k, row)
	case "Qo", "Qf", "qo", "qf":
		return track(s.backfills, k, row)
	case "2a":
		return track(s.index, k, row)
	case "e/":
		return track(s.events, k.ID(), row)
	case "2v":
		return track(s.eventIndex, k, row)
	case "2u":
		return track(s.undelivered, k, row)
	case "3f":
		return track(s.files, k, row)
	}
	return change{row: row}
}

func track[K comparable, T any, P fsm.Ptr[T]](rows map[K]P, id K, row fsm.Row) change {
	was := rows[id]
	if delete(rows, id); row.Exists() {
		rows[id] = decode[T, P](row.Data)
	}
	return change{row, was, rows[id]}
}

func trackEntity[P fsm.Message](entities map[string]P, row fsm.Row, whole func() fsm.Message) change {
	id := row.Key.ID()
	was := entities[id]
	if delete(entities, id); row.Exists() {
		entities[id] = whole().(P)
	}
	return change{row, was, entities[id]}
}

// instancesOn returns those that count against a host, in either format.
func (s *state) instancesOn(host string) []string {
	return slices.Concat(s.duties[host].GetInstanceIds(), s.hosted[host])
}

// room returns the room with this ID, or nil.
func (s *state) room(id string) *pb.Room {
	if r := s.rooms[key.CodeOf(id)]; r.GetId() == id {
		return r
	}
	return nil
}

// owed returns the matches that the match indexes list for the webhook.
func (s *state) owed() (ids []string) {
	for _, e := range s.undelivered {
		if e.MatchId != "" {
			ids = append(ids, e.MatchId)
		}
	}
	slices.Sort(ids)
	return ids
}

func memberOf(r *pb.Room, player string) *pb.Member {
	for _, m := range r.GetMembers() {
		if m.PlayerId == player {
			return m
		}
	}
	return nil
}

func seatOf(i *pb.Instance, player string) *pb.Seat {
	for _, s := range i.GetSeats() {
		if s.PlayerId == player {
			return s
		}
	}
	return nil
}

func liveSeats(i *pb.Instance) (n int32) {
	for _, s := range i.GetSeats() {
		if s.State != seatGone {
			n++
		}
	}
	return n
}

func isOpen(r *pb.Room) bool      { return r != nil && r.State != roomClosed }
func isUp(i *pb.Instance) bool    { return i != nil && i.State != closed }
func playing(i *pb.Instance) bool { return i.GetPlay() != nil && !i.Play.Finished }

// weigh adds n times a row's value to the shard's recount. Where the rules keep
// a counter, this counts the rows that it stands for.
func (g *shard) weigh(k fsm.Key, value fsm.Message, n int) {
	add := func(counts bool, name string, labels ...string) {
		if !counts {
			return
		}
		gauge := fsm.Gauge{Name: name}
		copy(gauge.Labels[:], labels)
		if g.gauges[gauge] += n; g.gauges[gauge] == 0 {
			delete(g.gauges, gauge)
		}
	}
	switch v := value.(type) {
	case *pb.Player:
		add(v.GetEpoch() != 0, telemetry.GaugeSessions)
	case *pb.Room:
		add(isOpen(v), telemetry.GaugeRooms, display.Name(v.GetState()))
	case *pb.Instance:
		add(isUp(v), telemetry.GaugeInstances, v.GetBuild().GetSettings().GetName(), display.Name(v.GetState()))
		add(isUp(v) && v.Port != 0, telemetry.GaugePorts)
		for _, s := range v.GetSeats() {
			add(s.State != seatGone, telemetry.GaugeSeats, display.Name(s.State))
		}
	case *pb.Match:
		add(v != nil, telemetry.GaugeMatches, display.Name(v.GetPhase()))
	case *pb.Host:
		add(v != nil, telemetry.GaugeHosts, display.Name(v.GetState()))
		add(v.GetState() == hostOnline && v.Trouble != "", telemetry.GaugeTroubledHosts)
		add(v.GetNotice().GetDeadline() != 0, telemetry.GaugeHostsOnNotice)
	case *pb.Fleet:
		weighRollout(k.ID(), v, func(times uint64, name string, labels ...string) {
			for range times {
				add(true, name, labels...)
			}
		})
	case *pb.Nothing:
		add(v != nil, telemetry.GaugeRoomPermits)
	case *pb.PermitStock:
		for range counted(v) {
			add(true, telemetry.GaugeRoomPermits)
		}
	case *pb.Permit:
		add(v != nil, telemetry.GaugeInstancePermits, k.ID())
	case *pb.Claim:
		add(v != nil, telemetry.GaugeWaiting, k.ID())
	case *pb.Ticket:
		for range v.GetPlayerIds() {
			add(true, telemetry.GaugeQueuePlayers, key.ModeOf(k))
		}
	case *pb.Queue:
		for range v.GetPlayers() {
			add(v.NoMatcher, telemetry.GaugeWithoutMatcher, key.ModeOf(k))
		}
	case *pb.BackfillRequest:
		add(v != nil && k[1] == byte(key.BackfillRequests), telemetry.GaugeBackfillRequests, key.ModeOf(k))
	case *pb.IndexEntry:
		add(v != nil && table(k) == "2u", telemetry.GaugeUndelivered)
	case *pb.FileEntry:
		n *= int(v.GetBytes())
		add(v != nil, telemetry.GaugeFileBytes)
	}
}

// audit compares the checkers' view with a full scan. The view follows the
// changes that the engine announces, as watches do, so this also tests those.
func (g *shard) audit(v *fsm.View) {
	rows := 0
	for row := range v.All {
		if engineRow(row.Key) {
			continue
		}
		if rows++; g.state.versions[row.Key] != row.Version {
			g.fail(checkWatches, "%s changed, and the engine did not say so", row.Key)
		}
	}
	for k := range g.state.versions {
		if g.shardOf(k) == g {
			rows--
		}
	}
	g.require(rows == 0, checkWatches, "shard %d deleted a row, and the engine did not say so", g.id)
}
