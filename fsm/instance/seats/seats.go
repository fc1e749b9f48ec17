// Package seats keeps one instance's seats: who may have one, what becomes of it, and
// each player's history. It is part of lobbynode's implementation, not its public API.
//
// A player has one record on an instance, so they can never be counted twice:
//
//	reserved → connected → held → gone
package seats

import (
	"cmp"
	"iter"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

const (
	gone      = lobbyv1.SeatState_SEAT_STATE_UNSPECIFIED
	reserved  = lobbyv1.SeatState_SEAT_STATE_RESERVED
	connected = lobbyv1.SeatState_SEAT_STATE_CONNECTED
	held      = lobbyv1.SeatState_SEAT_STATE_HELD
)

// maxRecords bounds the gone ones, which a persistent world would pile up.
const maxRecords = 2 * settings.MaxSeats

// A Table is an instance's seats in the course of one step. It takes in hand only those
// that it is asked about, and its counts are of all.
type Table struct {
	inst *pb.Instance
	tx   *fsm.Tx

	// byPlayer has the seats in hand.
	byPlayer map[string]*pb.Seat
	seated   int
	watching int // of those
	teamSize map[int32]int
	visits   int
	passed   int // in bytes
	// dropped collects the players who are off the match's roster.
	dropped []string
	// departed collects the seats whose visits have ended.
	departed []*pb.Seat
	// teamsChanged is set once a player has joined or left a team.
	teamsChanged bool
	// thinned collects the parties that may have lost their last seat.
	thinned map[attempt]bool
}

// Open indexes an instance's seats. The table changes them in place.
func Open(tx *fsm.Tx, inst *pb.Instance) *Table {
	t := &Table{inst: inst, tx: tx}
	t.index()
	return t
}

// Taken counts the seats that are not gone.
func (t *Table) Taken() int { return t.seated }

// TeamsChanged reports whether the step has changed who is on any team, which counts can hide.
func (t *Table) TeamsChanged() bool { return t.teamsChanged }

func onTeam(s *pb.Seat) bool { return s.State != gone && !s.Spectator }

// Of returns the player's record, live or gone, or nil.
func (t *Table) Of(player string) *pb.Seat {
	s := t.byPlayer[player]
	if s == nil {
		if s = List.Fetch(t.tx, t.inst, player); s != nil {
			t.byPlayer[player] = s
		}
	}
	return s
}

// All returns every record, live or gone, oldest first.
func (t *Table) All() []*pb.Seat {
	t.take("", fsm.Every)
	return List.InOrder(t.inst)
}

// AllLive yields the live seats, oldest first.
func (t *Table) AllLive() iter.Seq[*pb.Seat] {
	return func(yield func(*pb.Seat) bool) {
		t.take(LiveGroup, fsm.Every)
		for _, s := range List.InOrder(t.inst) {
			if s.State != gone && !yield(s) {
				return
			}
		}
	}
}

func (t *Table) take(group string, most int) {
	for _, s := range List.FetchGroup(t.tx, t.inst, group, most) {
		t.byPlayer[s.PlayerId] = s
	}
}

func (t *Table) index() {
	t.byPlayer, t.teamSize = make(map[string]*pb.Seat, len(t.inst.Seats)), map[int32]int{}
	t.visits, t.watching = t.inst.OtherSeats.Sum(visitsSum), t.inst.OtherSeats.Sum(watchingSum)
	t.passed = t.inst.OtherSeats.Sum(passedSum)
	for _, sum := range t.inst.OtherSeats.GetSums() {
		if team, ok := teamOf(sum); ok {
			t.teamSize[team] = int(sum.N)
		}
	}
	for _, s := range t.inst.Seats {
		t.byPlayer[s.PlayerId] = s
		t.visits += len(s.Visits)
		t.passed += passedBytes(s)
		t.tally(s, +1)
	}
	t.seated = Taken(t.inst)
}

// Clear forgets the last match's.
func (t *Table) Clear() {
	List.Clear(t.inst)
	t.inst.HistoryCutShort, t.inst.ForgottenBelow = false, nil
	t.index()
}

func (t *Table) tally(s *pb.Seat, n int) {
	if s.State == gone {
		return
	}
	if t.seated += n; s.Spectator {
		t.watching += n
	} else {
		t.teamSize[s.Team] += n
	}
}

// Live returns the player's live seat, or nil.
func (t *Table) Live(player string) *pb.Seat {
	if s := t.Of(player); s.GetState() != gone {
		return s
	}
	return nil
}

// record returns the player's record, which is new and no seat if they had none.
func (t *Table) record(player string) *pb.Seat {
	s := t.Of(player)
	if s == nil {
		s = &pb.Seat{PlayerId: player, TurnedAway: true}
		List.Add(t.inst, s)
		t.byPlayer[player] = s
	}
	return s
}

// Deadline counts from the start of a pause, whose end moves every deadline.
func (t *Table) Deadline(d int64) fsm.Time { return cmp.Or(t.inst.PausedSince, t.tx.Now()) + d }

// SetClock ends a step by saying whether seats time out, given whether they did before it.
func (t *Table) SetClock(ran, runs bool) {
	if ran != runs {
		t.take(LiveGroup, fsm.Every)
	}
	for _, s := range t.inst.Seats {
		s.Timed = runs && s.Deadline != 0
	}
}

// Announce tells the player of their seat, which suspends their lease.
func (t *Table) Announce(s *pb.Seat) { t.announce(s, t.tx.Send) }

func (t *Table) announce(s *pb.Seat, send func(fsm.Key, fsm.Message)) {
	if s.State != gone && !s.Announced {
		s.Announced = true
		send(key.Player(s.PlayerId), &pb.Seated{InstanceId: t.inst.Id, Generation: s.SessionGeneration, Epoch: s.SessionEpoch, RoomId: t.roomOf(s)})
	}
}

// roomOf returns the room that a seat came through, or "".
func (t *Table) roomOf(s *pb.Seat) string {
	if own := t.inst.Allocation.GetRoomIds(); len(own) > 0 {
		return own[0]
	}
	return s.RoomId
}

// Hold keeps a seat for a player who dropped `age` ago.
func (t *Table) Hold(s *pb.Seat, window, age int64) {
	if s.State == connected {
		t.walkOut(s, reasons.Disconnected, age)
	}
	s.State, s.Deadline = held, t.Deadline(window)
}

// free ends a seat. One that was only offered leaves no trace, since its room may
// have been told that its cancel came in time.
func (t *Table) free(s *pb.Seat) {
	t.depart(s, reasons.MatchEnded, 0) // Any other reason has been given.
	t.teamsChanged = t.teamsChanged || onTeam(s)
	t.tally(s, -1)
	voidPromise(s)
	if Offered(s) {
		s.TurnedAway = s.Generation == 0 && !s.Played && !s.Abandoned
	}
	if s.TurnedAway && s.Listed {
		s.Listed, t.dropped = false, append(t.dropped, s.PlayerId)
	}
	if s.Announced {
		t.unseat(s.PlayerId)
	}
	s.State, s.Deadline, s.Announced, s.Tentative = gone, 0, false, false
	t.trimBrief(s)
	t.SetParty(s, nil)
}

// unseat tells a player that their seat has ended. No answer waits for that, since whoever
// goes by the player's list of seats asks the instance too.
func (t *Table) unseat(player string) {
	if to, news := key.Player(player), (&pb.Unseated{InstanceId: t.inst.Id}); t.awaitsUnseatingInFormat1() {
		t.tx.SendUnhurried(to, news)
	} else {
		t.tx.SendAside(to, news)
	}
}

// Abandon ends a seat that its player has given up.
func (t *Table) Abandon(s *pb.Seat, reason string) {
	s.Abandoned = true
	t.walkOut(s, reason, 0)
	t.kick(s, reason)
	t.blameLeaver(s)
	t.free(s)
}

// Release frees seats in any state, and keeps their players out. One that timed out can
// still have a ticket, which this voids.
func (t *Table) Release(players []string) {
	for _, player := range players {
		s := t.Of(player)
		if s == nil && t.inst.ForgottenBelow != nil {
			s = t.record(player) // They may have had a seat, and still have its ticket.
		}
		if s == nil {
			continue
		}
		if s.Tentative { // It has no ticket, and its player was never in the match.
			t.forget(s)
		} else {
			s.Removed = true
		}
		t.kick(s, reasons.SeatReleased)
		t.depart(s, reasons.SeatReleased, 0)
		t.free(s)
	}
	t.inst.Seats = slices.DeleteFunc(t.inst.Seats, func(s *pb.Seat) bool { return t.byPlayer[s.PlayerId] == nil })
}

// forget takes a tentative seat off the roster. Its record stays only to void the tickets
// of an older one that may have been dropped.
func (t *Table) forget(s *pb.Seat) {
	if s.TurnedAway = true; t.inst.ForgottenBelow == nil {
		delete(t.byPlayer, s.PlayerId)
	}
}

// FreeAll ends every seat.
func (t *Table) FreeAll() {
	for s := range t.AllLive() {
		t.free(s)
	}
}

// Expire ends the seats in hand whose time has run out. Any other has a wake of its own.
func (t *Table) Expire() {
	for _, s := range t.inst.Seats {
		if t.tx.Passed(s.Deadline) {
			t.depart(s, reasons.SeatTimedOut, 0)
			s.Abandoned = s.Played // They dropped, and never came back.
			// If only a backend said so, the server may still have them.
			if s.Played {
				kickUpTo(s, s.ConnectedGeneration, reasons.SeatReleased)
			}
			t.blameLeaver(s)
			t.free(s)
		}
	}
}

// ForgetOld drops the earliest records past the limit. Those of players who were
// removed go last, as they keep them out.
func (t *Table) ForgetOld() {
	excess := List.Len(t.inst) - maxRecords
	for _, from := range []string{goneGroup, removedGroup} {
		if excess <= 0 {
			return
		}
		t.take(from, excess)
		t.inst.Seats = slices.DeleteFunc(List.InOrder(t.inst), func(s *pb.Seat) bool {
			if excess == 0 || s.State != gone || s.Removed && from != removedGroup && !t.forgetsInOrderInFormat1() {
				return false
			}
			excess--
			t.inst.ForgottenBelow = new(max(t.inst.GetForgottenBelow(), s.MinGeneration))
			t.inst.HistoryCutShort = t.inst.HistoryCutShort || !s.TurnedAway
			return true
		})
	}
}
