package match

import (
	"slices"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A party that the queue sends to a running match has seats on offer. If the mode has
// an accept step, its room is asked first, exactly as for a new match.

func partyJoined(tx *fsm.Tx, m *pb.Match, j *pb.PartyJoined) error {
	p := j.Party
	if partyList.Add(m, p); j.AcceptTimeout == 0 {
		admitParty(tx, m, p, j.Promises...)
		return nil
	}
	p.AcceptBy = tx.In(j.AcceptTimeout)
	parties.Tell(tx, p, &pb.MatchNews{Kind: pb.MatchNews_KIND_OFFERED, MatchId: m.Id, Duration: j.AcceptTimeout})
	return nil
}

func admitParty(tx *fsm.Tx, m *pb.Match, p *pb.Party, promises ...*pb.Promise) {
	p.AcceptBy = 0
	listParty(tx, m, p)
	parties.Tell(tx, p, &pb.MatchNews{Kind: pb.MatchNews_KIND_READY, MatchId: m.Id, InstanceId: m.InstanceId, Promises: promises})
}

func partyLeft(tx *fsm.Tx, m *pb.Match, l *pb.PartyLeft) error {
	fetchParties(tx, m, l.Party.RoomId)
	theirs := func(p *pb.Party) bool { return parties.Same(p, l.Party) }
	endOffers(tx, m, reasons.InstanceFull, theirs)
	m.Parties = slices.DeleteFunc(m.Parties, theirs)
	if l.Declined {
		unlist(tx, m, l.Party.PlayerIds)
	} else {
		tell(tx, m, l.Party, pb.MatchNews_KIND_LEFT, reasons.LeftMatch)
	}
	return nil
}

// endOffers gives the seats of some parties in hand that have yet to accept back to the
// instance, and the parties back to their rooms.
func endOffers(tx *fsm.Tx, m *pb.Match, reason string, which func(*pb.Party) bool) {
	m.Parties = slices.DeleteFunc(m.Parties, func(p *pb.Party) bool {
		if p.AcceptBy == 0 || !which(p) {
			return false
		}
		tx.Send(key.Instance(m.InstanceId), &pb.Verdict{MatchId: m.Id, RoomId: p.RoomId, Attempt: p.Attempt})
		tell(tx, m, p, pb.MatchNews_KIND_RETURNED, reason)
		return true
	})
}

func withdrawOffer(tx *fsm.Tx, m *pb.Match, roomID string) {
	fetchParties(tx, m, roomID)
	endOffers(tx, m, reasons.Canceled, func(p *pb.Party) bool { return p.RoomId == roomID })
}

func withdrawAllOffers(tx *fsm.Tx, m *pb.Match) {
	partyList.All(tx, m)
	endOffers(tx, m, reasons.MatchEnded, func(*pb.Party) bool { return true })
}
