package fsm

import (
	"errors"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

const (
	// batchBytes is the size at which a batch is closed. It can be exceeded by
	// one message.
	batchBytes = 256 << 10
	// maxCascade bounds the local messages that one command can cause. Only
	// rules that answer each other for ever reach it.
	maxCascade = 1 << 20
)

// canWait counts an entry's messages for one shard. The leisurely are among the unhurried.
type canWait struct{ unhurried, leisurely int }

// post sends a message: within this entry if it is for this shard, and
// otherwise through the outbox.
func (m *Machine) post(e *pb.Envelope) {
	if g := m.layout.ShardOf(Key(e.To)); g == m.shard {
		m.local = append(m.local, e)
	} else {
		m.outgoing[g] = append(m.outgoing[g], e)
	}
}

// drain applies local messages, and those that they cause, in order.
func (m *Machine) drain() {
	for i := 0; i < len(m.local); i++ {
		if i == maxCascade {
			m.fault(Key(m.local[i].To), errors.New("rules are messaging each other in a loop"))
			break
		}
		m.dispatch(m.local[i])
	}
	clear(m.local)
	m.local = m.local[:0]
}

func (m *Machine) linkKey(g Shard) Key   { return m.self.subRow(linkTable, Ordinal(uint64(g))) }
func (m *Machine) link(g Shard) *pb.Link { return mustDecode[pb.Link](m.get(m.linkKey(g)).Data) }

func (m *Machine) batchKey(to Shard, seq uint64) Key {
	return m.self.subRow(outboxTable, Ordinal(uint64(to))+Ordinal(seq))
}

// sealOutgoing turns the entry's outgoing messages into numbered batches.
func (m *Machine) sealOutgoing() {
	for i, outgoing := range m.outgoing {
		if len(outgoing) == 0 {
			continue
		}
		to := Shard(i)
		link := m.link(to)
		start, size := 0, 0
		for j, e := range outgoing {
			if size += e.SizeVT(); size >= batchBytes || j == len(outgoing)-1 {
				link.Sent++
				m.put(m.batchKey(to, link.Sent), &pb.Messages{Envelopes: outgoing[start : j+1]})
				start, size = j+1, 0
			}
		}
		m.put(m.linkKey(to), link)
		m.effects.Outboxes = append(m.effects.Outboxes, to)
		if n := m.canWait[i]; n.unhurried == len(outgoing) && len(m.barriers[i]) == 0 {
			m.effects.Unhurried = append(m.effects.Unhurried, to)
			if n.leisurely == n.unhurried {
				m.effects.Leisurely = append(m.effects.Leisurely, to)
			}
		}
		m.sealBarriers(to, link.Sent)
		clear(outgoing)
		m.outgoing[i], m.canWait[i] = outgoing[:0], canWait{}
	}
}

// receive applies the batches that come next from a shard, and skips the rest.
func (m *Machine) receive(d *pb.Delivery) {
	if m.checkDelivery(d) != nil {
		return
	}
	from := Shard(d.From)
	var waiting crowds
	defer waiting.apply(m)
	for _, b := range d.Batches {
		link := m.link(from)
		if b.Seq != link.Received+1 {
			continue
		}
		outgoing := new(pb.Messages)
		if err := outgoing.UnmarshalVTUnsafe(b.Messages); err != nil { // It shares the batch's bytes, which never change.
			m.fault(m.linkKey(from), err)
			return
		}
		link.Received = b.Seq
		m.put(m.linkKey(from), link)
		for _, e := range outgoing.Envelopes {
			if !waiting.join(m, e) {
				waiting.apply(m)
				m.local = append(m.local, e)
				m.drain()
			}
		}
	}
}

func (m *Machine) acknowledge(a *pb.Ack) {
	to := Shard(a.To)
	link := m.link(to)
	if a.Seq <= link.Acked || a.Seq > link.Sent {
		return
	}
	link.After = nil
	for link.Acked < a.Seq {
		link.Acked++
		m.remove(m.batchKey(to, link.Acked))
		m.dropBarriers(to, link.Acked)
	}
	m.put(m.linkKey(to), link)
	m.drain()
}

// Outbox returns the unacknowledged batches for a shard that follow `after`,
// stopping once they exceed maxBytes. It returns nil if there are none.
func (m *Machine) Outbox(to Shard, after uint64, maxBytes int) *pb.Delivery {
	link := m.link(to)
	var batches []*pb.Batch
	for seq := max(after, link.Acked) + 1; seq <= link.Sent && maxBytes > 0; seq++ {
		outgoing := m.get(m.batchKey(to, seq)).Data
		batches = append(batches, &pb.Batch{Seq: seq, Messages: outgoing})
		maxBytes -= len(outgoing)
	}
	if batches == nil {
		return nil
	}
	return &pb.Delivery{From: uint32(m.shard), Format: m.format, Shards: m.shardsSinceSplit(), After: link.After, Batches: batches}
}

// Backlog returns the number of unacknowledged batches for a shard.
func (m *Machine) Backlog(to Shard) int {
	link := m.link(to)
	return int(link.Sent - link.Acked)
}

// Receipt returns what the sender of a delivery may acknowledge, once an entry has had
// that delivery. It fails with [ErrOldLayout] or [ErrEarly].
func (m *Machine) Receipt(d *pb.Delivery) (received uint64, err error) {
	if err := m.checkDelivery(d); err != nil {
		return 0, err
	}
	return m.Received(Shard(d.From)), nil
}

// Received returns the last batch applied from a shard.
func (m *Machine) Received(from Shard) uint64 { return m.link(from).Received }
