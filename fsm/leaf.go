package fsm

import (
	"bytes"
	"maps"
	"slices"
	"time"
)

const (
	// leafRows is the most rows that a leaf holds.
	leafRows = 64
	// maxPacked is the most data that is copied into a leaf. Larger rows are few, and
	// would be copied again whenever their neighbours changed.
	maxPacked = 1 << 10
	// leastSpare keeps a leaf of few rows from being repacked on every write.
	leastSpare = 512
)

// A leaf packs a run of rows into two arrays that hold no pointers. The garbage
// collector would otherwise miss the processor's caches several times for each row,
// and make every call dearer as the population grows.
type leaf struct {
	// low is the least key that belongs here.
	low   Key
	slots []slot // in key order
	// packed holds each row's key and then its data. It is only appended to, or
	// replaced, so rows that have been read stay as they were.
	packed []byte
	large  map[Key][]byte

	// freezes is the store's count when the leaf was made.
	freezes uint64
	// filed is where the leaf is in the index of deadlines, or zero. A deadline that
	// is put off stays where it was until then, so most heartbeats move nothing.
	filed Time
}

// A slot is a row's header, and where the rest of it is.
type slot struct {
	offset, keySize, dataSize uint32

	version, epoch, hash uint64
	due, renewed         Time
	ttl                  time.Duration
}

func (s *slot) isLarge() bool { return s.dataSize > maxPacked }

func (s *slot) packedSize() uint32 {
	if s.isLarge() {
		return s.keySize
	}
	return s.keySize + s.dataSize
}

func (s *slot) deadline() Time { return Earliest(s.due, leaseEnd(s.renewed, s.ttl)) }

func (l *leaf) key(i int) []byte { return l.packed[l.slots[i].offset:][:l.slots[i].keySize] }

// find returns where k is, or would go.
func (l *leaf) find(k Key) (i int, found bool) {
	for end := len(l.slots); i < end; {
		if middle := (i + end) / 2; Key(l.key(middle)) < k {
			i = middle + 1
		} else {
			end = middle
		}
	}
	return i, i < len(l.slots) && Key(l.key(i)) == k
}

// row returns the row at i, whose key is k.
func (l *leaf) row(i int, k Key) Row {
	s := &l.slots[i]
	return Row{Key: k, Data: l.data(i), Version: s.version, Due: s.due, Epoch: s.epoch, TTL: s.ttl, Renewed: s.renewed}
}

func (l *leaf) data(i int) []byte {
	s := &l.slots[i]
	if s.isLarge() {
		return l.large[Key(l.key(i))]
	}
	return slices.Clip(l.packed[s.offset+s.keySize:][:s.dataSize])
}

// put stores a row at i, in place of old, which may be absent.
func (l *leaf) put(i int, r, old *Row) {
	s := slot{
		keySize: uint32(len(r.Key)), dataSize: uint32(len(r.Data)),
		version: r.Version, epoch: r.Epoch, hash: r.hash(), due: r.Due, renewed: r.Renewed, ttl: r.TTL,
	}
	if old.Exists() && bytes.Equal(r.Data, old.Data) {
		s.offset = l.slots[i].offset
	} else {
		s.offset = l.pack(r, &s)
	}
	if old.Exists() {
		l.slots[i] = s
	} else {
		l.slots = slices.Insert(l.slots, i, s)
	}
}

// pack stores a row's key and data, and returns their offset.
func (l *leaf) pack(r *Row, s *slot) uint32 {
	if size := int(s.packedSize()); size > cap(l.packed)-len(l.packed) {
		l.repack(size)
	}
	offset := uint32(len(l.packed))
	l.packed = append(l.packed, r.Key...)
	if s.isLarge() {
		l.keepLarge(r.Key, r.Data)
	} else {
		delete(l.large, r.Key)
		l.packed = append(l.packed, r.Data...)
	}
	return offset
}

func (l *leaf) keepLarge(k Key, data []byte) {
	if l.large == nil {
		l.large = map[Key][]byte{}
	}
	l.large[k] = data
}

// repack drops the bytes of replaced rows. It leaves room for half as much again, so
// its cost follows the bytes written.
func (l *leaf) repack(more int) {
	live := 0
	for i := range l.slots {
		live += int(l.slots[i].packedSize())
	}
	packed := slices.Grow([]byte(nil), live+more+max(live/2, leastSpare))
	for i := range l.slots {
		s := &l.slots[i]
		row := l.packed[s.offset:][:s.packedSize()]
		s.offset, packed = uint32(len(packed)), append(packed, row...)
	}
	l.packed = packed
}

// delete removes the row at i, whose key is k. Leaves are never merged, so one that
// has lost most of its rows gives back their memory.
func (l *leaf) delete(i int, k Key) {
	delete(l.large, k)
	if l.slots = slices.Delete(l.slots, i, i+1); cap(l.slots) > 8*(len(l.slots)+1) {
		l.slots = slices.Clone(l.slots)
		l.repack(0)
	}
}

// split moves the upper half of the rows to a new leaf.
func (l *leaf) split() *leaf {
	half := len(l.slots) / 2
	upper := &leaf{low: Key(l.key(half)), slots: slices.Clone(l.slots[half:]), packed: l.packed, freezes: l.freezes}
	for k, data := range l.large {
		if k >= upper.low {
			upper.keepLarge(k, data)
			delete(l.large, k)
		}
	}
	l.slots = slices.Clone(l.slots[:half])
	l.repack(0)
	upper.repack(0)
	return upper
}

// takeOut moves some rows to a new leaf. Both have the packed bytes, but only l may append to them.
func (l *leaf) takeOut(moves func(key, data []byte) bool) *leaf {
	var moving [leafRows]slot
	moved, kept, n := &leaf{packed: slices.Clip(l.packed)}, l.slots[:0], 0
	for i, s := range l.slots {
		if !moves(l.key(i), l.data(i)) {
			kept = append(kept, s)
			continue
		}
		if moving[n], n = s, n+1; s.isLarge() {
			k := Key(l.key(i))
			moved.keepLarge(k, l.large[k])
			delete(l.large, k)
		}
	}
	l.slots, moved.slots = kept, slices.Clone(moving[:n])
	return moved
}

// rename makes the rows of one shard's own entity those of another's.
func (l *leaf) rename(owner Key) {
	large := l.large
	l.large = nil
	l.repack(0) // The keys are shared until now.
	for i := range l.slots {
		k := l.key(i)
		data := large[Key(k)]
		if copy(k[2:], owner[2:]); data != nil {
			l.keepLarge(Key(k), data)
		}
		r := l.row(i, Key(k))
		l.slots[i].hash = r.hash()
	}
}

func (l *leaf) sum() (sum uint64) {
	for i := range l.slots {
		sum += l.slots[i].hash
	}
	return sum
}

// clone returns a copy that can be changed without changing l's rows.
func (l *leaf) clone() *leaf {
	c := *l
	c.slots, c.large = slices.Clone(l.slots), maps.Clone(l.large)
	return &c
}

// soonest returns the earliest deadline, or zero, and the first row that has it.
func (l *leaf) soonest() (at Time, row int) {
	for i := range l.slots {
		if d := l.slots[i].deadline(); d != 0 && (at == 0 || d < at) {
			at, row = d, i
		}
	}
	return at, row
}
