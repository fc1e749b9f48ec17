package fsm

import (
	"iter"
	"slices"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A call that holds its origin's lock is decided in the shard that answers it, and the lock
// keeps the origin's next call behind that answer. So the answer is final while it is still
// on its way, and the origin's leader can give it out: see package shard/early.

// holder returns what the lock of k records of the call that takes it.
func (m *Machine) holder(k Key, c *pb.Call) []byte {
	if m.format == format1 || Key(c.GetOrigin()) != k || c.Idempotent {
		return nil
	}
	return c.Id
}

// Holder returns the ID of the call that began at an entity and has its lock, or "".
func (m *Machine) Holder(k Key) string { return holderIn(m.get(k.subRow(lockTable, ""))) }

func holderIn(lock Row) string {
	var l pb.Lock
	_ = l.UnmarshalVTUnsafe(lock.Data) // The engine encoded it.
	return string(l.Holder)
}

// Holders yields each entity that has a [Machine.Holder], with it.
func (m *Machine) Holders() iter.Seq2[Key, string] {
	return func(yield func(Key, string) bool) {
		for _, tag := range m.rules.Tags() {
			for lock := range m.scan(tag.table(lockTable), "") {
				if id := holderIn(lock); id != "" && !yield(lock.Key.Owner(), id) {
					return
				}
			}
		}
	}
}

// Foresee returns the answers that a delivery will give to holders once it is applied, and
// changes nothing. The delivery is urgent if it has anything but those, and news for their origins.
func (m *Machine) Foresee(d *pb.Delivery) (answers []*pb.Answer, urgent bool) {
	received, err := m.Receipt(d)
	if err != nil || m.format == format1 {
		return nil, true
	}
	var told [][]byte // since the last answer
	for _, b := range d.Batches {
		var batch pb.Messages
		if b.Seq <= received || batch.UnmarshalVTUnsafe(b.Messages) != nil {
			continue
		}
		for _, e := range batch.Envelopes {
			switch {
			case e.Call != nil:
				urgent = true
			case e.Verb != answerVerb:
				told = append(told, e.To)
			default:
				a := answerIn(e)
				if !m.awaits(a) {
					urgent = true
					continue
				}
				urgent = urgent || slices.ContainsFunc(told, func(k []byte) bool { return Key(k) != Key(e.To) })
				answers, told = append(answers, unlocked(a)), told[:0]
			}
		}
	}
	return answers, urgent || len(told) > 0 || len(answers) == 0
}

// awaits reports whether an answer is a holder's, and is to be stored. It is not if
// the call expired while it waited for the lock.
func (m *Machine) awaits(a *pb.Answer) bool {
	c := a.Call
	return Key(c.Lock) == Key(c.Origin) && !neverRan(a) && m.isHolder(Key(c.Origin), string(c.Id)) && m.get(callKey(c)).Exists()
}

func (m *Machine) isHolder(k Key, id string) bool { return id != "" && m.Holder(k) == id }
