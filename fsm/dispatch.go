package fsm

import (
	"fmt"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// dispatch applies one message that is addressed to this shard.
func (m *Machine) dispatch(e *pb.Envelope) {
	k := Key(e.To)
	if e.Call == nil && m.dispatchOwn(e) {
		return
	}
	var h *handler
	if k.isEntity() {
		h = m.rules.handlers[route{k.Tag(), e.Verb}]
	}
	switch {
	case h == nil || h.since > m.format:
		m.refuse(k, e.Call, fmt.Errorf("no rule for verb %#x", e.Verb))
	case h.locked && Key(e.Call.GetLock()) != k: // A call may come back while it holds the lock.
		m.awaitLock(h, e)
	default:
		m.handle(h, e, e.Call)
	}
}

var (
	answerVerb  = VerbOf(&pb.Answer{})
	barrierVerb = VerbOf(&pb.Barrier{})
	formatVerb  = VerbOf(&pb.ActiveFormat{})
)

// dispatchOwn applies the engine's own messages, and reports whether e was one.
func (m *Machine) dispatchOwn(e *pb.Envelope) bool {
	switch e.Verb {
	case answerVerb:
		m.deliverAnswer(answerIn(e))
	case barrierVerb:
		m.barrier(mustDecode[pb.Barrier](e.Body))
	case formatVerb: // Its delivery has raised the format already.
	default:
		return false
	}
	return true
}

// answerIn returns the answer in an envelope, whose bytes it shares.
func answerIn(e *pb.Envelope) *pb.Answer {
	a := new(pb.Answer)
	if err := a.UnmarshalVTUnsafe(e.Body); err != nil {
		panic(err) // The engine encoded it.
	}
	return a
}
