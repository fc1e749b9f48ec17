package fsm

import (
	"strconv"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// MaxInbox is the most calls that can wait for one entity's lock.
const MaxInbox = 64

func withLock(c *pb.Call, lock Key) *pb.Call {
	return &pb.Call{
		Origin: c.GetOrigin(), Id: c.GetId(), Digest: c.GetDigest(), Idempotent: c.GetIdempotent(),
		Caller: c.GetCaller(), Epoch: c.GetEpoch(), Lock: []byte(lock),
	}
}

// awaitLock runs a message under its entity's lock, now or once that is free.
func (m *Machine) awaitLock(h *handler, e *pb.Envelope) {
	k := Key(e.To)
	lockKey := k.subRow(lockTable, "")
	// A lapse must take the lock before the call that found it.
	if queued := len(m.local); m.current(k).Exists() && len(m.local) > queued {
		m.local = append(m.local, e)
		return
	}
	row := m.get(lockKey)
	if !row.Exists() {
		if m.handle(h, e, withLock(e.Call, k)) {
			m.put(lockKey, &pb.Lock{Holder: m.holder(k, e.Call)})
		}
		return
	}
	lock := mustDecode[pb.Lock](row.Data)
	if e.Call != nil && len(lock.Inbox) >= MaxInbox {
		m.refuse(k, e.Call, &pb.Refusal{Reason: ReasonOverloaded, Case: "too_many_waiting", Args: []string{strconv.Itoa(MaxInbox)}})
		return
	}
	lock.Inbox = append(lock.Inbox, e)
	m.put(lockKey, lock)
}

// releaseLock runs the inbox of k until a call stays in flight.
func (m *Machine) releaseLock(k Key) {
	lockKey := k.subRow(lockTable, "")
	inbox := mustDecode[pb.Lock](m.get(lockKey).Data).Inbox
	for i, e := range inbox {
		if Key(e.Call.GetOrigin()) == k && !e.Call.Idempotent {
			if refusal := m.recheckBudgets(e.Call); refusal != nil {
				m.refuse(k, e.Call, refusal)
				continue
			}
		}
		if m.handle(m.rules.handlers[route{k.Tag(), e.Verb}], e, withLock(e.Call, k)) {
			m.put(lockKey, &pb.Lock{Inbox: inbox[i+1:], Holder: m.holder(k, e.Call)})
			return
		}
	}
	m.remove(lockKey)
}
