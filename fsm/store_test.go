package fsm

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func sameRows(t *testing.T, what string, got, want map[Key]Row) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s has %v, want %v", what, got, want)
	}
}

func sumOf(rows map[Key]Row) (sum uint64) {
	for _, r := range rows {
		sum += r.hash()
	}
	return sum
}

func collect(rows iter.Seq[Row]) map[Key]Row {
	got := map[Key]Row{}
	for r := range rows {
		got[r.Key] = r
	}
	return got
}

func firstDue(rows map[Key]Row, limit Time) (first deadline) {
	for _, r := range rows {
		if d := (deadline{r.Deadline(), r.Key}); d.at != 0 && d.at <= limit && (first.at == 0 || earlier(d, first)) {
			first = d
		}
	}
	return first
}

// randomRow is of any size, and often has only a new header.
func randomRow(rng *rand.Rand, old Row, k Key, version uint64) Row {
	r := Row{Key: k, Data: old.Data, Version: old.Version, Due: rng.Int64N(5) * rng.Int64N(200), Renewed: rng.Int64N(200)}
	if rng.IntN(3) == 0 {
		r.Epoch, r.TTL = version, 1+time.Duration(rng.IntN(50))
	}
	if !old.Exists() || rng.IntN(3) > 0 {
		sizes := []int{0, 20, 100, maxPacked, maxPacked + 1}
		r.Data, r.Version = bytes.Repeat([]byte{byte(version)}, sizes[rng.IntN(len(sizes))]), version
	}
	return r
}

func TestStoreAgreesWithAMapAndFrozenCopiesStayAsTheyWere(t *testing.T) {
	rng, s, model := rand.New(rand.NewPCG(1, 0)), newStore(), map[Key]Row{}
	frozen, frozenModel, mostLeaves := s.freeze(), map[Key]Row{}, 0
	randomKey := func() Key { return Key(fmt.Sprint("a/", rng.IntN(4*leafRows))) }
	for step := range uint64(10000) {
		// Phases of growth and of decline split leaves, and then empty them.
		k, growing := randomKey(), step/1250%2 == 0
		r, was := Row{Key: k}, model[k]
		if delete(model, k); growing && rng.IntN(8) > 0 {
			r = randomRow(rng, was, k, step+1)
			model[k] = r
		}
		was.Key = k
		if old, now := s.set(r), s.get(k); !reflect.DeepEqual(old, was) || !reflect.DeepEqual(now, r) {
			t.Fatalf("step %d: %v became %v, want %v and %v", step, old, now, was, r)
		}
		limit := rng.Int64N(30)
		if got, _ := s.firstDeadline(limit); got != firstDue(model, limit) || s.rows != len(model) {
			t.Fatalf("step %d: the first deadline of %d rows is %v, want %v of %d", step, s.rows, got, firstDue(model, limit), len(model))
		}
		if mostLeaves = max(mostLeaves, s.leaves.Len()); rng.IntN(50) > 0 {
			continue
		}
		prefix, after, want := k[:3], randomKey(), maps.Clone(model)
		maps.DeleteFunc(want, func(k Key, _ Row) bool { return k[:3] != prefix || k <= after })
		sameRows(t, "a scan", collect(s.scan(prefix, after)), want)
		sameRows(t, "a frozen copy", collect(frozen.scan("", "")), frozenModel)
		if frozen, frozenModel = s.freeze(), maps.Clone(model); s.sum != sumOf(model) {
			t.Fatalf("step %d: the sum is %x, want %x", step, s.sum, sumOf(model))
		}
	}
	for k := range model {
		s.remove(k)
	}
	if mostLeaves < 4 || s.leaves.Len() != 1 || s.deadlines.Len() != 0 {
		t.Errorf("of at most %d leaves, %d are left, and %d deadlines", mostLeaves, s.leaves.Len(), s.deadlines.Len())
	}
}

// A leader writes entries for as long as any deadline is filed.
func TestStoreForgetsADeadlineThatIsCleared(t *testing.T) {
	for _, r := range []Row{{Due: 100}, {Epoch: 1, TTL: time.Hour, Renewed: 1}} {
		s := newStore()
		r.Key, r.Version = "a/1", 1
		s.set(r)
		s.set(Row{Key: r.Key, Version: 2})
		if first, ok := s.deadlines.Min(); ok {
			t.Errorf("no row has a deadline, but one is filed at %d", first.at)
		}
	}
}

