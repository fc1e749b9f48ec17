package matcher

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/matcher/ratings"
	"github.com/lobbynode/lobbynode/internal/matcher/rulebook"
)

// What can become of a proposal.
const (
	taken       = "taken"
	stale       = "stale"
	invalid     = "invalid"
	againstRule = "rule"
)

// TicketID names one attempt of a room, and where to find it, for an external matcher.
func TicketID(t *pb.Ticket) string {
	return fmt.Sprintf("%s.%d.%d", t.RoomId, t.Attempt, parties.Partition(t.Version, t.Traits))
}

// A ticketName is a [TicketID] taken apart.
type ticketName struct {
	roomID    string
	attempt   uint64
	partition uint32
}

func parseTicketID(id string) (_ ticketName, ok bool) {
	parts := strings.SplitN(id, ".", 3)
	if len(parts) < 3 {
		return ticketName{}, false
	}
	attempt, badAttempt := strconv.ParseUint(parts[1], 10, 64)
	partition, badPartition := strconv.ParseUint(parts[2], 10, 32)
	ok = parts[0] != "" && badAttempt == nil && badPartition == nil && partition >= 1 && partition <= key.Partitions
	return ticketName{parts[0], attempt, uint32(partition)}, ok
}

func refused(why, format string, args ...any) *lobbyv1.ProposalResult {
	return &lobbyv1.ProposalResult{Refused: why, Message: fmt.Sprintf(format, args...)}
}

func breaks(rule, format string, args ...any) *lobbyv1.ProposalResult {
	result := refused(againstRule, format, args...)
	result.Rule = rule
	return result
}

func outcomeOf(r *lobbyv1.ProposalResult) string { return cmp.Or(r.Refused, taken) }

// An excerpt is some of a queue's tickets, by [TicketID], and backfill requests, by match.
type excerpt struct {
	criteria
	tickets  map[string]*pb.Ticket
	requests map[string]*pb.BackfillRequest
	// clocks has the log time of each partition that was read.
	clocks [key.Partitions + 1]fsm.Time
}

// judge returns the lineup that a proposal asks for, or else its refusal.
func (e *excerpt) judge(book *rulebook.Book, p *lobbyv1.Proposal) (*pb.Lineup, *lobbyv1.ProposalResult) {
	l := &pb.Lineup{MatchId: p.MatchId}
	tickets, refusal := e.pick(l, p)
	if refusal != nil {
		return nil, refusal
	}
	stored := make([]*pb.Ticket, len(tickets))
	for i, t := range tickets {
		stored[i] = t.Ticket
	}
	book.Now = e.now
	into := e.requests[p.MatchId]
	if p.MatchId == "" {
		refusal = cmp.Or(alike(tickets, stored[0].Version, stored[0].Traits), e.locate(l, p, tickets), e.furnish(l, p, stored, book))
	} else {
		refusal = e.join(l, p, tickets, into)
	}
	if refusal != nil {
		return nil, refusal
	}
	if broken := book.Check(l, stored, into); broken != nil {
		return nil, breaks(broken.Name, "%s", e.describe(broken))
	}
	return l, nil
}

// pick fills in a lineup's picks, and returns their tickets.
func (e *excerpt) pick(l *pb.Lineup, p *lobbyv1.Proposal) (tickets []*ticket, _ *lobbyv1.ProposalResult) {
	for _, wanted := range p.Tickets {
		name, ok := parseTicketID(wanted.TicketId)
		switch stored := e.tickets[wanted.TicketId]; {
		case !ok:
			return nil, refused(invalid, "%q is not the id of a ticket from WatchQueue", wanted.TicketId)
		case wanted.Team >= e.mode.Teams && p.MatchId == "":
			return nil, refused(invalid, "there is no team %d; they count from 0 to %d", wanted.Team, e.mode.Teams-1)
		case slices.ContainsFunc(l.Picks, func(earlier *pb.Pick) bool { return earlier.RoomId == name.roomID }):
			return nil, refused(invalid, "it has the room of ticket %q twice", wanted.TicketId)
		case stored == nil:
			return nil, refused(stale, "ticket %q is not in the queue", wanted.TicketId)
		case stored.Away:
			return nil, refused(stale, "ticket %q is away", wanted.TicketId)
		default:
			e.now = e.clocks[name.partition]
			t := &ticket{Ticket: stored, age: ratings.Age{Since: stored.GetSince()}, size: len(stored.PlayerIds)}
			t.limit = e.latencyLimit(t)
			tickets = append(tickets, t)
			l.Picks = append(l.Picks, &pb.Pick{RoomId: name.roomID, Attempt: name.attempt, Team: wanted.Team, Roles: wanted.Roles})
		}
	}
	return tickets, nil
}

