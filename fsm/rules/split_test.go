package rules_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A loneShard is the only data shard of its cluster, and sends its messages nowhere.
type loneShard struct {
	testing.TB
	*fsm.Machine
}

func newLoneShard(t testing.TB) loneShard {
	return loneShard{t, fsm.New(allRules, fsm.Layout{Shards: 1}, 1)}
}

func (s loneShard) commit(e *pb.Entry) fsm.Effects {
	e.Format = fsm.Format
	s.Stamp(e)
	effects, err := s.Apply(0, e)
	if err != nil {
		s.Fatal(err)
	}
	return effects
}

func (s loneShard) ask(to fsm.Key, m fsm.Message, call *pb.Call) []byte {
	call.Origin = []byte(to)
	answers := s.commit(&pb.Entry{Calls: []*pb.Envelope{fsm.NewEnvelope(to, m, call)}}).Answers
	if len(answers) != 1 || answers[0].Refusal != nil {
		s.Fatalf("%T was answered %v", m, answers)
	}
	return answers[0].Body
}

// logIn has one player in four open a room.
func (s loneShard) logIn(n int) {
	id := fmt.Sprint("player-", n)
	session := decode[pb.Session](s, s.ask(key.Player(id), &pb.Login{}, &pb.Call{Id: []byte("login")}))
	if n%4 == 0 {
		s.ask(key.Player(id), &pb.CreateRoom{Seed: []byte(id)}, &pb.Call{Idempotent: true, Caller: id, Epoch: session.Epoch})
	}
}

// store adds a finished match of four. Every other one is owed to the webhook.
func (s loneShard) store(n int) {
	m := &pb.Match{Id: fmt.Sprint("match-", n), Phase: pb.Match_PHASE_FINISHED, Outcome: "settled", Result: make([]byte, 300)}
	for i := range 4 {
		m.Players = append(m.Players, &pb.Participant{PlayerId: fmt.Sprint("player-", 4*n+i), Status: "played"})
	}
	if n%2 == 0 {
		m.Webhook = &pb.Webhook{}
	}
	if s.Holds(key.Match(m.Id)) {
		s.ask(key.Match(m.Id), &pb.RestoreMatch{Match: m}, &pb.Call{Idempotent: true})
	}
}

func (s loneShard) listedAfter(position uint64) []*pb.IndexEntry {
	read := &pb.ReadIndex{After: position, Limit: 1000}
	return decode[pb.IndexPage](s, s.ask(key.MatchIndex(s.Shard()), read, &pb.Call{Idempotent: true})).Entries
}

func TestACursorIntoAParentsMatchesIsOneIntoBothHalves(t *testing.T) {
	const read, stored, later = 10, 40, 60
	parent := newLoneShard(t)
	for n := range stored {
		parent.store(n)
	}
	cursor := parent.listedAfter(0)[read-1].Position
	seen := map[string]int{}
	for _, half := range []loneShard{parent, {t, parent.commit(&pb.Entry{Shards: 2}).Child}} {
		for n := stored; n < later; n++ {
			half.store(n)
		}
		for _, e := range half.listedAfter(cursor) {
			if seen[e.MatchId]++; !half.Get(key.Match(e.MatchId)).Exists() {
				t.Errorf("shard %d lists %s, which it does not have", half.Shard(), e.MatchId)
			}
		}
		var size, owed int64
		for _, e := range half.listedAfter(0) {
			if size += e.Bytes; e.Undelivered {
				owed += e.Bytes
			}
		}
		if index := decode[pb.MatchIndex](t, half.Get(key.MatchIndex(half.Shard())).Data); owed == 0 || index.Bytes != size || index.UndeliveredBytes != owed {
			t.Errorf("shard %d counts %v, and lists %d bytes, with %d owed", half.Shard(), index, size, owed)
		}
	}
	for n := read; n < later; n++ {
		if times := seen[fmt.Sprint("match-", n)]; times != 1 || len(seen) != later-read {
			t.Fatalf("match %d was listed %d times, among %d", n, times, len(seen))
		}
	}
}

// BenchmarkFork times the entry that splits one of four shards with a million players, and
// again with its share of the default match_storage full.
func BenchmarkFork(b *testing.B) {
	s := newLoneShard(b)
	for n := range 250_000 {
		s.logIn(n)
	}
	fork := func(b *testing.B) {
		var snapshot bytes.Buffer
		if err := s.Freeze().Save(&snapshot); err != nil {
			b.Fatal(err)
		}
		for b.Loop() {
			b.StopTimer()
			parent := newLoneShard(b)
			if err := parent.Restore(bytes.NewReader(snapshot.Bytes())); err != nil {
				b.Fatal(err)
			}
			b.StartTimer()
			parent.commit(&pb.Entry{Shards: 2})
		}
	}
	b.Run("players", fork)
	for n := range 150_000 {
		s.store(n)
	}
	b.Run("players and matches", fork)
}
