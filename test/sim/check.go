package sim

import (
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

// The checkers, which the package's documentation describes.
const (
	checkCaps       = "G1/caps"
	checkSessions   = "G2/sessions"
	checkOneRoom    = "G2/one-room"
	checkKicks      = "G2/kicks"
	checkDeadlines  = "G3/deadlines"
	checkReferences = "G3/references"
	checkDrain      = "G3/drain"
	checkClock      = "G4/clock"
	checkLeases     = "G4/leases"
	checkRetries    = "G5/retries"
	checkReads      = "G5/reads"
	checkBudgets    = "G5/budgets"
	checkAnswered   = "G5/answered"
	checkOneMatch   = "G6/one-match"
	checkTickets    = "G6/tickets"
	checkSurvival   = "G7/survival"
	checkOutcomes   = "G8/outcomes"
	checkReplicas   = "G9/replicas"
	checkQueues     = "queues"
	checkEntries    = "entries"
	checkHosts      = "hosts"
	checkRegions    = "regions"
	checkPools      = "pools"
	checkPushes     = "pushes"
	checkGauges     = "gauges"
	checkIndexes    = "indexes"
	checkLists      = "lists"
	checkWatches    = "watches"
	checkSplits     = "splits"
	checkNoFault    = "no-fault"
)

// history is what the checkers have seen happen, as opposed to what the rows say.
type history struct {
	ids         int
	sessions    map[string]*session   // by player
	hosts       map[string]*lease     // by host
	lines       map[string]bool       // that agents have written to servers' input
	creates     map[string]*creation  // by the room's name
	placements  map[string]*placement // by instance
	outcomes    map[string]*outcome   // by match
	closedRooms map[string]bool
	searches    map[attempt]*search
	matchOf     map[attempt]string
	entries     entries
	// early has the calls that were answered before their origins had heard.
	early []*call
	// unchecked is set if a row has changed since references were last checked.
	unchecked bool
}

func newHistory() history {
	return history{
		sessions: map[string]*session{}, hosts: map[string]*lease{}, creates: map[string]*creation{}, lines: map[string]bool{},
		placements: map[string]*placement{}, outcomes: map[string]*outcome{},
		closedRooms: map[string]bool{}, searches: map[attempt]*search{}, matchOf: map[attempt]string{}, entries: newEntries(),
	}
}

// check runs after every entry.
func (g *shard) check(p *proposal, effects fsm.Effects) {
	m := g.machine()
	if m.Now() != g.clock {
		g.fail(checkClock, "shard %d: the log clock reads %d, and its entries add up to %d", g.id, m.Now(), g.clock)
	}
	g.watchWebhook()
	changes := g.absorb(effects.Changed)
	// Deadlines fire first in an entry, so one that a command leaves in the past
	// has until the next. It can be for the very time of one that has just fired.
	due := m.NextDeadline()
	setsIt := func(c change) bool { return c.row.Deadline() == due }
	if due != 0 && due <= g.clock && due == g.overdue && !slices.ContainsFunc(changes, setsIt) {
		g.fail(checkDeadlines, "shard %d: a deadline has passed and not fired", g.id)
	}
	g.overdue = due
	for _, e := range effects.Events {
		g.checkEvent(e)
	}
	for _, c := range p.calls {
		if !slices.ContainsFunc(effects.Answers, func(a *pb.Answer) bool { return tooOld(a) && g.calls[fsm.CallID(a.Call)] == c }) {
			g.noteBegun(c)
		}
	}
	for i, r := range p.entry.Renewals {
		g.checkRenewal(r, effects.Renewed[i])
	}
	g.checkChanges(changes)
	for _, a := range effects.Answers {
		g.checkAnswer(a)
	}
	g.checkLeasesEnd()
	if len(changes) > 0 {
		g.checkGauges(g.leader)
		g.history.unchecked = true
	}
	if g.history.unchecked && g.quiet() {
		g.history.unchecked = false
		g.checkReferences()
	}
}

func (g *shard) checkChanges(changes []change) {
	for _, c := range changes {
		g.checkChange(c, changes)
		g.checkIndex(c)
		g.checkLists(c)
	}
}

// absorb follows an entry's changes. One to an item of a list is also one to its entity.
func (g *shard) absorb(changed []fsm.Key) (changes []change) {
	m, absorbed := g.machine(), map[fsm.Key]bool{}
	take := func(row fsm.Row) {
		absorbed[row.Key] = true
		c := g.state.absorb(row, func() fsm.Message { return g.whole(row) })
		g.weigh(row.Key, c.was, -1)
		g.weigh(row.Key, c.is, +1)
		changes = append(changes, c)
	}
	for _, k := range changed {
		row := m.Get(k)
		if engineRow(k) || row.Version == g.state.versions[k] {
			continue
		}
		take(row)
		if owner, attached := g.rules.AttachedTo(k); attached && !absorbed[owner] {
			take(m.Get(owner))
		}
	}
	return changes
}

// whole returns an entity with every item of its lists in hand.
func (g *shard) whole(entity fsm.Row) fsm.Message {
	state, err := g.rules.Whole(entity, g.machine().Attached(entity.Key))
	g.require(err == nil, checkReplicas, "%s is unreadable: %v", entity.Key, err)
	return state
}

func (g *shard) checkChange(c change, entry []change) {
	if c.row.Key[1] == '/' && c.row.Key.Tag() > '9' && c.is != nil {
		g.note("%s is now %v", c.row.Key, c.is)
	}
	switch is := c.is.(type) {
	case *pb.Player:
		g.checkPlayer(c.row, c.was.(*pb.Player), is)
	case *pb.Room:
		g.checkRoom(c.row, c.was.(*pb.Room), is)
	case *pb.Instance:
		g.checkInstance(c.row, c.was.(*pb.Instance), is)
	case *pb.Match:
		g.checkMatch(c.row, c.was.(*pb.Match), is)
	case *pb.Host:
		g.checkHost(c.row, c.was.(*pb.Host), is)
	case *pb.Event:
		g.checkRecordedEvent(c.was.(*pb.Event), is)
	case *pb.Ticket:
		g.checkPlaceKept(c.row.Key.Owner(), is)
	case *pb.Fleet:
		g.reachFleet(is)
		g.checkRollout(c.row.Key.ID(), c.was.(*pb.Fleet), is)
	case *pb.Permit:
		if is != nil && c.was.(*pb.Permit) == nil {
			g.checkPlacement(c.row.Key.ID(), is, entry)
		}
	case *pb.Settings:
		for _, l := range g.history.hosts {
			if g.id == fsm.Control {
				l.touched = g.clock // A new host_lost_timeout counts from now.
			}
		}
	}
}

func (g *shard) checkEvent(e fsm.Event) {
	switch e.Name {
	case fsm.EventCallExpired:
		g.fail(checkAnswered, "a call from %s was stranded until its deadline", fsm.Key(e.Attr("key")))
	case fsm.EventFault:
		g.fail(checkNoFault, "a rule failed at %s: %s", fsm.Key(e.Attr("key")), e.Attr("error"))
	case telemetry.EventHostChanged:
		if e.Attr("state") == display.Name(hostLost) {
			g.checkHostLost(e.Attr("host"))
		}
	case telemetry.EventRoomClosed:
		g.history.closedRooms[e.Attr("room")] = true
	case telemetry.EventMatchFinished:
		seen := g.outcomeOf(e.Attr("match"))
		seen.revisions, seen.announced = seen.revisions+1, g.clock
	}
	g.reach("event", e.Name)
}

func (g *shard) lobby() *pb.LobbySettings { return g.state.settings[key.Settings(g.id)].GetLobby() }
