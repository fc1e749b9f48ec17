package seats

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

// Every way into a match comes through [Table.Vet] and then [Table.Enter],
// which are the mode's rules for seats:
//
//   - The instance has a place for each player, and for each spectator.
//   - A party is on one team, and no team is over its size.
//   - A seat is for one game version, and a match from the queue for one value of each
//     of its equal_attributes.
//   - A player whom a backend has removed stays out.
//
// A backend's own call overrides what it names: a player who was removed, or a team.
// The accept step is the match's, and comes before a seat is the player's.

// A Way is how players come to ask for seats.
type Way int

// The ways.
const (
	ByQueue     Way = iota // in a new match, or as backfill
	ByRoom                 // in a private start, or by joining a room in its match
	ByBackend              // in a call that names them
	byReconnect            // with a ticket that they have had
)

// An Entry is players who want seats.
type Entry struct {
	Way     Way
	Players []string
	// Team is where they must all be. With none, each goes where there is a place.
	Team      *int32
	Spectator bool
}

// Vet is the refusal if an entry would break the rules, or nil.
func (t *Table) Vet(e Entry) *pb.Refusal {
	if t.inFormat1() {
		return t.vetInFormat1(e)
	}
	var newToTeam int32
	for _, player := range e.Players {
		s := t.Of(player)
		if s.GetRemoved() && (e.Way == ByQueue || e.Way == ByRoom) { // For a ticket, its generation decides.
			return refuse.Banned.Because("removed_from_match", player, t.inst.Allocation.GetMatchId())
		}
		if s.GetState() == gone && !e.Spectator && (e.Way != byReconnect || !s.GetTeamNamed()) {
			newToTeam++
		}
	}
	if err := t.vetSeats(e); err != nil {
		return err
	}
	if e.Team != nil && e.Way != ByBackend && newToTeam > 0 && newToTeam > t.PlacesIn(*e.Team) {
		return refuse.InstanceFull.Because("match_team_full", *e.Team, t.inst.Allocation.GetMatchId())
	}
	return nil
}

// Enter makes sure that a player of an entry, which has been vetted, has a seat.
func (t *Table) Enter(e Entry, player string) *pb.Seat {
	s := t.record(player)
	t.tally(s, -1)
	team := t.teamFor(s, e)
	t.teamsChanged = t.teamsChanged || onTeam(s) == e.Spectator || onTeam(s) && team != s.Team
	s.TeamNamed = e.Way == ByBackend && e.Team != nil || s.TeamNamed && team == s.Team
	s.Listed = s.Listed && !s.TurnedAway && team == s.Team && e.Spectator == s.Spectator
	if e.Way != ByQueue && Offered(s) { // The match would list them only once their room had accepted.
		s.Listed = false
	}
	if s.State == gone {
		s.State, s.Deadline = reserved, t.Deadline(t.inst.Build.Settings.ReservationTimeout)
		switch e.Way {
		case ByQueue, ByRoom:
			s.Version = &t.inst.Allocation.Version
		case ByBackend:
			s.Version = nil
		case byReconnect: // It is the seat that they had.
		}
	}
	s.Team, s.Spectator = team, e.Spectator
	s.TurnedAway, s.Abandoned, s.Tentative, s.Removed, s.Returning = false, false, false, false, false
	t.tally(s, +1)
	t.followSeat(s)
	return s
}

// teamFor returns the entry's team, or else the player's last if it has a place for
// them, or else the smallest.
func (t *Table) teamFor(s *pb.Seat, e Entry) int32 {
	keepsPlace := e.Spectator || s.State != gone && !s.Spectator || t.ignoresTeamSizesInFormat1()
	switch {
	case e.Team != nil:
		return *e.Team
	case !s.TurnedAway && (keepsPlace || t.PlacesIn(s.Team) > 0):
		return s.Team
	}
	return t.smallestTeam()
}

// FitTeam moves a seat that was reserved before the match, if the match's teams have no place for it.
func (t *Table) FitTeam(s *pb.Seat) {
	if s.State == gone || s.TeamNamed || t.ignoresTeamSizesInFormat1() {
		return
	}
	if t.tally(s, -1); t.PlacesIn(s.Team) == 0 {
		s.Team = t.smallestTeam()
	}
	t.tally(s, +1)
}

func (t *Table) smallestTeam() (smallest int32) {
	for team := range t.inst.Shape.Teams {
		if t.teamSize[team] < t.teamSize[smallest] {
			smallest = team
		}
	}
	return smallest
}

// PlacesIn returns how many more players a team can take. Spectators with no seats of their
// own, and a backend's own choice of teams, can fill the instance first.
func (t *Table) PlacesIn(team int32) int32 {
	if team >= t.inst.Shape.Teams {
		return 0
	}
	size := (t.inst.Shape.Capacity + t.inst.Shape.Teams - 1) / t.inst.Shape.Teams // A backend's capacity need not divide evenly.
	return max(0, min(size-int32(t.teamSize[team]), t.inst.Shape.Capacity-t.AgainstCapacity()))
}

// MustFit is the refusal if the players cannot all have seats, or nil.
func (t *Table) MustFit(capacity int32, players ...string) *pb.Refusal {
	if free, needed := int(capacity-t.AgainstCapacity()), t.needSeats(players, false); needed > free {
		return refuse.InstanceFull.Because("too_few_seats", t.inst.Id, max(free, 0), capacity, needed)
	}
	return nil
}

// VetVersion refuses a ticket to a session of another game version than its seat's.
func (t *Table) VetVersion(s *pb.Seat, version *string) *pb.Refusal {
	if s.Version = cmp.Or(s.Version, version); version != nil && *version != *s.Version {
		return refuse.VersionMismatch.Because("seat_version_differs", *s.Version, *version)
	}
	return nil
}

// VetTraits refuses a player whom the queue would have kept out of its match.
func (t *Table) VetTraits(theirs []*pb.Pair) *pb.Refusal {
	if t.inst.Allocation.FromQueue == nil {
		return nil
	}
	for _, ours := range t.inst.Allocation.Metadata {
		if slices.ContainsFunc(theirs, func(p *pb.Pair) bool { return p.Key == ours.Key && p.Value != ours.Value }) {
			return refuse.EntryNotAllowed.Because("attribute_differs", t.inst.Allocation.MatchId, ours.Key)
		}
	}
	return nil
}
