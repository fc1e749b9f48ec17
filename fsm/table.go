package fsm

import (
	"iter"
)

// A Table is a sorted set of sub-rows beneath an entity, for collections that
// are too large to decode on every step. Its value is a letter that is unique
// within the owner's kind. Sub-rows outlive their owner unless it deletes them.
type Table[T any, P Ptr[T]] byte

// Key returns the key of an owner's sub-row. With an empty name, it is the prefix
// of all that owner's sub-rows in the table.
func (t Table[T, P]) Key(owner Key, name string) Key { return owner.subRow(byte(t), name) }

// Prefix is shared by the keys of this table's sub-rows, for all the owners of one kind.
func (t Table[T, P]) Prefix(kind Tag) Key { return kind.table(byte(t)) }

// Get returns the named sub-row of the stepping entity, or nil.
func (t Table[T, P]) Get(tx *Tx, name string) P {
	if r := tx.m.get(t.Key(tx.key, name)); r.Exists() {
		return mustDecode[T, P](r.Data)
	}
	return nil
}

// Put stores a sub-row.
func (t Table[T, P]) Put(tx *Tx, name string, v P) {
	tx.write(Row{Key: t.Key(tx.key, name), Data: tx.encode(v), Version: tx.Next()})
}

// Delete removes a sub-row, if it is there.
func (t Table[T, P]) Delete(tx *Tx, name string) { tx.write(Row{Key: t.Key(tx.key, name)}) }

// First returns the first sub-row whose name has the prefix, or nil.
func (t Table[T, P]) First(tx *Tx, prefix string) P {
	for _, v := range t.All(tx, prefix) {
		return v
	}
	return nil
}

// All yields the sub-rows whose names have the prefix, in order. The loop may
// change the table.
func (t Table[T, P]) All(tx *Tx, prefix string) iter.Seq2[string, P] {
	return t.scan(tx, t.Key(tx.key, prefix), "")
}

// After is like All, for the sub-rows whose names sort after this one.
func (t Table[T, P]) After(tx *Tx, name string) iter.Seq2[string, P] {
	return t.scan(tx, t.Key(tx.key, ""), t.Key(tx.key, name))
}

// Backward is like All, from the last to the first. No name may go on from the prefix with two 0xff bytes.
func (t Table[T, P]) Backward(tx *Tx, prefix string) iter.Seq2[string, P] {
	return func(yield func(string, P) bool) {
		all := t.Key(tx.key, prefix)
		for r := tx.m.lastBefore(all, all+"\xff\xff"); r.Exists(); r = tx.m.lastBefore(all, r.Key) {
			if !yield(r.Key.Name(), mustDecode[T, P](r.Data)) {
				return
			}
		}
	}
}

// Read yields every sub-row in order, at less cost than All. The loop must write no row,
// and keep nothing that it is given.
func (t Table[T, P]) Read(tx *Tx) iter.Seq[P] {
	return func(yield func(P) bool) {
		decode := lender[T, P]()
		for r := range tx.m.scan(t.Key(tx.key, ""), "") {
			if !yield(decode(r.Data)) {
				return
			}
		}
	}
}

func (Table[T, P]) scan(tx *Tx, prefix, after Key) iter.Seq2[string, P] {
	return func(yield func(string, P) bool) {
		for r := tx.m.firstAfter(prefix, after); r.Exists(); r = tx.m.firstAfter(prefix, r.Key) {
			if !yield(r.Key.Name(), mustDecode[T, P](r.Data)) {
				return
			}
		}
	}
}
