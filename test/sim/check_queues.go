package sim

import (
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// An attempt is one time that a room was in a queue.
type attempt struct {
	room   string
	number uint64
}

func attemptOf(a parties.Attempt) attempt { return attempt{a.GetRoomId(), a.GetAttempt()} }

// A search is a room's whole wait, over any number of attempts.
type search struct {
	// since is what its first ticket in this partition said.
	queue fsm.Key
	since fsm.Time
}

func (g *shard) noteSearch(was, is *pb.Room) {
	if is.Search == nil {
		return
	}
	s := g.history.searches[attempt{was.GetId(), was.GetAttempt()}]
	// One that began in this very instant may have been canceled and begun again.
	if was.GetSearch().GetBegan() != is.Search.Began || is.Search.Began == g.clock && was.Attempt != is.Attempt {
		s = &search{}
	}
	g.history.searches[attempt{is.Id, is.Attempt}] = s
	if is.Search.AcceptBy != 0 {
		g.reach("queue accepting")
	}
}

func (g *shard) checkPlaceKept(queue fsm.Key, t *pb.Ticket) {
	switch s := g.history.searches[attemptOf(t)]; {
	case s == nil: // It came and went within one entry.
	case s.queue != queue:
		s.queue, s.since = queue, t.GetSince()
	case s.since != t.GetSince():
		g.fail(checkQueues, "room %s lost its place in the queue", t.RoomId)
	default:
		g.reach("queue place_kept")
	}
}

// checkParties sees each ticket into one match at most, whole, and on a team with room for it.
func (g *shard) checkParties(was, is *pb.Match) {
	sizes := map[int32]int32{}
	for _, p := range is.Parties {
		if other := g.history.matchOf[attemptOf(p)]; other != "" && other != is.Id {
			g.fail(checkQueues, "a ticket of room %s is in both %s and %s", p.RoomId, other, is.Id)
		} else if other == "" && was.GetPhase() == live {
			g.reach("queue filled")
		}
		g.history.matchOf[attemptOf(p)] = is.Id
		sizes[p.Team] += int32(len(p.PlayerIds))
		if b := is.Gathering; b != nil && (p.Team >= b.Teams || sizes[p.Team] > b.Capacity/b.Teams) {
			g.fail(checkCaps, "team %d of %s has %d players", p.Team, is.Id, sizes[p.Team])
		}
		if len(p.PlayerIds) > 1 {
			g.reach("queue party")
		}
	}
}

// checkQueuesAgree runs with no messages in flight.
func (w *world) checkQueuesAgree() {
	for k, t := range w.state.tickets {
		r := w.state.room(t.RoomId)
		whole := slices.EqualFunc(r.GetMembers(), t.PlayerIds, func(m *pb.Member, id string) bool { return m.PlayerId == id })
		if r.GetSearch() == nil || r.Attempt != t.Attempt || r.MatchId != "" || k.Owner() != key.Queue(r.Mode, r.Search.Partition) || !whole {
			w.fail(checkQueues, "queue %s has a ticket that is not room %s as it stands", k.ID(), t.RoomId)
		}
		w.checkAway(t)
	}
	for _, r := range w.state.rooms {
		w.checkSearchAgrees(r)
	}
	if control := w.shards[fsm.Control].machine(); control.Format() > 1 {
		listed := decode[pb.HostRegions](control.Get(key.HostRegions).Data).Regions
		w.require(slices.Equal(listed, w.openRegions()), checkQueues, "the regions are listed as %q, and the open hosts are in %q", listed, w.openRegions())
	}
	open := 0
	for _, m := range w.state.matches {
		if m.Backfill {
			open++
		}
		for _, p := range m.Parties {
			if r := w.state.room(p.RoomId); m.Phase == pending && (r.GetAttempt() != p.Attempt || r.MatchId != m.Id) {
				w.fail(checkQueues, "%s counts on room %s, which has given up", m.Id, p.RoomId)
			}
		}
	}
	w.require(open == len(w.state.backfills), checkQueues, "%d matches are open, and there are %d backfill requests", open, len(w.state.backfills))
	for _, o := range w.state.backfills {
		w.checkBackfillAgrees(o)
	}
}

func (w *world) checkSearchAgrees(r *pb.Room) {
	m := w.state.matches[r.MatchId]
	switch ours := (&pb.Party{RoomId: r.Id, Attempt: r.Attempt}); {
	case r.State == roomMatching && r.MatchId == "":
		w.require(w.state.tickets[key.Tickets.Key(key.Queue(r.Mode, r.Search.GetPartition()), r.Id)] != nil, checkQueues, "room %s is searching with no ticket", r.Id)
	case r.Attempt == 0:
	case !slices.ContainsFunc(m.GetParties(), func(p *pb.Party) bool { return parties.Same(p, ours) }):
		w.fail(checkQueues, "room %s waits for news of %s, which does not know of it", r.Id, r.MatchId)
	case r.Search.GetAcceptBy() != 0 && m.Phase == live:
		w.reach("queue backfill_asks")
		w.require(slices.ContainsFunc(m.Parties, func(p *pb.Party) bool { return parties.Same(p, ours) && p.AcceptBy != 0 }),
			checkQueues, "%s has let in room %s before it accepted", m.Id, r.Id)
	case r.Search.GetAcceptBy() != 0 && m.Gathering == nil:
		w.fail(checkQueues, "%s went ahead before room %s accepted it", m.Id, r.Id)
	case r.State == roomInGame && !slices.ContainsFunc(w.state.instances[r.InstanceId].Seats, func(s *pb.Seat) bool { return parties.Same(s, ours) }):
		w.fail(checkQueues, "room %s is in %s with no seat", r.Id, m.Id)
	}
}

// checkBackfillAgrees recounts the places on offer.
func (w *world) checkBackfillAgrees(o *pb.BackfillRequest) {
	m := w.state.matches[o.MatchId]
	w.require(m.GetBackfill() && o.Pending == (m.Phase == pending), checkQueues, "the backfill request of %s is out of step with it", o.MatchId)
	if o.Pending {
		return
	}
	i, offered := w.state.instances[m.InstanceId], int32(0)
	taken := map[int32]int32{}
	for _, s := range i.Seats {
		if s.State != seatGone && !s.Spectator {
			taken[s.Team]++
		}
	}
	var could int32
	for team, free := range o.Free {
		places := max(0, i.Shape.Capacity/i.Shape.Teams-taken[int32(team)])
		w.require(free <= places, checkQueues, "%s offers %d places in team %d, which has %d", m.Id, free, team, places)
		offered, could = offered+free, could+places
	}
	if could = min(could, i.Shape.Capacity-liveSeats(i)+inOwnSeats(i)); i.State != allocated || i.Draining || i.PausedSince != 0 || w.takesNobody(i) {
		could = 0
	}
	w.require(offered == could, checkQueues, "%s offers %d places, and has %d", m.Id, offered, could)
	if offered > 0 {
		w.checkOccupants(o, i)
	}
}

// beingAsked reports whether a seat is on offer to a room that has yet to accept it.
func (w *world) beingAsked(s *pb.Seat) bool {
	r := w.state.room(s.RoomId)
	return r.GetSearch().GetAcceptBy() != 0 && r.Attempt == s.Attempt
}
