package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/early"
)

// mostShards keeps a run quick.
const mostShards = 8

// withSplits has one seed in three split. They are dealt out as themes are, and meet them all.
func withSplits(m mix, seed uint64) mix {
	if seed%3 == 0 {
		m.splits = 1 + int(seed/3%2)
	}
	return m
}

// planSplits decides each split at some time in the run, or as soon after as the membership would allow.
func (w *world) planSplits() {
	for range w.mix.splits {
		var decide func()
		decide = func() {
			switch {
			case w.calm || 2*w.layout.Shards > mostShards:
			case w.splitting() || w.shards[fsm.Control].machine().Format() == 1:
				w.after(20*ms, decide)
			default:
				w.decideSplit()
			}
		}
		w.after(w.between(time.Second, w.mix.busyFor-w.now), decide)
	}
}

func (w *world) splitting() bool {
	return slices.ContainsFunc(w.shards, func(g *shard) bool { return g.machine().Layout() != w.layout })
}

func (w *world) decideSplit() {
	if w.layout.Shards == w.mix.shards {
		w.reach("split once")
	} else {
		w.reach("split again")
	}
	w.layout = w.layout.Split()
	w.note("the cluster is to have %d data shards", w.layout.Shards)
	for _, g := range w.shards {
		w.after(w.between(0, pick(w, 10*ms, time.Second)), func() { g.learnMidDelivery(g.layout, g.now+time.Second) })
	}
}

// learnMidDelivery waits for the shard to have messages in flight, which is the worst moment.
func (g *shard) learnMidDelivery(l fsm.Layout, limit time.Duration) {
	if g.now > limit || slices.ContainsFunc(g.senders, (*sender).busy) {
		g.learn(l)
	} else {
		g.after(max(g.mix.latency/4, ms), func() { g.learnMidDelivery(l, limit) })
	}
}

func (c *sender) busy() bool { return c.received != c.sealed }

func (g *shard) learn(l fsm.Layout) {
	if l.Shards > g.knows.Shards {
		g.knows = l
		g.wakeIn(0)
	}
}

// split follows an entry that gave the shard a new layout, before that entry is checked.
func (g *shard) split(p *proposal, effects *fsm.Effects) {
	layout := g.machine().Layout()
	g.note("shard %d takes the layout of %d", g.id, layout.Shards)
	if g.knows != layout && len(p.entry.Deliveries) > 0 {
		g.reach("split by_delivery")
	}
	for _, c := range g.senders[1:] {
		if c.busy() {
			g.reach("split with_messages")
		}
		g.senders = append(g.senders, &sender{from: g, to: c.to + fsm.Shard(layout.Shards/2), sealed: c.sealed, received: c.received})
	}
	if effects.Child == nil {
		return
	}
	child := g.addShard(effects.Child.Shard(), layout)
	child.leader.Machine, child.parent, child.bornAfter = effects.Child, g, effects.Child.Position().Entries
	child.clock, child.stored, child.hadWebhook, child.webhookLapsed = g.clock, slices.Clone(g.stored), g.hadWebhook, g.webhookLapsed
	child.early = early.Inherit(child.machine())
	child.checkFork()
	child.start()
	// The entries of its own indexes have left without a word.
	effects.Changed = append(effects.Changed, slices.DeleteFunc(g.keysInState(), func(k fsm.Key) bool { return k.Tag() > '9' })...)
}

// start gives a child its followers, each from a follower of the parent or by a snapshot, and has it lead.
func (g *shard) start() {
	parent := g.parent
	followers := slices.DeleteFunc(slices.Clone(parent.replicas), func(r *replica) bool { return r == parent.leader })
	for i, r := range g.replicas[1:] {
		if g.chance(0.7) {
			r.Machine = parent.replay(followers[i])
			g.reach("split replayed")
		} else {
			g.restore(r, g.machine().Freeze())
			g.reach("split by_snapshot")
		}
	}
	for _, c := range g.senders {
		c.countSealed()
		g.after(0, c.carry)
	}
	if g.fault(0.2) {
		g.elect()
	} else {
		g.wakeIn(0)
	}
}

// keysInState returns, in order, the keys of the shard's rows as the checkers last saw them.
func (g *shard) keysInState() []fsm.Key {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.state.versions)), func(k fsm.Key) bool { return g.shardOf(k) != g })
}

// checkFork follows a child's rows from its parent, and divides the recount of the gauges.
func (g *shard) checkFork() {
	m, parent := g.machine(), g.parent
	var keys []fsm.Key
	for row := range m.Freeze().Scan("", "") {
		g.require(m.Holds(row.Key) && !parent.machine().Get(row.Key).Exists(), checkSplits, "%s is in the wrong half of shard %d", row.Key, parent.id)
		if !engineRow(row.Key) {
			keys = append(keys, row.Key)
		}
	}
	g.gauges = parent.gauges
	changes := g.absorb(append(g.keysInState(), keys...)) // Only a step of fsm.OnSplit, or a loss, shows here.
	g.gauges = map[fsm.Gauge]int{}
	for _, k := range keys {
		row := m.Get(k)
		moved := g.state.absorb(row, func() fsm.Message { return g.whole(row) })
		parent.weigh(k, moved.is, -1)
		g.weigh(k, moved.is, +1)
		g.checkIndex(moved)
	}
	g.checkChanges(changes)
	g.checkGauges(g.leader)
}

// dropMoved forgets the calls that reached a shard after their origins had left it. Their callers try again.
func (g *shard) dropMoved(p *proposal, moved []*pb.Call) {
	calls := len(p.calls)
	p.calls = slices.DeleteFunc(p.calls, func(c *call) bool { return g.shardOf(c.origin()) != g })
	g.require(len(moved) == calls-len(p.calls), checkSplits, "shard %d sent on %d calls, and %d have moved", g.id, len(moved), calls-len(p.calls))
	if len(moved) > 0 {
		g.reach("split moved_a_call")
	}
}
