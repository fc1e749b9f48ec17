package record

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/control"
	"github.com/lobbynode/lobbynode/internal/orders"
)

const (
	// maxUnreported is the most connections that one report may hold.
	maxUnreported = 8192
	// maxPlayers bounds the players remembered, present or not.
	maxPlayers = 65536
	// playerMemory is how long a departed player's generation is kept, at least.
	playerMemory = 10 * time.Minute
	// sweepShare is how many players a sweep may look at for each seat that has changed.
	sweepShare = 8
)

// The states of a connection, in the order that it passes through them.
const (
	Connected    = agentv1.ConnectionState_CONNECTION_STATE_CONNECTED
	Disconnected = agentv1.ConnectionState_CONNECTION_STATE_DISCONNECTED
	Left         = agentv1.ConnectionState_CONNECTION_STATE_LEFT
)

// Player is one player of the current match.
type Player struct {
	// What the server said last.
	Gen      uint64                  `json:"gen"`
	State    agentv1.ConnectionState `json:"state"`
	Revision uint64                  `json:"revision"`
	// Since is when the connection began or, once it is over, when it ended.
	Since time.Time `json:"since,omitzero"`
	// The ADMIT that made the connection, which tells a resent line from a replay.
	TokenID  string `json:"tokenId"`
	AdmitSeq uint64 `json:"admitSeq"`
	// KeepUntil is when a token of this generation can no longer be replayed.
	KeepUntil time.Time `json:"keepUntil"`

	// What the cluster said last.
	Live       bool   `json:"live"`
	MinGen     uint64 `json:"minGen"`
	KickReason string `json:"kickReason"`
}

// Present reports whether the player has a connection that may stay.
func (p Player) Present() bool { return p.State == Connected && p.Gen >= p.MinGen }

// Barred reports whether the player has a connection that must be kicked.
func (p Player) Barred() bool { return p.State == Connected && p.Gen < p.MinGen }

// Remember keeps the player until t at least.
func (p *Player) Remember(t time.Time) {
	if t.After(p.KeepUntil) {
		p.KeepUntil = t
	}
}

// SetConnection records what the server said of a player in the current match.
func (r *Record) SetConnection(playerID string, gen uint64, to agentv1.ConnectionState, now time.Time) *control.Error {
	if !r.Seats.hasRoom(playerID) {
		return refuse(control.ReasonUnavailable, "over %d players' changes await the cluster, or %d players are known; send the line again",
			maxUnreported, maxPlayers)
	}
	p := r.Seats.Get(playerID)
	if p.Gen != gen || p.State != Disconnected { // One who dropped and then left has been away since the drop.
		p.Since = now
	}
	r.Revision++
	p.Gen, p.State, p.Revision = gen, to, r.Revision
	p.Remember(now.Add(playerMemory))
	r.Seats.Set(playerID, p)
	return nil
}

// Seats holds the players of an instance's current match.
type Seats struct {
	players    map[string]Player
	present    int
	unsaved    map[string]struct{}
	unreported map[string]struct{}
	unkicked   map[string]struct{}
	unswept    int  // seats that have changed since the last sweep
	barsMoved  bool // a kick is among the unsaved
}

func newSeats() Seats {
	return Seats{
		players: map[string]Player{},
		unsaved: map[string]struct{}{}, unreported: map[string]struct{}{}, unkicked: map[string]struct{}{},
	}
}

// Get returns a player, who is the zero Player if unknown.
func (s *Seats) Get(id string) Player { return s.players[id] }

// All yields every player by ID, in no order.
func (s *Seats) All() iter.Seq2[string, Player] { return maps.All(s.players) }

// Present counts the players who are connected and may stay.
func (s *Seats) Present() int { return s.present }

// Unreported counts the players whose connections have changed since the cluster last heard.
func (s *Seats) Unreported() int { return len(s.unreported) }

// Unsaved yields the players that have changed since they were stored. One that has
// been forgotten is nil.
func (s *Seats) Unsaved() iter.Seq2[string, *Player] {
	return func(yield func(string, *Player) bool) {
		for id := range s.unsaved {
			var known *Player
			if p, ok := s.players[id]; ok {
				known = &p
			}
			if !yield(id, known) {
				return
			}
		}
	}
}

