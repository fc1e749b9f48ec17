package fsm

import (
	"iter"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A lease in the control shard can be delegated to the shard's leader. It then has no deadline,
// and its heartbeats stay out of the log. The leader logs a silence if they stop, and from that
// the lease runs like any other.

// Delegated reports whether the row's lease is with its shard's leader.
func (r Row) Delegated() bool { return r.Exists() && r.TTL != 0 && r.Renewed == 0 }

// Delegated yields the keys of the leases that a new leader takes over.
func (m *Machine) Delegated() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for _, tag := range m.rules.Tags() {
			if m.shard != Control || !m.rules.kinds[tag].leased {
				continue
			}
			for r := range m.scan(tag.Prefix(), "") {
				if r.Delegated() && !yield(r.Key) {
					return
				}
			}
		}
	}
}

func (m *Machine) renew(renewal *pb.Renewal) bool {
	k := Key(renewal.Key)
	r := m.current(k)
	if len(m.local) > 0 {
		m.drain()
		r = m.get(k)
	}
	if renewal.Epoch == 0 || r.Epoch != renewal.Epoch {
		return false
	}
	if r.Renewed = m.now; renewal.Delegate && r.TTL != 0 && m.shard == Control && m.format > format1 {
		r.Renewed = 0
	}
	m.set(r)
	return true
}

func (m *Machine) endDelegation(s *pb.Silence) {
	if r := m.get(Key(s.Key)); r.Delegated() {
		r.Renewed = max(m.now-s.Duration, 1)
		m.set(r)
	}
}
