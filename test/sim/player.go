package sim

import (
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

const (
	roomWaiting  = lobbyv1.RoomState_ROOM_STATE_WAITING
	roomStarting = lobbyv1.RoomState_ROOM_STATE_STARTING
	roomMatching = lobbyv1.RoomState_ROOM_STATE_MATCHING
	roomInGame   = lobbyv1.RoomState_ROOM_STATE_IN_GAME
	roomSettling = lobbyv1.RoomState_ROOM_STATE_SETTLING
	roomClosed   = lobbyv1.RoomState_ROOM_STATE_CLOSED
)

// A player is a game client. It sees the current state, as a socket would push
// it, but does not wait for one call before it makes the next.
type player struct {
	*world
	id string
	// epochs has each of its sessions, the newest last. Old ones get used too.
	epochs      []uint64
	silentUntil time.Duration
	waitingFor  int
	lastCall    *call
}

func (w *world) startPlayer() {
	p := &player{world: w, id: w.newID("player")}
	w.players = append(w.players, p)
	w.history.sessions[p.id] = &session{}
	p.login()
	w.whileBusy(w.mix.playerEvery, p.act)
	w.whileBusy(1200*ms, func() {
		if p.now >= p.silentUntil && len(p.epochs) > 0 {
			p.heartbeat(key.Player(p.id), p.epoch(), func(bool) {})
		}
	})
}

func (p *player) epoch() uint64 {
	if p.chance(p.mix.folly / 2) {
		return recent(p.world, p.epochs)
	}
	return p.epochs[len(p.epochs)-1]
}

func (p *player) act() {
	me := p.state.players[p.id]
	room := p.state.room(me.GetRoomId())
	switch {
	case p.now < p.silentUntil || p.waitingFor > 0 && p.chance(0.8):
	case len(p.epochs) == 0 || me.GetEpoch() != p.epochs[len(p.epochs)-1]:
		p.login()
	case p.chance(0.02):
		p.silentUntil = p.now + p.between(time.Second, 8*time.Second)
	case p.chance(p.mix.folly):
		p.blunder(room)
	case len(me.Seats) > 0:
		p.play(me.Seats[len(me.Seats)-1])
	case len(me.Invitations) > 0 && p.chance(p.often(audience, 0.3)):
		p.answerInvitation(pick(p.world, me.Invitations...))
	case len(room.GetMembers()) > 0 && p.mix.theme == audience && p.chance(0.4):
		p.arrangeLobby(room)
	case room != nil:
		p.inRoom(room)
	case p.hasLobbies() && p.chance(p.often(audience, 0.3)) && p.watchMatch():
	case p.chance(p.mix.queueing) && p.joinParty():
	case p.chance(p.mix.queueing / 2):
		p.quickPlay()
	case p.chance(0.4):
		p.create()
	case p.chance(0.15):
		p.quickJoin()
	default:
		p.join()
	}
}

func (p *player) login() {
	version := ""
	if p.chance(0.1) {
		version = "2"
	}
	login := &pb.Login{Version: version, Attributes: []*pb.Attribute{
		{Name: "rating", Value: &pb.Attribute_Number{Number: float64(p.rng.IntN(300))}},
		{Name: "veteran", Value: &pb.Attribute_Flag{Flag: p.chance(0.2)}},
	}}
	p.waitingFor++
	p.call(key.Player(p.id), login, &pb.Call{}, func(a *pb.Answer) {
		p.waitingFor--
		if s := body[pb.Session](a); s != nil {
			p.epochs = append(p.epochs, s.Epoch)
		}
	})
}

func (p *player) ask(request fsm.Message, then func(*pb.Answer)) {
	p.waitingFor++
	p.lastCall = p.call(key.Player(p.id), request, &pb.Call{Caller: p.id, Epoch: p.epoch()}, func(a *pb.Answer) {
		if p.waitingFor--; then != nil {
			then(a)
		}
	})
}

func (p *player) play(instance string) {
	switch state := seatOf(p.state.instances[instance], p.id).GetState(); {
	case state == seatHeld && p.chance(0.5):
		p.forSeat(pick(p.world, pb.ForSeat_ACTION_CONSUME, pb.ForSeat_ACTION_CONSUME, pb.ForSeat_ACTION_CLEAR))
	case state == seatReserved && p.chance(0.6), p.chance(0.05): // A second connection takes the seat over.
		p.forSeat(pb.ForSeat_ACTION_TICKET)
	case p.chance(0.06):
		p.login()
	case p.chance(p.mix.queueing / 10):
		p.forSeat(pb.ForSeat_ACTION_LEAVE)
		p.quickPlay()
	}
}

func (p *player) forSeat(action pb.ForSeat_Action) { p.ask(&pb.ForSeat{Action: action}, p.useTicket) }

// blunder makes a call with no regard for whether it makes sense.
func (p *player) blunder(room *pb.Room) {
	id := room.GetId()
	if id == "" || p.chance(0.2) {
		id = recent(p.world, p.state.roomIDs)
	}
	switch n := p.rng.IntN(18); {
	case p.mix.flood && id != "":
		p.mix.flood = false
		for range 2 * fsm.MaxInbox {
			p.askRoom(&lobbyv1.TouchRoomRequest{RoomId: id})
		}
	case n == 0:
		p.login()
		p.login()
	case n == 1:
		p.ask(&lobbyv1.LogoutRequest{}, nil)
	case n == 2:
		p.create()
		p.join()
	case n == 3:
		p.join()
		p.join()
	case n == 4:
		p.forSeat(pb.ForSeat_ACTION_LEAVE)
	case n == 5:
		p.forSeat(pb.ForSeat_Action(1 + p.rng.IntN(4)))
	case n == 6 && p.lastCall != nil && p.lastCall.answer != nil:
		p.reuseID(p.lastCall, &pb.CreateRoom{Name: p.newID("room")})
	case n == 7 && p.mix.queueing > 0:
		p.quickPlay()
	case id != "":
		request := pick(p.world, p.roomRequests(id)...)
		if start, ok := request.(*lobbyv1.StartRoomRequest); ok {
			start.Mode, start.Matchmake = pick(p.world, "", "duel", "party", "absent"), p.chance(p.mix.queueing)
		}
		p.askRoom(request)
	}
}

// useTicket connects to the game server, if the answer is a ticket. Some arrive
// after their seat has gone.
func (w *world) useTicket(a *pb.Answer) { w.connect(body[pb.Grant](a)) }

func (w *world) connect(g *pb.Grant) {
	if g.GetGeneration() != 0 && w.mix.theme != deserted {
		w.after(w.between(0, pick(w, 100*ms, 100*ms, 500*ms, 5000*ms)), func() {
			if !w.calm {
				w.processes[g.InstanceId].admit(g)
			}
		})
	}
}
