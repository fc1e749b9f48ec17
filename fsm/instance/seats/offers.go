package seats

import (
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// In a match from the queue, seats are offered to a party, and are its players'
// once its room has accepted them.

// Offered reports whether a seat waits for its room to accept it.
func Offered(s *pb.Seat) bool { return s.Attempt != 0 && !s.Announced }

// PartyEntry returns the entry of a party from the queue.
func PartyEntry(p *pb.Party) Entry { return Entry{Way: ByQueue, Players: p.PlayerIds, Team: &p.Team} }

// Offer offers seats that last while the party's room is asked, for up to `asking`.
func (t *Table) Offer(p *pb.Party, asking int64) {
	for n, player := range p.PlayerIds {
		s := t.Of(player)
		if abandoned := s.GetAbandoned(); !s.GetAnnounced() {
			s = t.Enter(PartyEntry(p), player)
			voidPromise(s)          // It came with an earlier offer.
			s.Abandoned = abandoned // Until they accept.
			s.Deadline += asking
		}
		t.Brief(s, parties.BriefOf(p, n))
		s.Listed = !s.Announced && len(s.Visits) == 0 // The match lists a newcomer itself, once they have accepted.
		s.Tentative = false
		t.SetParty(s, p)
	}
}

// Settle takes a room's answer to an offer. It returns those of the party's players who
// have never been in the match.
func (t *Table) Settle(p *pb.Party, accepted bool) (neverIn []string) {
	t.take(partyGroup(p), fsm.Every)
	for _, s := range t.inst.Seats {
		switch {
		case !parties.Same(s, p):
		case accepted:
			s.Abandoned = false
			t.announce(s, t.tx.SendUnhurried) // Their room shows the seat, and their ticket will take this along.
		case Offered(s):
			s.Promised = 0 // The room has passed it to nobody.
			t.free(s)
		default:
			t.SetParty(s, nil)
		}
	}
	neverIn = slices.DeleteFunc(slices.Clone(p.PlayerIds), func(id string) bool { return !t.Of(id).GetTurnedAway() })
	if accepted {
		t.dropped = append(t.dropped, neverIn...) // Their seats ended while the room was asked.
	}
	return neverIn
}
