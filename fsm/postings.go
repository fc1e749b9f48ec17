package fsm

import (
	"slices"

	"github.com/tidwall/btree"
)

// runPostings is the most postings that a run holds.
const runPostings = 64

// A posting is one word of a term's bitmap. It holds no pointers, as there are many.
type posting struct {
	Term
	word
}

// A word is the 64 bits of a bitmap that begin with bit 64*at.
type word struct {
	at   uint32
	bits uint64
}

func (p posting) before(other posting) bool {
	if p.Term == other.Term {
		return p.at < other.at
	}
	return compareTerms(p.Term, other.Term) < 0
}

// postings are sorted by term and then by word. They lie in runs, as rows do in leaves,
// so that a split can divide them without building a tree one posting at a time.
type postings struct{ runs *btree.BTreeG[run] }

// A run is never empty, and none of its postings is before low.
type run struct {
	low   posting
	items *[]posting
}

func newPostings() postings {
	return postings{btree.NewBTreeGOptions(func(a, b run) bool { return a.low.before(b.low) }, btree.Options{NoLocks: true})}
}

// find returns where p's word is, or would go. The run has no items if all begin after p.
func (ps postings) find(p posting) (r run, i int, found bool) {
	ps.runs.Descend(run{low: p}, func(last run) bool {
		r = last
		return false
	})
	if r.items == nil {
		return r, 0, false
	}
	items := *r.items
	for end := len(items); i < end; {
		if middle := (i + end) / 2; items[middle].before(p) {
			i = middle + 1
		} else {
			end = middle
		}
	}
	return r, i, i < len(items) && !p.before(items[i])
}

// set turns one of a term's bits on or off, and reports whether that changed it.
func (ps postings) set(t Term, bit uint32, on bool) (changed bool) {
	p := posting{t, word{bit / 64, 1 << (bit % 64)}}
	r, i, found := ps.find(p)
	if !found {
		if on {
			ps.insert(r, i, p)
		}
		return on
	}
	old := &(*r.items)[i]
	if on == (old.bits&p.bits != 0) {
		return false
	}
	if old.bits ^= p.bits; old.bits == 0 {
		ps.keep(r, slices.Delete(*r.items, i, i+1))
	}
	return true
}

func (ps postings) insert(r run, i int, p posting) {
	if r.items == nil { // The first run begins earlier from now on.
		r, _ = ps.runs.PopMin()
		if r.low = p; r.items == nil {
			r.items = new([]posting)
		}
		ps.runs.Set(r)
	}
	if len(*r.items) == runPostings {
		const half = runPostings / 2
		upper := ps.add(slices.Clone((*r.items)[half:]))
		if *r.items = (*r.items)[:half]; i > half {
			r, i = upper, i-half
		}
	}
	*r.items = slices.Insert(*r.items, i, p)
}

// add makes a run of postings that lie between two others. It is quickest at the end.
func (ps postings) add(items []posting) run {
	r := run{items[0], &items}
	ps.runs.Load(r)
	return r
}

// keep leaves a run with fewer postings. Runs are never merged, so one that has lost
// most of them gives back their memory.
func (ps postings) keep(r run, items []posting) {
	switch {
	case len(items) == 0:
		ps.runs.Delete(r)
	case cap(items) > 8*len(items):
		*r.items = slices.Clone(items)
	default:
		*r.items = items
	}
}

// ascend yields the postings from one on.
func (ps postings) ascend(from posting, yield func(posting) bool) {
	first, i, _ := ps.find(from)
	if first.items == nil {
		first.low = from
	}
	ps.runs.Ascend(first, func(r run) bool {
		for _, p := range (*r.items)[i:] {
			if !yield(p) {
				return false
			}
		}
		i = 0
		return true
	})
}

// descend yields the postings from one back.
func (ps postings) descend(from posting, yield func(posting) bool) {
	ps.runs.Descend(run{low: from}, func(r run) bool {
		for _, p := range slices.Backward(*r.items) {
			if !from.before(p) && !yield(p) {
				return false
			}
		}
		return true
	})
}

// handOver moves some bits to postings that are empty.
func (ps postings) handOver(to postings, moving bitmap) {
	moved := make([]posting, 0, runPostings)
	for _, r := range ps.runs.Items() {
		kept := (*r.items)[:0]
		for _, p := range *r.items {
			if bits := p.bits & moving[p.at]; bits != 0 {
				moved = append(moved, posting{p.Term, word{p.at, bits}})
			}
			if p.bits &^= moving[p.at]; p.bits != 0 {
				kept = append(kept, p)
			}
		}
		if ps.keep(r, kept); len(moved) > 0 {
			to.add(slices.Clone(moved))
			moved = moved[:0]
		}
	}
}
