package matcher

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

const (
	// A batch ends once it has this many picks, so that it holds up no log entry for long.
	batchPicks = 256
	// A queue rests for this many times as long as its pass took.
	restFactor = 2
	// It also waits for a doubling time while none of its lineups is taken.
	firstBackoff = 10 * time.Millisecond
	maxBackoff   = time.Second
)

// A worker matches one partition of a queue, for as long as its mode's settings stay the same.
type worker struct {
	matcher   *Matcher
	cluster   Cluster
	mode      *pb.ModeSettings
	queue     fsm.Key
	questions chan question
	stop      context.CancelFunc
	done      chan struct{}

	// The rest belongs to its goroutine. Most partitions stay empty, and so have no index.
	index *Index
	// seen is the state that the index has, and now the latest log time that it has heard of.
	seen  watch.Mark
	now   fsm.Time
	asked []question
	// The next pass must see what became of the last one's lineups, or a crowd would open
	// too many servers. Either all were taken, or proposedBy is the queue afterwards.
	allTaken   bool
	proposedBy fsm.Row
	backoff    time.Duration
}

func (m *Matcher) startWorker(ctx context.Context, c Cluster, mode *pb.ModeSettings, queue fsm.Key) *worker {
	w := &worker{matcher: m, cluster: c, mode: mode, queue: queue, questions: make(chan question), done: make(chan struct{})}
	ctx, w.stop = context.WithCancel(ctx)
	m.record(mode.Name, nil) // Prometheus sees a rise only from a zero.
	go w.run(ctx)
	return w
}

func (w *worker) close() {
	w.stop()
	<-w.done
}

