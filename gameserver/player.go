package gameserver

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
	"github.com/lobbynode/lobbynode/api/token"
)

// Player is one connection of one player. A player who comes back gets a new
// Player with the same ID, so key the game's own state by ID.
type Player struct {
	ID    string
	Team  int    // numbered from 0
	Role  string // token.RolePlayer, token.RoleSpectator or token.RoleReconnect
	Match *Match

	gen  uint64
	done chan struct{}

	// Guarded by Match.srv.mu.
	reason     string
	announcing bool // a CONNECT awaits its answer
}

// seat is what the server remembers of a player across connections.
type seat struct {
	player    *Player  // nil while away
	floor     uint64   // tokens of a lower generation are refused
	used      []string // the IDs of tokens admitted at floor; the floor bars older ones
	keepUntil time.Time
}

// seatMemory is how long an absent player is remembered, at least. Forgetting
// keeps a persistent world's memory flat; the agent refuses what slips through.
const seatMemory = time.Hour

// Admit checks a join token and seats its player, without waiting for the agent.
// An older connection of the same player is dropped. Every error is an *Error.
//
// A token works once. Over UDP, answer a resent join from the game's own record
// of that address instead of calling Admit again.
func (s *Server) Admit(joinToken string) (*Player, error) {
	s.mu.Lock()
	verifier := token.Verifier{Keys: s.keys}
	s.mu.Unlock()
	claims, err := verifier.Verify(joinToken) // slow, so outside the lock
	if refusal, ok := errors.AsType[*token.Error](err); ok {
		return nil, (*Error)(refusal)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch m := s.match; {
	case claims.InstanceID != s.cfg.InstanceID:
		return nil, refuse(token.ReasonWrongInstance, "the token is for another server; get a new ticket")
	case m == nil || m.ID != claims.MatchID || m.phase != playing:
		return nil, refuse(token.ReasonWrongMatch, "the token's match is not being played here")
	case s.stopReason != "":
		return nil, refuse(control.ReasonWrongState, "this server is stopping")
	default:
		return m.admit(claims)
	}
}

func (m *Match) admit(c token.Claims) (*Player, error) {
	seat := m.seat(c.PlayerID)
	switch {
	case slices.Contains(seat.used, c.ID):
		return nil, refuse(token.ReasonReplayed, "the token has been used; get a new ticket")
	case c.Gen < seat.floor:
		return nil, refuse(token.ReasonStaleGeneration, "the token has been superseded; use the newest ticket")
	case seat.player == nil && m.Capacity > 0 && m.connected >= m.Capacity:
		return nil, refuse(token.ReasonInstanceFull, "all %d places are taken", m.Capacity)
	}
	if seat.player != nil {
		seat.player.drop(ReasonSessionDuplicate)
	}
	seat.raise(c.Gen)
	seat.used = append(seat.used, c.ID)
	seat.keep(time.Unix(c.ExpiresAt, 0).Add(token.Skew))
	seat.player = &Player{ID: c.PlayerID, Team: c.Team, Role: c.Role, Match: m, gen: c.Gen, done: make(chan struct{})}
	m.connected++
	seat.player.announce()
	return seat.player, nil
}

func (m *Match) kick(k control.Kick) {
	seat := m.seat(k.PlayerID)
	seat.raise(k.Gen)
	if p := seat.player; p != nil && p.gen < k.Gen {
		p.drop(cmp.Or(k.Reason, "kicked"))
	}
}

// seat returns a player's seat, making one if need be.
func (m *Match) seat(playerID string) *seat {
	now := time.Now()
	if len(m.seats) >= m.sweepAt {
		maps.DeleteFunc(m.seats, func(_ string, s *seat) bool { return s.player == nil && now.After(s.keepUntil) })
		m.sweepAt = 2*len(m.seats) + 64
	}
	if m.seats[playerID] == nil {
		m.seats[playerID] = &seat{}
	}
	m.seats[playerID].keep(now.Add(seatMemory))
	return m.seats[playerID]
}

func (s *seat) raise(gen uint64) {
	if gen > s.floor {
		s.floor, s.used = gen, nil
	}
}

func (s *seat) keep(until time.Time) {
	if until.After(s.keepUntil) {
		s.keepUntil = until
	}
}

// Done is closed when this connection no longer has the seat, as after a kick.
// The game must then tell the player the Reason and ignore their input.
func (p *Player) Done() <-chan struct{} { return p.done }

// Reason says why Done was closed. Until then it is empty.
func (p *Player) Reason() string {
	p.Match.srv.mu.Lock()
	defer p.Match.srv.mu.Unlock()
	return p.reason
}

// Disconnect reports that the connection was lost. The cluster holds the seat
// for the fleet's reconnect_window. Once Done is closed it does nothing, so it
// is safe to defer.
func (p *Player) Disconnect() { p.depart(ReasonDisconnected, control.Disconnect(p.seatLine())) }

// Leave reports that the player has quit, which frees the seat. Once Done is
// closed it does nothing.
func (p *Player) Leave() { p.depart(ReasonLeft, control.Leave(p.seatLine())) }

func (p *Player) seatLine() control.Connect {
	return control.Connect{MatchID: p.Match.ID, PlayerID: p.ID, Gen: p.gen}
}

func (p *Player) depart(reason string, msg control.Message) {
	s := p.Match.srv
	s.mu.Lock()
	defer s.mu.Unlock()
	// The end of a match has freed every seat already.
	if p.drop(reason) && p.Match.phase == playing {
		s.link.send(&request{message: msg, playerID: p.ID})
	}
}

// announce tells the agent of the connection, and drops it if the agent objects.
func (p *Player) announce() {
	s := p.Match.srv
	p.announcing = true
	s.link.send(&request{message: p.seatLine(), playerID: p.ID, answered: func(a control.Ack) {
		s.mu.Lock()
		defer s.mu.Unlock()
		p.announcing = false
		if a.Error != "" {
			p.drop(a.Error)
		}
	}})
}

// drop takes the seat from this connection, and reports whether it still had it.
func (p *Player) drop(reason string) bool {
	if p.reason != "" {
		return false
	}
	p.reason = reason
	p.Match.seats[p.ID].player = nil
	p.Match.connected--
	close(p.done)
	return true
}
