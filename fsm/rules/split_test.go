package rules_test

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"testing"
	"time"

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
	const read, stored, later = 10, 400, 460 // Each table has several leaves.
	parent := newLoneShard(t)
	for n := range stored {
		parent.store(n)
	}
	cursor := parent.listedAfter(0)[read-1].Position
	seen, before := map[string]int{}, parent.Freeze()
	for _, half := range []loneShard{parent, {t, parent.commit(&pb.Entry{Shards: 2}).Child}} {
		for n := stored; n < later; n++ {
			half.store(n)
		}
		for _, e := range half.listedAfter(cursor) {
			if seen[e.MatchId]++; !half.Get(key.Match(e.MatchId)).Exists() {
				t.Errorf("shard %d lists %s, which it does not have", half.Shard(), e.MatchId)
			}
		}
		var snapshot bytes.Buffer // Restoring checks the hash of each row.
		if err := cmp.Or(half.Freeze().Save(&snapshot), half.Restore(&snapshot)); err != nil {
			t.Fatal(err)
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
	var snapshot bytes.Buffer
	if err := cmp.Or(before.Save(&snapshot), newLoneShard(t).Restore(&snapshot)); err != nil {
		t.Errorf("the split changed an earlier view: %v", err)
	}
	for n := read; n < later; n++ {
		if times := seen[fmt.Sprint("match-", n)]; times != 1 || len(seen) != later-read {
			t.Fatalf("match %d was listed %d times, among %d", n, times, len(seen))
		}
	}
}

// The control shard would otherwise hand out permits before the child had counted its rooms.
func TestEachHalfOfAMigratingShardAnswersForItsOwnRooms(t *testing.T) {
	parent, old := newLoneShard(t), new(pb.Entry)
	for n := range 6000 {
		m := &pb.Match{Id: fmt.Sprint("match-", n), Phase: pb.Match_PHASE_FINISHED, Outcome: "settled"}
		k := key.Match(m.Id)
		old.Calls = append(old.Calls, fsm.NewEnvelope(k, &pb.RestoreMatch{Match: m}, &pb.Call{Origin: []byte(k), Idempotent: true}))
	}
	if _, err := parent.Apply(0, old); err != nil { // In format 1, so there is much to migrate.
		t.Fatal(err)
	}
	parent.ask(key.PermitStock(1), &pb.PermitTerms{Count: 1, Limit: 10}, &pb.Call{Idempotent: true})
	for _, half := range []loneShard{parent, {t, parent.commit(&pb.Entry{Shards: 2}).Child}} {
		answered := func() (buckets int32) {
			for _, b := range half.Outbox(fsm.Control, 0, 1<<20).GetBatches() {
				for _, e := range decode[pb.Messages](t, b.Messages).Envelopes {
					if e.Verb == fsm.VerbOf(&pb.PermitNews{}) {
						buckets += decode[pb.PermitNews](t, e.Body).Answers
					}
				}
			}
			return buckets
		}
		early := answered()
		for range 10 {
			half.commit(&pb.Entry{Elapsed: int64(100 * time.Millisecond)})
		}
		if early != 0 || answered() != fsm.MaxShards/2 {
			t.Errorf("shard %d answered for %d buckets while it migrated, and %d in all", half.Shard(), early, answered())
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
			runtime.GC() // Of what restoring left.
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
