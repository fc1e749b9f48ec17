package room

import (
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/regions"
	"github.com/lobbynode/lobbynode/fsm/seating"
)

func allocationFor(tx *fsm.Tx, r *pb.Room) *pb.Allocation {
	a := &pb.Allocation{MatchId: r.MatchId, Mode: r.Mode, Version: r.ClientVersion, Metadata: r.Metadata, RoomIds: []string{r.Id}}
	mode := modeOf(tx, r)
	for _, m := range Members.All(tx, r) {
		a.Players = append(a.Players, &pb.Entrant{PlayerId: m.PlayerId, Team: m.Team, Spectator: m.Spectator, Passed: parties.PassedOf(mode, m, nil)})
	}
	return a
}

// askForServer begins a new attempt. Its match ID tells its news from that of
// earlier attempts.
func askForServer(tx *fsm.Tx, r *pb.Room) {
	if _, fits := parties.PassedOfAll(modeOf(tx, r), Members.All(tx, r), nil); !fits {
		backToWaiting(tx, r, reasons.PassTooLarge)
		return
	}
	r.MatchId = tx.NewIDIn(tx.Shard(), key.MatchTag, "m-")
	enter(tx, r, matching)
	a := allocationFor(tx, r)
	if a.Region = r.Region; a.Region == "" {
		a.Regions = regionsFor(tx, r)
	}
	tx.Send(key.Match(r.MatchId), a)
}

// regionsFor ranks the regions that a room's members have measured.
func regionsFor(tx *fsm.Tx, r *pb.Room) []*pb.RegionChoice {
	var members []regions.Party
	for _, m := range Members.All(tx, r) {
		if len(m.Latencies) > 0 {
			members = append(members, regions.Party{Latencies: m.Latencies})
		}
	}
	return regions.Rank(modeOf(tx, r), members)
}

// leaveMatch gives up an attempt. A match that has begun plays on without the room.
func leaveMatch(tx *fsm.Tx, r *pb.Room) {
	switch {
	case r.State != matching:
	case r.MatchId == "":
		tx.Send(queueOf(r), &pb.Dequeue{RoomId: r.Id, Attempt: r.Attempt})
	default:
		tx.Send(key.Match(r.MatchId), &pb.Withdraw{MatchId: r.MatchId, RoomId: r.Id})
		r.MatchId = ""
	}
	r.InstanceId, r.Attempt, r.Search = "", 0, nil
}

// verdict names the room only in a match from the queue, which can have several.
func verdict(m *pb.MatchNews, accepted bool) *pb.Verdict {
	v := &pb.Verdict{MatchId: m.MatchId, Accepted: accepted}
	if m.Attempt != 0 {
		v.RoomId, v.Attempt = m.RoomId, m.Attempt
	}
	return v
}

func matchNews(tx *fsm.Tx, r *pb.Room, m *pb.MatchNews) error {
	// A ticket is known by its attempt, and a match of the room's own by its ID.
	ours := r.Id == m.RoomId && r.Attempt == m.Attempt && (m.Attempt != 0 || r.MatchId == m.MatchId)
	wanted, playing := ours && r.State == matching, ours && r.InstanceId != ""
	switch {
	case m.Kind == pb.MatchNews_KIND_QUEUED && wanted:
		queued(tx, r, m)
	case m.Kind == pb.MatchNews_KIND_OFFERED && ours && r.MatchId == m.MatchId:
		// The queue and the match both tell it.
	case m.Kind == pb.MatchNews_KIND_OFFERED && wanted:
		offered(tx, r, m)
	case m.Kind == pb.MatchNews_KIND_OFFERED:
		tx.Send(key.Match(m.MatchId), &pb.Withdraw{MatchId: m.MatchId, RoomId: m.RoomId})
	case m.Kind == pb.MatchNews_KIND_RETURNED && wanted:
		returned(tx, r, m)
	case m.Kind == pb.MatchNews_KIND_READY && wanted:
		takeSeats(tx, r, m)
	case m.Kind == pb.MatchNews_KIND_READY:
		tx.Send(key.Instance(m.InstanceId), verdict(m, false))
	case m.Kind == pb.MatchNews_KIND_FAILED && wanted, m.Kind == pb.MatchNews_KIND_BROKEN && playing, m.Kind == pb.MatchNews_KIND_LEFT && playing:
		backToWaiting(tx, r, m.Reason)
	case m.Kind == pb.MatchNews_KIND_ENDING && playing:
		enter(tx, r, settling)
	case m.Kind == pb.MatchNews_KIND_FINISHED && playing && r.Rematch:
		backToWaiting(tx, r, reasons.Settled)
	case m.Kind == pb.MatchNews_KIND_FINISHED && playing:
		closeRoom(tx, r, reasons.Settled)
	}
	return nil
}

// takeSeats puts the room in its match. Players who are promised their tickets wait for no verdict.
func takeSeats(tx *fsm.Tx, r *pb.Room, m *pb.MatchNews) {
	if to, v := key.Instance(m.InstanceId), verdict(m, true); len(m.Promises) > 0 {
		tx.SendUnhurried(to, v)
	} else {
		tx.Send(to, v)
	}
	for _, p := range m.Promises {
		p.RoomId, p.Version = r.Id, r.ClientVersion
		tx.Send(key.Player(p.PlayerId), p)
	}
	r.MatchId, r.InstanceId = m.MatchId, m.InstanceId
	beginGame(tx, r)
}

// forSeat passes a member's call to the room's instance, behind the verdict that
// gave them their seat.
func forSeat(tx *fsm.Tx, r *pb.Room, m *pb.ForSeat) error {
	if r.Id != m.RoomId || r.InstanceId == "" || Members.Get(tx, r, m.PlayerId) == nil {
		return seating.Missing(m)
	}
	if m.Spectator = Members.Get(tx, r, m.PlayerId).Spectator; m.Spectator || modeOf(tx, r).GetJoinInProgress() {
		m.AdmitTo, m.Passed = r.MatchId, latePassed(tx, r, m.PlayerId)
	}
	tx.Pass(key.Instance(r.InstanceId), m)
	return nil
}

// latePassed returns what a member would bring to the match that their room is in.
func latePassed(tx *fsm.Tx, r *pb.Room, player string) *pb.Passed {
	var ofRoom []*pb.Pair
	if r.Attempt != 0 { // Or else it is the match's own metadata.
		ofRoom = r.Metadata
	}
	return parties.PassedOf(modeOf(tx, r), Members.Get(tx, r, player), ofRoom)
}
