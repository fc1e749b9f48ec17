package fsm

import (
	"strconv"
	"time"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A Tx is one step of one entity: all that a rule can see and do. It is valid
// until the rule returns.
type Tx struct {
	m   *Machine
	key Key
	row Row

	call     *pb.Call
	tookLock bool // the call took this entity's lock in this step
	handled  bool // the call was answered, passed on or parked
	answered bool

	hand      hand
	longLists uint // a bit for each of the kind's lists that was long before the step
	undo      []undo
	// What the entity added to the gauges, and to the index.
	countedBefore, countedAfter []count
	termsBefore, termsAfter     []Term
	sent                        []*pb.Envelope
	unhurried, leisurely        []Shard // of each message to another shard that is
	aside                       []*pb.Envelope
	answers                     []*pb.Answer
	deferred                    *pb.Answer
	roundTrip                   bool // of the deferred answer's barriers
	events                      []Event
}

type undo struct {
	old     Row
	changed bool // its data, and not only its header
}

func (tx *Tx) reset(m *Machine, old Row, call *pb.Call) {
	*tx = Tx{
		m: m, key: old.Key, row: old, call: call,
		countedBefore: tx.countedBefore[:0], countedAfter: tx.countedAfter[:0],
		undo: tx.undo[:0], sent: tx.sent[:0], unhurried: tx.unhurried[:0], leisurely: tx.leisurely[:0],
		answers: tx.answers[:0], events: tx.events[:0],
	}
	if !old.Exists() {
		tx.Renew()
	}
}

func (tx *Tx) write(r Row) {
	old := tx.m.write(r)
	tx.undo = append(tx.undo, undo{old, !r.Exists() || r.Version != old.Version})
}

// encode returns m's bytes in the active format.
func (tx *Tx) encode(m Message) []byte {
	data, _ := tx.encodeWith(m, nil)
	return data
}

// Key returns the key of the entity that is taking the step.
func (tx *Tx) Key() Key { return tx.key }

// Shard returns the shard in which the step runs.
func (tx *Tx) Shard() Shard { return tx.m.shard }

// Layout returns the shard's layout. Another shard's can be a split ahead of it, or behind.
func (tx *Tx) Layout() Layout { return tx.m.layout }

// Now returns the log time.
func (tx *Tx) Now() Time { return tx.m.now }

// In returns the deadline d nanoseconds from now, or none if d is zero.
func (tx *Tx) In(d int64) Time {
	if d == 0 {
		return 0
	}
	return tx.m.now + d
}

// Passed reports whether a deadline is set and has come.
func (tx *Tx) Passed(t Time) bool { return t != 0 && t <= tx.m.now }

// Wall returns the proposer's Unix time in nanoseconds, for display only.
func (tx *Tx) Wall() int64 { return tx.m.wall }

// Next returns a number higher than any that this shard has given out.
func (tx *Tx) Next() uint64 { return tx.m.next() }

// NewID returns an ID that is unique in the cluster. It starts with the wall
// time, so that IDs sort by age and a later cluster does not repeat them.
func (tx *Tx) NewID() string {
	base36 := func(n uint64, width int) string {
		digits := strconv.FormatUint(n, 36)
		return "000000"[:max(0, width-len(digits))] + digits
	}
	seconds := uint64(tx.m.wall/int64(time.Second)) % (36 * 36 * 36 * 36 * 36 * 36)
	return base36(seconds, 6) + base36(uint64(tx.m.shard), 2) + base36(tx.Next(), 0)
}

// NewIDIn returns a prefix and a [Tx.NewID] that put an entity of this kind in a data
// shard. Entities that share a shard save a commit on each message between them.
func (tx *Tx) NewIDIn(g Shard, tag Tag, prefix string) string {
	for {
		if id := prefix + tx.NewID(); tx.m.layout.ShardOf(tag.Key(id)) == g {
			return id
		}
	}
}

// Renew restarts the entity's lease.
func (tx *Tx) Renew() { tx.row.Renewed = tx.m.now }

// Lapsed reports whether the entity's lease has run out.
func (tx *Tx) Lapsed() bool { return tx.Passed(leaseEnd(tx.row.Renewed, tx.row.TTL)) }

// Emit records an event. Attrs alternates keys and values.
func (tx *Tx) Emit(name string, attrs ...string) { tx.events = append(tx.events, Event{name, attrs}) }

// Caller returns who began the current call, and in which epoch.
func (tx *Tx) Caller() (name string, epoch uint64) { return tx.call.GetCaller(), tx.call.GetEpoch() }

// Send sends a one-way message.
func (tx *Tx) Send(to Key, m Message) { tx.Resume(nil).Pass(to, m) }

// SendUnhurried is [Tx.Send] for a message that nobody waits for. It keeps its place in the
// order, but may be held back a little, to share a commit with what follows it.
func (tx *Tx) SendUnhurried(to Key, m Message) {
	tx.Send(to, m)
	if g := tx.m.layout.ShardOf(to); g != tx.m.shard {
		tx.unhurried = append(tx.unhurried, g)
	}
}

// SendAside is [Tx.SendUnhurried] for a message that not even [Tx.ReplyOnceDelivered] waits for.
func (tx *Tx) SendAside(to Key, m Message) {
	tx.SendUnhurried(to, m)
	tx.aside = append(tx.aside, tx.sent[len(tx.sent)-1])
}

// SendAtLeisure is [Tx.SendAside] for a message on which nothing turns for seconds.
func (tx *Tx) SendAtLeisure(to Key, m Message) {
	tx.SendAside(to, m)
	if g := tx.m.layout.ShardOf(to); g != tx.m.shard {
		tx.leisurely = append(tx.leisurely, g)
	}
}

// Pass hands the current call, if there is one, on to another entity with a message.
func (tx *Tx) Pass(to Key, m Message) { tx.Resume(tx.Park()).Pass(to, m) }

// Forward is [Tx.Pass] for a message that is already encoded.
func (tx *Tx) Forward(e *pb.Envelope) {
	tx.sent = append(tx.sent, &pb.Envelope{To: e.GetTo(), Verb: e.GetVerb(), Body: e.GetBody(), Call: tx.Park()})
}

// Park takes the current call, which may be nil, out of the step. The rule must keep
// it in its state for a later [Tx.Resume], within [Rules.LongestWait].
func (tx *Tx) Park() *pb.Call {
	tx.handled = true
	return tx.call
}

// Reply ends the current call, if there is one. It stores m for retries, unless m is [Viewed].
func (tx *Tx) Reply(m Message) { tx.Resume(tx.call).Reply(m) }

// Refuse ends the current call, if there is one. Unlike an error, it keeps the step.
func (tx *Tx) Refuse(r *pb.Refusal) { tx.Resume(tx.call).Refuse(r) }

// ReplyOnceDelivered ends the current call once every message of this step has
// been applied, so that the caller can rely on their effects.
func (tx *Tx) ReplyOnceDelivered(m Message) { tx.Resume(tx.call).ReplyOnceDelivered(m) }

// ReplyOnceHeardBack is [Tx.ReplyOnceDelivered], but also waits for all that the messages' shards
// had sent to this one before they got them.
func (tx *Tx) ReplyOnceHeardBack(m Message) {
	tx.ReplyOnceDelivered(m)
	tx.roundTrip = true
}

// Resume returns a parked call, so that this step can pass it on or end it. Nil is allowed.
func (tx *Tx) Resume(call *pb.Call) Parked { return Parked{tx, call} }

// Parked is a call that a step can pass on or end.
type Parked struct {
	tx   *Tx
	call *pb.Call
}

// Pass hands the call on to another entity with a message.
func (p Parked) Pass(to Key, m Message) {
	body, call := p.tx.encodeWith(m, p.call)
	p.tx.sent = append(p.tx.sent, &pb.Envelope{To: []byte(to), Verb: VerbOf(m), Body: body, Call: call})
}

// Reply ends the call.
func (p Parked) Reply(m Message) {
	if p.call != nil {
		p.tx.answer(p.answerWith(m))
	}
}

// Refuse ends the call with a refusal, and keeps the step.
func (p Parked) Refuse(r *pb.Refusal) {
	if p.call != nil {
		p.tx.answer(&pb.Answer{Call: p.call, Refusal: r})
	}
}

// ReplyOnceDelivered is as on [Tx], and can end one call in a step.
func (p Parked) ReplyOnceDelivered(m Message) {
	if p.call == nil {
		return
	}
	if p.tx.deferred != nil {
		panic("fsm: two deferred replies in one step")
	}
	p.tx.handled = p.tx.handled || p.call == p.tx.call
	p.tx.deferred = p.answerWith(m)
}

// A Viewed reply shows an entity, and so can be large. Only its outcome is stored: what
// a retry must get again, and that is enough to read the entity afresh.
type Viewed interface {
	Message
	Outcome() Message
}

func (p Parked) answerWith(m Message) *pb.Answer {
	a := &pb.Answer{Call: p.call, Body: p.tx.encode(m)}
	if viewed, ok := m.(Viewed); ok && !p.call.Idempotent && p.tx.m.format > format1 {
		a.Outcome = p.tx.encode(viewed.Outcome())
	}
	return a
}

func (tx *Tx) answer(a *pb.Answer) {
	if a.Call == tx.call {
		tx.handled, tx.answered = true, true
		if tx.tookLock {
			a.Call = withLock(a.Call, "") // It ends before anyone could wait for it.
		}
	}
	tx.answers = append(tx.answers, a)
}
