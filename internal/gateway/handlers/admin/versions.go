package admin

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gamefile"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// ListGameVersions needs no pages, as the history is short.
func (h *Game) ListGameVersions(ctx context.Context, _ *rpc.Call, _ *lobbyv1.ListGameVersionsRequest) (*lobbyv1.ListGameVersionsResponse, error) {
	rows, err := h.historyRows(ctx)
	if err != nil {
		return nil, err
	}
	views, err := h.listed.views(rows)
	slices.Reverse(views)
	return &lobbyv1.ListGameVersionsResponse{Versions: views}, err
}

// listedVersions remembers the last list, since working out what a version changed takes parsing
// two whole files. A version's settings never change.
type listedVersions struct {
	mu   sync.Mutex
	last map[succession]*lobbyv1.GameVersion
}

// A succession is the keys of a version and of the one before it in the history, if any.
type succession struct{ before, after fsm.Key }

func (l *listedVersions) views(rows []fsm.Row) (views []*lobbyv1.GameVersion, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kept, before := map[succession]*lobbyv1.GameVersion{}, new(version)
	for _, row := range rows {
		after, s := &version{row: row}, succession{before.row.Key, row.Key}
		if kept[s] = l.last[s]; kept[s] == nil {
			if kept[s], err = viewOf(before, after); err != nil {
				return nil, err
			}
		}
		views, before = append(views, kept[s]), after
	}
	l.last = kept
	return views, nil
}

// A version is read only if it is needed. The zero value is number 0, an empty file.
type version struct {
	row    fsm.Row
	record *pb.GameVersion
	// settings is nil if this release cannot read them, which hides no other version.
	settings *pb.Settings
}

func (v *version) read() (err error) {
	if v.record == nil {
		if v.record, err = entity.Decode[pb.GameVersion](v.row); err == nil {
			v.settings, _ = settingsOf(v.record)
		}
	}
	return err
}

func viewOf(before, after *version) (*lobbyv1.GameVersion, error) {
	if err := cmp.Or(before.read(), after.read()); err != nil {
		return nil, err
	}
	v := after.record
	view := &lobbyv1.GameVersion{Version: v.Version, AppliedAt: display.Timestamp(v.AppliedAt), AppliedBy: v.AppliedBy, ReturnsTo: v.ReturnsTo}
	if before.settings != nil && after.settings != nil && v.Version == before.record.Version+1 {
		view.Changes = gamefile.Changes(before.settings, after.settings)
	}
	return view, nil
}
