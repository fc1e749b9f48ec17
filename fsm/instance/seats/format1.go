package seats

import (
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/allocation"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

func (t *Table) inFormat1() bool { return t.tx.Format() == 1 }

// vetInFormat1 asks only for a place on the instance, and for backfill in its team.
func (t *Table) vetInFormat1(e Entry) *pb.Refusal {
	if e.Way == ByQueue && int(t.PlacesIn(*e.Team)) < len(e.Players) {
		return &pb.Refusal{Reason: string(refuse.InstanceFull)}
	}
	return t.MustFit(t.inst.Shape.GetCapacity(), e.Players...)
}

// ignoresTeamSizesInFormat1 reports whether a player keeps their team however full it is.
func (t *Table) ignoresTeamSizesInFormat1() bool { return t.inFormat1() }

// awaitsUnseatingInFormat1 reports whether a release is answered only once its players know.
func (t *Table) awaitsUnseatingInFormat1() bool { return t.inFormat1() }

// forgetsInOrderInFormat1 reports whether the earliest records are dropped, whatever they hold.
func (t *Table) forgetsInOrderInFormat1() bool { return t.inFormat1() }

// keepsRosterToItselfInFormat1 reports whether the match hears of no change but its parties.
func (t *Table) keepsRosterToItselfInFormat1() bool { return t.inFormat1() }

// ignoresVoidConnectionsInFormat1 reports whether a connection leaves no trace if its kick came before its report.
func (t *Table) ignoresVoidConnectionsInFormat1() bool { return t.inFormat1() }

// promisesNothingInFormat1 reports whether every ticket takes a call.
func (t *Table) promisesNothingInFormat1() bool { return t.inFormat1() }

// MigrateFormat1 fills in what the seats of a running match have had no place to record.
// Their history so far is unknown.
func (t *Table) MigrateFormat1() {
	t.inst.HistoryCutShort = true
	for _, s := range t.inst.Seats {
		s.Removed = s.State == gone && s.KickReason == reasons.SeatReleased && !s.Abandoned
		s.TeamNamed = !allocation.ForRooms(t.inst.Allocation)
		switch {
		case s.Abandoned:
			s.AwaySince = fsm.After(t.tx.Now(), -2*leavingGrace)
		case s.State == held && s.Played:
			s.AwaySince = t.tx.Now()
		case s.State != gone && s.Generation > 0:
			s.Visits = []*pb.Visit{{Team: s.Team, Spectator: s.Spectator}}
		}
		if s.Spectator {
			s.AwaySince = 0
		}
	}
	if len(t.inst.Seats) >= maxRecords {
		t.inst.ForgottenBelow = new(uint64(0))
	}
}
