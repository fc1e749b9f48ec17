package check

import "github.com/lobbynode/lobbynode/test/jepsen-lite/history"

type session struct {
	Live bool
	// Epoch is zero for a login whose answer nobody heard. Highest is the
	// highest that anybody has.
	Epoch, Highest uint64
}

// Sessions checks that a player's logins are linearizable, and that only the
// latest one's token can read, write or log out.
func Sessions(h *history.History, s Settings) Verdict {
	return model[session]{step: session.step}.check(Verdict{Name: "sessions", Guarantees: "G2 G5"}, h.Of(history.Sessions), s.Search)
}

func (s session) step(op *history.Op) (session, bool) {
	switch {
	case op.F == "Login":
		return session{true, op.Epoch, max(op.Epoch, s.Highest)}, accepted(op, op.Epoch > s.Highest)
	case op.F == "RevokeSession":
		return session{Highest: s.Highest}, accepted(op, true)
	case !s.Live:
		return s, refused(op, "session_expired")
	case op.Epoch != s.Epoch:
		return s, refused(op, "session_replaced")
	case op.F == "Logout":
		return session{Highest: s.Highest}, accepted(op, true)
	}
	return s, accepted(op, true)
}
