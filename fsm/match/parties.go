package match

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// A match from the queue is all of its parties or none, until a server has
// acknowledged it. After that, parties come and go one at a time.

// partyList is a match's parties. It counts those that have consented.
var partyList = &fsm.List[pb.Match, pb.Party, *pb.Party]{
	Table: 'q',
	Items: func(m *pb.Match) *[]*pb.Party { return &m.Parties },
	Rest:  func(m *pb.Match) **pb.Rest { return &m.OtherParties },
	Name:  func(p *pb.Party) string { return parties.Name(p) },
	Order: func(p *pb.Party) *uint64 { return &p.Order },
	Group: func(p *pb.Party) string { return parties.Group(p.RoomId) },
	Due:   (*pb.Party).GetAcceptBy,
	Tally: func(p *pb.Party, add func(string, int)) {
		if p.Consented {
			add(consented, 1)
		}
	},
}

const consented = "consented"

// fetchParties takes a room's parties in hand.
func fetchParties(tx *fsm.Tx, m *pb.Match, roomID string) {
	partyList.FetchGroup(tx, m, parties.Group(roomID), fsm.Every)
}

// gather asks the rooms if the mode has an accept step. Otherwise their tickets were their consent.
func gather(tx *fsm.Tx, m *pb.Match, g *pb.Gather) error {
	a, taken := g.Allocation, m.Id != ""
	if taken { // A backend chose this ID, and keeps its match.
		m = &pb.Match{}
	}
	*m = fresh(a)
	m.Mode, m.Gathering, m.Backfill, m.Partition = a.Mode, a, a.FromQueue.Backfill, a.FromQueue.Partition
	m.Parties, a.FromQueue.Parties = a.FromQueue.Parties, nil
	if taken {
		dissolve(tx, m, "")
		return nil
	}
	if g.AcceptTimeout == 0 && !parties.AskedInFormat1(tx) {
		for _, p := range m.Parties {
			parties.Remind(tx, p, m.Id)
		}
		askForServer(tx, m)
		return nil
	}
	m.Deadline = tx.In(cmp.Or(g.AcceptTimeout, settings.Lobby(tx).StartAckTimeout))
	for _, p := range m.Parties {
		parties.Tell(tx, p, &pb.MatchNews{Kind: pb.MatchNews_KIND_OFFERED, MatchId: m.Id, Duration: g.AcceptTimeout})
	}
	return nil
}

func askForServer(tx *fsm.Tx, m *pb.Match) {
	a := m.Gathering
	a.FromQueue.Parties, m.Gathering, m.Deadline = partyList.All(tx, m), nil, 0
	passOn(tx, m, a)
}

// partyOf finds a room's party among those that the match has yet to let in.
func partyOf(tx *fsm.Tx, m *pb.Match, roomID string) int {
	fetchParties(tx, m, roomID)
	return slices.IndexFunc(m.Parties, func(p *pb.Party) bool { return p.RoomId == roomID && (m.Phase != live || p.AcceptBy != 0) })
}

func consent(tx *fsm.Tx, m *pb.Match, c *pb.Consent) error {
	i := partyOf(tx, m, c.RoomId)
	if i >= 0 && m.Parties[i].AcceptBy != 0 {
		admitParty(tx, m, m.Parties[i])
	}
	if m.Gathering == nil || i < 0 {
		return nil
	}
	m.Parties[i].Consented = true
	if partyList.Sum(m, consented) == partyList.Len(m) {
		askForServer(tx, m)
	}
	return nil
}

// cancel returns the call to its room, behind the news if the match has begun.
func cancel(tx *fsm.Tx, m *pb.Match, c *pb.Cancel) error {
	if m.Phase == pending {
		dropParty(tx, m, c.RoomId)
	}
	withdrawOffer(tx, m, c.RoomId)
	tx.Pass(key.Room(c.RoomId), c)
	return nil
}

func dropParty(tx *fsm.Tx, m *pb.Match, roomID string) {
	if i := partyOf(tx, m, roomID); i >= 0 {
		m.Parties = slices.Delete(m.Parties, i, i+1)
		dissolve(tx, m, reasons.Canceled)
	}
}

// dissolve frees the parties at once, without waiting for an allocation to come back.
func dissolve(tx *fsm.Tx, m *pb.Match, reason string) {
	returnParties(tx, m, reason)
	closeBackfill(tx, m)
	if m.Gathering != nil {
		m.Reset()
	} else {
		withdraw(tx, m)
	}
}

func returnParties(tx *fsm.Tx, m *pb.Match, reason string) {
	for _, p := range partyList.All(tx, m) {
		tell(tx, m, p, pb.MatchNews_KIND_RETURNED, reason)
	}
	partyList.Clear(m)
}

func closeBackfill(tx *fsm.Tx, m *pb.Match) {
	if m.Backfill {
		tx.Send(key.Queue(m.Mode, m.Partition), &pb.CloseBackfill{MatchId: m.Id})
		m.Backfill, m.Partition = false, 0
	}
}

func tell(tx *fsm.Tx, m *pb.Match, p *pb.Party, kind pb.MatchNews_Kind, reason string) {
	parties.Tell(tx, p, &pb.MatchNews{Kind: kind, MatchId: m.Id, InstanceId: m.InstanceId, Reason: reason})
}
