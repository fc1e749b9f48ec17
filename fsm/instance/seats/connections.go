package seats

import (
	"cmp"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Each ticket takes a higher generation, and a kick raises the lowest generation allowed,
// which voids older tickets and connections alike.

// Issue gives a seat the generation of a new ticket.
func (t *Table) Issue(s *pb.Seat) {
	_, epoch := t.tx.Caller()
	t.inst.Generation++
	t.issue(s, t.inst.Generation, epoch)
}

// issue records a ticket, and the session that has it, if any. A promised one can come after a later one.
func (t *Table) issue(s *pb.Seat, generation, epoch uint64) {
	s.Generation, s.Tentative = max(s.Generation, generation), false
	if s.State == reserved { // A held seat's next visit begins only if its player does come back.
		t.arrive(s, 0)
	}
	if t.inst.Blind() { // Nothing else will show that they are back.
		comeBack(s)
	}
	if epoch != 0 && generation > s.SessionGeneration {
		s.SessionGeneration, s.SessionEpoch = generation, epoch
	}
}

// kick voids every ticket that the player has had, and the connection made with one.
func (t *Table) kick(s *pb.Seat, reason string) {
	s.MinGeneration, s.KickReason = t.inst.Generation+1, reason
}

// kickUpTo is kick for the tickets up to a generation.
func kickUpTo(s *pb.Seat, generation uint64, reason string) {
	if s.MinGeneration <= generation {
		s.MinGeneration, s.KickReason = generation+1, reason
	}
}

// Drop kicks an ended session off the server, and keeps the seat for the next.
func (t *Table) Drop(m *pb.DropConnection) {
	s := t.Of(m.PlayerId) // A seat that has just timed out can still have a ticket.
	if s == nil {
		return
	}
	kickUpTo(s, cmp.Or(m.Generation, t.inst.Generation), m.Reason)
	if s.State == connected && s.ConnectedGeneration < s.MinGeneration {
		t.Hold(s, t.inst.Build.Settings.ReconnectWindow, 0)
	}
}

// Connection applies what the server said of a player. The agent keeps only the
// last word, so a disconnect can stand for a connect that we never saw.
func (t *Table) Connection(c *agentv1.Connection) {
	s := t.Of(c.PlayerId)
	if s == nil && t.mayBeVoid(c.Generation) {
		kickUpTo(t.record(c.PlayerId), c.Generation, reasons.SeatReleased)
		return
	}
	if c.Generation < s.GetConnectedGeneration() {
		return
	}
	unseen := !s.GetPlayed() || c.Generation > s.ConnectedGeneration
	if c.Generation < s.GetMinGeneration() {
		if unseen && s.KickReason != reasons.InstanceFull { // That kick answered this very connection.
			t.credit(s, c)
		}
		return
	}
	if unseen || c.State == agentv1.ConnectionState_CONNECTION_STATE_CONNECTED {
		s = t.connect(c)
	}
	switch {
	case c.State == agentv1.ConnectionState_CONNECTION_STATE_DISCONNECTED && s.State == connected:
		t.Hold(s, t.inst.Build.Settings.ReconnectWindow, c.Age)
	case c.State == agentv1.ConnectionState_CONNECTION_STATE_LEFT:
		if s.State == connected || s.State == held {
			t.walkOut(s, reasons.LeftMatch, c.Age)
			t.blameLeaver(s)
		}
		t.free(s)
	}
}

// mayBeVoid reports whether a ticket is old enough to have been voided by a record that is
// gone. With a shared secret or no tokens, generations are not all ours to compare.
func (t *Table) mayBeVoid(generation uint64) bool {
	return generation < t.inst.GetForgottenBelow() && !t.inst.Foreign() && t.inst.Build.JoinTokenSecret == ""
}

// connect seats a player whom the server has let in, or has them kicked.
func (t *Table) connect(c *agentv1.Connection) *pb.Seat {
	s := t.record(c.PlayerId)
	t.inst.Generation = max(t.inst.Generation, c.Generation)
	if t.inst.Running() {
		// Their ticket has told the server their team, so no other will do.
		e := Entry{Way: byReconnect, Players: []string{c.PlayerId}, Spectator: s.Spectator}
		if !s.TurnedAway {
			e.Team = new(s.Team)
		}
		if t.Vet(e) != nil {
			t.kick(s, reasons.InstanceFull)
			if t.tx.Wall()-c.Age < lastVisit(s).GetLeftAt() { // They came in time, and the report did not.
				t.credit(s, c)
			}
			return s
		}
		t.Enter(e, c.PlayerId)
		s.State, s.Deadline = connected, 0
		comeBack(s)
		t.markConnected(s, c.Age)
		t.Announce(s)
	}
	s.Played, s.ConnectedGeneration = true, c.Generation
	return s
}

// credit puts a connection in its player's history, though we hear of it too late to let it
// stay. The seat keeps its state and its deadline, for it may be another session's by now.
func (t *Table) credit(s *pb.Seat, c *agentv1.Connection) {
	if s.TurnedAway || t.ignoresVoidConnectionsInFormat1() {
		return
	}
	if s.Played { // This was a return from an earlier drop.
		comeBack(s)
	}
	s.Played, s.Tentative, s.ConnectedGeneration = true, false, c.Generation
	t.markConnected(s, c.Age)
	switch {
	case s.KickReason == reasons.SeatReleased && !s.Abandoned:
		t.depart(s, reasons.SeatReleased, 0)
	case c.State == agentv1.ConnectionState_CONNECTION_STATE_CONNECTED && s.KickReason == reasons.InstanceFull:
		t.depart(s, reasons.SeatTimedOut, 0) // It is we who put them off.
	case c.State == agentv1.ConnectionState_CONNECTION_STATE_CONNECTED: // Its age is that of its beginning.
		t.walkOut(s, reasons.Disconnected, 0)
	case c.State == agentv1.ConnectionState_CONNECTION_STATE_LEFT:
		t.walkOut(s, reasons.LeftMatch, c.Age)
	default:
		t.walkOut(s, reasons.Disconnected, c.Age)
	}
}
