package fsm

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// store holds a group's rows, and keeps their hash and the index of their
// deadlines in step. A stored *Row is never modified, only replaced, which is
// what lets a frozen copy share it.
type store struct {
	rows      *btree.Map[Key, *Row]
	deadlines *btree.BTreeG[deadline]
	sum       uint64
}

type deadline struct {
	at  Time
	key Key
}

func earlier(a, b deadline) bool { return a.at < b.at || a.at == b.at && a.key < b.key }

func newStore() store {
	return store{
		rows:      new(btree.Map[Key, *Row]),
		deadlines: btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true}),
	}
}

// get returns the row at k, or nil.
func (s *store) get(k Key) *Row {
	r, _ := s.rows.Get(k)
	return r
}

// set replaces the row at k, or deletes it if r is nil, and returns the old one.
func (s *store) set(k Key, r *Row) (old *Row) {
	var was, is Time
	if r == nil {
		old, _ = s.rows.Delete(k)
	} else {
		old, _ = s.rows.Set(k, r)
		s.sum += r.hash()
		is = r.Deadline()
	}
	if old != nil {
		s.sum -= old.hash()
		was = old.Deadline()
	}
	if was != is && was != 0 {
		s.deadlines.Delete(deadline{was, k})
	}
	if was != is && is != 0 {
		s.deadlines.Set(deadline{is, k})
	}
	return old
}

// scan yields the rows whose keys have the prefix and sort after `after`.
func scan(rows *btree.Map[Key, *Row], prefix, after Key) iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		rows.Ascend(max(prefix, after), func(k Key, r *Row) bool {
			return strings.HasPrefix(string(k), string(prefix)) && (k == after || yield(r))
		})
	}
}
