package room

import (
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

// maxBarred bounds the matches that one search remembers being refused by.
const maxBarred = 64

// search begins a wait in the queue. Its deadline outlasts any number of attempts.
func search(tx *fsm.Tx, r *pb.Room) {
	for _, m := range Members.All(tx, r) {
		m.Acked = true
	}
	r.Search = &pb.Search{Began: tx.Now()}
	enter(tx, r, matching)
	enqueue(tx, r, nil)
}

// enqueue begins an attempt. With `since`, it keeps the place of an earlier one.
func enqueue(tx *fsm.Tx, r *pb.Room, since *int64) {
	if sendTicket(tx, r, since) {
		changed(tx, r)
	}
}

// sendTicket is all that a move to another partition needs, which is no activity of the room's.
func sendTicket(tx *fsm.Tx, r *pb.Room, since *int64) (sent bool) {
	for _, m := range Members.All(tx, r) {
		m.Accepted = false
	}
	r.Attempt, r.MatchId, r.Search.AcceptBy, r.Search.BindingUntil = tx.Next(), "", 0, 0
	t, whyNot := ticket(tx, r)
	if t == nil {
		backToWaiting(tx, r, whyNot)
		return false
	}
	t.Since, t.BarredFrom = since, r.Search.BarredFrom
	if partition := parties.Partition(t.Version, t.Traits); partition != r.Search.Partition && !queuesWholeInFormat1(tx) {
		r.Search.Partition, t.Since, t.Waited = partition, nil, tx.Now()-r.Search.Began // That one has another clock.
	}
	tx.Send(queueOf(r), t)
	return true
}

func queueOf(r *pb.Room) fsm.Key { return key.Queue(r.Mode, r.Search.GetPartition()) }

// ticket sums the room up for the queue, or returns why it cannot be queued.
func ticket(tx *fsm.Tx, r *pb.Room) (t *pb.Ticket, whyNot string) {
	mode, err := parties.Queueable(tx, r.Mode, r.ClientVersion, Members.Len(r))
	if err != nil {
		return nil, err.Reason
	}
	members := Members.All(tx, r)
	passed, fits := parties.PassedOfAll(mode, members, r.Metadata)
	if !fits {
		return nil, reasons.PassTooLarge
	}
	if t, whyNot = parties.TicketOf(mode, members); t != nil {
		t.RoomId, t.Attempt, t.Version, t.Away, t.Passed = r.Id, r.Attempt, r.ClientVersion, anyAway(members), passed
	}
	return t, whyNot
}

// queued takes what the queue says that the room can expect.
func queued(tx *fsm.Tx, r *pb.Room, m *pb.MatchNews) {
	if r.Search.Roles, r.Search.NoMatcher = m.Roles, m.NoMatcher; !m.NoEstimate {
		r.Search.Estimate = &m.Duration
	}
	changed(tx, r)
}

func offered(tx *fsm.Tx, r *pb.Room, m *pb.MatchNews) {
	r.MatchId, r.Search.AcceptBy = m.MatchId, tx.In(m.Duration)
	if r.Search.BindingUntil = r.Search.AcceptBy; r.Search.AcceptBy == 0 && parties.AskedInFormat1(tx) {
		tx.Send(key.Match(r.MatchId), &pb.Consent{RoomId: r.Id})
	}
	changed(tx, r)
}

func accept(tx *fsm.Tx, r *pb.Room, m *lobbyv1.AcceptMatchRequest) error {
	switch {
	case r.MatchId != m.MatchId || r.Attempt == 0:
		return refuse.WrongState.Because("match_not_offered", m.MatchId, r.Id)
	case r.Search.GetAcceptBy() == 0:
		return nil // A repeated accept is the same accept.
	}
	Members.Get(tx, r, caller(tx)).Accepted = true
	if everyoneHas(r, sumAccepted) {
		r.Search.AcceptBy = 0
		tx.Send(key.Match(r.MatchId), &pb.Consent{RoomId: r.Id})
	}
	changed(tx, r)
	return nil
}

// returned puts the room back in its place, unless it is why the match failed.
func returned(tx *fsm.Tx, r *pb.Room, m *pb.MatchNews) {
	if m.MatchId == "" && m.Reason == "" { // Its queue has moved.
		sendTicket(tx, r, &m.Since)
		return
	}
	if m.Reason == reasons.AcceptTimeout && r.Search.AcceptBy != 0 {
		blameLaggards(tx, r)
		backToWaiting(tx, r, reasons.AcceptTimeout)
		return
	}
	if barred := r.Search.BarredFrom; m.Reason == reasons.SeatReleased {
		r.Search.BarredFrom = slices.Concat(barred[max(0, len(barred)+1-maxBarred):], []string{m.MatchId})
	}
	enqueue(tx, r, &m.Since)
}

// requeue makes the room's ticket anew, once each of its players has sent their attributes.
func requeue(tx *fsm.Tx, r *pb.Room, m *pb.Requeue) error {
	switch p := m.Party; {
	case r.Id != p.RoomId || r.Attempt != p.Attempt || r.Search == nil:
	case len(p.PlayerIds) > 0:
		tx.Send(key.Player(p.PlayerIds[0]), m)
	default:
		sendTicket(tx, r, &p.Since)
	}
	return nil
}

// playAgain queues the room of a player's last QuickPlay once more.
func playAgain(tx *fsm.Tx, r *pb.Room, m *pb.PlayAgain) error {
	me, wish := Members.Get(tx, r, caller(tx)), m.Create
	switch {
	case r.Id != m.RoomId || me == nil:
		tx.Pass(key.Player(caller(tx)), wish) // Behind the news that they have left.
		return nil
	case !r.Quick || Members.Len(r) > 1:
		return refuse.AlreadyInRoom.Because("in_other_party", r.Id)
	case r.Search != nil && r.Mode == wish.Mode:
		// A repeated QuickPlay is the same one.
	case r.State == starting || r.State == matching:
		return errNotWaiting(r)
	case r.InstanceId != "" && r.MatchId != m.LeftMatch:
		// The news is on its way either that they have a seat, or that they gave it up.
		m.LeftMatch = r.MatchId
		tx.Pass(key.Instance(r.InstanceId), &pb.CheckSeat{Next: fsm.NewEnvelope(tx.Key(), m, nil)})
		return nil
	default:
		leaveMatch(tx, r)
		r.Mode, r.ClientVersion = wish.Mode, wish.ClientVersion
		me.Metadata, me.Latencies, me.Attributes = wish.Member.GetMetadata(), wish.Member.GetLatencies(), wish.Member.GetAttributes()
		me.Roles, me.Preferences = wish.Member.GetRoles(), wish.Member.GetPreferences()
		search(tx, r)
	}
	reply(tx, r)
	return nil
}

func setAttributes(tx *fsm.Tx, r *pb.Room, m *pb.MemberAttributes) error {
	if me := Members.Get(tx, r, m.PlayerId); r.Id == m.RoomId && me != nil {
		me.Attributes = m.Attributes
	}
	return nil
}
