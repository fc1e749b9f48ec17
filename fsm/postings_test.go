package fsm

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// postingsModel has each word's bits under a posting that has none.
type postingsModel map[posting]uint64

func (model postingsModel) sorted() (all []posting) {
	for p, bits := range model {
		if p.bits = bits; bits != 0 {
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b posting) int {
		if a.before(b) {
			return -1
		}
		return 1
	})
	return all
}

func TestPostingsAreASortedList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ps, model := newPostings(), postingsModel{}
	draw := func() posting {
		return posting{Term{random.Uint64N(2), random.Int64N(400) - 200}, word{at: random.Uint32N(2)}}
	}
	for round := range 24 {
		for range 4000 {
			p, bit, on := draw(), random.Uint32N(2), round%4 < 2 || random.IntN(50) == 0 // It fills and empties.
			was := model[p]
			if model[p] &^= 1 << bit; on {
				model[p] |= 1 << bit
			}
			if changed := ps.set(p.Term, 64*p.at+bit, on); changed != (model[p] != was) {
				t.Fatalf("in round %d, setting bit %d of %v reported %v", round, bit, p, changed)
			}
		}
		if round%3 == 0 { // Each half goes on in turn.
			child, kept := newPostings(), bitmap{random.Uint64N(4), random.Uint64N(4)}
			if round%2 == 0 {
				ps.handOver(child, bitmap{^kept[0], ^kept[1]})
			} else {
				ps.handOver(child, kept)
				ps = child
			}
			for _, p := range slices.Collect(maps.Keys(model)) {
				model[p] &= kept[p.at]
			}
		}
		all := model.sorted()
		for _, from := range []posting{{Term: Term{0, -1000}}, draw(), draw(), {Term: Term{field: 2}}} {
			up := slices.DeleteFunc(slices.Clone(all), func(p posting) bool { return p.before(from) })
			down := slices.DeleteFunc(slices.Clone(all), from.before)
			slices.Reverse(down)
			if !slices.Equal(slices.Collect(func(yield func(posting) bool) { ps.ascend(from, yield) }), up) ||
				!slices.Equal(slices.Collect(func(yield func(posting) bool) { ps.descend(from, yield) }), down) {
				t.Fatalf("in round %d, the postings around %v are wrong", round, from)
			}
		}
	}
}