func alike(tickets []*ticket, version string, traits []*pb.Pair) *lobbyv1.ProposalResult {
	for _, t := range tickets {
		if t.Version != version {
			return breaks("version", "ticket %q has the game version %q, and the match has %q", TicketID(t.Ticket), t.Version, version)
		}
		if !pb.SamePairs(t.Traits, traits) {
			return breaks("equal_attributes", "ticket %q has other equal_attributes than the match", TicketID(t.Ticket))
		}
	}
	return nil
}

// locate gives a new match its region.
func (e *excerpt) locate(l *pb.Lineup, p *lobbyv1.Proposal, tickets []*ticket) *lobbyv1.ProposalResult {
	l.Region = cmp.Or(p.Region, e.bestRegion(tickets))
	switch {
	case p.Region != "" && !slices.Contains(e.regions, p.Region):
		return refused(invalid, "no host is in service in region %q; those that have one are %q", p.Region, e.regions)
	case l.Region == anyRegion && slices.ContainsFunc(tickets, func(t *ticket) bool { return !t.anywhere() }):
		return breaks("max_latency", "no region with a host in service is near enough to all of its tickets")
	}
	return e.near(tickets, l.Region)
}

func (e *excerpt) near(tickets []*ticket, region string) *lobbyv1.ProposalResult {
	for _, t := range tickets {
		if !e.allows(t, region) {
			return breaks("max_latency", "ticket %q is not within %v of region %q", TicketID(t.Ticket), t.limit, region)
		}
	}
	return nil
}

// furnish gives a new match its metadata and its common values.
func (e *excerpt) furnish(l *pb.Lineup, p *lobbyv1.Proposal, tickets []*pb.Ticket, book *rulebook.Book) *lobbyv1.ProposalResult {
	for _, trait := range tickets[0].Traits {
		if value, set := p.Metadata[trait.Key]; set && value != trait.Value {
			return refused(invalid, "metadata has the key %q, which is taken by one of the mode's equal_attributes", trait.Key)
		}
	}
	common := map[string]string{}
	maps.Copy(common, pb.Map(book.FavouritesOf(tickets)))
	for list, value := range p.Common {
		if !slices.Contains(e.mode.Common, list) {
			return refused(invalid, "common has the key %q, and the mode's lists are %q", list, e.mode.Common)
		}
		common[list] = value
	}
	l.Metadata, l.Common = pb.Pairs(p.Metadata), pb.Pairs(common)
	return nil
}

// join checks a lineup for a match that has begun.
func (e *excerpt) join(l *pb.Lineup, p *lobbyv1.Proposal, tickets []*ticket, into *pb.BackfillRequest) *lobbyv1.ProposalResult {
	switch {
	case p.Region != "" || len(p.Metadata)+len(p.Common) > 0:
		return refused(invalid, "region, metadata and common are only for a new match")
	case into == nil:
		return refused(stale, "match %q has no opening", p.MatchId)
	case into.Pending:
		return refused(stale, "the opening of match %q is pending, as its server is not ready", p.MatchId)
	}
	free := slices.Clone(into.Free)
	for i, t := range tickets {
		team := int(l.Picks[i].Team)
		if team >= len(free) {
			return refused(invalid, "there is no team %d; they count from 0 to %d", team, len(free)-1)
		}
		if free[team] -= int32(t.size); free[team] < 0 {
			return refused(stale, "team %d of match %q has %d free places, which is too few", team, p.MatchId, into.Free[team])
		}
		if slices.Contains(t.BarredFrom, p.MatchId) {
			return breaks("removed", "match %q has removed a player of ticket %q", p.MatchId, TicketID(t.Ticket))
		}
	}
	l.LastSent = new(into.LastSent)
	return cmp.Or(alike(tickets, into.Version, into.Traits), e.near(tickets, into.Region))
}

func (e *excerpt) describe(broken *rulebook.Rule) string {
	switch {
	case broken.List != "":
		return fmt.Sprintf("not all of its players accept the same value of %q, or the one that was chosen", broken.List)
	case broken.Name == "team_size":
		return fmt.Sprintf("a team would have more than %d players", e.mode.TeamSize)
	case broken.Name == "min_players":
		return fmt.Sprintf("a match needs at least %d players", e.fewestEver())
	case broken.Name == "roles" && len(e.mode.Roles) == 0:
		return "it gives roles, and the mode has none"
	case broken.Name == "roles":
		return "each player needs a role that they offer, and that their team has a place for"
	}
	return fmt.Sprintf("it breaks the mode's rule %q", broken.Name)
}
