package room

import (
	"cmp"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/allocation"
	"github.com/lobbynode/lobbynode/fsm/conduct"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

func start(tx *fsm.Tx, r *pb.Room, m *lobbyv1.StartRoomRequest) error {
	r.Mode, r.Matchmake, r.Region = cmp.Or(m.Mode, r.Mode), m.Matchmake, m.Region
	sizeForSpectators(tx, r)
	switch unwatchable := checkSpectators(r); {
	case caller(tx) != Owner(r):
		return refuse.NotOwner.Because("owner_starts", r.Id)
	case r.State != waiting:
		return errNotWaiting(r)
	case m.Region != "" && (m.Matchmake || r.Mode == ""):
		return refuse.BadRequest.Because("region_needs_server")
	case unwatchable != nil:
		return unwatchable
	case m.Matchmake:
		if _, err := parties.Queueable(tx, r.Mode, r.ClientVersion, Members.Len(r)); err != nil {
			return err
		}
		if err := checkBans(tx, r); err != nil {
			return err
		}
	case r.Mode != "":
		mode, err := allocation.Route(tx, allocationFor(tx, r))
		if err != nil {
			return err
		}
		if err := checkTeams(tx, r, mode); err != nil {
			return err
		}
	}
	enter(tx, r, starting)
	for _, m := range Members.All(tx, r) {
		m.Acked = m.Ready || m.Spectator && !m.PlaysApart // One with a seat elsewhere must not get a second.
	}
	if everyoneHas(r, sumAcked) {
		goIfAcked(tx, r)
	}
	return nil
}

func ack(tx *fsm.Tx, r *pb.Room, _ *lobbyv1.AckStartRequest) error {
	me := Members.Get(tx, r, caller(tx))
	switch {
	case me.Acked:
		return nil // A repeated ack is the same ack.
	case r.State != starting:
		return refuse.WrongState.Because("room_not_starting", r.Id, display.Name(r.State))
	}
	me.Acked = true
	goIfAcked(tx, r)
	return nil
}

// setReady during a start is an ack, or takes one back.
func setReady(tx *fsm.Tx, r *pb.Room, m *lobbyv1.SetReadyRequest) error {
	me := Members.Get(tx, r, caller(tx))
	switch me.Ready = m.Ready; r.State {
	case waiting:
		changed(tx, r)
	case starting:
		me.Acked = m.Ready
		goIfAcked(tx, r)
	default:
		return refuse.WrongState.Because("room_not_waiting_or_starting", r.Id, display.Name(r.State))
	}
	return nil
}

func goIfAcked(tx *fsm.Tx, r *pb.Room) {
	switch {
	case !everyoneHas(r, sumAcked):
		changed(tx, r)
	case r.Matchmake:
		search(tx, r)
	case r.Mode == "":
		beginGame(tx, r)
	default:
		askForServer(tx, r)
	}
}

func beginGame(tx *fsm.Tx, r *pb.Room) {
	for _, m := range Members.All(tx, r) {
		m.Ready, m.Accepted = false, false
	}
	r.Search = nil
	enter(tx, r, inGame)
}

// cancel asks the queue or its match first: once that has begun, other rooms count
// on this one.
func cancel(tx *fsm.Tx, r *pb.Room, _ *lobbyv1.CancelStartRequest) error {
	switch {
	case r.State != starting && r.State != matching:
		return refuse.WrongState.Because("room_not_starting_or_matching", r.Id, display.Name(r.State))
	case r.Search.GetPartition() != key.Whole && r.Search.BindingUntil == 0: // No match has asked it to accept.
		tx.Pass(queueOf(r), &pb.Cancel{RoomId: r.Id, MatchId: r.MatchId})
		return errElsewhere
	case r.Search != nil && r.MatchId != "":
		tx.Pass(key.Match(r.MatchId), &pb.Cancel{RoomId: r.Id, MatchId: r.MatchId})
		return errElsewhere
	}
	backToWaiting(tx, r, reasons.Canceled)
	return nil
}

// canceled is the call coming back. The queue or the match has either let the room go, or
// already told it something else.
func canceled(tx *fsm.Tx, r *pb.Room, m *pb.Cancel) error {
	switch {
	case r.State == matching && r.MatchId == m.MatchId:
		blameIfOffered(tx, r, caller(tx), conduct.Declined)
		backToWaiting(tx, r, reasons.Canceled)
	case r.State == closed:
		return errClosed(r)
	case r.State != waiting:
		return cancel(tx, r, nil)
	}
	return nil
}
