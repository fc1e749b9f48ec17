package fsm

import (
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// A Shard is one Raft group: [Control], or a data shard from 1 to N.
type Shard uint32

// Control is the shard that holds fleets, hosts, keys and settings.
const Control Shard = 0

// MaxShards is the most data shards that a cluster can have.
const MaxShards = 256

// Layout maps keys to shards.
type Layout struct {
	// Shards is the number of data shards. Each split doubles it.
	Shards int
}

// ShardOf returns the shard that holds k. A malformed key maps to [Control],
// where no row will match it.
func (l Layout) ShardOf(k Key) Shard {
	switch {
	case len(k) < 2:
		return Control
	case k[0] >= 'a':
		return Shard(1 + xxhash.Sum64String(k.ID())%uint64(l.Shards))
	case k[0] <= '9':
		if n, err := strconv.Atoi(k.ID()); err == nil && n > 0 && n <= l.Shards {
			return Shard(n)
		}
	}
	return Control
}

// All returns every shard, the control shard first.
func (l Layout) All() []Shard {
	shards := make([]Shard, l.Shards+1)
	for i := range shards {
		shards[i] = Shard(i)
	}
	return shards
}

// Holding returns the shards that can hold keys with this prefix.
func (l Layout) Holding(prefix Key) []Shard {
	switch {
	case strings.Contains(string(prefix), separator):
		return []Shard{l.ShardOf(prefix)}
	case prefix == "" || prefix[0] <= '9':
		return l.All()
	case prefix[0] >= 'a':
		return l.All()[1:]
	}
	return []Shard{Control}
}

// CanSplit reports whether there is room for twice the data shards.
func (l Layout) CanSplit() bool { return 2*l.Shards <= MaxShards }

// Split returns the layout that follows l.
func (l Layout) Split() Layout { return Layout{Shards: 2 * l.Shards} }

// Child returns the shard that takes half of a data shard's keys when l splits.
func (l Layout) Child(g Shard) Shard { return g + Shard(l.Shards) }

// Ancestor returns the shard that has, in l, the keys of a shard of any later layout.
func (l Layout) Ancestor(g Shard) Shard {
	if g == Control {
		return Control
	}
	return 1 + (g-1)%Shard(l.Shards)
}

// LeadsTo reports whether some number of splits, or none, turn l into later.
func (l Layout) LeadsTo(later Layout) bool {
	for l.Shards > 0 && l.Shards < later.Shards && l.CanSplit() {
		l = l.Split()
	}
	return l == later
}

// Finest returns the layout in which splitting ends.
func (l Layout) Finest() Layout {
	for l.Shards > 0 && l.CanSplit() {
		l = l.Split()
	}
	return l
}
