package queue

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// smoothing is how many matched tickets it takes to move the typical wait most
// of the way to a new level.
const smoothing = 8

func lineUp(tx *fsm.Tx, q *pb.Queue, m *pb.Lineups) {
	matched := &pb.Matched{}
	if mode, err := settings.Enter(tx, key.ModeOf(tx.Key()), settings.EntryQueue); err == nil && !mode.ExternalMatcher {
		for _, l := range m.Lineups {
			take(tx, q, mode, l, matched)
		}
	}
	tx.Reply(matched)
}

// take moves a lineup's tickets to their match and returns its ID, or "" if the lineup no longer holds.
func take(tx *fsm.Tx, q *pb.Queue, mode *pb.ModeSettings, l *pb.Lineup, matched *pb.Matched) (matchID string) {
	tickets, matchID := place(tx, q, mode, l)
	for _, t := range tickets {
		remove(tx, q, t)
		matched.Waits = append(matched.Waits, noteWait(q, t, tx.Now()-t.GetSince()))
	}
	return matchID
}

func noteWait(q *pb.Queue, t *pb.Ticket, wait int64) int64 {
	q.TypicalWait, q.Matched = average(q.TypicalWait, wait), q.Matched+1
	for _, p := range t.Profiles {
		if p.GameRole != "" {
			r := role(q, p.GameRole)
			r.TypicalWait = average(r.TypicalWait, wait)
		}
	}
	return wait
}

func average(typical *int64, wait int64) *int64 {
	if typical == nil {
		return &wait
	}
	*typical += (wait - *typical) / smoothing
	return typical
}

// place sends a lineup's parties on their way, and returns their tickets. It
// returns none if the lineup no longer holds.
func place(tx *fsm.Tx, q *pb.Queue, mode *pb.ModeSettings, l *pb.Lineup) (_ []*pb.Ticket, matchID string) {
	tickets := ticketsOf(tx, l)
	if len(tickets) == 0 {
		return nil, ""
	}
	req := key.BackfillRequests.Get(tx, l.MatchId)
	if l.MatchId == "" {
		req = parties.EmptyMatch(mode, l, tickets, tx.Now())
	} else if req == nil || req.Pending || l.LastSent != nil && *l.LastSent != req.LastSent {
		return nil, ""
	}
	sent := make([]*pb.Party, len(tickets))
	for i, t := range tickets {
		if sent[i] = party(t, l.Picks[i].Team); !alike(t, req) || !seat(req, sent[i]) || !occupy(mode, req, t, sent[i], l.Picks[i].Roles) {
			return nil, ""
		}
	}
	if l.MatchId == "" {
		gather(tx, q, mode, req, sent, regionsFor(tx, mode, tickets, l.Region), l.Metadata)
	} else {
		fill(tx, q, req, sent)
	}
	return tickets, req.MatchId
}

// ticketsOf returns nil unless each pick is a different ticket that still waits, with nobody away.
func ticketsOf(tx *fsm.Tx, l *pb.Lineup) (tickets []*pb.Ticket) {
	picked := map[string]bool{}
	for _, p := range l.Picks {
		t := find(tx, p)
		if t == nil || t.Away || picked[p.RoomId] {
			return nil
		}
		picked[p.RoomId], tickets = true, append(tickets, t)
	}
	return tickets
}

func alike(t *pb.Ticket, req *pb.BackfillRequest) bool {
	return t.Version == req.Version && pb.SamePairs(t.Traits, req.Traits)
}

// seat takes a party's places out of a backfill request, if its team has them.
func seat(req *pb.BackfillRequest, p *pb.Party) bool {
	if p.Team < 0 || int(p.Team) >= len(req.Free) {
		return false
	}
	req.Free[p.Team] -= int32(len(p.PlayerIds))
	return req.Free[p.Team] >= 0
}

// occupy gives a party's players their roles, and lists them among a match's occupants.
func occupy(mode *pb.ModeSettings, req *pb.BackfillRequest, t *pb.Ticket, p *pb.Party, roles []string) bool {
	if !settings.Selective(mode) {
		return len(roles) == 0
	}
	for _, id := range p.PlayerIds[len(p.Profiles):] { // It queued before its mode had such rules.
		t.Profiles = append(t.Profiles, &pb.Profile{PlayerId: id})
	}
	if p.Profiles = t.Profiles; !cast(mode, p, roles, req.Occupants) {
		return false
	}
	for _, profile := range p.Profiles {
		req.Occupants = append(req.Occupants, &pb.Occupant{PlayerId: profile.PlayerId, Team: p.Team, Profile: profile, RoomId: p.RoomId})
	}
	return true
}

// newMatchID puts a match in the shard of its newest party, whose whole wait is the commits that
// follow. A server on loan is found there too. The queue's own shard would get all of a mode's matches.
func newMatchID(tx *fsm.Tx, sent []*pb.Party) string {
	if placesAnywhereInFormat1(tx) {
		return "m-" + tx.NewID()
	}
	newest := sent[0]
	for _, p := range sent {
		if p.Since > newest.Since {
			newest = p
		}
	}
	return tx.NewIDIn(tx.Layout().ShardOf(key.Room(newest.RoomId)), key.MatchTag, "m-")
}

func gather(tx *fsm.Tx, q *pb.Queue, mode *pb.ModeSettings, req *pb.BackfillRequest, sent []*pb.Party, choices []*pb.RegionChoice, metadata []*pb.Pair) {
	req.MatchId = newMatchID(tx, sent)
	a := &pb.Allocation{
		MatchId: req.MatchId, Mode: mode.Name, Capacity: settings.Seats(mode), Teams: mode.Teams, Bots: new(mode.Bots),
		Version: req.Version, Region: req.Region, Regions: choices, Metadata: pb.MergePairs(metadata, req.Traits),
		FromQueue: &pb.FromQueue{Parties: sent, Backfill: mode.Backfill || mode.JoinInProgress, Common: req.Common},
	}
	a.FromQueue.ListsOccupants = a.FromQueue.Backfill && settings.Selective(mode)
	if mode.FillWithBots {
		*a.Bots += freePlaces(req)
	}
	if a.FromQueue.Backfill {
		a.FromQueue.Partition = parties.Partition(req.Version, req.Traits)
		store(tx, q, req)
	}
	tx.Send(key.Match(a.MatchId), &pb.Gather{Allocation: a, AcceptTimeout: mode.AcceptTimeout})
	if mode.AcceptTimeout == 0 && !parties.AskedInFormat1(tx) {
		for _, p := range sent { // From here, so that it is ahead of any cancel that finds the ticket gone.
			parties.Tell(tx, p, &pb.MatchNews{Kind: pb.MatchNews_KIND_OFFERED, MatchId: a.MatchId})
		}
	}
}
