package fsm

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// What a search may do with an entity, as multiples of the cost of stepping past it in a tree.
const (
	decodeCost = 256
	sortCost   = 25
)

// missesPerHit is how many entities outside a range are worth checking for each within it.
const missesPerHit = 32

// unranked is the rank of an entity that lacks the ordering field.
const unranked = math.MaxInt64

// Find yields, in order, the entities past a place that a query selects. Expect is about
// how many the caller will take, and affects only the cost. It counts as a read.
func (m *Machine) Find(q *Query, after Place, expect int) iter.Seq[Hit] {
	return func(yield func(Hit) bool) {
		x := m.indexes.byTag[Tag(q.Tag)]
		if x == nil {
			return
		}
		if after.Key == "" {
			after.Rank = math.MinInt64
		}
		s := search{index: x, m: m, q: q, after: after, expect: max(expect, 1)}
		s.yield = func(p Place, _ uint32) bool { return yield(Hit{m.Get(p.Key), p.Rank}) }
		s.run()
	}
}

// A search is one query of one index.
type search struct {
	*index
	m      *Machine
	q      *Query
	after  Place
	expect int
	yield  func(p Place, bit uint32) bool

	// found has a bit for each entity that has met the conditions so far.
	found, spare bitmap
}

func (s *search) run() {
	size := len(s.holders)/64 + 1
	s.found, s.spare = make(bitmap, size), make(bitmap, size)
	s.add(s.found, exists, exists.value)
	for _, clause := range s.q.Clauses {
		clear(s.spare)
		for _, t := range clause.Terms {
			s.add(s.spare, Term{t.Field, t.Value}, t.Value)
		}
		s.found.and(s.spare)
	}
	var measures []*pb.Range
	for _, r := range s.q.Ranges {
		if isMeasure(r.Field) {
			measures = append(measures, r)
		} else {
			s.narrow(r)
		}
	}
	if len(measures) > 0 && s.whileManyAreWithin(measures) {
		return
	}
	for _, r := range measures {
		s.narrow(r)
	}
	s.inOrder()
}

// narrow keeps the entities that are within a range.
func (s *search) narrow(r *pb.Range) {
	clear(s.spare)
	s.add(s.spare, Term{r.Field, r.Least}, r.Most)
	s.found.and(s.spare)
}

// whileManyAreWithin checks the ranges of measures on each entity as it comes, which for wide
// ones is cheaper than reading their postings. It reports whether that has finished the search.
// If too many miss it gives up, and the search goes on from where it stopped.
func (s *search) whileManyAreWithin(ranges []*pb.Range) (finished bool) {
	loose, credit := *s, 2*missesPerHit+s.bits.Len()/decodeCost // Enough to check all of a few.
	loose.found = slices.Clone(s.found)
	loose.yield = func(p Place, bit uint32) bool {
		s.after = p
		for _, r := range ranges {
			if n, ok := s.measures[measured{r.Field, bit}]; !ok || n < r.Least || n > r.Most {
				credit--
				return credit > 0
			}
		}
		credit += missesPerHit
		return s.yield(p, bit)
	}
	loose.inOrder()
	return credit > 0
}

// inOrder yields all that has been found.
func (s *search) inOrder() {
	switch {
	case s.q.Order == 0:
		s.byKey(0, s.found.words())
	case s.few():
		s.byDecoding()
	default:
		s.byRank()
	}
}

// add sets the bits of the entities whose field has a value from this term's to most.
func (s *search) add(to bitmap, from Term, most int64) {
	s.postings.ascend(posting{Term: from}, func(p posting) bool {
		if p.field != from.field || p.value > most {
			return false
		}
		to[p.at] |= p.bits
		return true
	})
}

// few reports whether decoding what is left costs less than reading a field's postings may.
func (s *search) few() bool { return s.found.count()*decodeCost <= s.bits.Len() }

// byDecoding orders the entities by their own terms.
func (s *search) byDecoding() {
	type entry struct {
		Place
		bit uint32
	}
	var entries []entry
	var decoded termList
	kind := s.m.rules.kinds[Tag(s.q.Tag)]
	for _, bit := range bitsOf(s.found.words()) {
		e, state := entry{Place{unranked, s.holders[bit].key}, bit}, kind.state()
		if _, err := unmarshal(state, s.m.get(e.Key).Data); err != nil {
			panic(err) // Its terms came from these bytes.
		}
		for _, t := range decoded.of(kind, state) {
			if t.field == s.q.Order {
				e.Rank = s.q.rank(t.value)
			}
		}
		entries = append(entries, e)
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.Compare(b.Place) })
	for _, e := range entries {
		if e.Compare(s.after) > 0 && !s.yield(e.Place, e.bit) {
			return
		}
	}
}

// byRank reads the ordering field's postings in order, and yields the entities of each value.
func (s *search) byRank() {
	first, last, bounded := s.ranks()
	walk, from := s.postings.ascend, posting{Term: Term{s.q.Order, s.q.rank(first)}}
	if s.q.Descending {
		walk, from.at = s.postings.descend, math.MaxUint32
	}
	var tied []word
	value, more := from.value, true
	walk(from, func(p posting) bool {
		if p.field != s.q.Order || s.q.rank(p.value) > last {
			return false
		}
		if p.value != value && len(tied) > 0 {
			more, tied = s.byKey(s.q.rank(value), tied), tied[:0]
		}
		if p.bits &= s.found[p.at]; p.bits != 0 {
			value, tied = p.value, append(tied, p.word)
		}
		return more
	})
	if more && s.byKey(s.q.rank(value), tied) && !bounded {
		clear(s.spare)
		s.add(s.spare, Term{s.q.Order, math.MinInt64}, math.MaxInt64)
		s.found.andNot(s.spare)
		s.byKey(unranked, s.found.words())
	}
}

// ranks returns those that are left to read, and whether the query has a range of them.
func (s *search) ranks() (first, last int64, bounded bool) {
	first, last = s.after.Rank, unranked
	for _, r := range s.q.Ranges {
		if r.Field == s.q.Order {
			a, b := s.q.rank(r.Least), s.q.rank(r.Most)
			first, last, bounded = max(first, min(a, b)), min(last, max(a, b)), true
		}
	}
	return first, last, bounded
}

// byKey yields entities that have one rank, and reports whether more are wanted. It sorts
// a few, and finds many as they come among all the keys.
func (s *search) byKey(rank int64, tied []word) (more bool) {
	var after Key
	if rank == s.after.Rank {
		after = s.after.Key
	}
	n := 0
	for _, w := range tied {
		n += bits.OnesCount64(w.bits)
	}
	if n*n*sortCost <= s.expect*s.bits.Len() {
		sorted := bitsOf(tied)
		slices.SortStableFunc(sorted, func(a, b uint32) int { return cmp.Compare(s.holders[a].key, s.holders[b].key) })
		return !slices.ContainsFunc(sorted, func(bit uint32) bool {
			k := s.holders[bit].key
			return k > after && !s.yield(Place{rank, k}, bit)
		})
	}
	clear(s.spare)
	for _, w := range tied {
		s.spare[w.at] = w.bits
	}
	more = true
	s.bits.Ascend(after, func(k Key, bit uint32) bool {
		if s.spare.has(bit) {
			more, n = k == after || s.yield(Place{rank, k}, bit), n-1
		}
		return more && n > 0
	})
	return more
}