func TestStoreGivesBackTheMemoryOfDeletedAndReplacedRows(t *testing.T) {
	const rows, size, keep = 100 * leafRows, 200, leafRows / 2
	s, key := newStore(), func(i int) Key { return Key("a/" + Ordinal(uint64(i))) }
	for version := range 10 * rows {
		s.set(Row{Key: key(version % rows), Data: bytes.Repeat([]byte{byte(version / rows)}, size), Version: uint64(version + 1)})
	}
	for i := range rows {
		if i%keep != 0 { // No leaf becomes empty.
			s.remove(key(i))
		}
	}
	held := 0
	for _, l := range s.leaves.Scan {
		held += cap(l.packed)
	}
	if held > 10*s.rows*size {
		t.Errorf("%d rows of %d bytes hold %d", s.rows, size, held)
	}
}

// collidingKeys returns pairs of keys with equal hashes, as a caller could choose.
func collidingKeys(pairs int) (keys []Key) {
	seen := map[uint32]Key{}
	for i := 0; len(keys) < 2*pairs; i++ {
		k := Key(fmt.Sprint("c1", i))
		if twin, ok := seen[hashKey(k)]; ok {
			keys = append(keys, twin, k)
		}
		seen[hashKey(k)] = k
	}
	return keys
}

func TestAnswersAgreeWithAMapThroughCollisionsAndChangesOfRetention(t *testing.T) {
	rng, a, model, keys := rand.New(rand.NewPCG(1, 0)), newAnswers(), map[Key]Row{}, collidingKeys(5)
	frozen, frozenModel, retention := a.pages.Copy(), map[Key]Row{}, Time(10)
	for now := Time(1); now < 3000; now++ {
		a.expire(now)
		maps.DeleteFunc(model, func(_ Key, r Row) bool { return r.Due <= now })
		if k := keys[rng.IntN(len(keys))]; !model[k].Exists() {
			data := strings.Repeat("x", 1+rng.IntN(3)*rng.IntN(pageBytes*2/3))
			model[k] = Row{Key: k, Data: []byte(data), Version: uint64(now), Due: now + retention}
			a.add(model[k])
		}
		got := map[Key]Row{}
		for _, k := range keys {
			if r := a.get(k); r.Exists() {
				got[k] = r
			}
		}
		if sameRows(t, "the table", got, model); a.sum != sumOf(model) || a.count() != len(model) {
			t.Fatalf("at %d: it counts %d rows of %d, and sums to %x, want %x", now, a.count(), len(model), a.sum, sumOf(model))
		}
		if rng.IntN(20) == 0 {
			sameRows(t, "a frozen copy", collect(answersIn(frozen)), frozenModel)
			frozen, frozenModel, retention = a.pages.Copy(), maps.Clone(model), 1+rng.Int64N(30)
		}
	}
	if a.expire(1 << 20); a.count()+a.pages.Len() != 0 || a.nextDeadline() != 0 {
		t.Errorf("left behind: %d keys and %v", a.count(), slices.Collect(answersIn(a.pages)))
	}
}

func TestRenamedRowsAreAsIfWrittenUnderTheirNewKeys(t *testing.T) {
	parent, child, want := newStore(), newStore(), newStore()
	for n := range uint64(300) {
		r := Row{Key: Tag('2').In(1).subRow('a', Ordinal(n)), Data: bytes.Repeat([]byte{byte(n)}, 1+10*int(n)), Version: n + 1, Due: Time(400 - n)}
		if parent.set(r); n%2 == 1 {
			r.Key = r.Key.in(3)
			want.set(r)
		}
	}
	view := parent.freeze()
	before := slices.Collect(view.scan("", ""))
	parent.takeOut("2a", "2b", func(_, data []byte) bool { return data[0]%2 == 1 }, func(l *leaf) {
		l.rename(Tag('2').In(3))
		child.extend(l)
	})
	due, _ := child.firstDeadline(400)
	if wanted, _ := want.firstDeadline(400); due != wanted || child.sum != want.sum || child.rows != want.rows ||
		!reflect.DeepEqual(slices.Collect(child.scan("", "")), slices.Collect(want.scan("", ""))) {
		t.Error("the child has other rows")
	}
	if !reflect.DeepEqual(slices.Collect(view.scan("", "")), before) {
		t.Error("an earlier view has changed")
	}
}
