package sim

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// longestStraggle is how late a retry can come. It is past any retention that a run draws.
const longestStraggle = 12 * time.Second

// A call is one request, as the gateway forms it, with all of its retries.
type call struct {
	shard    *shard
	envelope *pb.Envelope
	request  fsm.Message
	then     func(*pb.Answer)
	// done is set once the caller has stopped waiting.
	done bool

	// settings is the game file that every shard had when the call was made, if
	// there was one.
	settings *pb.Settings
	// reuses is the answered call whose ID this one wrongly has.
	reuses *call
	// begun is set once it is in the log. The first answer is the one that counts.
	begun  bool
	answer *pb.Answer
	// released is the answer, if it was given before it was stored.
	released *pb.Answer
	// madeInFormat1 is set if some shard still had that format, which stores views.
	madeInFormat1 bool
	// The answer is there before keptUntil, and gone from goneAt. They differ while
	// the retention is being changed.
	keptUntil, goneAt fsm.Time

	// sendsAge is whether the caller says how long it is since sentAt, and age is
	// what the latest attempt in the log said.
	sendsAge    bool
	sentAt, age time.Duration
}

func (c *call) id() string { return string(c.envelope.Call.Id) }

func (w *world) newCall(to fsm.Key, request fsm.Message, header *pb.Call, then func(*pb.Answer)) *call {
	if header.Id == nil {
		header.Id = []byte(w.newID("#"))
	}
	if header.Origin == nil {
		header.Origin = []byte(to)
	}
	e := fsm.NewEnvelope(to, request, header)
	header.Digest = xxhash.Sum64(e.Body) + uint64(e.Verb)
	c := &call{shard: w.shardOf(fsm.Key(header.Origin)), envelope: e, request: request, then: then, settings: w.admin.inForce}
	c.madeInFormat1 = slices.ContainsFunc(w.shards, func(g *shard) bool { return g.machine().Format() == 1 })
	w.calls[fsm.CallID(header)] = c
	w.note("%s sent to %s: %v", c, to, request)
	return c
}

// call sends a request again and again, with one ID, until it is answered.
func (w *world) call(to fsm.Key, request fsm.Message, header *pb.Call, then func(*pb.Answer)) *call {
	c := w.newCall(to, request, header, then)
	w.unanswered++
	c.sendsAge, c.sentAt = w.chance(0.8), w.now
	if _, registers := request.(*agentv1.RegisterRequest); !registers && w.fault(0.1) {
		w.after(w.between(0, longestStraggle), c.send)
	}
	var try func()
	try = func() {
		if !c.done {
			c.send()
			w.after(w.between(200*ms, 2*time.Second), try)
		}
	}
	try()
	return c
}

// report sends a report once. Its sender makes a new one if no answer comes.
func (w *world) report(to fsm.Key, request fsm.Message, caller string, then func(*pb.Answer)) {
	w.newCall(to, request, &pb.Call{Idempotent: true, Caller: caller}, then).send()
}

func (c *call) origin() fsm.Key { return fsm.Key(c.envelope.Call.Origin) }

func (c *call) send() {
	c.shard = c.shard.shardOf(c.origin())
	c.shard.submit(func(p *proposal) { p.calls = append(p.calls, c) })
}

// reuseID sends another request under an answered call's ID.
func (w *world) reuseID(old *call, request fsm.Message) {
	was := old.envelope.Call
	header := &pb.Call{Origin: was.Origin, Id: was.Id, Caller: was.Caller, Epoch: was.Epoch}
	c := w.call(fsm.Key(old.envelope.To), request, header, nil)
	c.reuses, c.sendsAge = old, false
}

// notYet reports whether an answer is one that is not stored, as its call never ran.
func notYet(a *pb.Answer) bool {
	reason := a.GetRefusal().GetReason()
	return reason == fsm.ReasonOverloaded || reason == fsm.ReasonRateLimited
}

func tooOld(a *pb.Answer) bool { return a.GetRefusal().GetReason() == fsm.ReasonOutcomeUnknown }

func (c *call) finish(a *pb.Answer) {
	if c.done || notYet(a) || tooOld(a) {
		return
	}
	if c.done = true; !c.envelope.Call.Idempotent {
		c.shard.unanswered--
	}
	if c.then != nil {
		c.then(a)
	}
}

// attempt returns the call as it enters a log of this format.
func (c *call) attempt(format uint32) *pb.Envelope {
	if c.age = 0; c.aged(format) {
		c.age = max(c.shard.now-c.sentAt, 1)
	}
	return fsm.WithAge(c.envelope, c.age)
}

func (c *call) aged(format uint32) bool { return c.sendsAge && format > 1 }

// findOut does what a caller must whose retry was too old: it learns from the state
// what became of the call, and makes it anew if nothing did.
func (c *call) findOut() {
	if c.answer == nil {
		c.sentAt = c.shard.now
		return
	}
	c.shard.after(0, func() { c.finish(c.answer) })
}

// abandonIfOld ends a call whose retry would arrive with no age after request_retention,
// where G5 no longer holds. Every earlier retry is let through, to the nanosecond.
func (c *call) abandonIfOld(now fsm.Time, format uint32) bool {
	first := c
	if c.reuses != nil {
		first = c.reuses
	}
	if c.envelope.Call.Idempotent || c.aged(format) || first.answer == nil || now < first.keptUntil {
		return false
	}
	c.shard.after(0, func() { c.finish(c.answer) })
	return true
}

// body decodes a successful answer, and returns nil for any other.
func body[T any, P fsm.Ptr[T]](a *pb.Answer) P {
	if a == nil || a.Refusal != nil {
		return nil
	}
	return decode[T, P](a.Body)
}

func decode[T any, P fsm.Ptr[T]](data []byte) P {
	m, err := fsm.Decode[T, P](data)
	if err != nil {
		panic(err)
	}
	return m
}
