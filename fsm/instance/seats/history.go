package seats

import (
	"cmp"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A player's history in a match is a list of visits. One is only ever added or ended.

const (
	// maxVisits is for the whole match, and maxOwnVisits keeps one player from using them all.
	maxVisits    = 8000
	maxOwnVisits = 100
	// leavingGrace is how long before the end a player may go without abandoning the match.
	leavingGrace = 10 * time.Second
)

// lastVisit returns the player's latest visit, or nil.
func lastVisit(s *pb.Seat) *pb.Visit {
	if n := len(s.Visits); n > 0 {
		return s.Visits[n-1]
	}
	return nil
}

// openVisit returns the visit that the player is on, or nil.
func openVisit(s *pb.Seat) *pb.Visit {
	if v := lastVisit(s); v.GetReason() == "" {
		return v
	}
	return nil
}

// arrive returns the player's visit, which began `age` ago if it is new. It is nil past a limit.
func (t *Table) arrive(s *pb.Seat, age int64) *pb.Visit {
	switch v := openVisit(s); {
	case v != nil:
		return v
	case t.visits >= maxVisits || len(s.Visits) >= maxOwnVisits:
		t.inst.HistoryCutShort, s.Listed = true, s.Listed && t.inst.HistoryCutShort // The match must hear of it once.
		return nil
	}
	t.visits++
	s.Visits = append(s.Visits, &pb.Visit{Team: s.Team, Spectator: s.Spectator, CameAt: t.tx.Wall() - age})
	return openVisit(s)
}

// markConnected notes in the player's visit, which may be new, that they connected `age` ago.
func (t *Table) markConnected(s *pb.Seat, age int64) {
	if v := t.arrive(s, age); v != nil {
		v.ConnectedAt = cmp.Or(v.ConnectedAt, max(t.tx.Wall()-age, v.CameAt))
	}
}

// depart ends the player's visit, if they are on one.
func (t *Table) depart(s *pb.Seat, reason string, age int64) {
	if v := openVisit(s); v != nil {
		v.LeftAt, v.Reason, s.Listed = max(t.tx.Wall()-age, v.CameAt, v.ConnectedAt), reason, false
		t.departed = append(t.departed, s)
	}
}

// walkOut is depart for a player who has gone of their own accord, or dropped. A match
// does not count on its spectators.
func (t *Table) walkOut(s *pb.Seat, reason string, age int64) {
	if !s.Spectator {
		s.AwaySince = cmp.Or(s.AwaySince, t.tx.Now()-age)
	}
	t.depart(s, reason, age)
}

// comeBack ends a player's absence, unless they have come only to watch.
func comeBack(s *pb.Seat) {
	if !s.Spectator {
		s.AwaySince = 0
	}
}

// followSeat begins a new visit for a player whose team or role has changed in the middle of one.
func (t *Table) followSeat(s *pb.Seat) {
	if old := openVisit(s); old != nil && (old.Team != s.Team || old.Spectator != s.Spectator) {
		t.depart(s, reasons.Moved, 0)
		if v := t.arrive(s, 0); v != nil && s.State == connected {
			v.ConnectedAt = v.CameAt
		}
	}
}

// EndVisits ends them all, with the match. A seat that was only on offer ends too.
func (t *Table) EndVisits() {
	for s := range t.AllLive() {
		if t.depart(s, reasons.MatchEnded, 0); Offered(s) {
			t.free(s)
		}
	}
}

func participant(s *pb.Seat) *pb.Participant {
	p := &pb.Participant{PlayerId: s.PlayerId, Team: s.Team, Spectator: s.Spectator, Visits: s.Visits, Brief: s.Brief}
	if openVisit(s) != nil {
		p.Visits = s.Visits[:len(s.Visits)-1]
	} else if n := len(s.Visits); n > 0 && (s.State == gone || Offered(s)) { // A later seat came to nothing.
		p.Team, p.Spectator = s.Visits[n-1].Team, s.Visits[n-1].Spectator
	}
	return p
}

// FirstRoster lists those who have had a seat when the match begins.
func (t *Table) FirstRoster() (players []*pb.Participant) {
	for _, s := range t.All() {
		if !s.TurnedAway {
			s.Listed, players = true, append(players, participant(s))
		}
	}
	return players
}

// PublishRoster tells the running match what this step has changed, which is all in hand.
// A seat that is only on offer, or only reserved by a backend, may come to nothing, and waits.
// Its player's history does not, and they are listed again once the seat is theirs.
func (t *Table) PublishRoster() {
	var changed []*pb.Participant
	for _, s := range t.inst.Seats {
		switch {
		case s.Listed || s.TurnedAway || s.Tentative:
		case !Offered(s):
			s.Listed, changed = true, append(changed, participant(s))
		case slices.Contains(t.departed, s):
			changed = append(changed, participant(s))
		}
	}
	if len(changed)+len(t.dropped) > 0 && !t.keepsRosterToItselfInFormat1() {
		t.tx.SendUnhurried(key.Match(t.inst.Allocation.MatchId), &pb.RosterNews{Players: changed, Dropped: t.dropped, HistoryCutShort: t.inst.HistoryCutShort})
	}
}

// FinalRoster lists everyone who has had a seat, and what they did with it.
func (t *Table) FinalRoster() (players []*pb.Participant) {
	for _, s := range t.All() {
		if s.TurnedAway {
			continue
		}
		p := participant(s)
		switch {
		case t.abandoned(s):
			p.Status = "abandoned"
		case s.Played:
			p.Status = "played"
		case t.inst.Blind():
			p.Status = "unknown"
		default:
			p.Status = "no_show"
		}
		players = append(players, p)
	}
	return players
}

// abandoned reports whether the player went well before the end, from a match that counted on them.
func (t *Table) abandoned(s *pb.Seat) bool {
	if t.inFormat1() {
		return s.Abandoned
	}
	return s.AwaySince != 0 && fsm.After(s.AwaySince, leavingGrace) < t.inst.Play.Ended && !t.inst.Play.DropIn
}
