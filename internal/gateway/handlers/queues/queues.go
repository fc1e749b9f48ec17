// Package queues handles QueueService, which shows who waits for a match and why, and
// serves external matchers.
package queues

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// Cluster is what these handlers need of the replicated state.
type Cluster interface {
	entity.Getter
	entity.ListGetter
	entity.Scanner
	Shards() int
}

// A Matcher says what a room's ticket is waiting for, or returns nil if it has none.
type Matcher interface {
	Explain(ctx context.Context, mode, roomID string) (*lobbyv1.ExplainTicketResponse, error)
}

// A Keyring says whether a stream's key is still good.
type Keyring interface {
	Recheck(credential string) error
}

// Handlers serves QueueService.
type Handlers struct {
	Cluster Cluster
	Rows    watch.Source
	Keys    Keyring
	Matcher Matcher
	Referee Referee

	watchers atomic.Int64
	settings entity.Settings
}

// ListQueues needs no pages, because the game file bounds their number.
func (h *Handlers) ListQueues(ctx context.Context, _ *rpc.Call, _ *lobbyv1.ListQueuesRequest) (*lobbyv1.ListQueuesResponse, error) {
	game, err := h.game(ctx)
	if err != nil {
		return nil, err
	}
	tag := key.QueueTag
	if partitioned, err := h.partitioned(ctx); err != nil {
		return nil, err
	} else if !partitioned {
		tag = key.WholeQueueTag
	}
	stored := map[string][]partition{}
	for row, err := range h.Cluster.Scan(ctx, tag.Prefix(), "") {
		if err != nil {
			return nil, err
		}
		q, err := entity.Decode[pb.Queue](row)
		if err != nil {
			return nil, err
		}
		stored[key.ModeOf(row.Key)] = append(stored[key.ModeOf(row.Key)], partition{q, row.ReadAt})
	}
	res := &lobbyv1.ListQueuesResponse{}
	for _, mode := range game.Modes {
		if view := queueView(mode, stored[mode.Name]); view.Tickets > 0 || slices.Contains(mode.Entry, settings.EntryQueue) {
			res.Queues = append(res.Queues, view)
		}
	}
	return res, nil
}

// A partition is one of a queue's, as it was at a time on its own clock.
type partition struct {
	*pb.Queue
	now fsm.Time
}

// queueView adds up a mode's partitions.
func queueView(mode *pb.ModeSettings, partitions []partition) *lobbyv1.Queue {
	view := &lobbyv1.Queue{Mode: mode.Name, Matcher: matcherOf(mode, partitions)}
	var wait meanWait
	for _, p := range partitions {
		view.Tickets, view.Players, view.Openings = view.Tickets+p.Tickets, view.Players+p.Players, view.Openings+p.BackfillRequests
		wait.add(p.TypicalWait, p.Matched)
	}
	view.Estimate = wait.estimate()
	whole := &pb.Queue{Tickets: view.Tickets, Players: view.Players}
	for _, role := range mode.Roles {
		sum, wait := &pb.QueueRole{Name: role.Name}, meanWait{}
		for _, p := range partitions {
			if r := settings.Find(p.Roles, role.Name); r != nil {
				sum.Players += r.Players
				wait.add(r.TypicalWait, p.Matched)
			}
		}
		whole.Roles = append(whole.Roles, sum)
		view.Roles = append(view.Roles, &lobbyv1.QueueRole{Name: role.Name, Players: sum.Players, Estimate: wait.estimate()})
	}
	missing := parties.MissingRoles(mode, whole)
	for _, role := range view.Roles {
		role.Missing = slices.Contains(missing, role.Name)
	}
	return view
}

// A meanWait weighs partitions' typical waits by how many tickets each has matched.
type meanWait struct{ total, weight float64 }

func (m *meanWait) add(typical *int64, matched uint64) {
	if weight := float64(max(matched, 1)); typical != nil {
		m.total, m.weight = m.total+weight*float64(*typical), m.weight+weight
	}
}

func (m *meanWait) estimate() *durationpb.Duration {
	if m.weight == 0 {
		return nil
	}
	return span(int64(math.Round(m.total / m.weight)))
}
