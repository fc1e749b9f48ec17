package matches

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/match"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/page"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// ListMatches returns the finished matches that lie past a cursor.
func (h *Handlers) ListMatches(ctx context.Context, _ *rpc.Call, req *lobbyv1.ListMatchesRequest) (*lobbyv1.ListMatchesResponse, error) {
	res := new(lobbyv1.ListMatchesResponse)
	at, err := follower{h, page.Matches}.next(ctx, req, func(entries []*pb.IndexEntry) (err error) {
		res.Matches, err = fetch(ctx, h, entries, match.View, (*lobbyv1.Match).GetEndedAt)
		return err
	})
	res.Cursor, res.More, res.Missed = at.cursor, at.more, at.missed
	return res, err
}

// ListEvents returns the events that lie past a cursor.
func (h *Handlers) ListEvents(ctx context.Context, _ *rpc.Call, req *lobbyv1.ListEventsRequest) (*lobbyv1.ListEventsResponse, error) {
	res := new(lobbyv1.ListEventsResponse)
	at, err := follower{h, page.Events}.next(ctx, req, func(entries []*pb.IndexEntry) (err error) {
		res.Events, err = fetch(ctx, h, entries, match.EventView, (*lobbyv1.Event).GetHappenedAt)
		return err
	})
	res.Cursor, res.More, res.Missed = at.cursor, at.more, at.missed
	return res, err
}

// A follower reads one of the two lists in every shard's match index.
type follower struct {
	*Handlers
	list page.List
}

type listRequest interface {
	GetCursor() string
	GetPageSize() int32
}

// progress is where a page has left its reader.
type progress struct {
	cursor       string
	more, missed bool
}

// next gives read the entries of one page. Only its last call counts.
func (h follower) next(ctx context.Context, req listRequest, read func([]*pb.IndexEntry) error) (p progress, _ error) {
	if _, err := h.Keys.Secrets(ctx); err != nil { // Until then the cluster has no ID or shards.
		return progress{}, err
	}
	err := h.list.Follow(ctx, h.Cluster, req.GetCursor(), func(at *page.Cursor) (err error) {
		p, err = h.advance(ctx, at, req, read)
		return err
	})
	return p, h.list.Refusal(err)
}

func (h follower) advance(ctx context.Context, at *page.Cursor, req listRequest, read func([]*pb.IndexEntry) error) (progress, error) {
	size := int(cmp.Or(req.GetPageSize(), page.DefaultSize))
	indexes, err := h.readIndexes(ctx, at, size+1)
	if err == nil && req.GetCursor() == "" {
		err = h.skipDropped(ctx, at, indexes)
	}
	if err != nil {
		return progress{}, err
	}
	from := slices.Clone(at.Positions)
	entries, more := at.Advance(indexes, page.Budget{Rows: size, Bytes: page.MaxBytes})
	if err := read(entries); err != nil {
		return progress{}, err
	}
	// This comes last, so as to count an entry that went while the page was being read.
	missed, err := h.droppedPast(ctx, from, at.Positions)
	return progress{at.String(), more, missed}, err
}

// tally returns the bytes that the list has in an index, and the highest position that it has dropped.
func (h follower) tally(index *pb.MatchIndex) (bytes int64, dropped uint64) {
	if h.list == page.Events {
		return index.GetEventBytes(), index.GetDroppedEvent()
	}
	return index.GetBytes() - index.GetEventBytes(), index.GetDropped()
}

func indexKey(i int) fsm.Key { return key.MatchIndex(fsm.Shard(i + 1)) }

// skipDropped puts a new cursor just before each shard's oldest entry, since what went
// earlier is not its reader's loss.
func (h follower) skipDropped(ctx context.Context, at *page.Cursor, indexes [][]*pb.IndexEntry) error {
	return entity.InParallel(ctx, len(indexes), func(ctx context.Context, i int) error {
		if len(indexes[i]) > 0 {
			at.Positions[i] = indexes[i][0].Position - 1
			return nil
		}
		index, _, err := entity.Get[pb.MatchIndex](ctx, h.Cluster, indexKey(i))
		if bytes, _ := h.tally(index); err == nil && bytes == 0 { // The scan may have been stale.
			at.Positions[i] = index.Last
		}
		return err
	})
}

// droppedPast reports whether a shard in which the cursor has moved has dropped an entry past
// where it stood. Shards that have nothing new are not asked, so an idle poll costs no more.
func (h follower) droppedPast(ctx context.Context, from, to []uint64) (bool, error) {
	passed := make([]bool, len(from))
	err := entity.InParallel(ctx, len(from), func(ctx context.Context, i int) error {
		if from[i] == to[i] {
			return nil
		}
		index, _, err := entity.Get[pb.MatchIndex](ctx, h.Cluster, indexKey(i))
		_, dropped := h.tally(index)
		passed[i] = from[i] < dropped
		return err
	})
	return slices.Contains(passed, true), err
}

// readIndexes returns, for each data shard, up to limit entries past the cursor.
func (h follower) readIndexes(ctx context.Context, at *page.Cursor, limit int) ([][]*pb.IndexEntry, error) {
	indexes := make([][]*pb.IndexEntry, len(at.Positions))
	return indexes, entity.InParallel(ctx, len(indexes), func(ctx context.Context, i int) (err error) {
		indexes[i], err = h.readIndex(ctx, indexKey(i), at.Positions[i], limit)
		return err
	})
}

func (h follower) readIndex(ctx context.Context, index fsm.Key, after uint64, limit int) ([]*pb.IndexEntry, error) {
	var entries []*pb.IndexEntry
	table := key.Listing(h.list == page.Events)
	for row, err := range h.Cluster.Scan(ctx, table.Key(index, ""), table.Key(index, fsm.Ordinal(after))) {
		if err != nil {
			return nil, err
		}
		entry, err := entity.Decode[pb.IndexEntry](row)
		if err != nil {
			return nil, err
		}
		if entries = append(entries, entry); len(entries) == limit {
			break
		}
	}
	return entries, nil
}

// fetch returns views of the entries' matches or events, in the order of their times. One
// that has another position was revised, and the cursor will come to it again.
func fetch[T, V any, P interface {
	fsm.Ptr[T]
	GetPosition() uint64
}](ctx context.Context, h *Handlers, entries []*pb.IndexEntry, view func(P) *V, timeOf func(*V) *timestamppb.Timestamp) ([]*V, error) {
	views := make([]*V, len(entries))
	err := entity.InParallel(ctx, len(entries), func(ctx context.Context, i int) error {
		stored, _, err := entity.Get[T, P](ctx, h.Cluster, key.Indexed(entries[i]))
		if err == nil && stored.GetPosition() == entries[i].Position {
			views[i] = view(stored)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	views = slices.DeleteFunc(views, func(v *V) bool { return v == nil })
	slices.SortStableFunc(views, func(a, b *V) int { return timeOf(a).AsTime().Compare(timeOf(b).AsTime()) })
	return views, nil
}
