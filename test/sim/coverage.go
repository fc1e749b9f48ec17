package sim

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/fleet"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Coverage counts how often each state, transition, reason and fault was reached.
type Coverage map[string]int

func (w *world) reach(words ...string) { w.reached[strings.Join(words, " ")]++ }

// reachMove counts a change of state, from or to `none` for an absent row.
func (w *world) reachMove(kind string, from, to protoreflect.Enum) {
	name := func(e protoreflect.Enum) string {
		if e.Number() == 0 {
			return "none"
		}
		return display.Name(e)
	}
	if from.Number() != to.Number() {
		w.reach(kind, name(from)+">"+name(to))
	}
}

func (w *world) reachReason(kind, was, is string) {
	if is != was && is != "" {
		w.reach(kind, is)
	}
}

func (w *world) reachRoom(was, is *pb.Room) {
	w.reachMove("room", was.GetState(), is.State)
	if is.OtherMembers != nil {
		w.reach("room long")
	}
	w.reachReason("room closed", was.GetClosedReason(), is.ClosedReason)
	w.reachReason("room back", was.GetLastReason(), is.LastReason)
}

func (w *world) reachInstance(was, is *pb.Instance) {
	w.reachMove("instance", was.GetState(), is.GetState())
	w.reachReason("instance closed", was.GetClosedReason(), is.GetClosedReason())
	if was.GetOnLoan() && is.GetAllocation().GetProgress().GetBorrows() {
		w.reach("instance borrowed")
	}
	if is.GetOtherSeats() != nil {
		w.reach("instance long")
	}
	if is.GetAllocation().GetFromQueue().GetOtherParties() != nil {
		w.reach("instance long_parties")
	}
	for _, s := range is.GetSeats() {
		old := seatOf(was, s.PlayerId)
		w.reachMove("seat", old.GetState(), s.State)
		w.reachReason("kick", old.GetKickReason(), s.KickReason)
	}
}

func (w *world) reachMatch(was, is *pb.Match) {
	w.reachMove("match", was.GetPhase(), is.GetPhase())
	if is.GetOtherPlayers() != nil {
		w.reach("match long")
	}
	if is.GetOtherParties() != nil {
		w.reach("match long_parties")
	}
	if is.GetRevision() <= was.GetRevision() {
		return
	}
	w.reach("outcome", is.Outcome)
	w.reachReason("cause", "", is.Cause)
	if is.Revision == 2 {
		w.reach("outcome revised")
	}
	for _, p := range is.Players {
		w.reach("participant", p.Status)
	}
}

func (w *world) reachFleet(f *pb.Fleet) {
	if f != nil {
		w.reach("fleet", fleet.View("", f).Status)
		w.reachReason("waiting", "", f.WaitingReason)
	}
}
