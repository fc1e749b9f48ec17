package fsm

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"time"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// callGrace is how long a call may be in flight, on top of [Rules.LongestWait].
const callGrace = time.Minute

// caseExpired is the refusal of a call that was in flight for longer.
const caseExpired = "call_expired"

// CallID returns a string that is equal for a call, its retries and its answer.
func CallID(c *pb.Call) string {
	id := make([]byte, 0, 8+len(c.GetOrigin())+1+len(c.GetId()))
	id = binary.BigEndian.AppendUint64(id, c.GetDigest())
	return string(append(append(append(id, c.GetOrigin()...), separator...), c.GetId()...))
}

// callKey is where a call has a row in the store, while it is in flight.
func callKey(c *pb.Call) Key { return Key(c.Origin).subRow(answerTable, string(c.Id)) }

// answerKey returns where the answer to the call at k is stored. It is a hash, so that
// long IDs cost no memory, and a strong one, as callers choose those IDs.
func (m *Machine) answerKey(k Key) Key {
	if m.format == format1 {
		return k
	}
	sum := sha256.Sum256(append(make([]byte, 0, 256), k...))
	return engineTag.table(answerTable) + Key(sum[:16])
}

// storedAnswer returns the answer to the call at k, which may be absent.
func (m *Machine) storedAnswer(k Key) Row {
	if row := m.answers.get(m.answerKey(k)); row.Exists() {
		return row
	}
	return m.answers.get(k) // Format 1 stored it there.
}

// begin starts a call at its origin, unless it has been started before.
func (m *Machine) begin(e *pb.Envelope) {
	call, origin := e.Call, Key(e.Call.GetOrigin())
	if m.hasSplit && origin.isEntity() && !m.Holds(origin) {
		m.effects.Moved = append(m.effects.Moved, call)
		return
	}
	if !origin.isEntity() || m.layout.ShardOf(origin) != m.shard || len(call.Lock) > 0 {
		m.fault(origin, errors.New("a call reached a shard that does not hold its origin"))
		return
	}
	if call.Idempotent {
		m.post(e)
		return
	}
	k := callKey(call)
	row := m.storedAnswer(k)
	if !row.Exists() {
		row = m.get(k)
	}
	switch {
	case row.Exists():
		m.answerAgain(call, row)
	case m.mayHaveForgotten(time.Duration(call.Age)):
		m.effects.Answers = append(m.effects.Answers, &pb.Answer{Call: call, Refusal: RetryTooOld()})
	default:
		m.beginWithinBudget(k, e)
	}
}

func (m *Machine) beginWithinBudget(k Key, e *pb.Envelope) {
	account, refusal := m.checkBudgets(e.Call)
	if refusal != nil {
		m.effects.Answers = append(m.effects.Answers, &pb.Answer{Call: e.Call, Refusal: refusal})
		return
	}
	m.markInFlight(k, e.Call.Digest, account)
	m.post(e)
}

// answerAgain serves a retry. One whose call is in flight gets that call's answer later.
func (m *Machine) answerAgain(call *pb.Call, row Row) {
	switch stored := mustDecode[pb.StoredAnswer](row.Data); {
	case stored.Digest != call.Digest:
		m.effects.Answers = append(m.effects.Answers, &pb.Answer{Call: call, Refusal: &pb.Refusal{Reason: ReasonConflict, Case: "request_id_reused"}})
	case stored.Done:
		m.effects.Answers = append(m.effects.Answers, &pb.Answer{Call: call, Body: stored.Body, Refusal: stored.Refusal, OutcomeOnly: !storedInFormat1(row)})
	}
}

func (m *Machine) markInFlight(k Key, digest, account uint64) {
	if m.format == format1 {
		m.markInFlightForEver(k, digest)
		return
	}
	m.set(Row{Key: k, Data: Encode(&pb.StoredAnswer{Digest: digest, Began: m.now, Account: account}), Version: m.next(), Due: After(m.now, callGrace)})
}

