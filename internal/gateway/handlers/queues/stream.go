package queues

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/matcher"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

const (
	// leastTick is how far the clock must have moved to be news by itself. A queue's row changes with
	// each proposal, and a matcher that heard of its own would never rest.
	leastTick = 500 * time.Millisecond
	// pageBytes of rows end a message, which keeps it within what gRPC clients take by default.
	pageBytes = 256 << 10
	// firstWait outlasts an election, and is less than the silence at which clients give up.
	firstWait = 10 * time.Second
)

// A stream shows a mode's partitions to one caller as one queue.
type stream struct {
	send    func(*lobbyv1.WatchQueueResponse) error
	sources map[fsm.Key]*source
	clock   clock
	began   time.Time

	// The caller's copy is under this shape, and it has heard of this time.
	shownShape *lobbyv1.MatchShape
	shownAt    fsm.Time
}

// A source is one partition of a stream.
type source struct {
	latest *watch.State
	dial   dial
	// The caller has this state, with this offset.
	shown       *watch.State
	shownOffset int64
}

func newStream(send func(*lobbyv1.WatchQueueResponse) error) *stream {
	return &stream{send: send, sources: map[fsm.Key]*source{}, clock: newClock(), began: time.Now()}
}

func (s *stream) take(states []*watch.State) {
	for _, state := range states {
		from := s.sources[state.Row.Key]
		if from == nil {
			from = &source{}
			s.sources[state.Row.Key] = from
		}
		from.latest = state
		for range state.SubRows("") { // An empty partition has no say in the time.
			s.clock.read(&from.dial, state.Row.ReadAt, state.Now())
			break
		}
	}
}

// show brings the caller's copy up to the latest states. The first message waits for every
// partition, but not for ever, as a shard may be down.
func (s *stream) show(shape *lobbyv1.MatchShape, due bool) error {
	if s.shownShape == nil && len(s.sources) < key.Partitions && time.Since(s.began) < firstWait {
		return nil
	}
	page, size := &lobbyv1.WatchQueueResponse{Now: span(s.clock.now)}, 0
	if !proto.Equal(shape, s.shownShape) {
		page.Replace, page.Shape, due = true, shape, true
		for _, from := range s.sources {
			from.shown = new(watch.State)
		}
	}
	for _, from := range s.sources {
		for _, k := range from.changes() {
			if due = true; size >= pageBytes {
				page.More = true
				if err := s.pass(page); err != nil {
					return err
				}
				page, size = &lobbyv1.WatchQueueResponse{Now: page.Now}, 0
			}
			before, after := from.shown.SubRow(k), from.latest.SubRow(k)
			if err := addChange(page, before, after, from.dial.offset); err != nil {
				return err
			}
			size += len(k) + len(after.Data)
		}
		from.shown, from.shownOffset = from.latest, from.dial.offset
	}
	if !due && s.clock.now < fsm.After(s.shownAt, leastTick) {
		return nil
	}
	s.shownShape, s.shownAt = shape, s.clock.now
	return s.pass(page)
}

// changes returns the keys of the sub-rows that the caller has wrong, or may have.
func (from *source) changes() []fsm.Key {
	if from.shown == nil {
		from.shown = new(watch.State)
	}
	keys, known := from.latest.ChangedSince(from.shown.Mark())
	if !known || from.shownOffset != from.dial.offset {
		keys = nil
		for _, state := range []*watch.State{from.shown, from.latest} {
			for row := range state.SubRows("") {
				keys = append(keys, row.Key)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

func (s *stream) pass(page *lobbyv1.WatchQueueResponse) error {
	if err := s.send(page); err != nil {
		return refusal.New(fault.Canceled, "the stream broke: %v", err)
	}
	return nil
}

// addChange adds what became of one sub-row. A room's next attempt has the same key as its last.
func addChange(page *lobbyv1.WatchQueueResponse, before, after fsm.Row, offset int64) error {
	var was, is string
	err := matcher.ReadSubRow(before, func(_ string, t *pb.Ticket) {
		if t != nil {
			was = matcher.TicketID(t)
		}
	}, func(matchID string, _ *pb.BackfillRequest) {
		if before.Exists() && !after.Exists() {
			page.RemovedOpenings = append(page.RemovedOpenings, matchID)
		}
	})
	if err != nil {
		return err
	}
	err = matcher.ReadSubRow(after, func(_ string, t *pb.Ticket) {
		if t != nil {
			is, page.Tickets = matcher.TicketID(t), append(page.Tickets, ticketView(t, offset))
		}
	}, func(_ string, req *pb.BackfillRequest) {
		if req != nil {
			page.Openings = append(page.Openings, openingView(req, offset))
		}
	})
	if was != "" && was != is {
		page.RemovedTickets = append(page.RemovedTickets, was)
	}
	return err
}
