package sim

import (
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/early"
)

// A shard stands in for one Raft group and its leader. Raft itself is taken on
// trust: there is one log, and every replica applies a prefix of it.
type shard struct {
	*world
	id       fsm.Shard
	replicas []*replica
	leader   *replica
	log      []committed
	// parent is nil unless a split made the shard, after bornAfter of the parent's entries.
	parent    *shard
	bornAfter uint64
	// knows is the latest layout of which the shard has heard.
	knows fsm.Layout

	term uint64
	// electing is set while there is no leader, and stalledUntil while it is stuck.
	electing     bool
	stalledUntil time.Duration
	waiting      proposal
	inFlight     *proposal
	proposedAt   time.Duration // zero before a term's first entry
	alarm        time.Duration // when the leader next looks for work, or zero
	senders      []*sender     // by destination
	early        *early.Answers

	// clock and gauges are the checkers' own versions of the machine's.
	clock  fsm.Time
	gauges map[fsm.Gauge]int
	// stored has the calls whose answers may still be kept.
	stored []*call
	// overdue is the earliest deadline as the last entry left it.
	overdue fsm.Time
	// The shard last had a webhook at hadWebhook, and had been without one for a
	// whole match_retention at webhookLapsed.
	hadWebhook, webhookLapsed fsm.Time
	// beats has the leases that the entry being checked has renewed.
	beats []*lease
}

// A proposal is an entry, and who waits for each of its parts.
type proposal struct {
	entry   *pb.Entry
	calls   []*call
	renewed []func(accepted bool)
	awaited []func()
	// urgent is set if a call waits for one of the entry's acknowledgements.
	urgent bool
}

func (w *world) addShard(id fsm.Shard, l fsm.Layout) *shard {
	g := &shard{world: w, id: id, term: 1, clock: 1, gauges: map[fsm.Gauge]int{}, waiting: proposal{entry: &pb.Entry{}}}
	for range w.mix.replicas {
		g.replicas = append(g.replicas, &replica{Machine: g.emptyMachine()})
	}
	g.leader = g.replicas[0]
	g.early = early.Inherit(g.machine())
	for _, to := range l.All() {
		g.senders = append(g.senders, &sender{from: g, to: to})
	}
	w.shards, w.byID[id] = append(w.shards, g), g
	return g
}

func (g *shard) machine() *fsm.Machine { return g.leader.Machine }

func (g *shard) emptyMachine() *fsm.Machine {
	return fsm.New(g.rules, fsm.Layout{Shards: g.mix.shards}, g.id)
}

// shardOf returns the shard that holds a key now. In a split, that is the parent until it forks.
func (w *world) shardOf(k fsm.Key) *shard {
	if g := w.byID[w.layout.ShardOf(k)]; g != nil {
		return g
	}
	return w.byID[fsm.Layout{Shards: w.layout.Shards / 2}.ShardOf(k)]
}

// serving reports whether a read or a watch would get through.
func (g *shard) serving() bool { return !g.electing && g.now >= g.stalledUntil }

// submit sends something to the leader, for its next entry.
func (g *shard) submit(add func(*proposal)) {
	g.transmit(func() {
		if !g.electing {
			add(&g.waiting)
			g.wakeIn(0)
		}
	})
}

// heartbeat renews a lease. The reply may never come.
func (w *world) heartbeat(k fsm.Key, epoch uint64, reply func(accepted bool)) {
	w.shardOf(k).submit(func(p *proposal) {
		p.entry.Renewals = append(p.entry.Renewals, &pb.Renewal{Key: []byte(k), Epoch: epoch})
		p.renewed = append(p.renewed, reply)
	})
}

// wakeIn has the leader propose after d, unless it is going to sooner.
func (g *shard) wakeIn(d time.Duration) {
	at := max(g.now+d, g.stalledUntil, 1)
	if g.inFlight != nil || g.alarm != 0 && g.alarm <= at {
		return
	}
	g.alarm = at
	g.after(at-g.now, func() {
		if g.alarm != at {
			return
		}
		if g.alarm = 0; g.serving() {
			g.propose()
		} else if !g.electing {
			g.wakeIn(0)
		}
	})
}

func (g *shard) propose() {
	p := g.waiting
	g.waiting, g.inFlight = proposal{entry: &pb.Entry{}}, &p
	g.stamp(p.entry)
	took := g.between(0, g.mix.commit)
	if g.fault(g.mix.slowDisk) {
		took = g.between(0, 1500*ms)
	}
	g.after(took, func() {
		if g.inFlight != &p {
			return
		}
		g.inFlight = nil
		g.publish(&p, g.commit(&p))
		g.planNextEntry()
	})
}

// stamp leaves Elapsed unclamped after a stall, and sets a wall clock that is
// different in each term and jumps about, since neither may matter.
func (g *shard) stamp(e *pb.Entry) {
	const epoch = 1_800_000_000 * time.Second
	skew := time.Duration(g.term*7%5) * time.Hour
	e.Term, e.Wall, e.Shards = g.term, int64(epoch+g.now-skew), uint32(g.knows.Shards)
	if g.mix.upgradeAt == 0 || g.id == fsm.Control && g.now >= g.mix.upgradeAt {
		e.Format = fsm.Format
	}
	if g.machine().Stamp(e); g.mix.upgradeAt != 0 && e.Format > g.machine().Format() {
		g.note("shard %d is to rise to format %d", g.id, e.Format)
		g.reach("format rose")
	}
	if g.proposedAt != 0 {
		e.Elapsed = int64(g.now - g.proposedAt)
	}
	g.proposedAt = g.now
}

