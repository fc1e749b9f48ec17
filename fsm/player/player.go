// Package player holds the rules of a player: their session, their presence
// lease, their penalties, and where they are.
// It is part of lobbynode's implementation, not its
// public API.
//
// Every call by a player starts here, and takes the player's lock. That keeps a
// player in one room, and what lets a login wait out the calls of the session
// that it replaces.
package player

import (
	"time"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

// Register adds the rules of players.
func Register(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.Player]{Tag: key.PlayerTag, Due: due, Lease: lease, Wake: wake, Count: count})
	fsm.OnLocked(e, login)
	fsm.OnLocked(e, logout)
	fsm.OnLocked(e, revoke)
	fsm.OnLocked(e, createRoom)
	fsm.OnLocked(e, joinRoom)
	fsm.OnLocked(e, quickJoin)
	fsm.OnLocked(e, toRoom)
	fsm.OnLocked(e, lapse)
	fsm.OnLocked(e, forSeat)
	fsm.On(e.Since(2), presence)
	fsm.OnLocked(e.Since(2), setAttributes)
	fsm.OnLocked(e.Since(2), ban)
	fsm.On(e.Since(2), pardon)
	fsm.On(e.Since(2), strike)
	fsm.On(e.Since(2), retract)
	fsm.On(e.Since(2), notify)
	fsm.OnLocked(e.Since(2), invite)
	fsm.On(e.Since(2), invited)
	fsm.OnLocked(e.Since(2), acceptInvitation)
	fsm.OnLocked(e.Since(2), declineInvitation)
	fsm.On(e.Since(2), requeue)
	fsm.On(e.Since(2), takePromise)
	fsm.On(e, joined)
	fsm.On(e, left)
	fsm.On(e, seated)
	fsm.On(e, unseated)
}

// lease is a player's one lease. In a room it stands for their presence, and
// outside one for their session. A seat suspends both, because game clients
// often drop the lobby while they play.
func lease(p *pb.Player) (epoch uint64, ttl time.Duration) {
	switch {
	case len(p.Seats) > 0:
	case present(p):
		ttl = time.Duration(p.LeaseTtl)
	case p.Epoch != 0:
		ttl = time.Duration(p.SessionIdle)
	}
	return p.Epoch, ttl
}

func present(p *pb.Player) bool { return p.RoomId != "" && !p.Lapsed }

func due(p *pb.Player) fsm.Time {
	at := p.ReviewAt
	if len(p.Notifications) > 0 {
		at = fsm.Earliest(at, p.Notifications[0].Deadline)
	}
	if len(p.Invitations) > 0 {
		at = fsm.Earliest(at, p.Invitations[0].Deadline)
	}
	return at
}

func wake(tx *fsm.Tx, p *pb.Player) {
	dropInvitations(p, func(i *pb.Invitation) bool { return tx.Passed(i.Deadline) })
	if expireNotifications(tx, p); tx.Passed(p.ReviewAt) {
		review(tx, p)
	}
	if tx.Lapsed() {
		endLease(tx, p)
	}
}

func endLease(tx *fsm.Tx, p *pb.Player) {
	if !present(p) || p.SessionIdle <= p.LeaseTtl {
		p.Epoch = 0
	}
	if present(p) {
		p.Lapsed, p.LeftReason = true, reasons.LeaseExpired
		tx.Send(tx.Key(), &pb.Lapse{RoomId: p.RoomId})
	}
	forgetIfGone(p)
}

// renew restarts the lease, at today's lengths.
func renew(tx *fsm.Tx, p *pb.Player) {
	lobby := settings.Lobby(tx)
	p.LeaseTtl, p.SessionIdle = lobby.LeaseTtl, lobby.SessionIdle
	tx.Renew()
}

// forgetIfGone keeps only penalties, and with none the row goes.
func forgetIfGone(p *pb.Player) {
	if p.Epoch == 0 && p.RoomId == "" && len(p.Seats) == 0 {
		*p = pb.Player{Penalties: p.Penalties, ReviewAt: p.ReviewAt}
	}
}

func count(p *pb.Player, add func(fsm.Gauge, int)) {
	if p.Epoch != 0 {
		add(fsm.Gauge{Name: telemetry.GaugeSessions}, 1)
	}
}

// Presence returns the player's room, or why they were taken out of their last.
func Presence(p *pb.Player) (roomID, leftReason string) {
	if present(p) {
		return p.RoomId, ""
	}
	return "", p.LeftReason
}
