package agent

import (
	"cmp"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/api/agentv1"
)

const (
	maxPlayerID = 128
	// maxUnreported is the most connections that one report may hold.
	maxUnreported = 8192
	// maxPlayers bounds the players remembered, present or not.
	maxPlayers = 65536
	// playerMemory is how long a departed player's generation is kept, at least.
	playerMemory = 10 * time.Minute
)

// seats is the players of an instance's current match.
type seats struct {
	players    map[string]player
	present    int
	unsaved    map[string]struct{}
	unreported map[string]struct{}
}

func newSeats(players map[string]player, reported uint64) *seats {
	s := &seats{players: map[string]player{}, unsaved: map[string]struct{}{}, unreported: map[string]struct{}{}}
	for id, p := range players {
		s.set(id, p)
	}
	s.reported(reported)
	clear(s.unsaved)
	return s
}

func (s *seats) set(id string, p player) {
	old := s.players[id]
	if p == old {
		return
	}
	if old.present() {
		s.present--
	}
	if p.present() {
		s.present++
	}
	if p.Revision > old.Revision {
		s.unreported[id] = struct{}{}
	}
	s.players[id], s.unsaved[id] = p, struct{}{}
}

func (s *seats) remove(id string) {
	s.set(id, player{})
	delete(s.players, id)
	delete(s.unreported, id)
}

func (s *seats) reset() {
	for id := range s.players {
		s.remove(id)
	}
}

// hasRoom reports whether a change to this player can be remembered and reported.
func (s *seats) hasRoom(id string) bool {
	_, known := s.players[id]
	_, waiting := s.unreported[id]
	return waiting || (len(s.unreported) < maxUnreported && (known || len(s.players) < maxPlayers))
}

// news returns the connections that the cluster has not heard of, oldest first, so
// that a departure comes before the arrival that it made room for.
func (s *seats) news() []*agentv1.Connection {
	news := make([]*agentv1.Connection, 0, len(s.unreported))
	for id := range s.unreported {
		p := s.players[id]
		news = append(news, &agentv1.Connection{PlayerId: id, Generation: p.Gen, State: p.State, Revision: p.Revision})
	}
	slices.SortFunc(news, func(a, b *agentv1.Connection) int { return cmp.Compare(a.Revision, b.Revision) })
	return news
}

func (s *seats) reported(revision uint64) {
	for id := range s.unreported {
		if s.players[id].Revision <= revision {
			delete(s.unreported, id)
		}
	}
}

// follow takes in the cluster's seats, and forgets players whom neither side needs.
func (s *seats) follow(ordered []*agentv1.Seat, now time.Time) {
	listed := make(map[string]bool, len(ordered))
	for _, seat := range ordered {
		listed[seat.PlayerId] = true
		p := s.players[seat.PlayerId]
		p.Live = seat.Live
		if seat.MinGeneration > p.MinGen { // a stale order lowers no bar
			p.MinGen, p.KickReason = seat.MinGeneration, seat.KickReason
		}
		s.set(seat.PlayerId, p)
	}
	for id, p := range s.players {
		if listed[id] {
			continue
		}
		if _, waiting := s.unreported[id]; p.Live {
			p.Live, p.KeepUntil = false, later(p.KeepUntil, now.Add(playerMemory))
			s.set(id, p)
		} else if !waiting && !p.present() && now.After(p.KeepUntil) {
			s.remove(id)
		}
	}
}

// anyLive reports whether anyone has a seat, counting a LEAVE that the cluster has yet to hear.
func (s *seats) anyLive() bool {
	for id, p := range s.players {
		_, waiting := s.unreported[id]
		if left := waiting && p.State == agentv1.ConnectionState_CONNECTION_STATE_LEFT; p.Live && !left {
			return true
		}
	}
	return false
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
