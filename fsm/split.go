package fsm

import (
	"slices"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A split doubles the data shards. Each shard takes the new layout by one entry of its own
// log, in no particular order, and a data shard's entry forks its machine: the child gets
// its half of the rows, and the same clock, counter and stored answers. Nothing waits, and
// nothing is left to do afterwards. split_links.go says what becomes of messages.

// splitFormat is the first in which a shard can split.
const splitFormat = 2

// LayoutKey returns the key of the row that holds a shard's layout, once it has split.
func LayoutKey(g Shard) Key { return engineTag.In(g).subRow(layoutTable, "") }

// Layout returns the layout that the shard has reached.
func (m *Machine) Layout() Layout { return m.layout }

// Shard returns the shard of which this is a replica.
func (m *Machine) Shard() Shard { return m.shard }

// Holds reports whether k belongs in this shard. If not, its row's absence means nothing.
func (m *Machine) Holds(k Key) bool { return m.layout.ShardOf(k) == m.shard }

// OnSplit has each entity of a kind take a step when its shard has taken a new layout, which
// [Tx.Layout] then returns. It suits kinds with few entities, as one entry steps them all.
//
// A kind that every shard has needs it. The child's entity begins as a copy of the parent's,
// with its sub-rows, and each then keeps what is its own.
func OnSplit[S any](e Entity[S], step func(tx *Tx, s *S, child bool)) {
	e.rules.kinds[e.tag].split = func(tx *Tx, state Message, child bool) { step(tx, any(state).(*S), child) }
}

// Follow has a split divide a table of a shard's own entity, and not copy it: each sub-row
// goes to the half that has the entity which it is about.
func Follow[S, T any, P Ptr[T]](e Entity[S], t Table[T, P], about func(P) Key) {
	kind := e.rules.kinds[e.tag]
	kind.followers = append(kind.followers, follower{byte(t), func(m *Machine) func(_, data []byte) bool {
		decode := lender[T, P]()
		return func(_, data []byte) bool { return !m.Holds(about(decode(data))) }
	}})
}

type follower struct {
	table byte
	// leaves returns a test of whether a row is no longer the machine's.
	leaves func(*Machine) func(key, data []byte) bool
}

// ToBothHalves returns a shard's own entity, whose handlers are for messages that every
// shard must get. One that is on its way when the shard splits goes to the child too,
// without its call. Any other message to such an entity goes only to the parent.
func (e Entity[S]) ToBothHalves() Entity[S] {
	e.toBothHalves = true
	return e
}

func (m *Machine) stampLayout(e *pb.Entry) {
	wanted := e.Shards
	for _, d := range e.Deliveries {
		wanted = max(wanted, d.Shards)
	}
	if e.Shards = 0; int(wanted) > m.layout.Shards {
		e.Shards, e.Format = uint32(m.layout.Split().Shards), max(e.Format, splitFormat)
	}
}

func (m *Machine) useLayout(l Layout) {
	m.layout = l
	m.outgoing, m.barriers = make([][]*pb.Envelope, l.Shards+1), make([][]*pb.Envelope, l.Shards+1)
	m.canWait = make([]canWait, l.Shards+1)
}

func (m *Machine) saveLayout(l Layout) {
	m.put(LayoutKey(m.shard), &pb.ActiveLayout{Shards: uint32(l.Shards)})
	m.effects.Changed = append(m.effects.Changed, LayoutKey(m.shard))
	m.loadLayout()
}

func (m *Machine) loadLayout() {
	row := m.get(LayoutKey(m.shard))
	if m.hasSplit = row.Exists(); m.hasSplit {
		m.useLayout(Layout{Shards: int(mustDecode[pb.ActiveLayout](row.Data).Shards)})
	}
}

// split takes the next layout.
func (m *Machine) split() {
	m.drain()
	m.sealOutgoing()
	old := m.layout
	m.saveLayout(old.Split())
	m.divideOutboxes(old)
	m.effects.Split = true
	if m.shard != Control {
		child := m.fork(old.Child(m.shard))
		child.settle(true)
		child.sealOutgoing()
		m.effects.Events = append(m.effects.Events, child.effects.Events...)
		m.effects.Child = child
	}
	m.settle(false)
}

// fork returns a new shard with the rows that are no longer this one's.
func (m *Machine) fork(g Shard) *Machine {
	child := New(m.rules, m.founded, g)
	child.now, child.wall, child.counter, child.entries = m.now, m.wall, m.counter, m.entries
	child.answers = m.answers.clone() // They are stored under hashes, which do not tell whose they are.

	layout := m.layout
	m.handOverCounts(&child.gauges, func(finest Shard) bool { return layout.Ancestor(finest) == g })
	clear(m.shared)
	for _, tag := range m.rules.Tags() {
		if x := m.indexes.byTag[tag]; x != nil {
			x.handOver(child.indexes.byTag[tag], func(k Key) bool { return layout.ShardOf(k) == g })
		}
		if tag.isPerShard() && m.rules.kinds[tag].split != nil {
			m.copyOwnEntity(tag, child)
		}
	}
	// These come after the shard's own entities, as the child takes leaves only in order.
	m.takeOut("a", "z"+separator, func(k, _ []byte) bool { return layout.ShardOf(Key(k)) == g }, child.extend)

	for _, k := range []Key{LayoutKey(m.shard), FormatKey(m.shard), m.defaultsKey, m.retentionKey()} {
		child.inherit(m.get(k))
	}
	child.loadLayout()
	child.loadFormat()
	child.inheritLinks(m)
	return child
}

// copyOwnEntity gives a child its entity of a kind that every shard has. Calls and locks stay.
func (m *Machine) copyOwnEntity(tag Tag, child *Machine) {
	child.inherit(m.get(tag.In(m.shard)))
	followers := m.rules.kinds[tag].followers
	for table := byte('A'); table <= 'z'; table++ {
		prefix := tag.table(table)
		if i := slices.IndexFunc(followers, func(f follower) bool { return f.table == table }); i >= 0 {
			m.takeOut(prefix, prefix+separator, followers[i].leaves(m), func(l *leaf) {
				l.rename(tag.In(child.shard))
				child.extend(l)
			})
			continue
		}
		for r := range m.scan(prefix, "") {
			child.inherit(r)
		}
	}
}

// inherit stores a row of the parent's own as this shard's. It keeps its version, by
// which a migration knows it.
func (m *Machine) inherit(r Row) {
	if !r.Exists() {
		return
	}
	r.Key = r.Key.in(m.shard)
	m.set(r)
	if err := m.deriveFrom(r); err != nil {
		m.fault(r.Key, err)
	}
}

// settle runs the steps of [OnSplit]. Their messages follow, so none meets an entity that is yet to take its own.
func (m *Machine) settle(child bool) {
	for _, tag := range m.rules.Tags() {
		step := m.rules.kinds[tag].split
		if step == nil {
			continue
		}
		for r := m.firstAfter(tag.Prefix(), ""); r.Exists(); r = m.firstAfter(tag.Prefix(), r.Key) {
			if _, err := m.step(m.current(r.Key), nil, func(tx *Tx, state Message) error {
				step(tx, state, child)
				return nil
			}); err != nil {
				m.fault(r.Key, err)
			}
		}
	}
	m.drain()
}
