package fsm_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// The tests use a toy kind. Its state is a pb.Link: `sent` is a count, `acked` a
// deadline and `received` a lease's epoch. Its message is a pb.Pair: what to do,
// and to whom.
const (
	toyTag      fsm.Tag                            = 't'
	notes       fsm.Table[pb.Nothing, *pb.Nothing] = 'n'
	retention                                      = 10 * time.Second
	longestWait                                    = 30 * time.Second
	leaseTTL                                       = 3 * time.Second
)

var layout = fsm.Layout{Shards: 2}

func toyRules() *fsm.Rules {
	rules := &fsm.Rules{
		Retention:   func(*fsm.Tx) time.Duration { return retention },
		LongestWait: func(*fsm.Tx) time.Duration { return longestWait },
	}
	e := fsm.Register(rules, fsm.Kind[pb.Link]{
		Tag:   toyTag,
		Due:   func(s *pb.Link) fsm.Time { return fsm.Time(s.Acked) },
		Lease: func(s *pb.Link) (uint64, time.Duration) { return s.Received, time.Duration(s.Received) * leaseTTL },
		Count: func(s *pb.Link, add func(fsm.Gauge, int)) { add(fsm.Gauge{Name: "count"}, int(s.Sent)) },
		Wake: func(tx *fsm.Tx, s *pb.Link) {
			if tx.Key().ID() != "stubborn" {
				tx.Emit("woke", "id", tx.Key().ID())
				s.Reset()
			}
		},
	})
	fsm.On(e, toy)
	fsm.OnMany(e, func(tx *fsm.Tx, s *pb.Link, crowd []*pb.Ack) error {
		tx.Emit("crowd", "id", tx.Key().ID(), "size", strconv.Itoa(len(crowd)), "count", strconv.FormatUint(s.Sent, 10))
		return nil
	})
	fsm.OnLocked(e, func(tx *fsm.Tx, s *pb.Link, m *pb.Refusal) error {
		return toy(tx, s, &pb.Pair{Key: m.Reason, Value: m.Sentence})
	})
	return rules
}

func toy(tx *fsm.Tx, s *pb.Link, m *pb.Pair) error {
	s.Sent++
	other, add := toyTag.Key(m.Value), &pb.Pair{Key: "add"}
	switch m.Key {
	case "add":
		tx.Reply(s)
	case "send":
		tx.Send(other, add)
	case "send to a crowd":
		tx.Send(other, &pb.Ack{})
	case "send unhurried":
		tx.SendUnhurried(other, add)
	case "send at leisure":
		tx.SendAtLeisure(other, add)
	case "pass":
		tx.Pass(other, add)
	case "send and wait":
		tx.Send(other, add)
		tx.ReplyOnceDelivered(s)
	case "lease":
		s.Received = 1
	case "due":
		d, _ := time.ParseDuration(m.Value)
		s.Acked = uint64(tx.In(int64(d)))
	case "strand":
		tx.Park()
	case "not yet":
		return &pb.Refusal{Reason: fsm.ReasonRateLimited}
	case "refuse", "panic":
		notes.Put(tx, "note", &pb.Nothing{})
		tx.Send(other, add)
		tx.Emit("tried")
		if m.Key == "panic" {
			panic("a bug")
		}
		return &pb.Refusal{Reason: "no"}
	}
	return nil
}

// A cluster is one replica of each shard. Messages move only when a test says so.
type cluster struct {
	*testing.T
	shards  []*fsm.Machine
	answers map[string]*pb.Answer // by call ID
	events  []fsm.Event
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{T: t, answers: map[string]*pb.Answer{}}
	for _, g := range layout.All() {
		c.shards = append(c.shards, fsm.New(toyRules(), layout, g))
	}
	return c
}

// in returns the ID of the nth toy of a shard.
func in(g fsm.Shard, n int) string {
	for i := 0; ; i++ {
		if id := strconv.Itoa(i); layout.ShardOf(toyTag.Key(id)) == g {
			if n--; n < 0 {
				return id
			}
		}
	}
}

func (c *cluster) apply(g fsm.Shard, e *pb.Entry) fsm.Effects {
	c.Helper()
	effects, err := c.shards[g].Apply(0, e)
	if err != nil {
		c.Fatal(err)
	}
	for _, a := range effects.Answers {
		c.answers[string(a.Call.Id)] = a
	}
	c.events = append(c.events, effects.Events...)
	return effects
}

func envelope(callID, toyID string, m fsm.Message) *pb.Envelope {
	k := toyTag.Key(toyID)
	return fsm.NewEnvelope(k, m, &pb.Call{Origin: []byte(k), Id: []byte(callID)})
}

func (c *cluster) call(callID, toyID string, m fsm.Message) {
	c.apply(layout.ShardOf(toyTag.Key(toyID)), &pb.Entry{Calls: []*pb.Envelope{envelope(callID, toyID, m)}})
}

func (c *cluster) deliver(from, to fsm.Shard) {
	if d := c.shards[from].Outbox(to, 0, 1<<30); d != nil {
		c.apply(to, &pb.Entry{Deliveries: []*pb.Delivery{d}})
	}
}

func (c *cluster) advance(g fsm.Shard, d time.Duration) {
	for ; d > 0; d -= fsm.MaxElapsed {
		c.apply(g, &pb.Entry{Elapsed: int64(min(d, fsm.MaxElapsed))})
	}
}

func (c *cluster) wantCount(toyID string, want uint64) {
	c.Helper()
	k := toyTag.Key(toyID)
	s, err := fsm.Decode[pb.Link](c.shards[layout.ShardOf(k)].Get(k).Data)
	if err != nil || s.Sent != want {
		c.Fatalf("toy %s has count %d (%v), want %d", toyID, s.GetSent(), err, want)
	}
}

// wantAnswer takes "ok", "none" or a refusal's reason.
func (c *cluster) wantAnswer(callID, want string) {
	c.Helper()
	got := "ok"
	if a := c.answers[callID]; a == nil {
		got = "none"
	} else if a.Refusal != nil {
		got = a.Refusal.Reason
	}
	if got != want {
		c.Fatalf("call %s has answer %s, want %s", callID, got, want)
	}
}
