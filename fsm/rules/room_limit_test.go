package rules_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

// A roomMarket opens and closes rooms on shards whose messages and splits come in any order.
type roomMarket struct {
	*testing.T
	seed   uint64
	rng    *rand.Rand
	format uint32
	shards map[fsm.Shard]*fsm.Machine
	// layout is the one that every shard will come to.
	layout fsm.Layout

	calls, refused, controlEntries int
	pending                        map[string]func(*pb.Answer)
	open                           []string
}

func newRoomMarket(t *testing.T, seed uint64, shards int, format uint32) *roomMarket {
	k := &roomMarket{
		T: t, seed: seed, rng: rand.New(rand.NewPCG(seed, 0)), format: format, layout: fsm.Layout{Shards: shards},
		shards: map[fsm.Shard]*fsm.Machine{}, pending: map[string]func(*pb.Answer){},
	}
	for _, g := range k.layout.All() {
		k.shards[g] = fsm.New(allRules, k.layout, g)
	}
	k.setLimit(0)
	return k
}

func (k *roomMarket) commit(m *fsm.Machine, e *pb.Entry) {
	e.Term, e.Format = 1, k.format
	m.Stamp(e)
	effects, err := m.Apply(1, e)
	if err != nil {
		k.Fatal(err)
	}
	if effects.Child != nil {
		k.shards[effects.Child.Shard()] = effects.Child
	}
	if m.Shard() == fsm.Control {
		k.controlEntries++
	}
	for _, event := range effects.Events {
		if event.Name == fsm.EventFault {
			k.Fatalf("seed %d: a rule is broken: %q", k.seed, event.Attrs)
		}
	}
	for _, a := range effects.Answers {
		answered := k.pending[fsm.CallID(a.Call)]
		delete(k.pending, fsm.CallID(a.Call))
		answered(a)
	}
}

func (k *roomMarket) call(to fsm.Key, m fsm.Message, caller string, answered func(*pb.Answer)) {
	k.calls++
	call := &pb.Call{Origin: []byte(to), Id: fmt.Append(nil, k.calls), Caller: caller, Idempotent: true}
	k.pending[fsm.CallID(call)] = answered
	for _, g := range k.layout.All() {
		if holder := k.shards[g]; holder != nil && holder.Holds(to) {
			k.commit(holder, &pb.Entry{Calls: []*pb.Envelope{fsm.NewEnvelope(to, m, call)}})
			return
		}
	}
}

// step lets one shard split, or deliver one batch to another, and reports whether it had anything to do.
func (k *roomMarket) step(from, to fsm.Shard) bool {
	sender, receiver := k.shards[from], k.shards[to]
	switch {
	case sender == nil:
		return true
	case from == to:
		behind := sender.Layout() != k.layout
		if behind {
			k.commit(sender, &pb.Entry{Shards: uint32(k.layout.Shards)})
		}
		return behind
	case receiver == nil || int(to) > sender.Layout().Shards:
		return true
	}
	d := sender.Outbox(to, 0, 1)
	if d == nil {
		return false
	}
	k.commit(receiver, &pb.Entry{Deliveries: []*pb.Delivery{d}})
	if received, err := receiver.Receipt(d); err == nil {
		k.commit(sender, &pb.Entry{Acks: []*pb.Ack{{To: uint32(to), Seq: received}}})
	}
	return true
}

// stir takes some steps, all to or from the control shard, which are those that permits take.
func (k *roomMarket) stir() {
	for range k.rng.IntN(4) {
		g := fsm.Shard(k.rng.IntN(k.layout.Shards + 1))
		ends := [][2]fsm.Shard{{g, fsm.Control}, {fsm.Control, g}, {g, g}}[k.rng.IntN(3)]
		k.step(ends[0], ends[1])
	}
}

func (k *roomMarket) settle() {
	for busy := true; busy; {
		busy = false
		for _, from := range k.layout.All() {
			for _, to := range k.layout.All() {
				busy = k.step(from, to) || busy
			}
		}
	}
}

// setLimit returns as soon as its apply has.
func (k *roomMarket) setLimit(limit int) {
	lobby, applied := settings.NewDefaults().Lobby, false
	lobby.MaxRooms = int32(limit)
	k.call(key.Game, &pb.Settings{Lobby: lobby}, "", func(*pb.Answer) { applied = true })
	for !applied {
		k.step(fsm.Shard(k.rng.IntN(k.layout.Shards+1)), fsm.Shard(k.rng.IntN(k.layout.Shards+1)))
	}
}