// expireCall ends a call that a broken rule has stranded, or that a long outage of
// another shard has held up. It may yet take effect, so the answer is stored, which
// keeps a retry from running it again, and a lock that it holds stays taken. A
// [Machine.Holder] is only reported.
func (m *Machine) expireCall(r Row) {
	inFlight := mustDecode[pb.StoredAnswer](r.Data)
	if r.Due = After(inFlight.Began, callGrace+m.duration(m.rules.LongestWait)); r.Due > m.now {
		m.set(r)
		return
	}
	origin := r.Key.Owner()
	m.effects.Events = append(m.effects.Events, Event{EventCallExpired, []string{"key", string(origin)}})
	if m.isHolder(origin, r.Key.Name()) { // Its caller may have been given another answer.
		r.Due = 0
		m.set(r)
		return
	}
	m.finish(&pb.Answer{
		Call:    &pb.Call{Origin: []byte(origin), Id: []byte(r.Key.Name()), Digest: inFlight.Digest},
		Refusal: &pb.Refusal{Reason: ReasonInternal, Case: caseExpired},
	})
}

// duration asks the rules for one, outside any step.
func (m *Machine) duration(of func(*Tx) time.Duration) time.Duration {
	if of == nil {
		return 0
	}
	return of(m.outsideSteps())
}

// outsideSteps returns a Tx that is good only for reading the shard's settings.
func (m *Machine) outsideSteps() *Tx {
	m.idle.m, m.idle.key = m, m.self
	return &m.idle
}

// finish sends an answer home: first to the entity whose lock the call holds,
// then to its origin.
func (m *Machine) finish(a *pb.Answer) {
	if a.Refusal != nil && m.format == format1 {
		a.Refusal = m.refusalInFormat1(a.Refusal)
	}
	to := Key(a.Call.GetLock())
	if to == "" {
		to = Key(a.Call.GetOrigin())
	}
	switch {
	case to == "": // A one-way message took a lock, and nobody awaits an answer.
	case len(a.Call.Lock) == 0 && m.layout.ShardOf(to) == m.shard:
		m.deliverAnswer(a)
	default:
		m.post(NewEnvelope(to, a, nil))
	}
}

func neverRan(a *pb.Answer) bool {
	reason := a.Refusal.GetReason()
	return reason == ReasonOverloaded || reason == ReasonRateLimited
}

// unlocked returns an answer as it is once its call has given up its lock.
func unlocked(a *pb.Answer) *pb.Answer {
	return &pb.Answer{Call: withLock(a.Call, ""), Body: a.Body, Refusal: a.Refusal, Outcome: a.Outcome}
}

func (m *Machine) deliverAnswer(a *pb.Answer) {
	if lock := Key(a.Call.GetLock()); lock != "" {
		m.finish(unlocked(a))
		m.releaseLock(lock)
		return
	}
	if a.Call.Idempotent {
		m.effects.Answers = append(m.effects.Answers, a)
		return
	}
	k := callKey(a.Call)
	inFlight := m.set(Row{Key: k})
	if !inFlight.Exists() {
		if first := m.storedAnswer(k); first.Exists() && mustDecode[pb.StoredAnswer](first.Data).Refusal.GetCase() == caseExpired {
			return
		}
		m.fault(k, errors.New("a call was answered twice, or long after it expired"))
		return
	}
	m.effects.Answers = append(m.effects.Answers, a)
	if neverRan(a) {
		return // A retry may.
	}
	stored := &pb.StoredAnswer{Digest: a.Call.Digest, Done: true, Body: a.Body, Refusal: a.Refusal, Account: accountIn(inFlight)}
	if len(a.Outcome) > 0 {
		stored.Body = a.Outcome
	}
	row := Row{Key: m.answerKey(k), Data: Encode(stored), Version: m.next(), Due: After(m.now, m.duration(m.rules.Retention))}
	m.answers.add(row)
	if m.format > format1 {
		m.noteRetention(row)
	}
}
