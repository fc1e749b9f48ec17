// Package matches handles reads of matches: one by its ID, or the finished ones in order,
// from the match index of every data shard. It also takes and serves their files.
package matches

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/match"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/seats"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// Cluster is what these handlers need of the replicated state.
type Cluster interface {
	entity.Caller
	entity.Getter
	entity.ListGetter
	entity.Scanner
	Shards() int
	ClusterID() string
}

// A Keyring has secrets once the cluster has formed.
type Keyring interface {
	Secrets(context.Context) (*auth.Secrets, error)
}

// Handlers serves the methods that read matches, and those of their files.
type Handlers struct {
	Cluster Cluster
	Keys    Keyring
	Store   Store

	hasFormat2 atomic.Bool
}

// GetMatch reads a match that the caller may see.
func (h *Handlers) GetMatch(ctx context.Context, c *rpc.Call, req *lobbyv1.GetMatchRequest) (*lobbyv1.GetMatchResponse, error) {
	m, _, err := entity.GetWhole(ctx, h.Cluster, key.Match(req.MatchId), match.Players)
	if err != nil {
		return nil, err
	}
	if visible, err := h.maySee(ctx, c, m); !visible {
		return nil, cmp.Or(err, noSuchMatch(req.MatchId))
	}
	view := match.View(m)
	if c.ByPlayer() {
		hideFromPlayers(view)
	} else {
		h.addFiles(ctx, view, m.Files)
	}
	return &lobbyv1.GetMatchResponse{Match: view}, nil
}

func hideFromPlayers(view *lobbyv1.Match) {
	view.Webhook, view.Detail = nil, "" // After a crash, Detail quotes the server's output.
	for _, p := range view.Players {
		p.PartyId = "" // It is enough to join their room with.
		p.Attributes, p.Metadata, p.RoomMetadata = nil, nil, nil
	}
}

func noSuchMatch(id string) error {
	return refusal.New(refuse.MatchNotFound, "there is no match %q that this credential can see; it may not have started, or have passed match_retention", id)
}

// HasStarted reports whether a server took the match. Until then the API does not show it.
func HasStarted(m *pb.Match) bool {
	return m.Phase == pb.Match_PHASE_LIVE || m.Phase == pb.Match_PHASE_FINISHED
}

func (h *Handlers) maySee(ctx context.Context, c *rpc.Call, m *pb.Match) (bool, error) {
	if !c.ByPlayer() || slices.ContainsFunc(m.Players, func(p *pb.Participant) bool { return p.PlayerId == c.Caller.ID }) {
		return HasStarted(m), nil
	}
	// News of a seat can reach the player before it reaches the match.
	if m.Phase != pb.Match_PHASE_LIVE || !slices.Contains(c.Self.Seats, m.InstanceId) {
		return false, nil
	}
	live, err := seats.Live(ctx, h.Cluster, c.Caller.ID, []string{m.InstanceId})
	return len(live) > 0, err
}
