package matcher

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/matcher/ratings"
	"github.com/lobbynode/lobbynode/internal/matcher/rulebook"
)

// An Index is the matcher's copy of one queue, or of one of its partitions.
// It is told of each change, and a pass
// tries only the tickets that those changes, or the time, may have helped.
//
// A ticket that a pass cannot match goes to sleep. It has a time, and a span of ratings
// that covers its window until then, such that nothing within the span makes a match
// for it. It wakes once that time has passed, or when something arrives within the
// span that does make one. Departures help nobody, and so wake nobody.
//
// In a mode that has a rulebook, counting can only show that there is no match. A ticket
// for which there might be one, and whose search fails, stalls instead: see [effort].
//
// An Index has no clock and does no I/O. It is not safe for concurrent use.
type Index struct {
	criteria
	packer *packer
	// book is nil for a mode in which the sizes of parties are all that a search must weigh.
	book     *rulebook.Book
	effort   effort
	tickets  map[string]*ticket
	requests map[string]*request
	classes  class
	// measured counts the tickets that have latencies.
	measured int
	// byAge is nil until an explanation needs a ticket's position.
	byAge *btree.BTreeG[ratings.Age]

	// What the next pass must look at.
	awake     []*ticket
	alarms    alarms
	grown     []*pool
	reopened  []*backfillPool
	proposals proposals
}

// proposals are what the last pass took for its lineups.
type proposals struct {
	tickets  []*ticket
	requests []*request
	// unconfirmed counts those of the tickets that have not left the queue since.
	unconfirmed int
}

// NewIndex returns the index of an empty queue.
func NewIndex(mode *pb.ModeSettings) *Index {
	x := &Index{criteria: criteria{mode: mode}, packer: newPacker(mode), tickets: map[string]*ticket{}, requests: map[string]*request{}}
	if rulebook.Needed(mode) {
		x.book, x.effort.left = rulebook.New(mode), effortBurst
	}
	return x
}

// SetTicket adds or replaces a room's ticket, or with nil removes it. The index keeps
// the ticket, and does not modify it.
func (x *Index) SetTicket(roomID string, stored *pb.Ticket) {
	if old := x.tickets[roomID]; old != nil {
		x.unfile(old)
		x.tally(old, -1)
		old.class.prune()
		old.gone = true
		delete(x.tickets, roomID)
	}
	if stored != nil {
		t := &ticket{
			Ticket: stored, class: x.classes.of(stored.Version, stored.Traits),
			age: ratings.Age{Since: stored.GetSince(), Name: roomID}, rating: x.rating(stored.Rating), size: len(stored.PlayerIds),
		}
		x.prepare(t)
		x.tickets[roomID] = t
		x.tally(t, +1)
		x.wake(t)
	}
}

func (x *Index) tally(t *ticket, sign int) {
	t.class.count(census{tickets: sign, players: sign * t.size})
	if t.Away {
		t.class.away = t.class.away.plus(census{tickets: sign, players: sign * t.size})
	}
	if len(t.Latencies) > 0 {
		x.measured += sign
	}
	switch {
	case x.byAge == nil:
	case sign > 0:
		x.byAge.Set(t.age)
	default:
		x.byAge.Delete(t.age)
	}
}

// NeedsRegions reports whether the next pass depends on which regions have hosts.
func (x *Index) NeedsRegions() bool { return x.measured > 0 }

// SetRegions says which regions have a host in service, with "" for a host that has
// none. If that changes where tickets may play, the next pass tries them all.
func (x *Index) SetRegions(regions []string) {
	if !x.setRegions(regions) || x.mode.MaxLatency == 0 {
		return
	}
	for _, t := range x.tickets {
		x.refile(t)
	}
}

// Unconfirmed reports whether any ticket of the last pass's lineups is still in the queue.
func (x *Index) Unconfirmed() bool { return x.proposals.unconfirmed > 0 }

// Pass returns the lineups that the queue allows at a log time, which must not go
// backwards: backfill for matches under way, and then new matches, the longest-waiting
// first. It takes any ticket of earlier lineups that is still there to have been refused.
func (x *Index) Pass(now fsm.Time) []*pb.Lineup {
	x.now = now
	x.packer.renew(len(x.tickets))
	x.takeBack()
	x.ringAlarms()
	x.retryStalled()
	awake := x.fileAwake()
	// A ticket that fits a pending match only waits for it, so that just those whom it
	// cannot take go on to open another server.
	awake = x.backfill(awake, running)
	awake = x.backfill(awake, pending)
	lineups, try := x.backfillLineups(), x.tryBySize
	if x.book != nil {
		try = x.tryByBook
	}
	for t := range x.inOrder(awake, x.arrivals()) {
		if lineup := try(t); lineup != nil {
			lineups = append(lineups, lineup)
		}
	}
	return lineups
}

// takeBack undoes the proposals that the queue has not taken.
func (x *Index) takeBack() {
	for _, t := range x.proposals.tickets {
		if t.proposed {
			x.refile(t)
		}
	}
	for _, r := range x.proposals.requests {
		if x.requests[r.MatchId] == r {
			x.SetRequest(r.MatchId, r.BackfillRequest)
		}
	}
	x.proposals = proposals{}
}

// propose takes a ticket for a lineup.
func (x *Index) propose(t *ticket) {
	x.release(t)
	x.alarms.cancel(t)
	x.effort.unstall(t)
	t.leave(freeTickets)
	t.proposed = true
	x.proposals.tickets = append(x.proposals.tickets, t)
	x.proposals.unconfirmed++
}

// fileAwake returns the tickets that are awake, the longest-waiting first, once each
// is in its pools, and those pools exist in which it could find a match.
func (x *Index) fileAwake() []*ticket {
	awake := slices.DeleteFunc(x.awake, func(t *ticket) bool { return t.gone || t.Away })
	slices.SortFunc(awake, oldestFirst)
	x.awake = nil
	for _, t := range awake {
		if t.awake = false; !t.filed {
			x.file(t)
		}
	}
	for _, t := range awake {
		// Where every ticket is a class of its own, pools would cost more than all the rest.
		if t.class.own.players >= x.fewestEver() {
			for region := range x.regionsOf(t) {
				x.pool(t.class, region, freeTickets)
			}
		}
	}
	for _, p := range x.grown {
		p.commit()
	}
	return awake
}

// A Queue is the whole of a queue at one moment. The order of its lists does not matter.
type Queue struct {
	Mode             *pb.ModeSettings
	Tickets          []*pb.Ticket
	BackfillRequests []*pb.BackfillRequest
	// Now is its shard's log time.
	Now fsm.Time
	// Regions are as for [Index.SetRegions].
	Regions []string
}

// Pass returns the lineups that a new index of q makes in its first pass.
func Pass(q Queue) []*pb.Lineup { return q.index().Pass(q.Now) }

func (q Queue) index() *Index {
	x := NewIndex(q.Mode)
	x.tickets = make(map[string]*ticket, len(q.Tickets))
	x.SetRegions(q.Regions)
	for _, t := range q.Tickets {
		x.SetTicket(t.RoomId, t)
	}
	for _, r := range q.BackfillRequests {
		x.SetRequest(r.MatchId, r)
	}
	return x
}
