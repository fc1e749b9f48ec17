package fsm

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// store holds a shard's rows, and keeps their hash and the index of their
// deadlines in step. How rows fall into leaves can differ between replicas, and has
// no effect.
//
// A frozen copy shares the tree and its leaves. So a leaf is changed in place only
// if it is newer than the last freeze, and is otherwise replaced.
type store struct {
	tree
	// deadlines has each leaf under its low key, no later than its soonest row.
	deadlines *btree.BTreeG[deadline]
	rows      int
	sum       uint64
	freezes   uint64
}

// A tree has leaves by their low keys. The first is never removed, and its key is empty.
type tree struct{ leaves *btree.Map[Key, *leaf] }

type deadline struct {
	at  Time
	key Key
}

func earlier(a, b deadline) bool { return a.at < b.at || a.at == b.at && a.key < b.key }

func newStore() store {
	s := store{tree: tree{new(btree.Map[Key, *leaf])}, deadlines: btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true})}
	s.leaves.Set("", &leaf{})
	return s
}

func (t tree) leafOf(k Key) (found *leaf) {
	t.leaves.Descend(k, func(_ Key, l *leaf) bool {
		found = l
		return false
	})
	return found
}

// get returns the row at k, which may be absent.
func (t tree) get(k Key) Row {
	l := t.leafOf(k)
	if i, found := l.find(k); found {
		return l.row(i, k)
	}
	return Row{Key: k}
}

// scan yields the rows whose keys have the prefix and sort after `after`.
func (t tree) scan(prefix, after Key) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		from := max(prefix, after)
		t.leaves.Ascend(t.leafOf(from).low, func(_ Key, l *leaf) bool {
			for i, _ := l.find(from); i < len(l.slots); i++ {
				k := Key(l.key(i))
				if !strings.HasPrefix(string(k), string(prefix)) || k != after && !yield(l.row(i, k)) {
					return false
				}
			}
			return true
		})
	}
}

// firstAfter returns the first row that scan would yield, which may be absent.
func (t tree) firstAfter(prefix, after Key) Row {
	for r := range t.scan(prefix, after) {
		return r
	}
	return Row{}
}

// lastBefore returns the row that precedes a key, or none if that lacks the prefix.
func (t tree) lastBefore(prefix, before Key) (last Row) {
	t.leaves.Descend(t.leafOf(before).low, func(_ Key, l *leaf) bool {
		i, _ := l.find(before)
		if i > 0 && strings.HasPrefix(string(l.key(i-1)), string(prefix)) {
			last = l.row(i-1, Key(l.key(i-1)))
		}
		return i == 0
	})
	return last
}

// set stores a row, or deletes it if it does not exist, and returns the old one.
func (s *store) set(r Row) Row {
	l, old := s.leafOf(r.Key), Row{Key: r.Key}
	i, found := l.find(r.Key)
	if found {
		old = l.row(i, r.Key)
		s.rows, s.sum = s.rows-1, s.sum-l.slots[i].hash
	}
	switch {
	case r.Exists():
		l = s.writable(l)
		l.put(i, &r, &old)
		s.rows, s.sum = s.rows+1, s.sum+l.slots[i].hash
		s.grown(l, old.Deadline(), r.Deadline())
	case found:
		l = s.writable(l)
		l.delete(i, r.Key)
		s.shrunk(l, old.Deadline())
	}
	return old
}

func (s *store) remove(k Key) { s.set(Row{Key: k}) }

func (s *store) writable(l *leaf) *leaf {
	if l.freezes != s.freezes {
		l = l.clone()
		l.freezes = s.freezes
		s.leaves.Set(l.low, l)
	}
	return l
}

// grown follows the writing of a row whose deadline went from was to due.
func (s *store) grown(l *leaf, was, due Time) {
	switch {
	case len(l.slots) > leafRows:
		upper := l.split()
		s.leaves.Set(upper.low, upper)
		s.refile(upper)
		s.refile(l)
	case was != 0 && due == 0: // Or an idle shard would write entries until then.
		s.refile(l)
	default:
		s.file(l, Earliest(l.filed, due))
	}
}

// shrunk follows the deletion of a row with this deadline.
func (s *store) shrunk(l *leaf, due Time) {
	if due != 0 || len(l.slots) == 0 {
		s.refile(l)
	}
	if len(l.slots) == 0 && l.low != "" {
		s.leaves.Delete(l.low)
	}
}

func (s *store) refile(l *leaf) {
	at, _ := l.soonest()
	s.file(l, at)
}

// file needs no writable leaf, as no frozen copy reads filed.
func (s *store) file(l *leaf, at Time) {
	if at == l.filed {
		return
	}
	s.deadlines.Delete(deadline{l.filed, l.low})
	if l.filed = at; at != 0 {
		s.deadlines.Set(deadline{at, l.low})
	}
}

// firstDeadline returns the earliest deadline that is no later than limit.
func (s *store) firstDeadline(limit Time) (deadline, bool) {
	for {
		first, ok := s.deadlines.Min()
		if !ok || first.at > limit {
			return deadline{}, false
		}
		l := s.leafOf(first.key)
		at, row := l.soonest()
		if at == first.at {
			return deadline{at, Key(l.key(row))}, true
		}
		s.file(l, at)
	}
}

func (s *store) freeze() tree {
	s.freezes++
	return tree{s.leaves.Copy()}
}

// leavesOf returns the leaves that can have keys from one up to another.
func (t tree) leavesOf(from, end Key) (leaves []*leaf) {
	t.leaves.Ascend(t.leafOf(from).low, func(low Key, l *leaf) bool {
		if low < end {
			leaves = append(leaves, l)
		}
		return low < end
	})
	return leaves
}

// takeOut removes some of the rows from one key up to another, and gives them to take in order,
// a leaf at a time. It copies none of their bytes.
func (s *store) takeOut(from, end Key, moves func(key, data []byte) bool, take func(*leaf)) {
	within := func(key, data []byte) bool { return Key(key) >= from && Key(key) < end && moves(key, data) }
	leaves := s.leavesOf(from, end)
	for i, l := range leaves {
		test := moves
		if i == 0 || i == len(leaves)-1 { // Only these can have other keys.
			test = within
		}
		l = s.writable(l)
		moved := l.takeOut(test)
		if len(moved.slots) == 0 {
			continue
		}
		s.rows, s.sum = s.rows-len(moved.slots), s.sum-moved.sum()
		s.shrunk(l, l.filed)
		take(moved)
	}
}

// extend adds a leaf whose rows sort after all that the store has.
func (s *store) extend(l *leaf) {
	l.low, l.freezes = Key(l.key(0)), s.freezes
	s.rows, s.sum = s.rows+len(l.slots), s.sum+l.sum()
	s.leaves.Load(l.low, l)
	s.refile(l)
}
