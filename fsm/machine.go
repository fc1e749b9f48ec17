package fsm

import (
	"bytes"
	"time"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

const (
	// MaxElapsed is the most that one entry advances the log clock, so that a
	// stalled leader cannot expire everyone when it resumes.
	MaxElapsed = time.Second
	// maxWakes bounds the deadlines that one entry fires unasked. The rest fire
	// in the next entries, or as soon as anything touches their rows.
	maxWakes = 4096
)

// A Machine is one replica of one shard's state. It has no locks: calls to it
// must not overlap.
type Machine struct {
	store
	answers     answers
	rules       *Rules
	founded     Layout // as given to New
	shard       Shard
	self        Key // owns the engine's rows
	defaultsKey Key

	now     Time
	counter uint64
	entries uint64

	// Derived from the rows.
	layout    Layout
	hasSplit  bool
	format    uint32
	migration *pb.Migration // nil unless one is under way
	gauges
	indexes indexes
	shared  map[Key]Message // what Peek has decoded

	// Working state of the entry being applied.
	wall     int64
	horizon  deadline // the last deadline that has come
	local    []*pb.Envelope
	outgoing [][]*pb.Envelope // by destination shard
	canWait  []canWait        // among those
	barriers [][]*pb.Envelope // that wait for them to be applied
	effects  Effects
	tx, idle Tx
}

// Effects is what an entry means for the world outside the machine.
type Effects struct {
	// Answers end calls that began in this shard, in this entry or an earlier
	// one. Match them to their callers by [CallID].
	Answers []*pb.Answer
	// Renewed says, for each of the entry's renewals, whether it was accepted.
	Renewed []bool
	// Changed lists the rules' rows whose data changed, with repeats.
	Changed []Key
	// Outboxes lists the shards whose outbox grew.
	Outboxes []Shard
	// Unhurried lists those among them that got only messages from [Tx.SendUnhurried].
	// Leisurely lists those of these that got only messages from [Tx.SendAtLeisure].
	Unhurried, Leisurely []Shard
	Events               []Event
	// OverBudget counts the calls that were refused for a budget of stored answers.
	OverBudget int
	// Split reports that the shard has taken a new [Machine.Layout]. A data shard then has a
	// Child, which is a machine of its own from here on. The rows that went there are not
	// among Changed, and the calls that began at them are answered there.
	Split bool
	Child *Machine
	// Moved lists the entry's calls that did not begin, because a split has taken their
	// origins elsewhere. A renewal of such a key is not accepted either: see [Machine.Holds].
	Moved []*pb.Call
	// Diverged reports that this replica and the proposer's held different
	// state at the same position.
	Diverged bool
}

// An Event is something worth a log line or a counter.
type Event struct {
	Name string
	// Attrs alternates keys and values.
	Attrs []string
}

// The engine's own events.
const (
	// EventFault reports a bug in a rule, which the engine has contained.
	EventFault = "rule_fault"
	// EventCallExpired reports a call that was in flight until its deadline.
	EventCallExpired = "call_expired"
)

// Attr returns the value of an attribute, or "".
func (e Event) Attr(key string) string {
	for i := 0; i+1 < len(e.Attrs); i += 2 {
		if e.Attrs[i] == key {
			return e.Attrs[i+1]
		}
	}
	return ""
}

// New returns an empty replica of a shard. The layout is the one with which the cluster
// was founded, since a log replays every split. A shard that was born in a split has
// no log from empty: its replicas come from [Effects.Child] or [Machine.Restore].
func New(rules *Rules, founded Layout, shard Shard) *Machine {
	m := &Machine{
		store: newStore(), answers: newAnswers(), rules: rules, founded: founded, shard: shard, self: engineTag.In(shard),
		defaultsKey: engineTag.In(shard).subRow(defaultsTable, ""),
		now:         1, // Zero means never.
		format:      format1, gauges: newGauges(founded), indexes: newIndexes(rules), shared: map[Key]Message{},
	}
	m.useLayout(founded)
	return m
}

// Stamp completes an entry that this replica is about to propose. The format that
// the entry already has, if any, is the least that it gets. If its shards, or those of
// a delivery, are more than this replica has, it splits the shard once.
func (m *Machine) Stamp(e *pb.Entry) {
	e.Format, e.Check = max(e.Format, m.format), m.Position()
	m.stampLayout(e)
	// A delivery raises its receiver, so no rule gets a message from a later format than its own.
	for _, d := range e.Deliveries {
		e.Format = max(e.Format, d.Format)
	}
	if e.Format > format1 && !bytes.Equal(m.get(m.defaultsKey).Data, m.rules.Defaults) {
		e.Defaults = m.rules.Defaults
	}
}

// Apply applies an entry that Raft committed in the given term. It fails only
// for an entry in a format that this build cannot read, and then changes nothing.
func (m *Machine) Apply(term uint64, e *pb.Entry) (Effects, error) {
	if err := CheckFormat("a log entry", e.Format); err != nil {
		return Effects{}, err
	}
	m.effects = Effects{
		Diverged: e.Check != nil && e.Check.Entries == m.entries && e.Check.Hash != m.hash(),
		Renewed:  make([]bool, len(e.Renewals)),
	}
	m.entries++
	m.wall, m.horizon = e.Wall, deadline{} // A restored replica has no horizon, so none may begin with one.
	// An entry that slipped into a later term measured time that its
	// proposer did not spend leading.
	if e.Term == term {
		m.now = After(m.now, min(max(time.Duration(e.Elapsed), 0), MaxElapsed))
	}

	m.raiseFormat(e.Format)
	m.storeDefaults(e.Defaults)
	if m.layout.CanSplit() && int(e.Shards) == m.layout.Split().Shards {
		m.split()
	}
	m.migrateSome()
	m.answers.expire(m.now)
	m.fireDeadlines()
	for _, a := range e.Acks {
		m.acknowledge(a)
	}
	for _, s := range e.Silences {
		m.endDelegation(s)
	}
	for i, r := range e.Renewals {
		m.effects.Renewed[i] = m.renew(r)
	}
	for _, d := range e.Deliveries {
		m.receive(d)
	}
	for _, c := range e.Calls {
		m.begin(c)
		m.drain()
	}
	m.sealOutgoing()
	return m.effects, nil
}

// fireDeadlines fires what is due in (time, key) order. What each one causes
// happens before the next, even to a row that is itself due.
func (m *Machine) fireDeadlines() {
	for range maxWakes {
		first, ok := m.firstDeadline(m.now)
		if !ok {
			break
		}
		m.horizon = first
		m.current(first.key)
		m.drain()
	}
	m.horizon = deadline{at: m.now + 1}
}

// current returns the row at k after migrating it and firing its deadline, if it
// needs either. Every step goes through it, so none acts on an old or a lapsed row.
func (m *Machine) current(k Key) Row {
	r := m.get(k)
	if m.migration != nil {
		r = m.migrate(r)
	}
	if r.Deadline() == 0 || earlier(m.horizon, deadline{r.Deadline(), k}) {
		return r
	}
	if k.isAnswer() {
		m.expireCall(r)
	} else {
		m.wake(r)
	}
	return m.current(k) // Its next deadline may have passed too.
}

func (m *Machine) next() uint64 {
	m.counter++
	return m.counter
}

// write stores one of the rules' rows, and returns the old one.
func (m *Machine) write(r Row) Row {
	old := m.set(r)
	if old.Version != r.Version {
		delete(m.shared, r.Key)
	}
	return old
}

// put stores one of the engine's own rows.
func (m *Machine) put(k Key, v Message) { m.set(Row{Key: k, Data: Encode(v), Version: m.next()}) }

func (m *Machine) fault(k Key, err error) {
	m.effects.Events = append(m.effects.Events, Event{EventFault, []string{"key", string(k), "error", err.Error()}})
}

func (m *Machine) hash() uint64 { return mix(m.sum+m.answers.sum, uint64(m.now), m.counter, m.entries) }

// Position returns the number of entries applied and the hash of the state.
func (m *Machine) Position() *pb.Position {
	return &pb.Position{Entries: m.entries, Hash: m.hash()}
}

// Now returns the log time.
func (m *Machine) Now() Time { return m.now }

// NextDeadline returns a time by which the next entry is needed, or zero if no
// deadline is pending. That deadline may since have been put off. It can be in
// the past, if more were due than one entry fires.
func (m *Machine) NextDeadline() Time {
	if m.migration != nil {
		return m.now
	}
	first, _ := m.deadlines.Min()
	return Earliest(first.at, m.answers.nextDeadline())
}

// Get returns the row at k, which may be absent.
func (m *Machine) Get(k Key) Row { return m.handOut(m.get(k)) }
