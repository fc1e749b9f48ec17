package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/rules"
)

var (
	allRules = rules.New()
	layout   = fsm.Layout{Shards: 4}
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// A world is one replica of each shard, with their clocks in step and their
// messages delivered at once unless it is held.
type world struct {
	t       failer
	shards  []*fsm.Machine
	logs    [][]*pb.Entry
	elapsed time.Duration
	holding bool
	// stalled are the shards that get no messages.
	stalled []fsm.Shard
	// format is the least that a new entry has.
	format uint32
	// leases are renewed as time passes.
	leases []*pb.Renewal

	calls   int
	pending map[string]func(*pb.Answer)
	onEvent func(fsm.Event)
	changed []fsm.Key
	// hurried counts the entries whose messages have made the control shard commit at once.
	hurried int
}

func newWorld(t failer, format uint32) *world { return newWorldOf(t, allRules, format) }

func newWorldOf(t failer, rules *fsm.Rules, format uint32) *world {
	w := &world{t: t, format: format, pending: map[string]func(*pb.Answer){}, onEvent: func(fsm.Event) {}}
	for _, g := range layout.All() {
		w.shards, w.logs = append(w.shards, fsm.New(rules, layout, g)), append(w.logs, nil)
	}
	return w
}

func (w *world) wall() int64 {
	return int64(w.elapsed) + time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()
}

func (w *world) commit(g fsm.Shard, e *pb.Entry) fsm.Effects {
	e.Term, e.Wall = 1, w.wall()
	e.Format = w.format
	w.shards[g].Stamp(e)
	w.logs[g] = append(w.logs[g], e)
	effects, err := w.shards[g].Apply(1, e)
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	for _, event := range effects.Events {
		if event.Name == fsm.EventFault {
			w.t.Fatalf("a rule is broken: %q", event.Attrs)
		}
		w.onEvent(event)
	}
	for _, a := range effects.Answers {
		if answered := w.pending[fsm.CallID(a.Call)]; answered != nil {
			delete(w.pending, fsm.CallID(a.Call))
			answered(a)
		}
	}
	if slices.Contains(effects.Outboxes, fsm.Control) && !slices.Contains(effects.Unhurried, fsm.Control) {
		w.hurried++
	}
	w.changed = append(w.changed, effects.Changed...)
	return effects
}

// begin proposes a call, without delivering the messages that it causes.
func (w *world) begin(to fsm.Key, m fsm.Message, call *pb.Call, answered func(*pb.Answer)) {
	if w.calls++; call.Id == nil {
		call.Id = fmt.Appendf(nil, "minted-%d", w.calls)
	}
	if call.Origin == nil {
		call.Origin = []byte(to)
	}
	w.pending[fsm.CallID(call)] = answered
	w.commit(layout.ShardOf(fsm.Key(call.Origin)), &pb.Entry{Calls: []*pb.Envelope{fsm.NewEnvelope(to, m, call)}})
}

// deliver moves messages until there is none.
func (w *world) deliver() {
	for moved := !w.holding; moved; {
		moved = w.deliverOnce()
	}
}

func (w *world) deliverOnce() (moved bool) {
	for _, from := range layout.All() {
		moved = w.deliverFrom(from) || moved
	}
	return moved
}

func (w *world) deliverFrom(from fsm.Shard) (moved bool) {
	for _, to := range layout.All() {
		if d := w.shards[from].Outbox(to, 0, 1<<30); d != nil && !slices.Contains(w.stalled, to) {
			w.commit(to, &pb.Entry{Deliveries: []*pb.Delivery{d}})
			w.commit(from, &pb.Entry{Acks: []*pb.Ack{{To: uint32(to), Seq: w.shards[to].Received(from)}}})
			moved = true
		}
	}
	return moved
}

// advance lets time pass, stopping at every deadline on the way.
func (w *world) advance(d time.Duration) {
	for d > 0 {
		step := min(d, fsm.MaxElapsed)
		for _, m := range w.shards {
			if next := m.NextDeadline(); next != 0 {
				step = min(step, time.Duration(max(next-m.Now(), 0)))
			}
		}
		d, w.elapsed = d-step, w.elapsed+step
		for _, g := range layout.All() {
			here := slices.DeleteFunc(slices.Clone(w.leases), func(r *pb.Renewal) bool { return layout.ShardOf(fsm.Key(r.Key)) != g })
			w.commit(g, &pb.Entry{Elapsed: int64(step), Renewals: here})
		}
		w.deliver()
	}
}

// keep renews a lease from now on, or with epoch zero stops renewing it.
func (w *world) keep(k fsm.Key, epoch uint64) {
	w.leases = slices.DeleteFunc(w.leases, func(r *pb.Renewal) bool { return fsm.Key(r.Key) == k })
	if epoch != 0 {
		w.leases = append(w.leases, &pb.Renewal{Key: []byte(k), Epoch: epoch})
	}
}

func (w *world) row(k fsm.Key) fsm.Row { return w.shards[layout.ShardOf(k)].Get(k) }

// whole returns an entity with all of its lists in hand.
func whole[P fsm.Message](w *world, k fsm.Key) P {
	state, err := allRules.Whole(w.row(k), w.shards[layout.ShardOf(k)].Attached(k))
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	return state.(P)
}

// rows returns the entities of one kind.
func (w *world) rows(tag fsm.Tag) (rows []fsm.Row) {
	for _, m := range w.shards {
		rows = slices.AppendSeq(rows, m.Freeze().Scan(tag.Prefix(), ""))
	}
	return rows
}

// gauges sums the shards' gauges by name.
func (w *world) gauges() map[string]int {
	sums := map[string]int{}
	for _, m := range w.shards {
		for g, n := range m.Gauges() {
			if !strings.HasPrefix(g.Name, "build_") { // The command `builds` shows those.
				sums[g.Name] += n
			}
		}
	}
	return sums
}

func decode[T any, P fsm.Ptr[T]](t failer, b []byte) P {
	m, err := fsm.Decode[T, P](b)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return m
}
