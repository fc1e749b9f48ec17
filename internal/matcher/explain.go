package matcher

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/internal/matcher/ratings"
)

// AwaySummary explains a ticket that no matcher may pick.
const AwaySummary = "A member's connection has closed, so it is passed over until they are back."

// Explain says what became of one room's ticket in the last pass, since which the index
// must not have changed. It returns nil if the room has none.
func (x *Index) Explain(roomID string) *lobbyv1.ExplainTicketResponse {
	t := x.tickets[roomID]
	if t == nil {
		return nil
	}
	e := &lobbyv1.ExplainTicketResponse{RoomId: roomID, Mode: x.mode.Name, Waited: durationpb.New(x.waited(t))}
	if t.Away {
		e.WaitingFor, e.Summary = "away", AwaySummary
		return e
	}
	search, best, have := x.describe(t)
	e.Search = search
	if t.backfill != nil {
		e.MatchId = t.backfill.MatchId
	}
	switch {
	case t.proposed:
		e.WaitingFor, e.Summary = "confirmation", "It has a match, which the queue is about to confirm."
	case !t.free():
		e.WaitingFor, e.Summary = "server", "A place is held for it in a match whose server is not ready."
	case !x.fitsTeam(t.size):
		e.WaitingFor, e.Summary = "team_size", fmt.Sprintf("Its %d players no longer fit in a team of %d.", t.size, x.mode.TeamSize)
	case best == nil:
		e.WaitingFor = "region"
		e.Summary = fmt.Sprintf("No region within %v of it has a host in service.", t.limit) + x.outlook(t)
	case have < search.NeededPlayers:
		e.WaitingFor = "players"
		e.Summary = fmt.Sprintf("It has %d of the %d players that it needs.", have, search.NeededPlayers) + x.outlook(t)
	case x.gathering(t):
		e.WaitingFor, e.Summary = "gather", fmt.Sprintf("It waits %v for closer tickets to arrive.", time.Duration(x.mode.Gather))
	case x.book != nil && x.blame(t, best, e):
		e.Summary += x.outlook(t)
	default:
		e.WaitingFor = "party_sizes"
		e.Summary = fmt.Sprintf("It has %d players to choose from, but their parties do not make %d in teams of %d.",
			have, search.NeededPlayers, x.mode.TeamSize) + x.outlook(t)
	}
	return e
}

// outlook says which rules will loosen for a ticket, and when.
func (c *criteria) outlook(t *ticket) (s string) {
	if step := c.nextStep(t); step != nil {
		s += fmt.Sprintf(" In %v it takes a region within %v.", c.until(t, step.After), time.Duration(step.Limit))
	}
	if !t.anywhere() && c.mode.AnyRegionAfter > 0 {
		s += fmt.Sprintf(" In %v it takes any region.", c.until(t, c.mode.AnyRegionAfter))
	}
	if settings.StartsShort(c.mode) && c.waited(t) < time.Duration(c.mode.StartShortAfter) {
		s += fmt.Sprintf(" In %v it can start with %d.", c.until(t, c.mode.StartShortAfter), c.fewestEver())
	}
	return s
}

// until returns the whole seconds before t has waited so long.
func (c *criteria) until(t *ticket, wait int64) time.Duration {
	return (time.Duration(wait) - c.waited(t) + time.Second - 1).Truncate(time.Second)
}

// describe counts the rest of the queue by what keeps it from t, and returns its best pool, if any
// region suits it, with the players there. It subtracts one count from another, and looks
// at other tickets only for a rulebook.
func (x *Index) describe(t *ticket) (_ *lobbyv1.TicketSearch, best *pool, have int32) {
	s := &lobbyv1.TicketSearch{
		Position: 1 + x.olderThan(t.age), Players: int32(t.size), AnyRegion: t.anywhere(), NeededPlayers: int32(x.fewest(t)),
		Regions: slices.DeleteFunc(slices.Clone(x.regions), func(region string) bool { return !x.allows(t, region) }),
	}
	if x.mode.Rating != "" {
		s.Rating, s.RatingWindow = new(t.rating), new(x.window(t, x.now))
	}
	excluded := exclusions{}
	excluded.otherClasses(t.class)
	suitable, best := x.countTickets(t, excluded)
	x.countRequests(t, excluded)
	if have = int32(t.size + suitable.players); x.book != nil && t.free() && best != nil {
		suitable, s.MissingRoles = suitable.minus(x.countByBook(t, best, excluded)), x.missingRoles(t, best)
	}
	s.SuitableTickets, s.SuitablePlayers, s.Exclusions = int32(suitable.tickets), int32(suitable.players), excluded.list()
	return s, best, have
}

// strangersTo counts the index's tickets and requests by what keeps them from a ticket of another
// partition, and for its position those that have waited longer.
func (x *Index) strangersTo(t *pb.Ticket, waited int64) *lobbyv1.TicketSearch {
	excluded, class := exclusions{}, x.classes.of(t.Version, t.Traits)
	excluded.otherClasses(class)
	class.prune()
	return &lobbyv1.TicketSearch{Position: x.olderThan(ratings.Age{Since: x.now - waited, Name: t.RoomId}), Exclusions: excluded.list()}
}

// addStrangers adds those counts, which may be nil, to the search of the ticket's own partition.
func addStrangers(s, strangers *lobbyv1.TicketSearch) {
	excluded := exclusions{}
	for _, e := range slices.Concat(s.Exclusions, strangers.GetExclusions()) {
		excluded.add(rule{e.Rule, e.Attribute}, census{int(e.Tickets), int(e.Players), int(e.Openings)})
	}
	s.Position, s.Exclusions = s.Position+strangers.GetPosition(), excluded.list()
}

