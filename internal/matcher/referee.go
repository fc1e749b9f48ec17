package matcher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/matcher/rulebook"
)

const (
	// maxReads is how many rows one call reads at once.
	maxReads = 256
	// stragglerWait is how long a greeting waits for the other partitions, once one has it.
	stragglerWait = 2 * time.Second
)

// A Referee takes an external matcher's proposals to their queue, from any node.
//
// It checks the rules that the queue cannot, such as those in CEL. What it checks them
// on stays true: a ticket gets a new attempt if its players change, and a lineup for a
// match names the last party that the match was sent.
type Referee struct {
	cluster  Cluster
	matcher  *Matcher
	outcomes *prometheus.CounterVec

	mu    sync.Mutex
	books map[string]*sharedBook
}

// A sharedBook saves compiling a mode's rules for each call.
type sharedBook struct {
	sync.Mutex
	*rulebook.Book
	mode *pb.ModeSettings
}

// NewReferee returns a referee that counts waits among the matcher's.
func NewReferee(c Cluster, m *Matcher, registry prometheus.Registerer) *Referee {
	return &Referee{
		cluster: c, matcher: m, books: map[string]*sharedBook{},
		outcomes: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "lobbynode_queue_proposals_total",
			Help: "External matchers' proposals: `taken`, or refused as `stale`, `invalid` or against a `rule`.",
		}, []string{"mode", "outcome"}),
	}
}

// Greet tells a mode's partitions that its external matcher is connected. A shard that is
// down must not cut the matcher off from the others, so it fails only if none has heard.
func (r *Referee) Greet(ctx context.Context, mode string) (err error) {
	r.matcher.record(mode, nil) // Prometheus sees a rise only from a zero.
	for _, outcome := range []string{taken, stale, invalid, againstRule} {
		r.outcomes.WithLabelValues(mode, outcome)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error)
	for _, queue := range key.Queues(mode) {
		go func() {
			_, err := call(ctx, r.cluster, queue, &pb.Proposals{})
			results <- err
		}()
	}
	heard := false
	for range key.Partitions {
		if failed := <-results; failed == nil && !heard {
			heard, err = true, nil
			time.AfterFunc(stragglerWait, cancel)
		} else if !heard {
			err = failed
		}
	}
	return err
}

