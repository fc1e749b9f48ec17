package match

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/allocation"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// allocate takes the match's ID, so that no second server can be given it, and
// passes its allocation on.
func allocate(tx *fsm.Tx, m *pb.Match, a *pb.Allocation) error {
	if m.Id != "" {
		giveUp(tx, new(fresh(a)), refuse.WrongState.Because("match_exists", a.MatchId))
		return nil
	}
	*m = fresh(a)
	passOn(tx, m, a)
	return nil
}

func fresh(a *pb.Allocation) pb.Match {
	return pb.Match{Id: a.MatchId, Phase: pending, Origin: allocation.Origin(a), RoomIds: a.RoomIds, Version: a.Version, Metadata: a.Metadata, Common: a.FromQueue.GetCommon()}
}

func passOn(tx *fsm.Tx, m *pb.Match, a *pb.Allocation) {
	switch {
	case storageFull(tx):
		giveUp(tx, m, refuse.StorageFull.Because("results_undelivered"))
	case a.InstanceId != "":
		tx.Pass(key.Instance(a.InstanceId), a)
	default:
		passToFleet(tx, m, a)
	}
}

func passToFleet(tx *fsm.Tx, m *pb.Match, a *pb.Allocation) {
	mode, err := allocation.Route(tx, a)
	if err != nil {
		giveUp(tx, m, err)
		return
	}
	m.Fleet, m.Deadline = a.Progress.Fleets[0], cmp.Or(m.Deadline, tx.In(mode.QueueTimeout))
	lent := allocation.Borrow(tx, a)
	if a.Progress.Borrows = lent != ""; a.Progress.Borrows {
		tx.Pass(key.Instance(lent), a)
	} else {
		tx.Pass(key.Fleet(m.Fleet), a)
	}
}

func withdrawRoom(tx *fsm.Tx, m *pb.Match, w *pb.Withdraw) error {
	switch {
	case m.Phase != pending:
		withdrawOffer(tx, m, w.RoomId)
	case slices.Contains(m.RoomIds, w.RoomId):
		withdraw(tx, m)
	default:
		dropParty(tx, m, w.RoomId)
	}
	return nil
}

// withdraw ends the wait. If the allocation has reached an instance it is too late,
// and the match goes ahead or comes back.
func withdraw(tx *fsm.Tx, m *pb.Match) {
	m.Withdrawn, m.Deadline = true, 0
	tx.Send(key.Fleet(m.Fleet), &pb.Withdraw{MatchId: m.Id})
}

// unplaced is the allocation coming back. It goes out again, unless that was its last chance.
func unplaced(tx *fsm.Tx, m *pb.Match, u *pb.Unplaced) error {
	a := u.Allocation
	m.Cause = cmp.Or(u.Cause, m.Cause)
	if u.Next == pb.Unplaced_NEXT_GIVE_UP || m.Withdrawn || a.InstanceId != "" || allocation.Exhausted(a) {
		giveUp(tx, m, u.Refusal)
		return nil
	}
	if u.Next == pb.Unplaced_NEXT_RETRY_NOW {
		a.Progress.OrElse = u.Refusal
	} else { // In line, it must take any host, or it would hold up those behind it.
		a.Progress.OrElse, a.Progress.FailedLaunches = nil, nil
	}
	passToFleet(tx, m, a)
	return nil
}

// giveUp forgets a match that no server ever took, which frees its ID.
func giveUp(tx *fsm.Tx, m *pb.Match, why *pb.Refusal) {
	tx.Refuse(why)
	if m.Cause != "" { // Another server, or the same later, may do.
		returnParties(tx, m, m.Cause)
	}
	closeBackfill(tx, m)
	tellRooms(tx, m, pb.MatchNews_KIND_FAILED, cmp.Or(m.Cause, why.Reason))
	m.Reset()
}

func started(tx *fsm.Tx, m *pb.Match, s *pb.Started) error {
	m.Phase, m.Deadline, m.Fleet, m.Cause, m.Withdrawn = live, 0, "", "", false
	m.InstanceId, m.HostId, m.Mode, m.Players = s.InstanceId, s.HostId, s.Mode, s.Players
	m.Version, m.Venue, m.StartedAt = cmp.Or(m.Version, s.Version), s.Venue, tx.Wall()
	if s.Collects {
		m.Files = &pb.MatchFiles{State: pb.MatchFiles_STATE_WAITING}
	}
	tellRooms(tx, m, pb.MatchNews_KIND_READY, "")
	if m.Origin == settings.EntryQueue && partyList.Len(m) == 0 { // It was dissolved while its server started.
		m.Players = nil
		tx.Send(key.Instance(m.InstanceId), &pb.Verdict{MatchId: m.Id})
	}
	publishStart(tx, m)
	return nil
}
