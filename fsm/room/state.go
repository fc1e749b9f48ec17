package room

import (
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/conduct"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

// enter moves the room to a state, and starts that state's timeout.
func enter(tx *fsm.Tx, r *pb.Room, state lobbyv1.RoomState) {
	r.State = state
	r.Deadline = tx.In(timeout(tx, r))
	changed(tx, r)
}

// timeout returns how long the room may stay in its state, or zero for no limit.
func timeout(tx *fsm.Tx, r *pb.Room) int64 {
	lobby, mode := settings.Lobby(tx), modeOf(tx, r)
	switch {
	case r.State == waiting && mode != nil:
		return mode.WaitTimeout
	case r.State == waiting:
		return lobby.WaitTimeout
	case r.State == starting:
		return lobby.StartAckTimeout
	case r.State == matching:
		return mode.GetQueueTimeout()
	case r.State == closed:
		return lobby.ClosedRetention
	case r.State == inGame && r.InstanceId != "":
		return 0 // A live match is activity.
	}
	return lobby.GameIdleTimeout
}

// modeOf returns nil for a peer-hosted room, or if the mode has been removed.
func modeOf(tx *fsm.Tx, r *pb.Room) *pb.ModeSettings {
	return settings.Find(settings.Of(tx).Modes, r.Mode)
}

// changed records activity. Heartbeats never get here, or game_idle could not fire.
func changed(tx *fsm.Tx, r *pb.Room) {
	r.Version, r.ActiveAt = tx.Next(), tx.Wall()
	if r.State == inGame || r.State == settling {
		r.Deadline = tx.In(timeout(tx, r))
	}
}

func wake(tx *fsm.Tx, r *pb.Room) {
	switch r.State {
	case waiting:
		if Members.Sum(r, sumApart) > 0 { // They will be back from a match that a backend has made.
			enter(tx, r, waiting)
		} else {
			closeRoom(tx, r, reasons.WaitTimeout)
		}
	case starting:
		backToWaiting(tx, r, reasons.AckTimeout)
	case matching:
		backToWaiting(tx, r, reasons.QueueTimeout)
	case inGame, settling:
		closeRoom(tx, r, reasons.GameIdle)
	default:
		r.Reset()
	}
}

func touch(tx *fsm.Tx, r *pb.Room, _ *lobbyv1.TouchRoomRequest) error {
	if r.State == waiting {
		r.Deadline = tx.In(timeout(tx, r))
	}
	changed(tx, r)
	return nil
}

func backToWaiting(tx *fsm.Tx, r *pb.Room, reason string) {
	leaveMatch(tx, r)
	for _, m := range Members.All(tx, r) {
		m.Acked, m.Accepted = false, false
	}
	r.LastReason, r.Matchmake = reason, false
	enter(tx, r, waiting)
}

func closeOnRequest(tx *fsm.Tx, r *pb.Room, _ *lobbyv1.CloseRoomRequest) error {
	switch who := caller(tx); {
	case r.State == closed && (who == "" || who == Owner(r)):
		// A repeated close is the same close.
	case r.State == closed:
		return errClosed(r)
	case who == "":
		closeRoom(tx, r, reasons.ClosedByAdmin)
	case who == Owner(r):
		blameIfOffered(tx, r, who, conduct.Declined)
		closeRoom(tx, r, reasons.ClosedByOwner)
	default:
		return refuse.NotOwner.Because("owner_closes", r.Id)
	}
	return nil
}

func closeRoom(tx *fsm.Tx, r *pb.Room, reason string) {
	leaveMatch(tx, r)
	for _, m := range Members.All(tx, r) {
		tx.Send(key.Player(m.PlayerId), &pb.Left{RoomId: r.Id, Reason: reason})
		r.LastMembers = append(r.LastMembers, m.PlayerId)
	}
	Members.Clear(r)
	r.BannedIds, r.ClosedReason = nil, reason
	key.RoomChat.Delete(tx, "")
	enter(tx, r, closed)
	countClosed(tx, r)
	tx.Emit(telemetry.EventRoomClosed, "room", r.Id, "reason", reason)
}
