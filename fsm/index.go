package fsm

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"
)

// An index finds one kind's entities in a shard by their terms. Like the gauges it is
// derived from the rows: it is neither stored nor hashed, and a restore rebuilds it.
//
// Each entity has a bit, and each term a sparse bitmap of the entities that have it. So a
// step flips a bit for each term that it changes, and terms are combined 64 entities at
// a time, however common each is. Which bit an entity has can differ between replicas,
// and has no effect.
type index struct {
	postings postings
	bits     btree.Map[Key, uint32]
	holders  []holder // by bit
	free     []uint32
	measures map[measured]int64
}

// A measured names one entity's value of a [Measure].
type measured struct {
	field uint64
	bit   uint32
}

// A holder keeps its bit for as long as it has terms.
type holder struct {
	key   Key
	terms int
}

// exists is the term that every entity has.
var exists Term

func compareTerms(a, b Term) int {
	if a.field != b.field {
		return cmp.Compare(a.field, b.field)
	}
	return cmp.Compare(a.value, b.value)
}

func newIndex() *index { return &index{measures: map[measured]int64{}, postings: newPostings()} }

// IndexNames lets the entities of a kind that has a [Kind.Index] be found by the names
// of their sub-rows in a table, with [Table.Has].
func IndexNames[S, T any, P Ptr[T]](e Entity[S], t Table[T, P]) {
	kind := e.rules.kinds[e.tag]
	kind.indexedTables = append(kind.indexedTables, byte(t))
}

// change replaces some of an entity's terms, which it may reorder.
func (x *index) change(k Key, before, after []Term) {
	if slices.Equal(before, after) {
		return
	}
	slices.SortStableFunc(before, compareTerms)
	slices.SortStableFunc(after, compareTerms)
	bit := x.bitOf(k)
	for _, t := range before {
		if _, kept := slices.BinarySearchFunc(after, t, compareTerms); !kept {
			x.set(t, bit, false)
		}
	}
	for _, t := range after {
		if _, had := slices.BinarySearchFunc(before, t, compareTerms); !had {
			x.set(t, bit, true)
		}
	}
	if x.holders[bit].terms == 0 {
		x.bits.Delete(k)
		x.holders[bit], x.free = holder{}, append(x.free, bit)
	}
}

func (x *index) bitOf(k Key) uint32 {
	bit, ok := x.bits.Get(k)
	if ok {
		return bit
	}
	if last := len(x.free) - 1; last >= 0 {
		bit, x.free = x.free[last], x.free[:last]
	} else {
		bit, x.holders = uint32(len(x.holders)), append(x.holders, holder{})
	}
	x.bits.Set(k, bit)
	x.holders[bit].key = k
	return bit
}

func (x *index) set(t Term, bit uint32, on bool) {
	switch {
	case !x.postings.set(t, bit, on):
	case on:
		if x.holders[bit].terms++; isMeasure(t.field) {
			x.measures[measured{t.field, bit}] = t.value
		}
	default:
		if x.holders[bit].terms--; isMeasure(t.field) {
			delete(x.measures, measured{t.field, bit})
		}
	}
}

// handOver moves some entities to an index that is empty. They keep their bits.
func (x *index) handOver(to *index, moves func(Key) bool) {
	moving := make(bitmap, len(x.holders)/64+1)
	to.holders = make([]holder, len(x.holders))
	for bit, h := range x.holders {
		if h.terms > 0 && moves(h.key) {
			moving[bit/64] |= 1 << (bit % 64)
			to.holders[bit], x.holders[bit] = h, holder{}
		}
	}
	var staying btree.Map[Key, uint32]
	for k, bit := range x.bits.Scan {
		if moving.has(bit) {
			to.bits.Load(k, bit)
		} else {
			staying.Load(k, bit)
		}
	}
	x.bits = staying
	x.postings.handOver(to.postings, moving)
	for m, value := range x.measures {
		if moving.has(m.bit) {
			to.measures[m] = value
			delete(x.measures, m)
		}
	}
	to.findFree()
	x.findFree()
}

func (x *index) findFree() {
	x.free = x.free[:0]
	for bit, h := range slices.Backward(x.holders) {
		if h.terms == 0 {
			x.free = append(x.free, uint32(bit))
		}
	}
}

// A termList collects an entity's terms. It is reused, as every step needs two.
type termList struct {
	terms []Term
	add   func(Term)
}

// of replaces the list with an entity's terms.
func (l *termList) of(k *kind, state Message) []Term {
	if l.terms = l.terms[:0]; k.index == nil {
		return nil
	}
	if l.add == nil {
		l.add = func(t Term) { l.terms = append(l.terms, t) }
	}
	l.add(exists)
	k.index(state, l.add)
	return l.terms
}

// indexes has a machine's index of each kind.
type indexes struct {
	byTag map[Tag]*index
	// before and after are the stepping entity's terms.
	before, after *termList
}

func newIndexes(rules *Rules) indexes {
	all := indexes{map[Tag]*index{}, new(termList), new(termList)}
	for _, tag := range rules.Tags() {
		if rules.kinds[tag].index != nil {
			all.byTag[tag] = newIndex()
		}
	}
	return all
}

// reindex follows a step that has been kept.
func (m *Machine) reindex(tx *Tx) {
	x := m.indexes.byTag[tx.key.Tag()]
	if x == nil {
		return
	}
	x.change(tx.key, tx.termsBefore, tx.termsAfter)
	for _, u := range tx.undo {
		if u.changed {
			m.indexName(x, u.old.Key)
		}
	}
}

// indexName records whether a sub-row is there, if its table is indexed.
func (m *Machine) indexName(x *index, k Key) {
	if !slices.Contains(m.rules.kinds[k.Tag()].indexedTables, k[1]) {
		return
	}
	if term := []Term{subRowTerm(k[1], k.Name())}; m.get(k).Exists() {
		x.change(k.Owner(), nil, term)
	} else {
		x.change(k.Owner(), term, nil)
	}
}
