package page

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

const checksumBytes = 8

// A List is one of the two that a match index has. Neither takes the other's cursors.
type List struct{ method, item, salt string }

// The lists.
var (
	Matches = List{"ListMatches", "match", ""}
	Events  = List{"ListEvents", "event", "/events"}
)

// A Cursor is how far a reader has come in each data shard's match index. Backends
// store it, so its text must stay readable, whatever keys are rotated or shards split.
type Cursor struct {
	clusterID string
	// turn is the index of the shard to take from next, so that small pages
	// starve none.
	turn uint64
	// Positions has the last entry that was taken from each data shard.
	Positions []uint64
}

// String ends in a checksum that covers the cluster's ID: a cursor that was
// damaged, or is another cluster's, would otherwise skip matches in silence.
func (c *Cursor) String() string {
	b := binary.AppendUvarint(nil, c.turn)
	for _, position := range c.Positions {
		b = binary.AppendUvarint(b, position)
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(b, xxhash.Sum64String(c.clusterID+string(b))))
}

// Indexes is what a cursor needs of the replicated state.
type Indexes interface {
	entity.Getter
	entity.Sharded
	ClusterID() string
}

// ErrBadCursor means that a text is no cursor of this cluster and list.
var ErrBadCursor = errors.New("bad cursor")

// Follow gives read the cursor that a text stands for, with a position for each of today's
// data shards. An empty text is the start. If the shards split meanwhile, read is called
// again with the same cursor, and what it did before must be thrown away.
func (l List) Follow(ctx context.Context, c Indexes, text string, read func(*Cursor) error) error {
	from, ok := l.parse(text, c.ClusterID())
	if ok && len(from.Positions) > c.Shards() {
		// It is from a node that heard of a split sooner. Any read brings this one up to date.
		if _, err := c.Get(ctx, key.MatchIndex(1)); err != nil {
			return err
		}
	}
	if !ok || !from.fits(c.Shards()) {
		return ErrBadCursor
	}
	return entity.InOneLayout(c, func(shards int) error { return read(from.over(shards)) })
}

// Refusal words [ErrBadCursor] for a caller of the list's method, and returns other errors as they are.
func (l List) Refusal(err error) error {
	if errors.Is(err, ErrBadCursor) {
		return refusal.New(refuse.BadRequest, "cursor is not one that this cluster's %s returned; leave it out to start from the oldest %s", l.method, l.item)
	}
	return err
}

// parse reads the result of [Cursor.String].
func (l List) parse(text, clusterID string) (_ *Cursor, ok bool) {
	c := &Cursor{clusterID: clusterID + l.salt}
	if text = strings.TrimSpace(text); text == "" {
		c.Positions = []uint64{0}
		return c, true
	}
	// Whatever fails to decode fails the comparison below.
	b, _ := base64.RawURLEncoding.DecodeString(text)
	b = b[:max(len(b)-checksumBytes, 0)]
	next := func() uint64 {
		n, size := binary.Uvarint(b)
		b = b[min(max(size, 1), len(b)):]
		return n
	}
	for c.turn = next(); len(b) > 0 && len(c.Positions) < fsm.MaxShards; {
		c.Positions = append(c.Positions, next())
	}
	return c, c.turn < uint64(len(c.Positions)) && c.String() == text
}

// fits reports whether the cursor's shards can have become so many.
func (c *Cursor) fits(shards int) bool { return shards%len(c.Positions) == 0 }

// over returns the cursor after any splits. Both halves of an index keep their entries'
// positions, and go on from their parent's last, so each starts from where its parent was.
func (c *Cursor) over(shards int) *Cursor {
	return &Cursor{clusterID: c.clusterID, turn: c.turn, Positions: slices.Repeat(c.Positions, shards/len(c.Positions))}
}

// Advance takes entries from each shard in turn until the page is full, and
// reports whether any are left.
func (c *Cursor) Advance(indexes [][]*pb.IndexEntry, left Budget) (taken []*pb.IndexEntry, more bool) {
	for idle := 0; idle < len(indexes) && !left.Spent(); c.turn = (c.turn + 1) % uint64(len(indexes)) {
		if len(indexes[c.turn]) == 0 {
			idle++
			continue
		}
		entry := indexes[c.turn][0]
		indexes[c.turn], c.Positions[c.turn], idle = indexes[c.turn][1:], entry.Position, 0
		taken = append(taken, entry)
		left.Spend(int(entry.Bytes))
	}
	return taken, slices.ContainsFunc(indexes, func(l []*pb.IndexEntry) bool { return len(l) > 0 })
}
