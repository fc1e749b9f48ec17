package nodes

import (
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func TestASplitIsDecidedOnceAndOnlyAtRest(t *testing.T) {
	rules := new(fsm.Rules)
	Register(rules)
	const half = fsm.MaxShards / 2
	m, format := fsm.New(rules, fsm.Layout{Shards: half / 2}, fsm.Control), uint32(1)
	current := func() *pb.Membership {
		r, _ := fsm.Decode[pb.Membership](m.Get(key.Nodes).Data)
		return r
	}
	send := func(message fsm.Message, want string) {
		t.Helper()
		call := fsm.NewEnvelope(key.Nodes, message, &pb.Call{Origin: []byte(key.Nodes), Idempotent: true})
		effects, err := m.Apply(1, &pb.Entry{Format: format, Calls: []*pb.Envelope{call}})
		if err != nil {
			t.Fatal(err)
		}
		if got := effects.Answers[0].Refusal; (got == nil) != (want == "") || format > 1 && got.GetCase() != want {
			t.Fatalf("got %v, want %q", got, want)
		}
	}
	amend := func(change func(*pb.Membership)) {
		t.Helper()
		next := current()
		next.Revision++
		change(next)
		send(&pb.AmendMembership{Membership: next}, "")
	}
	finish := func(r *pb.Membership) {
		for _, set := range r.Shards {
			r.Splitting, set.Forking, set.Moving = false, false, false
		}
	}

	amend(func(r *pb.Membership) {
		for g := range uint32(half/2 + 1) {
			r.Shards = append(r.Shards, &pb.ReplicaSet{Voters: []string{Name("a", g)}, Generation: g})
		}
	})
	send(&pb.SplitShards{From: half / 2}, "split_needs_format")
	format = 2
	send(&pb.SplitShards{From: 3}, "wrong_shard_count")
	amend(func(r *pb.Membership) { r.Shards[2].Moving = true })
	send(&pb.SplitShards{From: half / 2}, "shards_moving")
	amend(finish)
	for range 2 {
		send(&pb.SplitShards{From: half / 2}, "")
	}
	if r := current(); Layout(r).Shards != half || r.Shards[half/2+3].Voters[0] != "a.3" || !Forking(r, 3) || Forking(r, fsm.Control) {
		t.Fatalf("the split made %v", r)
	}
	send(&pb.SplitShards{From: half}, "split_under_way")
	amend(finish)
	send(&pb.SplitShards{From: half}, "")
	amend(finish)
	send(&pb.SplitShards{From: fsm.MaxShards}, "too_many_shards")
}
