package queues

import (
	"context"
	"fmt"
	"strings"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/room"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// ExplainTicket says what a room or a player is waiting for.
func (h *Handlers) ExplainTicket(ctx context.Context, _ *rpc.Call, req *lobbyv1.ExplainTicketRequest) (*lobbyv1.ExplainTicketResponse, error) {
	r, err := h.roomToExplain(ctx, req)
	if err != nil {
		return nil, err
	}
	return h.TicketOf(ctx, r)
}

// TicketOf says what a room is waiting for.
func (h *Handlers) TicketOf(ctx context.Context, r *lobbyv1.Room) (_ *lobbyv1.ExplainTicketResponse, err error) {
	if r.Queue.GetStep() == parties.StepSearching {
		if e, err := h.Matcher.Explain(ctx, r.Mode, r.Id); e != nil || err != nil {
			return e, err
		}
	}
	e := &lobbyv1.ExplainTicketResponse{RoomId: r.Id, Mode: r.Mode, Waited: r.Queue.GetWaited()}
	var match *pb.Match
	// Before matching, a room's match is the last one that it played.
	if r.State >= lobbyv1.RoomState_ROOM_STATE_MATCHING && r.MatchId != "" {
		if match, _, err = entity.Get[pb.Match](ctx, h.Cluster, key.Match(r.MatchId)); err != nil {
			return nil, err
		}
		e.MatchId = r.MatchId
	}
	if e.WaitingFor, e.Summary = explainRoom(r, match); r.Queue.GetStep() == parties.StepSearching {
		err = h.explainExternal(ctx, e)
	}
	return e, err
}

func (h *Handlers) roomToExplain(ctx context.Context, req *lobbyv1.ExplainTicketRequest) (*lobbyv1.Room, error) {
	id := req.RoomId
	if (id == "") == (req.PlayerId == "") {
		return nil, refusal.New(refuse.BadRequest, "send either roomId or playerId")
	}
	if id == "" {
		p, _, err := entity.Get[pb.Player](ctx, h.Cluster, key.Player(req.PlayerId))
		if err != nil {
			return nil, err
		}
		if id = p.RoomId; id == "" {
			return nil, refusal.New(refuse.RoomNotFound, "player %q is in no room, and so in no queue", req.PlayerId)
		}
	}
	r, row, err := h.ReadRoom(ctx, id)
	if err != nil {
		return nil, err
	}
	if r.Id != id {
		return nil, refusal.New(refuse.RoomNotFound, "there is no room with the ID %q", id)
	}
	return room.View(r, row.ReadAt), nil
}

// ReadRoom returns enough of a room for [Handlers.TicketOf]. A long list of members is in hand
// only if the room waits for some of them.
func (h *Handlers) ReadRoom(ctx context.Context, id string) (*pb.Room, fsm.Row, error) {
	r, row, err := entity.Get[pb.Room](ctx, h.Cluster, key.Room(id))
	if err == nil && room.Members.IsLong(r) && (r.State == lobbyv1.RoomState_ROOM_STATE_STARTING || r.Search.GetAcceptBy() != 0) {
		return entity.GetWhole(ctx, h.Cluster, key.Room(id), room.Members)
	}
	return r, row, err
}

// explainRoom is for a room that has no ticket in a queue.
func explainRoom(r *lobbyv1.Room, match *pb.Match) (waitingFor, summary string) {
	switch step := r.Queue.GetStep(); {
	case r.State == lobbyv1.RoomState_ROOM_STATE_WAITING && r.LastReason != "":
		return "start", fmt.Sprintf("It is in no queue. It went back to waiting (%s), and has not been started since.", r.LastReason)
	case r.State == lobbyv1.RoomState_ROOM_STATE_WAITING:
		return "start", "It is in no queue, as it has not been started."
	case r.State == lobbyv1.RoomState_ROOM_STATE_STARTING:
		return "acks", "Its start has yet to be acknowledged by " + laggards(r, (*lobbyv1.Member).GetAcked) + "."
	case r.State == lobbyv1.RoomState_ROOM_STATE_CLOSED:
		return "nothing", fmt.Sprintf("It is closed (%s).", r.ClosedReason)
	case r.State != lobbyv1.RoomState_ROOM_STATE_MATCHING:
		return "nothing", "It has its match."
	case step == parties.StepSearching:
		return "queue", "Its ticket is on its way to or from the queue."
	case step == parties.StepAccepting:
		return "accepts", "Its match has yet to be accepted by " + laggards(r, (*lobbyv1.Member).GetAccepted) + "."
	case match.GetGathering() != nil:
		return "accepts", "Its match has yet to be accepted by other rooms."
	}
	return "server", "It has a match, which waits for a server; `lobbynode fleets` says why."
}

// laggards names the first few members who have not done something.
func laggards(r *lobbyv1.Room, done func(*lobbyv1.Member) bool) string {
	const most = 5
	var names []string
	for _, m := range r.Members {
		if !done(m) {
			names = append(names, fmt.Sprintf("%q", m.PlayerId))
		}
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
