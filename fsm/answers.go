package fsm

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/btree"
)

const (
	// pageBytes is the size of a page of answers, unless one answer is larger.
	pageBytes = 32 << 10
	// A record is four varints, a key and a value.
	maxRecordHead = 4 * binary.MaxVarintLen64
)

// answers holds the rows of finished calls. On a busy node they outnumber all others,
// yet each is written once, is seldom read, and expires in its turn. So they are
// appended to pages, which take less memory than the store and are freed whole.
//
// A snapshot and the hash see ordinary rows. How they fall into pages can differ
// between replicas, and has no effect.
type answers struct {
	// pages are by number. The deadlines within one never fall.
	pages   *btree.Map[uint32, page]
	expiry  *btree.BTreeG[pageDeadline]
	newest  uint32
	lastDue Time

	// byHash finds all but the keys whose hash was taken, which are in collided.
	byHash   map[uint32]place
	collided map[Key]place
	sum      uint64

	spent
}

// A page's records begin at head. Its bytes are never changed, so a frozen copy can share them.
type page struct {
	data []byte
	head uint32
}

type place struct{ page, offset uint32 }

type pageDeadline struct {
	at   Time
	page uint32
}

func newAnswers() answers {
	sooner := func(a, b pageDeadline) bool { return a.at < b.at || a.at == b.at && a.page < b.page }
	return answers{
		pages: new(btree.Map[uint32, page]), expiry: btree.NewBTreeGOptions(sooner, btree.Options{NoLocks: true}),
		byHash: map[uint32]place{}, collided: map[Key]place{}, spent: spent{byAccount: map[uint64]int64{}},
	}
}

func hashKey(k Key) uint32 { return uint32(xxhash.Sum64String(string(k))) }

// get returns the row at k, which may be absent.
func (a *answers) get(k Key) Row {
	if at, ok := a.byHash[hashKey(k)]; ok {
		if r := a.read(at); r.Key == k {
			return r
		}
	}
	if at, ok := a.collided[k]; ok {
		return a.read(at)
	}
	return Row{Key: k}
}

func (a *answers) read(at place) Row {
	p, _ := a.pages.Get(at.page)
	r, _ := p.record(at.offset)
	return r
}

// add stores a row that is not there yet. It has a deadline, and no lease.
func (a *answers) add(r Row) {
	p, open := a.pages.Get(a.newest)
	full := len(p.data)+maxRecordHead+len(r.Key)+len(r.Data) > pageBytes
	if !open || full || r.Due < a.lastDue {
		if a.newest, p = a.newest+1, (page{}); full { // A quiet shard's pages grow as needed.
			p.data = make([]byte, 0, max(pageBytes, maxRecordHead+len(r.Key)+len(r.Data)))
		}
		a.expiry.Set(pageDeadline{r.Due, a.newest})
	}
	at, hash := place{a.newest, uint32(len(p.data))}, hashKey(r.Key)
	if _, taken := a.byHash[hash]; taken {
		a.collided[r.Key] = at
	} else {
		a.byHash[hash] = at
	}
	for _, n := range [...]uint64{uint64(r.Due), r.Version, uint64(len(r.Key)), uint64(len(r.Data))} {
		p.data = binary.AppendUvarint(p.data, n)
	}
	p.data = append(append(p.data, r.Key...), r.Data...)
	a.pages.Set(a.newest, p)
	a.lastDue, a.sum = r.Due, a.sum+r.hash()
	a.charge(r, +1)
}

func (p page) record(offset uint32) (r Row, next uint32) {
	rest := p.data[offset:]
	var head [4]uint64
	for i := range head {
		n, size := binary.Uvarint(rest)
		head[i], rest = n, rest[size:]
	}
	key, end := head[2], head[2]+head[3]
	r = Row{Due: Time(head[0]), Version: head[1], Key: Key(rest[:key]), Data: rest[key:end:end]}
	return r, uint32(len(p.data) - len(rest[end:]))
}

// expire drops every row that is due.
func (a *answers) expire(now Time) {
	for a.nextDeadline() != 0 && a.nextDeadline() <= now {
		first, _ := a.expiry.PopMin()
		a.expirePage(first.page, now)
	}
}

func (a *answers) expirePage(number uint32, now Time) {
	p, _ := a.pages.Get(number)
	for int(p.head) < len(p.data) {
		r, next := p.record(p.head)
		if r.Due > now {
			a.pages.Set(number, p)
			a.expiry.Set(pageDeadline{r.Due, number})
			return
		}
		if hash := hashKey(r.Key); a.byHash[hash] == (place{number, p.head}) {
			delete(a.byHash, hash)
		} else {
			delete(a.collided, r.Key)
		}
		p.head, a.sum = next, a.sum-r.hash()
		a.charge(r, -1)
	}
	a.pages.Delete(number)
}

func (a *answers) nextDeadline() Time {
	first, _ := a.expiry.Min()
	return first.at
}

func (a *answers) count() int { return len(a.byHash) + len(a.collided) }

// clone returns a copy that shares the bytes of the pages.
func (a *answers) clone() answers {
	c := *a
	c.pages, c.expiry = a.pages.Copy(), a.expiry.Copy()
	c.byHash, c.collided, c.byAccount = maps.Clone(a.byHash), maps.Clone(a.collided), maps.Clone(a.byAccount)
	if p, open := c.pages.Get(c.newest); open { // Only one of the two may append to it.
		p.data = slices.Clip(p.data)
		c.pages.Set(c.newest, p)
	}
	return c
}

// answersIn yields the rows of a frozen copy of the pages.
func answersIn(pages *btree.Map[uint32, page]) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for _, p := range pages.Scan {
			for int(p.head) < len(p.data) {
				var r Row
				if r, p.head = p.record(p.head); !yield(r) {
					return
				}
			}
		}
	}
}
