package fsm_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Here toys tell each other numbers, and the control shard tells each shard's own entity.
// A message is a pb.Sum: to or from whom, and the number.
const (
	announcer fsm.Key = "A/"
	copyTag   fsm.Tag = '1'
)

func gossipRules() *fsm.Rules {
	rules := new(fsm.Rules)
	toys := fsm.Register(rules, fsm.Kind[pb.Sum]{Tag: toyTag})
	fsm.On(toys, func(tx *fsm.Tx, _, m *pb.Sum) error {
		if name, _ := tx.Caller(); name == "" {
			tx.Emit("heard", "pair", m.Name+">"+tx.Key().ID(), "n", strconv.FormatInt(m.N, 10))
			return nil
		}
		tx.Send(toyTag.Key(m.Name), &pb.Sum{Name: tx.Key().ID(), N: m.N})
		tx.ReplyOnceDelivered(&pb.Sum{Name: tx.Key().ID() + ">" + m.Name, N: m.N})
		return nil
	})
	fsm.On(fsm.Register(rules, fsm.Kind[pb.Sum]{Tag: announcer.Tag()}), func(tx *fsm.Tx, _, m *pb.Sum) error {
		for _, g := range tx.Layout().All() {
			tx.Send(copyTag.In(g), m)
		}
		if m.N%2 == 0 {
			tx.ReplyOnceHeardBack(m)
		} else {
			tx.ReplyOnceDelivered(m)
		}
		return nil
	})
	copies := fsm.Register(rules, fsm.Kind[pb.Sum]{Tag: copyTag})
	fsm.OnSplit(copies, func(*fsm.Tx, *pb.Sum, bool) {})
	fsm.On(copies.ToBothHalves(), func(tx *fsm.Tx, s, m *pb.Sum) error {
		if m.N != s.N+1 {
			tx.Emit("skipped or repeated an announcement")
		}
		s.N = m.N
		return nil
	})
	return rules
}

// A gossip is a cluster whose network repeats and reorders anything, for ever.
type gossip struct {
	*testing.T
	seed   uint64
	rng    *rand.Rand
	shards map[fsm.Shard]*fsm.Machine
	// network has every delivery and receipt that was ever sent.
	network []func()
	// told and heard are the last numbers, by pair. Announcements have none.
	told, heard map[string]int64
	unanswered  map[string]bool
}

// Splits here overlap as they please, so one shard can be three behind another.
func TestMessagesAndBarriersHoldThroughSplits(t *testing.T) {
	rules := gossipRules()
	for seed := range uint64(60) {
		g := &gossip{
			T: t, seed: seed, rng: rand.New(rand.NewPCG(seed, 0)), shards: map[fsm.Shard]*fsm.Machine{},
			told: map[string]int64{}, heard: map[string]int64{}, unanswered: map[string]bool{},
		}
		founded := fsm.Layout{Shards: 1 + int(seed%3)}
		for _, id := range founded.All() {
			g.shards[id] = fsm.New(rules, founded, id)
		}
		for range 300 {
			g.act()
		}
		g.settle()
	}
}

func (g *gossip) fail(checker, format string, args ...any) {
	g.Helper()
	g.Fatalf("checker %s failed: in seed %d, %s", checker, g.seed, fmt.Sprintf(format, args...))
}

func (g *gossip) ids() []fsm.Shard { return slices.Sorted(maps.Keys(g.shards)) }

func (g *gossip) act() {
	m := g.shards[g.ids()[g.rng.IntN(len(g.shards))]]
	switch n := g.rng.IntN(100); {
	case n < 2 && m.Layout().Shards <= 4:
		g.apply(m, &pb.Entry{Shards: uint32(m.Layout().Split().Shards)})
	case n < 5:
		g.tell(announcer, "", "")
	case n < 35:
		from, to := strconv.Itoa(g.rng.IntN(6)), strconv.Itoa(g.rng.IntN(6))
		g.tell(toyTag.Key(from), to, from+">"+to)
	case n < 65:
		g.send(m, fsm.Shard(g.rng.IntN(m.Layout().Shards+1)), 1<<g.rng.IntN(10))
	case len(g.network) > 0:
		g.network[len(g.network)-1-g.rng.IntN(min(len(g.network), 1<<g.rng.IntN(8)))]()
	}
}

