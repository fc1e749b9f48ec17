package fsm

import (
	"errors"
	"slices"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// finishOnceDelivered holds an answer until the messages have been applied. It has a barrier
// for each of their shards, which falls when that shard's receipt is in the log, or with
// roundTrip when the shard has sent it back.
func (m *Machine) finishOnceDelivered(a *pb.Answer, sent []*pb.Envelope, roundTrip bool) {
	var shards []Shard
	for _, e := range sent {
		if g := m.layout.ShardOf(Key(e.To)); g != m.shard && !slices.Contains(shards, g) {
			shards = append(shards, g)
		}
	}
	if len(shards) == 0 {
		m.finish(a) // Local messages apply within this entry, before anyone reads.
		return
	}
	k := m.self.subRow(awaitedTable, Ordinal(m.next()))
	m.put(k, &pb.AwaitedAnswer{Answer: a, Awaited: uint32(len(shards))})
	barrier := &pb.Barrier{From: uint32(m.shard), AwaitedAnswer: []byte(k)}
	if roundTrip || m.format == format1 {
		m.sendBarrierAround(barrier, shards)
		return
	}
	for _, g := range shards {
		m.barriers[g] = append(m.barriers[g], NewEnvelope(m.self, barrier, nil))
	}
	// Its caller may be given the answer before that is stored, so it must not expire in between.
	if inFlight := m.get(callKey(a.Call)); inFlight.Exists() {
		inFlight.Due = 0
		m.set(inFlight)
	}
}

// sendBarrierAround has a barrier follow the messages to each shard, which sends it back.
func (m *Machine) sendBarrierAround(barrier *pb.Barrier, shards []Shard) {
	for _, g := range shards {
		m.post(NewEnvelope(engineTag.In(g), barrier, nil))
	}
}

// barriersKey is where the barriers are kept that fall once a batch has been acknowledged.
func (m *Machine) barriersKey(to Shard, seq uint64) Key {
	return m.self.subRow(barrierTable, Ordinal(uint64(to))+Ordinal(seq))
}

// sealBarriers puts the entry's barriers behind its last batch for a shard.
func (m *Machine) sealBarriers(to Shard, seq uint64) {
	if len(m.barriers[to]) > 0 {
		m.put(m.barriersKey(to, seq), &pb.Messages{Envelopes: m.barriers[to]})
		m.barriers[to] = nil
	}
}

func (m *Machine) dropBarriers(to Shard, seq uint64) {
	if row := m.get(m.barriersKey(to, seq)); row.Exists() {
		m.remove(row.Key)
		m.local = append(m.local, mustDecode[pb.Messages](row.Data).Envelopes...)
	}
}

func (m *Machine) barrier(e *pb.Barrier) {
	if from := Shard(e.From); from != m.shard {
		m.sendBarrierAround(e, []Shard{from})
		return
	}
	k := Key(e.AwaitedAnswer)
	awaited := mustDecode[pb.AwaitedAnswer](m.get(k).Data)
	if awaited.Answer == nil {
		m.fault(k, errors.New("a barrier fell that no answer waits for"))
		return
	}
	if !fall(awaited, e) {
		m.put(k, awaited)
		return
	}
	m.remove(k)
	m.finish(awaited.Answer)
}

// fall counts a barrier, or the part of one that splits have left, and reports whether it was the last.
func fall(awaited *pb.AwaitedAnswer, b *pb.Barrier) bool {
	const whole = MaxShards
	if awaited.Fallen += whole >> b.Halved; awaited.Fallen >= whole {
		awaited.Awaited, awaited.Fallen = awaited.Awaited-1, awaited.Fallen-whole
	}
	return awaited.Awaited == 0
}

// Released says what follows from a shard's receipt for the batches past `after`, up to `last`,
// and changes nothing. The answers are final, since they and all that they wait for are
// committed, so their callers need not wait for the receipt to be in the log too. If
// anything else does wait for that, the receipt is urgent.
func (m *Machine) Released(to Shard, after, last uint64) (answers []*pb.Answer, urgent bool) {
	for seq := max(after, m.link(to).Acked) + 1; seq <= last; seq++ {
		for _, e := range mustDecode[pb.Messages](m.get(m.barriersKey(to, seq)).Data).Envelopes {
			barrier := mustDecode[pb.Barrier](e.Body)
			awaited := mustDecode[pb.AwaitedAnswer](m.get(Key(barrier.AwaitedAnswer)).Data)
			if fall(awaited, barrier) && m.endsHere(awaited.Answer.Call) {
				answers = append(answers, awaited.Answer)
			} else {
				urgent = true
			}
		}
	}
	return answers, urgent
}

// endsHere reports whether a call's answer has no lock to free and no other shard to reach, and
// is not too late.
func (m *Machine) endsHere(c *pb.Call) bool {
	return len(c.Lock) == 0 && m.layout.ShardOf(Key(c.Origin)) == m.shard && (c.Idempotent || m.get(callKey(c)).Exists())
}
