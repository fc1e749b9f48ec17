package matches

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/match"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/page"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// maxRecentReads is how many matches one ListRecentMatches reads, over all shards.
const maxRecentReads = 512

// ListRecentMatches returns the matches that finished last, the newest first.
func (h *Handlers) ListRecentMatches(ctx context.Context, _ *rpc.Call, req *lobbyv1.ListRecentMatchesRequest) (*lobbyv1.ListRecentMatchesResponse, error) {
	if _, err := h.Keys.Secrets(ctx); err != nil { // Until then the cluster has no shards.
		return nil, err
	}
	res := new(lobbyv1.ListRecentMatchesResponse)
	return res, entity.InOneLayout(h.Cluster, func(shards int) (err error) {
		res.Matches, err = h.recentMatches(ctx, int(cmp.Or(req.PageSize, page.DefaultSize)), shards)
		return err
	})
}

func (h *Handlers) recentMatches(ctx context.Context, size, shards int) ([]*lobbyv1.Match, error) {
	share := page.Budget{Rows: min(size, maxRecentReads/shards), Bytes: page.MaxExaminedBytes / shards}
	latest, cut := make([][]*lobbyv1.Match, shards), make([]bool, shards)
	reads, ctx := errgroup.WithContext(ctx)
	for i := range shards {
		reads.Go(func() (err error) {
			latest[i], cut[i], err = h.latestMatches(ctx, key.MatchIndex(fsm.Shard(i+1)), share)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	// Before the oldest match of a shard that has more, the list would have gaps.
	var whole time.Time
	for i, matches := range latest {
		if cut[i] && len(matches) > 0 && matches[0].EndedAt.AsTime().After(whole) {
			whole = matches[0].EndedAt.AsTime()
		}
	}
	all := slices.DeleteFunc(slices.Concat(latest...), func(m *lobbyv1.Match) bool { return m.EndedAt.AsTime().Before(whole) })
	slices.SortStableFunc(all, func(a, b *lobbyv1.Match) int { return b.EndedAt.AsTime().Compare(a.EndedAt.AsTime()) })
	for _, m := range all {
		m.Result, m.ResultJson = nil, ""
	}
	return all[:min(size, len(all))], nil
}

// latestMatches returns a match index's last matches, the oldest first, and whether it has more.
func (h *Handlers) latestMatches(ctx context.Context, index fsm.Key, share page.Budget) ([]*lobbyv1.Match, bool, error) {
	entries, err := h.indexTail(ctx, index, share.Rows+1)
	if err != nil {
		return nil, false, err
	}
	first := len(entries)
	for ; first > 0 && !share.Spent(); first-- {
		share.Spend(int(entries[first-1].Bytes))
	}
	matches, err := fetch(ctx, h, entries[first:], match.View, (*lobbyv1.Match).GetEndedAt)
	return matches, first > 0, err
}

// indexTail returns at least the last n entries, if there are as many. Scans run
// only forwards and positions have gaps, so it starts a little early. If that is not
// enough, it bisects for a place to start from.
func (h *Handlers) indexTail(ctx context.Context, index fsm.Key, n int) ([]*pb.IndexEntry, error) {
	l, _, err := entity.Get[pb.MatchIndex](ctx, h.Cluster, index)
	if err != nil {
		return nil, err
	}
	early := l.Last - min(l.Last, uint64(2*n-1))
	for low, high, after := uint64(0), l.Last, early; ; after = low + (high-low)/2 {
		entries, err := follower{h, page.Matches}.readIndex(ctx, index, after, 2*n)
		switch {
		case err != nil || high-low <= 1:
			return entries, err
		case len(entries) == 2*n:
			low = after
		case len(entries) < n && after > 0:
			high = after
		default:
			return entries, nil
		}
	}
}