// run makes a pass whenever the queue changes. A watch has only the newest state, so all
// that arrives during one pass shares the next. Neither the passing of time nor a failed
// pass needs a timer, since a queue with tickets changes every second.
func (w *worker) run(ctx context.Context) {
	defer close(w.done)
	changed := make(chan struct{}, 1)
	watcher := w.cluster.Subscribe(w.queue, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	defer watcher.Stop()
	for {
		if state := watcher.Latest(); state != nil {
			rest, err := w.step(ctx, state)
			if err != nil {
				w.matcher.complain(ctx, w.mode.Name, err)
			}
			select {
			case <-time.After(rest):
			case <-ctx.Done():
			}
		}
		select {
		case <-changed:
		case q := <-w.questions:
			w.asked = append(w.asked, q)
		case <-ctx.Done():
			return
		}
	}
}

// step makes a pass over a state unless it must see a later one, and returns how long to rest.
func (w *worker) step(ctx context.Context, state *watch.State) (rest time.Duration, _ error) {
	if w.index == nil && !state.Row.Exists() && len(w.asked) == 0 {
		return 0, nil
	}
	began := time.Now()
	if err := w.follow(state); err != nil {
		return 0, err
	}
	if w.allTaken && w.index.Unconfirmed() || !includes(state, w.proposedBy) {
		return 0, nil
	}
	if w.index.NeedsRegions() {
		regions, err := w.matcher.regionsFor(ctx, w.cluster, w.queue)
		if err != nil {
			return 0, err
		}
		w.index.SetRegions(regions)
	}
	w.now = max(w.now, state.Row.ReadAt)
	for _, q := range w.asked {
		w.now = max(w.now, q.queue.ReadAt)
	}
	lineups := w.index.Pass(w.now)
	w.answer(state)
	took := time.Since(began)
	w.cluster.Matched(w.cluster.Layout().ShardOf(w.queue), took)
	err := w.propose(ctx, lineups)
	return max(restFactor*took, w.backoff), err
}

// includes reports whether a state is no older than a reading of its row. A row that
// has gone since has no version.
func includes(state *watch.State, read fsm.Row) bool {
	return state.Row.Version >= read.Version || state.Row.ReadAt > read.ReadAt
}

// follow brings the index up to a state.
func (w *worker) follow(state *watch.State) error {
	changed, known := state.ChangedSince(w.seen)
	if !known || w.index == nil {
		w.index, changed = NewIndex(w.mode), nil
		for row := range state.SubRows("") {
			changed = append(changed, row.Key)
		}
	}
	for _, k := range changed {
		if err := ReadSubRow(state.SubRow(k), w.index.SetTicket, w.index.SetRequest); err != nil {
			return err
		}
	}
	w.seen = state.Mark()
	return nil
}

// ReadSubRow passes one of a queue's sub-rows to the function for its kind.
func ReadSubRow(row fsm.Row, ticket func(roomID string, t *pb.Ticket), request func(matchID string, r *pb.BackfillRequest)) error {
	switch queue, name := row.Key.Owner(), row.Key.Name(); row.Key {
	case key.Tickets.Key(queue, name):
		return set(row, ticket)
	case key.BackfillRequests.Key(queue, name):
		return set(row, request)
	}
	return nil
}

// set passes on a sub-row's name and its value, which is nil if it has gone.
func set[T any, P fsm.Ptr[T]](row fsm.Row, to func(name string, value P)) (err error) {
	var value P
	if row.Exists() {
		value, err = decode[T, P](row)
	}
	if err == nil {
		to(row.Key.Name(), value)
	}
	return err
}

func decode[T any, P fsm.Ptr[T]](row fsm.Row) (P, error) {
	value, err := fsm.Decode[T, P](row.Data)
	if err != nil {
		return nil, fmt.Errorf("decoding the row %q: %w", row.Key, err)
	}
	return value, nil
}

// A Getter reads a row that has every answered write.
type Getter interface {
	Get(context.Context, fsm.Key) (fsm.Row, error)
}

func get[T any, P fsm.Ptr[T]](ctx context.Context, c Getter, k fsm.Key) (P, fsm.Row, error) {
	row, err := c.Get(ctx, k)
	if err != nil {
		return nil, row, err
	}
	value, err := decode[T, P](row)
	return value, row, err
}

func (w *worker) answer(state *watch.State) {
	w.asked = slices.DeleteFunc(w.asked, func(q question) bool {
		due := includes(state, q.queue)
		if due {
			q.answer <- q.ask(w.index)
		}
		return due
	})
}

// propose sends lineups in order, and notes what the next pass must wait for.
func (w *worker) propose(ctx context.Context, lineups []*pb.Lineup) (err error) {
	proposed, taken := 0, 0
	for len(lineups) > 0 && err == nil {
		n := 0
		for full := proposed + batchPicks; n < len(lineups) && proposed < full; n++ {
			proposed += len(lineups[n].Picks)
		}
		var matched *pb.Matched
		matched, err = call(ctx, w.cluster, w.queue, &pb.Lineups{Lineups: lineups[:n]})
		w.matcher.record(w.mode.Name, matched.GetWaits())
		taken, lineups = taken+len(matched.GetWaits()), lineups[n:]
	}
	if taken == 0 && proposed > 0 {
		w.backoff = min(max(firstBackoff, 2*w.backoff), maxBackoff)
	} else {
		w.backoff = 0
	}
	if w.allTaken = taken == proposed; !w.allTaken && err == nil {
		w.proposedBy, err = w.cluster.Get(ctx, w.queue)
	}
	return err
}

func call(ctx context.Context, c Cluster, queue fsm.Key, lineups fsm.Message) (*pb.Matched, error) {
	header := &pb.Call{Origin: []byte(queue), Id: []byte(rand.Text()), Idempotent: true}
	answer, err := c.Call(ctx, fsm.NewEnvelope(queue, lineups, header))
	switch {
	case err != nil:
		return nil, err
	case answer.Refusal != nil:
		return nil, refusal.Word(answer.Refusal)
	}
	return fsm.Decode[pb.Matched](answer.Body)
}