// create opens a room in a shard, or with the control shard in any.
func (k *roomMarket) create(in fsm.Shard) {
	code := fmt.Sprint(k.rng.Uint64())
	for in != fsm.Control && k.layout.ShardOf(key.Room(code)) != in {
		code = fmt.Sprint(k.rng.Uint64())
	}
	k.call(key.Room(code), &pb.CreateRoom{Code: code, Permit: "p", Capacity: 2, Named: k.rng.IntN(2) == 0}, code, func(a *pb.Answer) {
		switch {
		case a.Refusal == nil:
			k.open = append(k.open, key.RoomID(code, "p"))
		case a.Refusal.Reason == string(refuse.RoomLimit):
			k.refused++
		default:
			k.Fatalf("seed %d: %v", k.seed, a.Refusal)
		}
	})
}

func (k *roomMarket) closeOne() {
	if len(k.open) > 0 {
		id := k.open[0]
		k.open = k.open[1:]
		k.call(key.Room(id), &lobbyv1.CloseRoomRequest{RoomId: id}, "", func(*pb.Answer) {})
	}
}

func (k *roomMarket) gauge(name string) (n int) {
	for _, m := range k.shards {
		for g, value := range m.Gauges() {
			if g.Name == name {
				n += value
			}
		}
	}
	return n
}

// fill asks for exactly the rooms that are left, all at once, and then for one more.
func (k *roomMarket) fill(limit int, in fsm.Shard) {
	k.settle()
	k.refused = 0
	for range limit - len(k.open) {
		k.create(in)
		k.stir()
	}
	k.settle()
	early := k.refused
	k.create(in)
	k.settle()
	if early > 0 || k.refused != 1 || len(k.open) < limit || len(k.pending) > 0 {
		k.Fatalf("seed %d: with %d of %d rooms open, %d were refused early and %d in all, and %d calls wait",
			k.seed, len(k.open), limit, early, k.refused, len(k.pending))
	}
	if n := k.gauge(telemetry.GaugeRoomPermits); n != len(k.open) {
		k.Fatalf("seed %d: %d permits are counted for %d rooms", k.seed, n, len(k.open))
	}
}

func TestTheRoomLimitIsExactThroughSplitsAndNewLimits(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		k := newRoomMarket(t, seed, 1+int(seed%3), fsm.Format)
		for range 4 {
			limit := []int{0, 5, 40, 120}[k.rng.IntN(4)]
			k.setLimit(limit)
			// Calls from before may yet open their rooms.
			most := max(limit, k.gauge(telemetry.GaugeRooms)+len(k.pending))
			for n, closing := 0, k.rng.IntN(70); n < 120; n++ {
				if k.rng.IntN(100) < closing {
					k.closeOne()
				} else {
					k.create(fsm.Control)
				}
				if k.layout.Shards < 6 && k.rng.IntN(150) == 0 {
					k.layout = k.layout.Split()
				}
				if k.stir(); limit > 0 && k.gauge(telemetry.GaugeRooms) > most {
					t.Fatalf("seed %d: %d rooms are open, with a limit of %d", seed, k.gauge(telemetry.GaugeRooms), limit)
				}
			}
			if limit > 0 && k.rng.IntN(2) == 0 {
				k.fill(limit, fsm.Shard(k.rng.IntN(k.layout.Shards+1)))
			}
		}
	}
}

func TestRoomsSeldomReachTheControlShard(t *testing.T) {
	const rooms = 600
	// A block costs an entry and a receipt to take, and an entry to give back.
	for limit, most := range map[int]int{0: 0, 100_000: 3 * (rooms/64 + 4)} {
		k := newRoomMarket(t, 1, 4, fsm.Format)
		k.setLimit(limit)
		k.settle()
		k.controlEntries = 0
		for range rooms {
			k.create(fsm.Control)
			k.settle()
		}
		for opened := len(k.open); len(k.open) > 0; k.settle() {
			if k.closeOne(); opened != rooms {
				t.Fatalf("only %d rooms opened", opened)
			}
		}
		if k.controlEntries > most {
			t.Errorf("with max_rooms = %d, %d rooms took %d of the control shard's entries", limit, rooms, k.controlEntries)
		}
	}
}

func TestTheRoomLimitHoldsWhileFormat1sRoomsAreCounted(t *testing.T) {
	t.Parallel()
	const rooms = 3300 // Several entries' worth of migration.
	k := newRoomMarket(t, 1, 1, 1)
	for range rooms {
		k.create(fsm.Control)
	}
	k.setLimit(rooms + 2)
	k.settle()
	k.format = 2
	for range 5 {
		k.create(fsm.Control)
		k.settle()
	}
	for range 10 {
		for _, g := range k.layout.All() {
			k.commit(k.shards[g], &pb.Entry{Elapsed: int64(100 * time.Millisecond)})
		}
		k.settle()
	}
	if len(k.open) != rooms+2 || k.refused != 3 || k.gauge(telemetry.GaugeRoomPermits) != rooms+2 {
		t.Errorf("%d rooms are open, %d were refused and %d are counted", len(k.open), k.refused, k.gauge(telemetry.GaugeRoomPermits))
	}
	for row := range k.shards[fsm.Control].Freeze().Scan("Pt", "") {
		t.Fatalf("the control shard still has %q", row.Key)
	}
}
