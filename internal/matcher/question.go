package matcher

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
	"github.com/lobbynode/lobbynode/transport"
)

// An Asker can put a question to [Matcher.Explain] on the node that leads a queue.
type Asker interface {
	Explain(context.Context, fsm.Key) ([]byte, error)
	format1Reader
}

// An Explainer asks the matchers about tickets, from any node.
type Explainer struct {
	Cluster Asker
	format1 sync.Mutex
}

// Explain says what a room's ticket is waiting for. It returns nil if the room has none.
func (e *Explainer) Explain(ctx context.Context, mode, roomID string) (*lobbyv1.ExplainTicketResponse, error) {
	ticket, err := TicketKey(ctx, e.Cluster, mode, roomID)
	if ticket == "" {
		return nil, err
	}
	explanation, err := e.ask(ctx, ticket.Owner(), ticket)
	switch whole := ticket.Tag() == key.WholeQueueTag; {
	case whole && errors.Is(err, transport.ErrFailed):
		return e.explainInFormat1(ctx, mode, roomID)
	case whole || explanation.GetSearch() == nil:
		return explanation, err
	}
	return explanation, e.addOtherPartitions(ctx, explanation.Search, ticket)
}

// TicketKey returns where a room's ticket would be, or "" if the room is in no queue.
func TicketKey(ctx context.Context, c Getter, mode, roomID string) (fsm.Key, error) {
	room, _, err := get[pb.Room](ctx, c, key.Room(roomID))
	if room.GetSearch() == nil {
		return "", err
	}
	return key.Tickets.Key(key.Queue(mode, room.Search.Partition), roomID), nil
}

func (e *Explainer) addOtherPartitions(ctx context.Context, s *lobbyv1.TicketSearch, ticket fsm.Key) error {
	others := make([]*lobbyv1.ExplainTicketResponse, key.Partitions)
	asks, asking := errgroup.WithContext(ctx)
	for i, queue := range key.Queues(key.ModeOf(ticket)) {
		if queue != ticket.Owner() {
			asks.Go(func() (err error) {
				others[i], err = e.ask(asking, queue, ticket)
				return err
			})
		}
	}
	err := asks.Wait()
	for _, other := range others {
		addStrangers(s, other.GetSearch())
	}
	return err
}

// ask returns what one partition makes of a ticket, or nil.
func (e *Explainer) ask(ctx context.Context, queue, ticket fsm.Key) (*lobbyv1.ExplainTicketResponse, error) {
	body, err := e.Cluster.Explain(ctx, key.Tickets.Key(queue, string(ticket)))
	if err != nil || len(body) == 0 {
		return nil, err
	}
	return fsm.Decode[lobbyv1.ExplainTicketResponse](body)
}

// A question is answered after a pass that has seen the queue as it was when it was asked.
type question struct {
	ask    func(*Index) *lobbyv1.ExplainTicketResponse
	queue  fsm.Row
	answer chan *lobbyv1.ExplainTicketResponse
}

// Explain answers an [Explainer]. The key is beneath the partition that is asked, which
// is in the given shard, and its name is a ticket's key.
func (m *Matcher) Explain(ctx context.Context, g fsm.Shard, k fsm.Key) ([]byte, error) {
	m.mu.Lock()
	crew := m.crews[g]
	m.mu.Unlock()
	if crew == nil {
		return nil, shard.ErrNotLeader
	}
	w, ticket := crew[k.Owner()], fsm.Key(k.Name())
	if w == nil || len(ticket) < 2 {
		return nil, nil
	}
	queue, err := w.cluster.Get(ctx, w.queue)
	if err != nil || !queue.Exists() {
		return nil, err
	}
	if ticket.Owner() == w.queue {
		return w.put(ctx, queue, func(x *Index) *lobbyv1.ExplainTicketResponse { return x.Explain(ticket.Name()) })
	}
	t, row, err := get[pb.Ticket](ctx, w.cluster, ticket)
	if err != nil || !row.Exists() {
		return nil, err
	}
	return w.put(ctx, queue, func(x *Index) *lobbyv1.ExplainTicketResponse {
		return &lobbyv1.ExplainTicketResponse{Search: x.strangersTo(t, row.ReadAt-t.GetSince())}
	})
}

// put hands a question to the worker's goroutine, and waits for its answer.
func (w *worker) put(ctx context.Context, queue fsm.Row, ask func(*Index) *lobbyv1.ExplainTicketResponse) ([]byte, error) {
	q := question{ask, queue, make(chan *lobbyv1.ExplainTicketResponse, 1)}
	for questions := w.questions; ; questions = nil {
		select {
		case questions <- q:
		case e := <-q.answer:
			if e == nil {
				return nil, nil
			}
			return fsm.Encode(e), nil
		case <-w.done:
			return nil, shard.ErrNotLeader // The asker tries again, and so reaches the next worker.
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
