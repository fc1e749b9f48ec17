package room

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/game"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

func start(tx *fsm.Tx, r *pb.Room, m *lobbyv1.StartRoomRequest) error {
	r.Mode = cmp.Or(m.Mode, r.Mode)
	switch {
	case caller(tx) != owner(r):
		return refuse.NotOwner.Because("only the owner can start room %s", r.Id)
	case r.State != waiting:
		return errState(r, "waiting")
	case m.Matchmake:
		if _, err := game.Enter(tx, r.Mode, game.EntryQueue); err != nil {
			return err
		}
		return refuse.BadRequest.Because("matchmake: this version has no matchmaker; start the room without it")
	case r.Mode != "":
		if _, err := game.Route(tx, booking(r)); err != nil {
			return err
		}
	}
	enter(tx, r, starting)
	return nil
}

func ack(tx *fsm.Tx, r *pb.Room, _ *lobbyv1.AckStartRequest) error {
	me := member(r, caller(tx))
	switch {
	case me.Acked:
		return nil // A repeated ack is the same ack.
	case r.State != starting:
		return errState(r, "starting")
	}
	me.Acked = true
	switch {
	case slices.ContainsFunc(r.Members, func(m *pb.Member) bool { return !m.Acked }):
		changed(tx, r)
	case r.Mode == "":
		enter(tx, r, inGame)
	default:
		askForServer(tx, r)
	}
	return nil
}

func cancel(tx *fsm.Tx, r *pb.Room, _ *lobbyv1.CancelStartRequest) error {
	if r.State != starting && r.State != matching {
		return errState(r, "starting or matching")
	}
	backToWaiting(tx, r, game.Canceled)
	return nil
}