// Set replaces a player.
func (s *Seats) Set(id string, p Player) {
	old := s.players[id]
	if p == old {
		return
	}
	if old.Present() {
		s.present--
	}
	if p.Present() {
		s.present++
	}
	if p.Revision > old.Revision {
		s.unreported[id] = struct{}{}
	}
	if !p.Barred() {
		delete(s.unkicked, id)
	} else if p.MinGen != old.MinGen {
		s.unkicked[id] = struct{}{}
	}
	s.barsMoved = s.barsMoved || p.MinGen > old.MinGen
	s.players[id], s.unsaved[id] = p, struct{}{}
}

// KickBarred calls kick for each player who has been barred since its last call. For a
// restored record, that is all who are barred.
func (s *Seats) KickBarred(kick func(id string, p Player)) {
	for id := range s.unkicked {
		kick(id, s.players[id])
	}
	clear(s.unkicked)
}

func (s *Seats) remove(id string) {
	s.Set(id, Player{})
	delete(s.players, id)
	delete(s.unreported, id)
}

func (s *Seats) reset() {
	for id := range s.players {
		s.remove(id)
	}
}

// hasRoom reports whether a change to this player can be remembered and reported.
func (s *Seats) hasRoom(id string) bool {
	_, known := s.players[id]
	_, waiting := s.unreported[id]
	return waiting || (len(s.unreported) < maxUnreported && (known || len(s.players) < maxPlayers))
}

// news returns the connections that the cluster has not heard of, oldest first, so
// that a departure comes before the arrival that it made room for.
func (s *Seats) news(now time.Time) []*agentv1.Connection {
	news := make([]*agentv1.Connection, 0, len(s.unreported))
	for id := range s.unreported {
		p := s.players[id]
		news = append(news, &agentv1.Connection{PlayerId: id, Generation: p.Gen, State: p.State, Revision: p.Revision, Age: age(p.Since, now)})
	}
	slices.SortFunc(news, func(a, b *agentv1.Connection) int { return cmp.Compare(a.Revision, b.Revision) })
	return news
}

func (s *Seats) reported(revision uint64) {
	for id := range s.unreported {
		if s.players[id].Revision <= revision {
			delete(s.unreported, id)
		}
	}
}

// followAll takes in all of the cluster's seats.
func (s *Seats) followAll(ordered *orders.Seats, now time.Time) {
	for seat := range ordered.All() {
		s.follow(seat)
	}
	s.sweep(ordered, now)
}

// followSome takes in those that have changed.
func (s *Seats) followSome(ordered *orders.Seats, changed []*agentv1.Seat, now time.Time) {
	for _, seat := range changed {
		if seat.Void() {
			s.unlist(seat.PlayerId, now)
		} else {
			s.follow(seat)
		}
	}
	if s.unswept += len(changed); s.unswept*sweepShare >= len(s.players) {
		s.sweep(ordered, now)
	}
}

func (s *Seats) follow(seat *agentv1.Seat) {
	p := s.players[seat.PlayerId]
	p.Live = seat.Live
	if seat.MinGeneration > p.MinGen { // a stale order lowers no bar
		p.MinGen, p.KickReason = seat.MinGeneration, seat.KickReason
	}
	s.Set(seat.PlayerId, p)
}

// sweep forgets the players whom neither side needs.
func (s *Seats) sweep(ordered *orders.Seats, now time.Time) {
	s.unswept = 0
	for id := range s.players {
		if ordered.Of(id) == nil {
			s.unlist(id, now)
		}
	}
}

// unlist is for a player whom the cluster does not list.
func (s *Seats) unlist(id string, now time.Time) {
	p, known := s.players[id]
	if _, waiting := s.unreported[id]; p.Live {
		p.Live = false
		p.Remember(now.Add(playerMemory))
		s.Set(id, p)
	} else if known && !waiting && !p.Present() && now.After(p.KeepUntil) {
		s.remove(id)
	}
}

// AnyLive reports whether anyone has a seat, counting a LEAVE that the cluster has yet to hear.
func (s *Seats) AnyLive() bool {
	for id, p := range s.players {
		_, waiting := s.unreported[id]
		if left := waiting && p.State == Left; p.Live && !left {
			return true
		}
	}
	return false
}