func (g *gossip) tell(from fsm.Key, to, pair string) {
	g.told[pair]++
	call := &pb.Call{Origin: []byte(from), Id: strconv.AppendInt([]byte(pair+" "), g.told[pair], 10), Caller: "test"}
	g.unanswered[string(call.Id)] = true
	for _, id := range g.ids() {
		if m := g.shards[id]; m.Holds(from) {
			g.apply(m, &pb.Entry{Calls: []*pb.Envelope{fsm.NewEnvelope(from, &pb.Sum{Name: to, N: g.told[pair]}, call)}})
		}
	}
}

func (g *gossip) send(from *fsm.Machine, to fsm.Shard, maxBytes int) {
	d := from.Outbox(to, 0, maxBytes)
	if d == nil {
		return
	}
	g.network = append(g.network, func() {
		receiver := g.shards[to]
		if receiver == nil {
			return
		}
		g.apply(receiver, &pb.Entry{Deliveries: []*pb.Delivery{d}})
		if received, err := receiver.Receipt(d); err == nil {
			g.network = append(g.network, func() {
				released, _ := from.Released(to, 0, received)
				for _, a := range released {
					g.checkAnswer(a)
				}
				g.apply(from, &pb.Entry{Acks: []*pb.Ack{{To: uint32(to), Seq: received}}})
			})
		}
	})
}

func (g *gossip) apply(m *fsm.Machine, e *pb.Entry) {
	e.Format = fsm.Format
	m.Stamp(e)
	effects, err := m.Apply(0, e)
	if err != nil {
		g.Fatal(err)
	}
	if effects.Child != nil {
		g.shards[effects.Child.Shard()] = effects.Child
	}
	for _, event := range effects.Events {
		pair := event.Attr("pair")
		if g.heard[pair]++; event.Attr("n") != strconv.FormatInt(g.heard[pair], 10) {
			g.fail("order", "shard %d: %v, where number %d was next", m.Shard(), event, g.heard[pair])
		}
	}
	for _, a := range effects.Answers {
		g.checkAnswer(a)
		delete(g.unanswered, string(a.Call.Id))
	}
}

func (g *gossip) checkAnswer(a *pb.Answer) {
	told, _ := fsm.Decode[pb.Sum](a.Body)
	if told.Name != "" && g.heard[told.Name] < told.N {
		g.fail("barriers", "%v was answered before it was heard", told)
	}
	for id, m := range g.shards {
		if has, _ := fsm.Decode[pb.Sum](m.Get(copyTag.In(id)).Data); told.Name == "" && has.N < told.N {
			g.fail("barriers", "announcement %d was answered while shard %d had %d", told.N, id, has.N)
		}
	}
}

// settle brings every shard to the latest layout, and delivers all that is left.
func (g *gossip) settle() {
	latest := 0
	for _, m := range g.shards {
		latest = max(latest, m.Layout().Shards)
	}
	for range 8 {
		g.network = nil
		for _, id := range g.ids() {
			m := g.shards[id]
			g.apply(m, &pb.Entry{Shards: uint32(latest)})
			for _, to := range m.Layout().All() {
				g.send(m, to, 1<<20)
			}
		}
		for i := 0; i < len(g.network); i++ {
			g.network[i]()
		}
	}
	if delete(g.told, ""); len(g.unanswered) > 0 || !maps.Equal(g.told, g.heard) {
		g.fail("delivery", "%v are unanswered; %v was told, and %v heard", g.unanswered, g.told, g.heard)
	}
}