func (g *shard) planNextEntry() {
	e, deadline := g.waiting.entry, g.machine().NextDeadline()
	switch {
	case g.waiting.urgent || g.knows.Shards > g.machine().Layout().Shards || len(g.waiting.calls)+len(e.Renewals)+len(e.Deliveries) > 0:
		g.wakeIn(0)
	case deadline != 0:
		g.wakeIn(min(max(time.Duration(deadline-g.clock), 10*ms), g.mix.tick))
	case len(e.Acks) > 0:
		g.wakeIn(g.mix.tick)
	}
}

// commit appends a proposal to the log in the current term, applies it at the
// leader and runs the checkers.
func (g *shard) commit(p *proposal) fsm.Effects {
	e := p.entry
	if e.Term == g.term {
		g.clock += min(e.Elapsed, int64(time.Second))
	}
	p.calls = slices.DeleteFunc(p.calls, func(c *call) bool { return g.shardOf(c.origin()) == g && c.abandonIfOld(g.clock, e.Format) })
	for _, c := range p.calls {
		e.Calls = append(e.Calls, c.attempt(e.Format))
	}
	effects := g.apply(g.leader, g.term, e)
	g.log = append(g.log, committed{g.term, e, g.machine().Position().Hash, len(effects.Answers), hashOf(effects.Child)})
	if effects.Split {
		g.split(p, &effects)
	}
	for _, to := range effects.Outboxes {
		g.senders[to].countSealed()
	}
	for _, d := range e.Deliveries {
		g.byID[fsm.Shard(d.From)].senders[g.id].received = g.machine().Received(fsm.Shard(d.From))
	}
	g.dropMoved(p, effects.Moved)
	g.check(p, effects)
	g.early.Settle(g.machine())
	g.checkReads()
	return effects
}

// publish tells everyone who was waiting on the leader.
func (g *shard) publish(p *proposal, effects fsm.Effects) {
	for i, reply := range p.renewed {
		if g.machine().Holds(fsm.Key(p.entry.Renewals[i].Key)) {
			reply(effects.Renewed[i])
		}
	}
	for _, reply := range p.awaited {
		reply()
	}
	g.answer(effects.Answers)
	for _, to := range effects.Outboxes {
		g.senders[to].carry()
	}
}

func (g *shard) answer(answers []*pb.Answer) {
	for _, a := range answers {
		if c := g.calls[fsm.CallID(a.Call)]; !c.done {
			g.transmit(func() { c.finish(a) })
		}
	}
}

// suffer inflicts one fault on the shard.
func (g *shard) suffer() {
	switch n := g.rng.IntN(10); {
	case g.electing:
	case n < 2:
		g.elect()
	case n < 4:
		g.electMidEntry(g.now + time.Second)
	case n < 5:
		g.stalledUntil = g.now + g.outage()
		g.note("shard %d stalls until %v", g.id, g.stalledUntil)
		g.reach("shard stalled")
	default:
		g.disturb(pick(g.world, g.replicas...))
	}
}

// outage is usually brief, and sometimes longer than any lease.
func (g *shard) outage() time.Duration {
	return g.between(10*ms, pick(g.world, 100*ms, 500*ms, 1000*ms, 6000*ms))
}

// electMidEntry waits for an entry to be in flight, which is the worst moment.
func (g *shard) electMidEntry(limit time.Duration) {
	switch {
	case g.electing || g.calm:
	case g.inFlight != nil || g.now > limit:
		g.elect()
	default:
		g.after(max(g.mix.commit/2, 5*ms), func() { g.electMidEntry(limit) })
	}
}

// elect deposes the leader. All that it held in memory is lost, and nobody hears
// what became of its last entry.
func (g *shard) elect() {
	last := g.inFlight
	g.electing, g.inFlight, g.alarm, g.proposedAt = true, nil, 0, 0
	g.waiting = proposal{entry: &pb.Entry{}}
	g.note("shard %d loses its leader", g.id)
	g.after(g.outage(), func() {
		g.leader = pick(g.world, g.replicas...)
		g.catchUp(g.leader)
		fate := "idle"
		if last != nil {
			fate = pick(g.world, "entry_lost", "entry_committed", "entry_slipped")
		}
		g.note("shard %d has a leader for term %d (%s)", g.id, g.term+1, fate)
		g.reach("election", fate)
		if fate == "entry_committed" {
			g.commit(last)
		}
		if g.term++; fate == "entry_slipped" {
			g.commit(last)
		}
		g.electing, g.stalledUntil, g.early = false, 0, early.Inherit(g.machine())
		g.checkReads()
		g.propose()
		for _, c := range g.senders {
			c.restart()
		}
	})
}
