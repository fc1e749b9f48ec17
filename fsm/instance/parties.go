package instance

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// partyOf returns the newest party of a room, or nil.
func (i *instance) partyOf(roomID string) *pb.Party {
	seats.Parties.FetchGroup(i.tx, i.Instance, parties.Group(roomID), fsm.Every)
	for _, p := range slices.Backward(seats.Parties.InOrder(i.Instance)) {
		if p.RoomId == roomID {
			return p
		}
	}
	return nil
}

func (i *instance) partyVerdict(m *pb.Verdict) {
	seats.Parties.Fetch(i.tx, i.Instance, parties.Name(m))
	at := slices.IndexFunc(i.Allocation.FromQueue.Parties, func(p *pb.Party) bool { return parties.Same(p, m) })
	if at < 0 {
		return // Its seats timed out first.
	}
	p := i.Allocation.FromQueue.Parties[at]
	neverIn := i.seats.Settle(p, m.Accepted)
	if m.Accepted {
		i.Play.Confirmed = true
		return
	}
	p.PlayerIds = neverIn
	i.tx.Send(key.Match(m.MatchId), &pb.PartyLeft{Party: p, Declined: true})
	i.Allocation.FromQueue.Parties = slices.Delete(i.Allocation.FromQueue.Parties, at, at+1)
}

func (i *instance) fill(m *pb.Fill) error {
	ours, p := i.playing() && i.Allocation.MatchId == m.MatchId, m.Party
	if ours {
		i.Play.Filled = max(i.Play.Filled, m.Number) // A queue that has just moved can overtake its own.
	}
	if !ours || !i.takesNewcomers() {
		parties.Tell(i.tx, p, &pb.MatchNews{Kind: pb.MatchNews_KIND_RETURNED, Reason: reasons.InstanceFull})
		return nil
	}
	if err := i.seats.Vet(seats.PartyEntry(p)); err != nil {
		news := &pb.MatchNews{Kind: pb.MatchNews_KIND_RETURNED, Reason: reasons.InstanceFull}
		if refuse.Reason(err.Reason) == refuse.Banned { // Their next ticket must not be sent here.
			news.MatchId, news.Reason = m.MatchId, reasons.SeatReleased
		}
		parties.Tell(i.tx, p, news)
		return nil
	}
	asking := i.acceptTimeout()
	i.seats.Offer(p, asking)
	joined := &pb.PartyJoined{Party: proto.CloneOf(p), AcceptTimeout: asking}
	if asking == 0 && i.mustAdmit() == nil {
		joined.Promises = i.seats.Promise(p)
	}
	i.tx.Send(key.Match(m.MatchId), joined)
	p.Passed = nil // Its seats have it now.
	seats.Parties.Add(i.Instance, p)
	return nil
}

func (i *instance) acceptTimeout() int64 {
	if i.skipsAcceptInFormat1() {
		return 0
	}
	return settings.Find(settings.Of(i.tx).Modes, i.Allocation.Mode).GetAcceptTimeout()
}

// dismissParties lets go of the rooms whose players have all gone, which in a
// persistent world would otherwise be in_game for ever.
func (i *instance) dismissParties() {
	if !i.Running() {
		return // They are all about to hear of the end.
	}
	for _, p := range i.seats.RemoveDeserted() {
		i.tx.Send(key.Match(i.Allocation.MatchId), &pb.PartyLeft{Party: p})
	}
	if seats.Parties.Len(i.Instance) == 0 && !i.Play.Confirmed {
		i.cancel()
	}
}

// publishVacancies waits for the first party to accept its seats. A server that is
// stopping must say so even then, or the queue would keep players waiting for it.
func (i *instance) publishVacancies() {
	if !i.Allocation.FromQueue.Backfill || !i.Play.Confirmed && i.Running() {
		return
	}
	v := &pb.Vacancies{MatchId: i.Allocation.MatchId, InstanceId: i.Id, Region: i.Region, Free: make([]int32, i.Shape.Teams), Filled: i.Play.Filled}
	if left := i.Shape.Capacity - i.seats.AgainstCapacity(); i.takesNewcomers() {
		for team := range i.Shape.Teams {
			v.Free[team] = min(i.seats.PlacesIn(team), max(left, 0))
			left -= v.Free[team]
		}
	}
	newOccupants := i.Allocation.FromQueue.ListsOccupants && i.seats.TeamsChanged() && hasPlaces(v)
	if told := i.Play.Told; told == nil || newOccupants || told.Filled != v.Filled || told.Region != v.Region || !slices.Equal(told.Free, v.Free) {
		i.Play.Told, v = v, i.withOccupants(v)
		queue := key.Queue(i.Allocation.Mode, i.Allocation.FromQueue.Partition)
		if hasPlaces(told) && hasPlaces(v) { // The queue counts off those whom it sends, and can go on.
			i.tx.SendUnhurried(queue, v)
		} else {
			i.tx.Send(queue, v)
		}
	}
}

// withOccupants says who has a seat, if the queue needs that to choose who may join them.
func (i *instance) withOccupants(v *pb.Vacancies) *pb.Vacancies {
	if !i.Allocation.FromQueue.ListsOccupants || !hasPlaces(v) {
		return v
	}
	v = proto.CloneOf(v)
	for s := range i.seats.AllLive() {
		if !s.Spectator {
			v.Occupants = append(v.Occupants, &pb.Occupant{PlayerId: s.PlayerId, Team: s.Team})
		}
	}
	return v
}

func hasPlaces(v *pb.Vacancies) bool {
	return slices.ContainsFunc(v.GetFree(), func(free int32) bool { return free > 0 })
}
