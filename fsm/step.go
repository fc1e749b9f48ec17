package fsm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// step runs one rule against one entity, and keeps all of its effects or none.
func (m *Machine) step(old Row, call *pb.Call, rule func(*Tx, Message) error) (*Tx, error) {
	tx := &m.tx
	tx.reset(m, old, call)
	counter := m.counter
	if err := tx.run(rule); err != nil {
		for _, u := range slices.Backward(tx.undo) {
			m.write(u.old)
		}
		m.counter = counter
		return tx, err
	}
	for _, u := range tx.undo {
		if u.changed {
			m.effects.Changed = append(m.effects.Changed, u.old.Key)
		}
	}
	if !slices.Equal(tx.countedBefore, tx.countedAfter) {
		m.addCounts(tx.key, tx.countedBefore, -1)
		m.addCounts(tx.key, tx.countedAfter, +1)
	}
	m.reindex(tx)
	m.effects.Events = append(m.effects.Events, tx.events...)
	for _, e := range tx.sent {
		m.post(e)
	}
	for _, g := range tx.unhurried {
		m.canWait[g].unhurried++
	}
	for _, g := range tx.leisurely {
		m.canWait[g].leisurely++
	}
	for _, a := range tx.answers {
		m.finish(a)
	}
	if tx.deferred != nil {
		awaited := slices.DeleteFunc(tx.sent, func(e *pb.Envelope) bool { return slices.Contains(tx.aside, e) })
		m.finishOnceDelivered(tx.deferred, awaited, tx.roundTrip)
	}
	return tx, nil
}

// run turns a panic into an error. It would otherwise kill every replica, and
// again on every replay.
func (tx *Tx) run(rule func(*Tx, Message) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	kind := tx.m.rules.kinds[tx.key.Tag()]
	state := kind.state()
	if tx.row.Exists() {
		if _, err := unmarshal(state, tx.row.Data); err != nil {
			return err
		}
		tx.countedBefore = tx.m.count(kind, state, tx.countedBefore)
		tx.termsBefore = tx.m.indexes.before.of(kind, state)
		for i, l := range kind.lists {
			if l.isLong(state) {
				tx.longLists |= 1 << i
			}
		}
	}
	if err := rule(tx, state); err != nil {
		return err
	}
	if tx.call != nil && !tx.handled {
		tx.answer(&pb.Answer{Call: tx.call})
	}
	tx.save(kind, state)
	return nil
}

// save stores the entity and derives its header.
func (tx *Tx) save(kind *kind, state Message) {
	written := len(tx.undo)
	for i, l := range kind.lists {
		l.store(tx, state, tx.longLists&(1<<i) != 0)
	}
	data := tx.encode(state)
	if len(data) == 0 {
		if tx.row.Exists() {
			tx.write(Row{Key: tx.key})
		}
		return
	}
	row := tx.row
	if itemsChanged := len(tx.undo) > written; itemsChanged || !bytes.Equal(data, row.Data) {
		row.Data, row.Version = data, tx.Next()
	}
	row.Due = kind.due(state)
	if row.Epoch, row.TTL = kind.lease(state); tx.row.Delegated() && (row.Epoch != tx.row.Epoch || row.TTL == 0) {
		row.Renewed = tx.m.now // The leader hears only from the epoch that it was given.
	}
	tx.countedAfter = tx.m.count(kind, state, tx.countedAfter)
	tx.termsAfter = tx.m.indexes.after.of(kind, state)
	tx.write(row)
}

// wake fires the deadline of an entity, or of an item of its lists. One entry can cover
// several of them, so the next need only be later than this one, not in the future.
func (m *Machine) wake(r Row) {
	kind, entity := m.rules.kinds[r.Key.Tag()], r
	if !r.Key.isEntity() {
		if entity = m.current(r.Key.Owner()); m.get(r.Key).Version != r.Version {
			return // The entity's own deadline came first, and has seen to it.
		}
	}
	_, err := m.step(entity, nil, func(tx *Tx, state Message) error {
		for _, l := range kind.lists {
			if l.table == r.Key[1] {
				l.take(tx, state, r)
			}
		}
		kind.wake(tx, state)
		return nil
	})
	after := m.get(r.Key)
	if after.Deadline() == 0 || after.Deadline() > r.Deadline() {
		return
	}
	// Try again later, so that one broken rule cannot spin the shard.
	m.fault(r.Key, errors.Join(err, errors.New("waking did not move the deadline on")))
	after.Due, after.Renewed = After(m.now, MaxElapsed), m.now
	m.set(after)
}

// handle gives a message to its rule, and reports whether the call is still in
// flight afterwards. The call differs from the envelope's if it has just taken
// the entity's lock.
func (m *Machine) handle(h *handler, e *pb.Envelope, call *pb.Call) (inFlight bool) {
	k := Key(e.To)
	tx, err := m.step(m.current(k), call, func(tx *Tx, state Message) error {
		tx.tookLock = call != e.Call
		return h.run(tx, state, e.Body)
	})
	if err != nil {
		m.refuse(k, e.Call, err)
		return false
	}
	return !tx.answered
}

// refuse ends a call with an error. Any error but a [pb.Refusal] is a bug.
func (m *Machine) refuse(k Key, call *pb.Call, err error) {
	refusal, ok := errors.AsType[*pb.Refusal](err)
	if !ok {
		m.fault(k, err)
		refusal = &pb.Refusal{Reason: ReasonInternal, Case: "rule_fault"}
	}
	if call != nil {
		m.finish(&pb.Answer{Call: call, Refusal: refusal})
	}
}