// Propose returns what became of each proposal.
func (r *Referee) Propose(ctx context.Context, mode *pb.ModeSettings, proposals []*lobbyv1.Proposal) ([]*lobbyv1.ProposalResult, error) {
	seen, err := r.read(ctx, mode, proposals)
	if err != nil {
		return nil, err
	}
	results := make([]*lobbyv1.ProposalResult, len(proposals))
	lineups := make([]*pb.Lineup, len(proposals))
	places := map[uint32][]int{} // of each partition's lineups
	book := r.bookOf(mode)
	for i, p := range proposals {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		book.Lock()
		lineups[i], results[i] = seen.judge(book.Book, p)
		book.Unlock()
		if lineups[i] != nil {
			places[partitionOf(p)] = append(places[partitionOf(p)], i)
		}
	}
	var calls errgroup.Group
	for partition, places := range places {
		calls.Go(func() error { return r.send(ctx, key.Queue(mode.Name, partition), places, lineups, results) })
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	for _, result := range results {
		r.outcomes.WithLabelValues(mode.Name, outcomeOf(result)).Inc()
	}
	return results, nil
}

// partitionOf returns that of a proposal's first ticket, or zero if it names none.
func partitionOf(p *lobbyv1.Proposal) uint32 {
	for _, t := range p.Tickets {
		if name, ok := parseTicketID(t.TicketId); ok {
			return name.partition
		}
	}
	return 0
}

// send gives a partition the lineups at some places, and fills in the results at those.
func (r *Referee) send(ctx context.Context, queue fsm.Key, places []int, lineups []*pb.Lineup, results []*lobbyv1.ProposalResult) error {
	batch := &pb.Proposals{}
	for _, i := range places {
		batch.Lineups = append(batch.Lineups, lineups[i])
	}
	matched, err := call(ctx, r.cluster, queue, batch)
	if err != nil {
		return err
	}
	r.matcher.record(key.ModeOf(queue), matched.Waits)
	for i, id := range matched.MatchIds {
		if results[places[i]] = (&lobbyv1.ProposalResult{MatchId: id}); id == "" {
			results[places[i]] = refused(stale, "one of its tickets, or its opening, has just been taken or has changed")
		}
	}
	return nil
}

func (r *Referee) bookOf(mode *pb.ModeSettings) *sharedBook {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := r.books[mode.Name]; b == nil || !proto.Equal(b.mode, mode) {
		r.books[mode.Name] = &sharedBook{Book: rulebook.New(mode), mode: mode}
	}
	return r.books[mode.Name]
}

// read returns the part of a queue that some proposals name.
func (r *Referee) read(ctx context.Context, mode *pb.ModeSettings, proposals []*lobbyv1.Proposal) (*excerpt, error) {
	e := &excerpt{criteria: criteria{mode: mode}, tickets: map[string]*pb.Ticket{}, requests: map[string]*pb.BackfillRequest{}}
	needsRegions := slices.ContainsFunc(proposals, func(p *lobbyv1.Proposal) bool { return p.Region != "" })
	var noting sync.Mutex
	reads, reading := errgroup.WithContext(ctx)
	reads.SetLimit(maxReads)
	readTicket := func(name ticketName) error {
		t, row, err := get[pb.Ticket](reading, r.cluster, key.Tickets.Key(key.Queue(mode.Name, name.partition), name.roomID))
		noting.Lock()
		defer noting.Unlock()
		if err == nil && row.Exists() {
			e.tickets[TicketID(t)], needsRegions = t, needsRegions || len(t.Latencies) > 0
			e.clocks[name.partition] = max(e.clocks[name.partition], row.ReadAt)
		}
		return err
	}
	readRequest := func(p *lobbyv1.Proposal) error {
		req, err := r.findRequest(reading, mode.Name, partitionOf(p), p.MatchId)
		noting.Lock()
		defer noting.Unlock()
		e.requests[p.MatchId] = cmp.Or(req, e.requests[p.MatchId])
		return err
	}
	for _, p := range proposals {
		if p.MatchId != "" && partitionOf(p) != 0 {
			reads.Go(func() error { return readRequest(p) })
		}
		for _, t := range p.Tickets {
			if name, ok := parseTicketID(t.TicketId); ok {
				reads.Go(func() error { return readTicket(name) })
			}
		}
	}
	if err := reads.Wait(); err != nil || !needsRegions {
		return e, err
	}
	regions, err := r.matcher.hostRegions(ctx, r.cluster)
	if err != nil {
		return nil, fmt.Errorf("finding the hosts' regions: %w", err)
	}
	e.setRegions(regions)
	return e, nil
}

// findRequest returns a match's backfill request, or nil. If that is not in the partition of
// the tickets that were proposed for it, it is still found, so that their refusal can say why.
func (r *Referee) findRequest(ctx context.Context, mode string, partition uint32, matchID string) (*pb.BackfillRequest, error) {
	req, row, err := get[pb.BackfillRequest](ctx, r.cluster, key.BackfillRequests.Key(key.Queue(mode, partition), matchID))
	if err != nil || row.Exists() {
		return req, err
	}
	match, _, err := get[pb.Match](ctx, r.cluster, key.Match(matchID))
	if err != nil || match.Partition == partition || match.Partition == key.Whole {
		return nil, err
	}
	if req, row, err = get[pb.BackfillRequest](ctx, r.cluster, key.BackfillRequests.Key(key.Queue(mode, match.Partition), matchID)); !row.Exists() {
		return nil, err
	}
	return req, err
}
