package queues

import (
	"context"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/queue"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/matcher"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// maxProposed bounds the tickets of one call, which are taken in one step.
const maxProposed = 1024

// A Referee stands between external matchers and their queues.
type Referee interface {
	Greet(ctx context.Context, mode string) error
	Propose(context.Context, *pb.ModeSettings, []*lobbyv1.Proposal) ([]*lobbyv1.ProposalResult, error)
}

// ProposeMatches needs no requestId, as a ticket can be taken only once.
func (h *Handlers) ProposeMatches(ctx context.Context, _ *rpc.Call, req *lobbyv1.ProposeMatchesRequest) (*lobbyv1.ProposeMatchesResponse, error) {
	tickets := 0
	for _, p := range req.Proposals {
		tickets += len(p.Tickets)
	}
	if tickets > maxProposed {
		return nil, refusal.New(refuse.TooLarge, "proposals name %d tickets; the limit is %d", tickets, maxProposed)
	}
	mode, err := h.queuedMode(ctx, req.Mode, true)
	if err != nil {
		return nil, err
	}
	results, err := h.Referee.Propose(ctx, mode, req.Proposals)
	return &lobbyv1.ProposeMatchesResponse{Results: results}, err
}

// mode returns nil if the game file has none of that name.
func (h *Handlers) mode(ctx context.Context, name string) (*pb.ModeSettings, error) {
	game, err := h.game(ctx)
	return settings.Find(game.GetModes(), name), err
}

// queuedMode returns a mode that has a queue and, if that is asked for, an external matcher.
func (h *Handlers) queuedMode(ctx context.Context, name string, external bool) (*pb.ModeSettings, error) {
	switch mode, err := h.mode(ctx, name); {
	case err != nil:
		return nil, err
	case mode == nil:
		return nil, refusal.New(refuse.ModeNotFound, "the game file has no mode %q", name)
	case !slices.Contains(mode.Entry, settings.EntryQueue):
		return nil, refusal.New(refuse.EntryNotAllowed, `mode %q has no queue; add "queue" to its entry`, name)
	case external && !mode.ExternalMatcher:
		return nil, refusal.New(refuse.WrongState, `mode %q has the built-in matcher; give it matcher = "external"`, name)
	default:
		return mode, nil
	}
}

// explainExternal fills in why a searching room waits, if its matcher is external.
func (h *Handlers) explainExternal(ctx context.Context, e *lobbyv1.ExplainTicketResponse) error {
	mode, err := h.mode(ctx, e.Mode)
	if !mode.GetExternalMatcher() {
		return err
	}
	k, err := matcher.TicketKey(ctx, h.Cluster, e.Mode, e.RoomId)
	if k == "" {
		return err
	}
	q, row, err := entity.Get[pb.Queue](ctx, h.Cluster, k.Owner())
	if err != nil {
		return err
	}
	switch t, ticket, err := entity.Get[pb.Ticket](ctx, h.Cluster, k); {
	case err != nil || !ticket.Exists():
		return err
	case t.Away:
		e.WaitingFor, e.Summary = "away", matcher.AwaySummary
	case queue.LacksMatcher(mode, q, row.ReadAt):
		e.WaitingFor, e.Summary = "matcher", "Its mode has an external matcher, and none is connected."
	default:
		e.WaitingFor, e.Summary = "proposal", "Its mode's external matcher is connected, and has proposed no match for it that the queue could take."
	}
	return nil
}

func matcherOf(mode *pb.ModeSettings, partitions []partition) string {
	switch {
	case !mode.ExternalMatcher:
		return "builtin"
	case slices.ContainsFunc(partitions, func(p partition) bool { return !queue.LacksMatcher(mode, p.Queue, p.now) }):
		return "connected"
	}
	return "missing"
}
