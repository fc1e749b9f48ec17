package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/meta"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gamefile"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// Game serves the methods that show and change the game file.
type Game struct {
	Cluster interface {
		Cluster
		entity.ListGetter
	}

	settings entity.Settings
	listed   listedVersions
}

// ApplyGame stores a game file, or in a dry run only compares it, and lists what differs.
func (h *Game) ApplyGame(ctx context.Context, c *rpc.Call, req *lobbyv1.ApplyGameRequest) (_ *lobbyv1.ApplyGameResponse, err error) {
	if req.File == "" && !req.DryRun { // A forgotten field must not replace every setting.
		return nil, refusal.New(refuse.BadRequest, "file is empty; to remove every fleet and mode, send one that holds only [lobby]")
	}
	m := &pb.ApplyGame{Record: &pb.GameVersion{File: req.File}, Replaces: req.Replaces}
	if gamefile.HasMasks([]byte(req.File)) {
		if err := h.unmask(ctx, m); err != nil {
			return nil, err
		}
	}
	if m.Settings, err = gamefile.Parse([]byte(m.Record.File)); err != nil {
		return nil, refusal.New(refuse.BadRequest, "file: %v", err)
	}
	res, err := h.submit(ctx, c, m, req.DryRun)
	return &lobbyv1.ApplyGameResponse{Changes: res.GetChanges(), Version: res.GetVersion()}, err
}

// unmask fills in a file's secrets from the applied version, which the file must then be
// the one to replace, or it could undo a rotation.
func (h *Game) unmask(ctx context.Context, m *pb.ApplyGame) error {
	version, applied, err := h.appliedFile(ctx)
	if err != nil {
		return err
	}
	m.Replaces = cmp.Or(m.Replaces, &version)
	m.Record.File, err = gamefile.Unmask(m.Record.File, applied)
	return err
}

// submit applies settings, or says what that would do. Its answer has all that an apply's has.
func (h *Game) submit(ctx context.Context, c *rpc.Call, m *pb.ApplyGame, dryRun bool) (*lobbyv1.RollBackGameResponse, error) {
	if err := h.checkForFormat1(ctx, m); err != nil {
		return nil, err
	}
	if dryRun {
		return h.dryRun(ctx, m)
	}
	m.Record.AppliedBy = c.Caller.Name
	message, err := h.withoutRecordInFormat1(ctx, m)
	if err != nil {
		return nil, err
	}
	old, err := entity.Ask[pb.Replaced](ctx, h.Cluster, c.Envelope(key.Game, message))
	if err != nil {
		return nil, err
	}
	if old.ReturnsTo != m.Record.ReturnsTo { // A retry of a rollback, whose first attempt made another version "the one before".
		return h.rolledBack(ctx, old)
	}
	return outcome(old, m.Settings), nil
}

func outcome(old *pb.Replaced, s *pb.Settings) *lobbyv1.RollBackGameResponse {
	return &lobbyv1.RollBackGameResponse{Version: old.Version, ReturnsTo: old.ReturnsTo, Changes: gamefile.Changes(
		&pb.Settings{Lobby: old.Lobby, Fleets: old.Fleets, Modes: old.Modes, Logins: old.Logins},
		&pb.Settings{Lobby: s.Lobby, Fleets: without(s.Fleets, old.SameFleets), Modes: without(s.Modes, old.SameModes), Logins: s.Logins},
	)}
}

func (h *Game) dryRun(ctx context.Context, m *pb.ApplyGame) (*lobbyv1.RollBackGameResponse, error) {
	old, _, err := entity.Get[pb.Settings](ctx, h.Cluster, key.Game)
	if err != nil {
		return nil, err
	}
	refused := cmp.Or(meta.CheckReplaces(old, m.Replaces), meta.CheckBuilds(old, m.Settings, func(name string) (b *pb.PushedBuild) {
		if err == nil {
			b, _, err = entity.Get[pb.PushedBuild](ctx, h.Cluster, key.PushedBuild(name))
		}
		return b
	}))
	if err == nil && refused != nil {
		err = refusal.Word(refused)
	}
	return &lobbyv1.RollBackGameResponse{Changes: gamefile.Changes(old, m.Settings), Version: meta.VersionOf(old), ReturnsTo: m.Record.ReturnsTo}, err
}

func without[T any](all []T, indices []int32) (rest []T) {
	for i, item := range all {
		if !slices.Contains(indices, int32(i)) {
			rest = append(rest, item)
		}
	}
	return rest
}
