package parties

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// TicketOf sums one or more members up for a mode's queue, or returns why they cannot be
// queued together. It leaves what concerns their room to the caller.
func TicketOf(mode *pb.ModeSettings, members []*pb.Member) (t *pb.Ticket, whyNot string) {
	t = &pb.Ticket{Traits: Traits(mode, members[0]), Latencies: worstLatencies(members)}
	for _, m := range members {
		if !pb.SamePairs(t.Traits, Traits(mode, m)) {
			return nil, reasons.AttributesDiffer
		}
		t.PlayerIds = append(t.PlayerIds, m.PlayerId)
		role := ""
		if HasProfiles(mode) {
			p := ProfileOf(mode, m)
			if t.Profiles = append(t.Profiles, p); len(p.Roles) > 0 {
				role = p.Roles[0]
			}
		}
		t.Rating += Rating(mode, m.Attributes, role)
	}
	t.Rating /= float64(len(members))
	if whyNot := disagreement(mode, members, t.Profiles); whyNot != "" {
		return nil, whyNot
	}
	return t, ""
}

// disagreement returns why no match could ever suit all the members, or "".
func disagreement(mode *pb.ModeSettings, members []*pb.Member, profiles []*pb.Profile) string {
	if slices.ContainsFunc(members, func(m *pb.Member) bool { return CheckRoles(mode, m.Roles) != nil }) || !FitRoles(mode, profiles) {
		return reasons.RolesConflict
	}
	for _, list := range mode.Common {
		if _, ok := AcceptedByAll(profiles, list); !ok {
			return reasons.NothingInCommon
		}
	}
	return ""
}

// Traits returns a member's value of each of the mode's equal_attributes. The mode is nil if
// the game file has dropped it.
func Traits(mode *pb.ModeSettings, m *pb.Member) (pairs []*pb.Pair) {
	for _, name := range mode.GetEqualAttributes() {
		pairs = append(pairs, &pb.Pair{Key: name, Value: settings.Find(m.GetAttributes(), name).AsText()})
	}
	return pairs
}

// Partition returns the part of its mode's queue that has all who share a game version and
// traits. Neither loosens with waiting, so no match needs two partitions.
func Partition(version string, traits []*pb.Pair) uint32 {
	class := []byte(version)
	for _, trait := range traits {
		class = append(append(class, 0xff), trait.Value...)
	}
	return 1 + uint32(xxhash.Sum64(class)%key.Partitions)
}

// worstLatencies keeps the regions that every member who reported any has reported.
func worstLatencies(members []*pb.Member) (worst []*pb.Latency) {
	first := true
	for _, m := range members {
		if len(m.Latencies) == 0 {
			continue
		}
		if first {
			worst, first = m.Latencies, false
		}
		var shared []*pb.Latency
		for _, l := range worst {
			if i, ok := slices.BinarySearchFunc(m.Latencies, l.Region, func(l *pb.Latency, region string) int { return cmp.Compare(l.Region, region) }); ok {
				shared = append(shared, &pb.Latency{Region: l.Region, Millis: max(l.Millis, m.Latencies[i].Millis)})
			}
		}
		worst = shared
	}
	return worst
}

// EmptyMatch describes a lineup's new match as a backfill request, with every place free.
// It takes one ticket for each pick.
func EmptyMatch(mode *pb.ModeSettings, l *pb.Lineup, tickets []*pb.Ticket, now fsm.Time) *pb.BackfillRequest {
	req := &pb.BackfillRequest{
		Free: slices.Repeat([]int32{mode.TeamSize}, int(mode.Teams)), Pending: true, Since: now,
		Version: tickets[0].Version, Traits: tickets[0].Traits, Region: l.Region, Common: l.Common,
	}
	players := 0
	for i, t := range tickets {
		req.Rating += totalRating(mode, t, l.Picks[i].Roles)
		players += len(t.PlayerIds)
	}
	req.Rating /= float64(players)
	return req
}

// totalRating sums a ticket's players' ratings in the roles that they are given. The ticket's
// own is of their first choices.
func totalRating(mode *pb.ModeSettings, t *pb.Ticket, roles []string) (total float64) {
	if !settings.RatesByRole(mode) || len(roles) != len(t.Profiles) {
		// The conversion keeps some processors from fusing this with the caller's sum,
		// which rounds differently.
		return float64(t.Rating * float64(len(t.PlayerIds)))
	}
	for i, p := range t.Profiles {
		total += Rating(mode, p.Attributes, roles[i])
	}
	return total
}
