package fsm_test

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// The indexed toy borrows a room's fields. Capacity has few values and CreatedAt many, and
// zero means that it has none. Its name is that of its one sub-row.
const (
	byMode     fsm.Field = "mode"
	byVersion  fsm.Field = "version"
	byCapacity fsm.Field = "capacity"
)

var byAge = fsm.Measure("age")

// A catalog is a shard of those toys, and a plain copy of them.
type catalog struct {
	*testing.T
	m     *fsm.Machine
	model map[fsm.Key]*pb.Room
	// indexed counts the entities whose terms have been derived.
	indexed int
}

func newCatalog(t *testing.T) *catalog {
	c, rules := &catalog{T: t, model: map[fsm.Key]*pb.Room{}}, new(fsm.Rules)
	e := fsm.Register(rules, fsm.Kind[pb.Room]{Tag: toyTag, Index: func(r *pb.Room, add func(fsm.Term)) {
		c.indexed++
		add(byMode.Is(r.Mode))
		add(byVersion.Is(r.ClientVersion))
		if r.Capacity != 0 {
			add(byCapacity.Equals(int64(r.Capacity)))
		}
		if r.CreatedAt != 0 {
			add(byAge.Equals(r.CreatedAt))
		}
	}})
	fsm.IndexNames(e, notes)
	fsm.On(e, func(tx *fsm.Tx, r, next *pb.Room) error {
		if notes.Delete(tx, r.Name); next.Name != "" {
			notes.Put(tx, next.Name, &pb.Nothing{})
		}
		if r.Reset(); next.Locked {
			return &pb.Refusal{Reason: "no"}
		}
		return r.UnmarshalVT(fsm.Encode(next))
	})
	c.m = fsm.New(rules, fsm.Layout{Shards: 1}, 1)
	return c
}

// put stores a toy. An empty one is deleted, and a locked one refused.
func (c *catalog) put(id int, r *pb.Room) {
	k := toyTag.Key(strconv.Itoa(id))
	effects, err := c.m.Apply(0, &pb.Entry{Calls: []*pb.Envelope{fsm.NewEnvelope(k, r, &pb.Call{Origin: []byte(k), Idempotent: true})}})
	switch {
	case err != nil || len(effects.Events) > 0:
		c.Fatal(err, effects.Events)
	case r.SizeVT() == 0 || !c.m.Holds(k):
		delete(c.model, k)
	case !r.Locked:
		c.model[k] = r
	}
}

// find starts a new search for each page.
func (c *catalog) find(q *fsm.Query, page, expect int) (keys []fsm.Key) {
	for after, got := (fsm.Place{}), page; got == page; {
		got = 0
		for hit := range c.m.Find(q, after, expect) {
			if keys, after, got = append(keys, hit.Key), hit.Place(), got+1; got == page {
				break
			}
		}
	}
	return keys
}

// ask makes a random query, and works out its answer from the model.
func (c *catalog) ask(random *rand.Rand) (q *fsm.Query, want []fsm.Key) {
	q = fsm.Select(toyTag)
	var tests []func(*pb.Room) bool
	if a, b := strconv.Itoa(random.IntN(3)), strconv.Itoa(random.IntN(5)); random.IntN(2) == 0 {
		q.Where(byMode.Is(a), byMode.Is(b))
		tests = append(tests, func(r *pb.Room) bool { return r.Mode == a || r.Mode == b })
	}
	if name := strconv.Itoa(random.IntN(400)); random.IntN(3) == 0 {
		q.Where(notes.Has(name))
		tests = append(tests, func(r *pb.Room) bool { return r.Name == name })
	}
	numbers := map[fsm.Field]func(*pb.Room) int64{byAge: (*pb.Room).GetCreatedAt, byCapacity: func(r *pb.Room) int64 { return int64(r.Capacity) }}
	for i, f := range []fsm.Field{byAge, byCapacity} {
		if span := []int64{500, 3}[i]; random.IntN(3) == 0 {
			least := random.Int64N(2*span) - span
			most := least + random.Int64N(1+random.Int64N(span))
			q.Between(f, least, most)
			tests = append(tests, func(r *pb.Room) bool { return numbers[f](r) != 0 && least <= numbers[f](r) && numbers[f](r) <= most })
		}
	}
	rank := func(fsm.Key) int64 { return 0 }
	if f, sign := []fsm.Field{"", byAge, byCapacity}[random.IntN(3)], 1-2*random.Int64N(2); f != "" {
		q.OrderBy(f, sign < 0)
		rank = func(k fsm.Key) int64 { return cmp.Or(sign*numbers[f](c.model[k]), math.MaxInt64) }
	}
	for k, r := range c.model {
		if !slices.ContainsFunc(tests, func(passes func(*pb.Room) bool) bool { return !passes(r) }) {
			want = append(want, k)
		}
	}
	slices.SortFunc(want, func(a, b fsm.Key) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
	return q, want
}

func TestIndexFindsWhatAScanWould(t *testing.T) {
	c, random := newCatalog(t), rand.New(rand.NewPCG(1, 2))
	for round := range 8 {
		for range 800 {
			r := &pb.Room{
				Mode: strconv.Itoa(random.IntN(3)), Name: strconv.Itoa(random.IntN(400)), Locked: random.IntN(20) == 0,
				Capacity: random.Int32N(7) - 3, CreatedAt: (random.Int64N(1000) - 500) * min(random.Int64N(8), 1),
			}
			if random.IntN(5) == 0 {
				r.Reset()
			}
			c.put(random.IntN(2000), r)
		}
		if round%3 == 2 {
			var snapshot bytes.Buffer
			if err := cmp.Or(c.m.Freeze().Save(&snapshot), c.m.Restore(&snapshot)); err != nil {
				t.Fatal(err)
			}
		}
		if round%3 == 1 { // The first split goes on with the parent, and the others with the child.
			if child := split(t, c.m); round > 1 {
				c.m = child
			}
			maps.DeleteFunc(c.model, func(k fsm.Key, _ *pb.Room) bool { return !c.m.Holds(k) })
		}
		for range 60 {
			q, want := c.ask(random)
			if got := c.find(q, 1+random.IntN(1+len(want)), []int{1, 100}[random.IntN(2)]); !slices.Equal(got, want) {
				t.Fatalf("in round %d, %v found %v, want %v", round, (*pb.Query)(q), got, want)
			}
		}
	}
}

func TestFindingOneAmongCommonValuesDecodesOnlyIt(t *testing.T) {
	c := newCatalog(t)
	for i := range 20000 {
		c.put(i, &pb.Room{Mode: strconv.Itoa(i % 2), ClientVersion: strconv.Itoa(1 - i%2), CreatedAt: int64(i + 1)})
	}
	c.put(7, &pb.Room{Mode: "1", ClientVersion: "1", CreatedAt: 5})
	c.indexed = 0
	q := fsm.Select(toyTag).Where(byMode.Is("1")).Where(byVersion.Is("1")).Between(byAge, 0, math.MaxInt64).OrderBy(byAge, true)
	if got := c.find(q, 10, 10); !slices.Equal(got, []fsm.Key{toyTag.Key("7")}) || c.indexed != 1 {
		t.Errorf("found %v after decoding %d", got, c.indexed)
	}
}
