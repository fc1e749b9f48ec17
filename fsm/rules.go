package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A Kind describes one kind of entity, whose state is an S. Only Tag is required.
type Kind[S any] struct {
	Tag Tag
	// Due derives the entity's deadline, or zero, after every step.
	Due func(*S) Time
	// Lease derives the epoch that may renew the entity's lease, and how long
	// the lease lasts from its last renewal. A zero TTL suspends it.
	Lease func(*S) (epoch uint64, ttl time.Duration)
	// Wake runs once the deadline or the lease has passed, and must clear or
	// postpone whichever did.
	Wake func(*Tx, *S)
	// Count reports what the entity adds to the shard's gauges.
	Count func(s *S, add func(Gauge, int))
	// Index reports the terms by which a [Query] finds the entity. It gets a long [List]
	// with nothing in hand.
	Index func(s *S, add func(Term))
}

// Rules is the set of kinds and handlers that a [Machine] runs.
// It is complete before the first machine starts, and then shared.
type Rules struct {
	// Retention says how long an answer is kept.
	Retention func(*Tx) time.Duration
	// Budgets says how many bytes of answers may be kept. Nil, as in format 1, is any number.
	Budgets func(*Tx) *pb.Budgets
	// LongestWait says how long the rules may keep a call parked, in all.
	LongestWait func(*Tx) time.Duration
	// ShortList says how many items a [List] may keep in its entity's row. Zero, as in
	// format 1, is any number.
	ShortList func(*Tx) int
	// Defaults is an encoded message, which the rules read with [Defaults].
	Defaults []byte
	// Format1Sentence words a refusal as format 1 stores it.
	Format1Sentence func(*pb.Refusal) string

	kinds      map[Tag]*kind
	handlers   map[route]*handler
	migrations []migration // by prefix
}

// kind is a [Kind] without its type.
type kind struct {
	state func() Message
	due   func(Message) Time
	lease func(Message) (uint64, time.Duration)
	wake  func(*Tx, Message)
	count func(Message, func(Gauge, int))
	index func(Message, func(Term)) // nil if the kind has no index

	leased   bool
	lists    []list
	attached []byte // tables
	// indexedTables are those given to [IndexNames].
	indexedTables []byte

	split func(tx *Tx, state Message, child bool) // nil unless given to [OnSplit]
	// followers are the tables given to [Follow].
	followers []follower
}

type route struct {
	tag  Tag
	verb uint32
}

type handler struct {
	locked bool
	since  uint32
	// toBothHalves is set by [Entity.ToBothHalves].
	toBothHalves bool
	run          func(tx *Tx, state Message, body []byte) error
	// runMany is nil unless the rule was given to [OnMany].
	runMany func(tx *Tx, state Message, bodies [][]byte) error
}

// An Entity is a registered kind, to which [On] adds handlers.
type Entity[S any] struct {
	rules *Rules
	tag   Tag
	since uint32

	toBothHalves bool
}

// Since returns an entity whose handlers exist only from the given format on.
// Until then their messages meet what they would on a build without them.
func (e Entity[S]) Since(format uint32) Entity[S] {
	e.since = format
	return e
}

// Extend returns a kind that is registered already, to add handlers to.
func Extend[S any](r *Rules, tag Tag) Entity[S] {
	if _, ok := any(r.State(tag)).(*S); !ok {
		panic(fmt.Sprintf("fsm: tag %q is not a kind of %T", tag, new(S)))
	}
	return Entity[S]{rules: r, tag: tag}
}

// Tags lists the registered kinds, in order.
func (r *Rules) Tags() []Tag { return slices.Sorted(maps.Keys(r.kinds)) }

// State returns the empty state of a kind, or nil if there is no such kind.
func (r *Rules) State(tag Tag) Message {
	if k := r.kinds[tag]; k != nil {
		return k.state()
	}
	return nil
}

// Register adds a kind of entity to r.
func Register[S any, P Ptr[S]](r *Rules, k Kind[S]) Entity[S] {
	if r.kinds == nil {
		r.kinds, r.handlers = map[Tag]*kind{}, map[route]*handler{}
		r.migrateCalls(RequestTag)
	}
	if r.kinds[k.Tag] != nil || k.Tag == engineTag || k.Tag == RequestTag {
		panic(fmt.Sprintf("fsm: tag %q is taken", k.Tag))
	}
	forbidMaps(P(nil).ProtoReflect().Descriptor(), map[protoreflect.FullName]bool{})
	erased := &kind{
		state: func() Message { return P(new(S)) },
		due:   func(Message) Time { return 0 },
		lease: func(Message) (uint64, time.Duration) { return 0, 0 },
		wake:  func(tx *Tx, s Message) { k.Wake(tx, s.(P)) },
		count: func(Message, func(Gauge, int)) {},
	}
	if k.Due != nil {
		erased.due = func(s Message) Time { return k.Due(s.(P)) }
	}
	if erased.leased = k.Lease != nil; erased.leased {
		erased.lease = func(s Message) (uint64, time.Duration) { return k.Lease(s.(P)) }
	}
	if k.Count != nil {
		erased.count = func(s Message, add func(Gauge, int)) { k.Count(s.(P), add) }
	}
	if k.Index != nil {
		erased.index = func(s Message, add func(Term)) { k.Index(s.(P), add) }
	}
	r.kinds[k.Tag] = erased
	r.migrateCalls(k.Tag)
	return Entity[S]{rules: r, tag: k.Tag}
}

// On makes h the handler of messages of type M. An absent entity reaches h as
// an empty state. An error discards the whole step and refuses the call, if
// there is one. A call that h neither answers, passes on nor parks gets an
// empty answer, so none can be lost.
func On[S, M any, P Ptr[M]](e Entity[S], h func(*Tx, *S, P) error) {
	on(e, false, h)
}

// OnLocked is like [On], but such a message takes the entity's lock: while the
// call that it began is in flight, later ones wait in the entity's inbox.
func OnLocked[S, M any, P Ptr[M]](e Entity[S], h func(*Tx, *S, P) error) {
	on(e, true, h)
}

func on[S, M any, P Ptr[M]](e Entity[S], locked bool, h func(*Tx, *S, P) error) {
	forbidMaps(P(nil).ProtoReflect().Descriptor(), map[protoreflect.FullName]bool{})
	r := route{e.tag, VerbOf(P(nil))}
	if e.rules.handlers[r] != nil {
		panic(fmt.Sprintf("fsm: kind %q already has a handler with the verb of %T", e.tag, P(nil)))
	}
	e.rules.handlers[r] = &handler{locked: locked, since: e.since, toBothHalves: e.toBothHalves, run: func(tx *Tx, state Message, body []byte) error {
		m := P(new(M))
		inside, err := unmarshal(m, body)
		if err != nil {
			return fmt.Errorf("decode %T: %w", m, err)
		}
		tx.call = cmp.Or(tx.call, inside)
		return h(tx, any(state).(*S), m)
	}}
}
