package routing

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
)

const (
	// MaxCallBytes is the limit on an encoded envelope.
	MaxCallBytes = 4 << 20
	// MaxKeyBytes is the limit on a key.
	MaxKeyBytes = 4 << 10
)

// Call sends a call to the leader of its origin, and resends it across
// failovers until ctx ends. A refusal by the rules is an answer, not an error.
// Neither the envelope nor the answer may be modified afterwards.
func (r *Router) Call(ctx context.Context, e *pb.Envelope) (*pb.Answer, error) {
	origin := fsm.Key(e.GetCall().GetOrigin())
	// The engine has nowhere to answer these, so they would wait for ever.
	if len(origin) < 2 || origin[:2] != origin.Tag().Prefix() || len(e.Call.Lock) > 0 {
		return nil, errors.New("routing: a call needs an entity as its origin, and no lock")
	}
	if size := e.SizeVT(); size > MaxCallBytes {
		return nil, fmt.Errorf("%w: a call of %d bytes exceeds the limit of %d", ErrTooLarge, size, MaxCallBytes)
	}
	reply, err := r.sendTo(ctx, origin, &wire.Request{Kind: &wire.Request_Call{Call: e}})
	return reply.GetAnswer(), err
}

// Read reads a row, linearizably. An absent row is no error: see [fsm.Row.Exists].
func (r *Router) Read(ctx context.Context, k fsm.Key) (shard.Reading, error) {
	return r.ReadWith(ctx, k, nil)
}

// ReadWith reads an entity and, at the same moment, some of its own sub-rows, which are
// named as for [fsm.Machine.SubRows].
func (r *Router) ReadWith(ctx context.Context, k fsm.Key, subRows []fsm.Key) (shard.Reading, error) {
	req := getRequest(k)
	req.SubRows = wire.EncodeKeys(subRows)
	reply, err := r.sendTo(ctx, k, req)
	return shard.Reading{Row: fsm.RowFromProto(reply.GetRow()), SubRows: wire.DecodeRows(reply.GetPage()), Entries: reply.GetEntries()}, err
}

// Reread is [Router.Read] for a row that the caller has, whose data is sent only if it has changed.
func (r *Router) Reread(ctx context.Context, held fsm.Row) (fsm.Row, error) {
	req := getRequest(held.Key)
	req.HeldVersion = held.Version
	reply, err := r.sendTo(ctx, held.Key, req)
	row := fsm.RowFromProto(reply.GetRow())
	if row.Version == held.Version {
		row.Data = held.Data
	}
	return row, err
}

// Explain asks what the work that a row's leader does outside the log makes of the row.
func (r *Router) Explain(ctx context.Context, k fsm.Key) ([]byte, error) {
	reply, err := r.sendTo(ctx, k, &wire.Request{Kind: &wire.Request_Explain{Explain: []byte(k)}})
	return reply.GetExplanation(), err
}

func getRequest(k fsm.Key) *wire.Request {
	return &wire.Request{Kind: &wire.Request_Get{Get: []byte(k)}}
}

// Ready returns nil once a read has passed through every shard. It waits for
// that until ctx ends, and then says what is missing.
func (r *Router) Ready(ctx context.Context) error {
	t, err := r.awaitTable(ctx, fsm.Control)
	if err != nil {
		return err
	}
	errs := make([]error, len(t.routes))
	var reads sync.WaitGroup
	for s := range t.routes {
		reads.Go(func() {
			req := getRequest("")
			req.Shard = uint32(s)
			_, errs[s] = r.Send(ctx, req)
		})
	}
	reads.Wait()
	var missing []int
	for s, e := range errs {
		if e != nil {
			missing, err = append(missing, s), e
		}
	}
	if len(missing) > 1 {
		return fmt.Errorf("shards %v are not ready: %w", missing, err)
	}
	return err
}
