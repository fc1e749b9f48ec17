package queues

import (
	"context"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// askNextAfter is how long a shard has to answer before the next is asked too.
const askNextAfter = 250 * time.Millisecond

func (h *Handlers) game(ctx context.Context) (*pb.Settings, error) {
	row, err := h.anyCopy(ctx, key.Settings)
	if err != nil {
		return nil, err
	}
	return h.settings.Decode(row)
}

// partitioned reports whether the cluster's format has its queues on the data shards.
func (h *Handlers) partitioned(ctx context.Context) (bool, error) {
	row, err := h.anyCopy(ctx, fsm.FormatKey)
	return err == nil && fsm.FormatIn(row) >= format, err
}

// anyCopy reads a row that every shard has, from the first data shard to answer. So no
// shard's outage stops the queues of the others.
func (h *Handlers) anyCopy(ctx context.Context, keyIn func(fsm.Shard) fsm.Key) (fsm.Row, error) {
	type reading struct {
		row fsm.Row
		err error
	}
	var reads sync.WaitGroup
	defer reads.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	shards := max(h.Cluster.Shards(), 1)
	readings := make(chan reading, shards)
	for g := 1; ; g++ {
		reads.Go(func() {
			row, err := h.Cluster.Get(ctx, keyIn(fsm.Shard(g)))
			readings <- reading{row, err}
		})
		var impatient <-chan time.Time
		if g < shards {
			impatient = time.After(askNextAfter)
		}
		select {
		case r := <-readings:
			return r.row, r.err
		case <-impatient:
		}
	}
}
