package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/meta"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gamefile"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// GetGame returns the applied file, with its secrets masked.
func (h *Game) GetGame(ctx context.Context, _ *rpc.Call, _ *lobbyv1.GetGameRequest) (*lobbyv1.GetGameResponse, error) {
	version, file, err := h.appliedFile(ctx)
	if err == nil {
		file, err = gamefile.Mask(file)
	}
	if err != nil {
		return nil, err
	}
	return &lobbyv1.GetGameResponse{Version: version, File: file}, nil
}

// RollBackGame applies an earlier version again.
func (h *Game) RollBackGame(ctx context.Context, c *rpc.Call, req *lobbyv1.RollBackGameRequest) (*lobbyv1.RollBackGameResponse, error) {
	versions, err := h.history(ctx)
	if err != nil {
		return nil, err
	}
	if len(versions) == 0 || len(versions) == 1 && req.Version == 0 {
		return nil, refusal.New(refuse.VersionNotFound, "the game file has no earlier version")
	}
	applied := versions[len(versions)-1].Version
	v, s, err := find(versions, cmp.Or(req.Version, applied-1))
	if err != nil {
		return nil, err
	}
	// Of two operators who roll back at once, the second must not undo the first.
	m := &pb.ApplyGame{Settings: s, Record: &pb.GameVersion{File: v.File, ReturnsTo: v.Version}, Replaces: cmp.Or(req.Replaces, &applied)}
	return h.submit(ctx, c, m, req.DryRun)
}

// rolledBack returns the answer to a rollback that has been made.
func (h *Game) rolledBack(ctx context.Context, old *pb.Replaced) (*lobbyv1.RollBackGameResponse, error) {
	versions, err := h.history(ctx)
	if err != nil {
		return nil, err
	}
	_, s, err := find(versions, old.Version)
	if err != nil {
		return nil, err
	}
	return outcome(old, s), nil
}

func find(versions []*pb.GameVersion, version uint64) (*pb.GameVersion, *pb.Settings, error) {
	i := slices.IndexFunc(versions, func(v *pb.GameVersion) bool { return v.Version == version })
	if i < 0 {
		return nil, nil, refusal.New(refuse.VersionNotFound, "the history has no version %d; it has %d to %d", version, versions[0].Version, versions[len(versions)-1].Version)
	}
	s, err := settingsOf(versions[i])
	if err != nil {
		return nil, nil, refusal.New(refuse.WrongState, "version %d is no longer a valid game file: %v", version, err)
	}
	return versions[i], s, nil
}

func settingsOf(v *pb.GameVersion) (*pb.Settings, error) {
	if v.Settings != nil {
		return v.Settings, nil
	}
	return gamefile.Parse([]byte(v.File))
}

// appliedFile returns the applied version and its text, with its secrets.
func (h *Game) appliedFile(ctx context.Context) (version uint64, file string, _ error) {
	versions, err := h.history(ctx)
	if len(versions) == 0 {
		return 0, "", err
	}
	v := versions[len(versions)-1]
	if v.Settings == nil {
		return v.Version, v.File, nil
	}
	if file, err = gamefile.Render(v.Settings); err != nil {
		return 0, "", refusal.New(refuse.WrongState, "%v", err)
	}
	return v.Version, file, nil
}

// history returns the versions, the oldest first. The last is the one that is applied.
func (h *Game) history(ctx context.Context) (versions []*pb.GameVersion, _ error) {
	rows, err := h.historyRows(ctx)
	for _, row := range rows {
		v, err := entity.Decode[pb.GameVersion](row)
		if err != nil {
			return nil, err
		}
		versions = append(versions, v)
	}
	return versions, err
}

// historyRows makes up a row for the applied version, if that was not recorded.
func (h *Game) historyRows(ctx context.Context) ([]fsm.Row, error) {
	if err := entity.NeedFormat(ctx, h.Cluster, 2, "the game file's history"); err != nil {
		return nil, err
	}
	row, rows, err := h.Cluster.GetWith(ctx, key.Game, []fsm.Key{key.GameVersions.Key(key.Game, "")})
	if err != nil {
		return nil, err
	}
	applied, err := h.settings.Decode(row)
	if err != nil || meta.VersionOf(applied) == 0 {
		return nil, err
	}
	if newest := key.GameVersions.Key(key.Game, fsm.Ordinal(meta.VersionOf(applied))); len(rows) == 0 || rows[len(rows)-1].Key != newest {
		rows = append(rows, fsm.Row{Key: newest, Data: fsm.Encode(meta.Unrecorded(applied))})
	}
	return rows, nil
}
