package fsm

import (
	"errors"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Messages stay exactly once and in order through a split, by three rules:
//
//   - A delivery applies only between equal layouts. So a receiver has had either all of a
//     batch before it forked, or none of it.
//   - A sender that takes the new layout divides each unacknowledged batch between its shard
//     and that shard's child, under the same number. The child has inherited its parent's
//     count of what it has received, so both skip a batch that the parent had.
//   - A parent keeps its outboxes, and its child's first batch to each shard waits for them.

var (
	// ErrOldLayout means that a delivery's sender must split, and then send it afresh.
	ErrOldLayout = errors.New("the delivery is from before a split")
	// ErrEarly means that a delivery should be sent again in a moment. Its receiver has yet
	// to split, or to get what the sender's parent had sent.
	ErrEarly = errors.New("the delivery is ahead of a split")
)

// shardsSinceSplit names the layout in a delivery. A shard in format 1 must name none.
func (m *Machine) shardsSinceSplit() uint32 {
	if !m.hasSplit {
		return 0
	}
	return uint32(m.layout.Shards)
}

func (m *Machine) checkDelivery(d *pb.Delivery) error {
	switch own := m.shardsSinceSplit(); {
	case d.Shards < own:
		return ErrOldLayout
	case d.Shards > own:
		return ErrEarly
	}
	for _, p := range d.After {
		if m.Received(Shard(p.From)) < p.Seq {
			return ErrEarly
		}
	}
	return nil
}

// divideOutboxes gives each data shard's child a link like the one to its parent.
func (m *Machine) divideOutboxes(old Layout) {
	for _, to := range old.All()[1:] {
		link, child := m.link(to), old.Child(to)
		if link.Sent == 0 && link.After == nil {
			continue
		}
		for seq := link.Acked + 1; seq <= link.Sent; seq++ {
			m.divideBatch(m.batchKey(to, seq), m.batchKey(child, seq), child)
			m.divideBarriers(m.barriersKey(to, seq), m.barriersKey(child, seq))
		}
		m.put(m.linkKey(child), &pb.Link{Sent: link.Sent, Acked: link.Acked, After: link.After})
		if link.Sent > link.Acked {
			m.effects.Outboxes = append(m.effects.Outboxes, to, child)
		}
	}
}

func (m *Machine) divideBatch(parentsKey, childsKey Key, child Shard) {
	var parents, childs []*pb.Envelope
	for _, e := range mustDecode[pb.Messages](m.get(parentsKey).Data).Envelopes {
		to := Key(e.To)
		switch h := m.rules.handlers[route{to.Tag(), e.Verb}]; {
		case m.layout.ShardOf(to) == child:
			childs = append(childs, e)
		case e.Verb == barrierVerb && Shard(mustDecode[pb.Barrier](e.Body).From) == m.shard: // It is on its way out.
			half := halve(e)
			parents, childs = append(parents, half), append(childs, readdress(half, child))
		case h != nil && h.toBothHalves:
			parents, childs = append(parents, e), append(childs, readdress(e, child))
		default:
			parents = append(parents, e)
		}
	}
	m.put(parentsKey, &pb.Messages{Envelopes: parents})
	m.put(childsKey, &pb.Messages{Envelopes: childs})
}

func (m *Machine) divideBarriers(parentsKey, childsKey Key) {
	barriers := mustDecode[pb.Messages](m.get(parentsKey).Data)
	if len(barriers.Envelopes) == 0 {
		return
	}
	for i, e := range barriers.Envelopes {
		barriers.Envelopes[i] = halve(e)
	}
	m.put(parentsKey, barriers)
	m.put(childsKey, barriers)
}

func halve(e *pb.Envelope) *pb.Envelope {
	barrier := mustDecode[pb.Barrier](e.Body)
	barrier.Halved++
	return NewEnvelope(Key(e.To), barrier, nil)
}

// readdress returns a message for a shard's own entity as one for another shard's.
func readdress(e *pb.Envelope, g Shard) *pb.Envelope {
	return &pb.Envelope{To: []byte(Key(e.To).in(g)), Verb: e.Verb, Body: e.Body}
}

// inheritLinks has a child go on from what its parent has received, and follow what it has sent.
func (m *Machine) inheritLinks(parent *Machine) {
	for _, g := range m.layout.All() {
		link := parent.link(g)
		if link.Sent > link.Acked {
			link.After = append(link.After, &pb.Precedent{From: uint32(parent.shard), Seq: link.Sent})
		}
		if link.Received > 0 || link.After != nil {
			m.put(m.linkKey(g), &pb.Link{Received: link.Received, After: link.After})
		}
	}
}
