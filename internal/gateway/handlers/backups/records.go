package backups

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/backup"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/page"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// backupPageRows is the most records of one kind on a page. It is above [fsm.MaxShards], so
// that every shard has a share.
const backupPageRows = 1024

// A backup has matches, then events, and then bans. A page token begins with the part that it is in.
const (
	inEvents = "events."
	inBans   = "bans."
)

func badToken() error {
	return refusal.New(refuse.BadRequest, "pageToken is not a nextPageToken from this cluster's SaveBackup; leave it out to start again")
}

// nextRecords fills a page. Where one part ends, it goes on with the next.
func (h *Handlers) nextRecords(ctx context.Context, c *rpc.Call, token string, res *lobbyv1.SaveBackupResponse) (err error) {
	if !strings.HasPrefix(token, inEvents) && !strings.HasPrefix(token, inBans) {
		if res.NextPageToken, err = h.nextIndexed(ctx, c, page.Matches, token, res); err != nil || res.NextPageToken != "" {
			return err
		}
		if format, err := h.Cluster.Get(ctx, fsm.FormatKey(fsm.Control)); err != nil || fsm.FormatIn(format) == 1 {
			return err // Format 1 has only matches.
		}
		token = inEvents
	}
	if cursor, ok := strings.CutPrefix(token, inEvents); ok {
		if cursor, err = h.nextIndexed(ctx, c, page.Events, cursor, res); err != nil || cursor != "" {
			res.NextPageToken = inEvents + cursor
			return err
		}
		token = inBans
	}
	return h.nextBans(ctx, strings.TrimPrefix(token, inBans), res)
}

// nextIndexed adds matches or events as they are now, and returns a cursor if there may be more.
func (h *Handlers) nextIndexed(ctx context.Context, c *rpc.Call, list page.List, cursor string, res *lobbyv1.SaveBackupResponse) (string, error) {
	var entries []*pb.IndexEntry
	var next string
	err := list.Follow(ctx, h.Cluster, cursor, func(at *page.Cursor) (err error) {
		entries, next, err = h.readIndexes(ctx, c, list, at)
		return err
	})
	if errors.Is(err, page.ErrBadCursor) {
		return "", badToken()
	} else if err != nil {
		return "", err
	}
	keys := make([]fsm.Key, len(entries))
	for i, e := range entries {
		keys[i] = key.Indexed(e)
	}
	rows, err := h.getAll(ctx, keys...)
	if err != nil {
		return "", err
	}
	return next, addRecords(res, rows...)
}

// readIndexes returns a page of entries, and a cursor if there may be more.
func (h *Handlers) readIndexes(ctx context.Context, c *rpc.Call, list page.List, at *page.Cursor) ([]*pb.IndexEntry, string, error) {
	indexes, share := make([][]*pb.IndexEntry, len(at.Positions)), backupPageRows/len(at.Positions)
	err := entity.InParallel(ctx, len(indexes), func(ctx context.Context, i int) error {
		m := &pb.ReadIndex{After: at.Positions[i], Limit: int32(share), Events: list == page.Events}
		read, err := entity.Ask[pb.IndexPage](ctx, h.Cluster, c.Idempotent(key.MatchIndex(fsm.Shard(i+1)), m))
		indexes[i] = read.GetEntries()
		return err
	})
	if err != nil {
		return nil, "", err
	}
	full := slices.ContainsFunc(indexes, func(l []*pb.IndexEntry) bool { return len(l) == share })
	entries, more := at.Advance(indexes, page.Budget{Rows: backupPageRows, Bytes: page.MaxBytes})
	if !more && !full {
		return entries, "", nil
	}
	return entries, at.String(), nil
}

func (h *Handlers) nextBans(ctx context.Context, token string, res *lobbyv1.SaveBackupResponse) error {
	after, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return badToken()
	}
	left := backupPageRows
	for row, err := range h.Cluster.Scan(ctx, key.Banned.Prefix(key.PlayerTag), fsm.Key(after)) {
		if err == nil {
			err = addRecords(res, row)
		}
		if left--; err != nil || left == 0 {
			res.NextPageToken = inBans + base64.RawURLEncoding.EncodeToString([]byte(row.Key))
			return err
		}
	}
	return nil
}

func addRecords(res *lobbyv1.SaveBackupResponse, rows ...fsm.Row) error {
	for _, row := range rows {
		if record, err := backup.RecordOf(row); err != nil {
			return err
		} else if record != nil { // Otherwise it has just expired.
			res.Matches = append(res.Matches, record)
		}
	}
	return nil
}