func (x *Index) olderThan(than ratings.Age) int32 {
	if x.byAge == nil {
		x.byAge = btree.NewBTreeGOptions(func(a, b ratings.Age) bool { return a.Compare(b) < 0 }, btree.Options{NoLocks: true})
		for _, other := range x.tickets {
			x.byAge.Set(other.age)
		}
	}
	return int32(sort.Search(x.byAge.Len(), func(i int) bool {
		age, _ := x.byAge.GetAt(i)
		return age.Compare(than) >= 0
	}))
}

// countTickets counts the others of t's class, in the region where it has the most
// players to choose from.
func (x *Index) countTickets(t *ticket, excluded exclusions) (suitable census, best *pool) {
	within, self := x.reach(t, x.now), census{tickets: 1, players: t.size}
	rated := x.pool(t.class, anyRegion, allTickets).census(within)
	excluded.add(rule{name: "rating"}, census{tickets: t.class.own.tickets, players: t.class.own.players}.minus(t.class.away).minus(rated))
	excluded.add(rule{name: "away"}, t.class.away)

	var near, fitting census
	nearest := func(a, b string) int { return cmp.Compare(t.latency(a), t.latency(b)) }
	for _, region := range slices.SortedStableFunc(x.regionsOf(t), nearest) {
		all := x.pool(t.class, region, allTickets)
		fit := all.censusOf(within, x.fitsTeam)
		usable, from := fit, all
		if t.free() {
			from = x.pool(t.class, region, freeTickets)
			usable = from.census(within)
		}
		if x.fitsTeam(t.size) {
			fit, usable = fit.minus(self), usable.minus(self)
		}
		if best == nil || usable.players > suitable.players {
			near, fitting, suitable, best = all.census(within).minus(self), fit, usable, from
		}
	}
	excluded.add(rule{name: "region"}, rated.minus(self).minus(near))
	excluded.add(rule{name: "size"}, near.minus(fitting))
	excluded.add(rule{name: "taken"}, fitting.minus(suitable))
	return suitable, best
}

// countRequests counts the backfill requests of t's class, and any that it is barred from.
func (x *Index) countRequests(t *ticket, excluded exclusions) {
	within := x.reach(t, x.now)
	// One that suits a ticket which is still searching can only have been too full.
	whyNot := func(p *backfillPool) rule {
		switch {
		case !x.allows(t, p.region):
			return rule{name: "region"}
		case t.free():
			return rule{name: "size"}
		}
		return rule{}
	}
	for _, p := range t.class.backfills {
		rated := p.meeting(need{}).Count(within)
		excluded.add(rule{name: "rating"}, census{requests: len(p.requests) - rated})
		excluded.add(whyNot(p), census{requests: rated})
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(t.BarredFrom))) {
		r := x.requests[id]
		if r == nil {
			continue
		}
		counted := whyNot(r.pool)
		if r.pool.class != t.class {
			counted = firstDifference(t, r)
		} else if !within.Has(r.rating) {
			counted = rule{name: "rating"}
		}
		excluded.add(counted, census{requests: -1})
		excluded.add(rule{name: "removed"}, census{requests: +1})
	}
}

// A rule is a reason for two tickets not to meet. The zero value is none.
type rule struct{ name, attribute string }

type exclusions map[rule]census

func (e exclusions) add(why rule, c census) { e[why] = e[why].plus(c) }

// otherClasses counts each under the first thing that sets it apart from c. Their traits
// have different names only if the mode's equal_attributes have changed while they waited.
func (e exclusions) otherClasses(c *class) {
	for _, longer := range c.branches {
		e.add(rule{"attribute", longer.trait}, longer.all)
	}
	for ; c.from.parent.from != nil; c = c.from.parent {
		shorter := c.from.parent
		e.add(rule{"attribute", c.from.trait}, shorter.own.minus(c.all))
		for _, b := range shorter.branches {
			e.add(rule{"attribute", min(b.trait, c.from.trait)}, b.all)
		}
	}
	e.add(rule{name: "version"}, c.from.all.minus(c.all))
}

// firstDifference is the rule under which otherClasses counts a request.
func firstDifference(t *ticket, r *request) rule {
	if t.Version != r.Version {
		return rule{name: "version"}
	}
	a, b := t.Traits, r.Traits
	for ; len(a) > 0 && len(b) > 0; a, b = a[1:], b[1:] {
		if a[0].Key != b[0].Key || a[0].Value != b[0].Value {
			return rule{"attribute", min(a[0].Key, b[0].Key)}
		}
	}
	return rule{"attribute", slices.Concat(a, b)[0].Key}
}

// list puts the rule that excludes the most players first.
func (e exclusions) list() (list []*lobbyv1.Exclusion) {
	for why, c := range e {
		if why != (rule{}) && c != (census{}) {
			list = append(list, &lobbyv1.Exclusion{
				Rule: why.name, Attribute: why.attribute, Tickets: int32(c.tickets), Players: int32(c.players), Openings: int32(c.requests),
			})
		}
	}
	slices.SortFunc(list, func(a, b *lobbyv1.Exclusion) int {
		return cmp.Or(cmp.Compare(b.Players, a.Players), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Attribute, b.Attribute))
	})
	return list
}
