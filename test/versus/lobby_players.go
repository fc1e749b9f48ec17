package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/rig"
)

// playersGame keeps the default lease, since renewing it is much of what a socket costs.
const playersGame = `
[lobby]
wait_timeout = "0s"
`

const matchesCap, matchesPool = 2048, 64

// matchesGame has a pool that is refilled at once, so a match pays for starting a server.
const matchesGame = playersGame + `
[fleet.simulated]
command       = ["/simulated"]
max_instances = %d
warm_pool     = %d
warm_cooldown = "0s"

[mode.duel]
fleets    = ["simulated"]
team_size = 1

[mode.fours]
fleets    = ["simulated"]
team_size = 2
`

// oneAddress lets all the players come from the driver's.
var oneAddress = rig.Spec{Flags: []string{"--max-sockets-per-address", "50000"}}

func openPlayersLobby(nodes int) opener {
	return func(ctx context.Context, s *settings, dir string) (venue, error) {
		l, err := s.openLobby(ctx, rig.Config{Dir: dir, Nodes: slices.Repeat([]rig.Spec{oneAddress}, nodes), Game: playersGame}, overHTTP)
		if err != nil {
			return nil, err
		}
		if s.wanted[matching] {
			if err := l.hostMatches(ctx); err != nil {
				return nil, errors.Join(err, l.close())
			}
		}
		return lobbyVenue{l}, nil
	}
}

// hostMatches adds simulated hosts, and returns once they have a warm pool.
func (l *lobby) hostMatches(ctx context.Context) error {
	if _, err := l.simulateHosts(ctx, matchesCap/hostCapacity); err != nil {
		return err
	}
	return l.warmUp(ctx, fmt.Sprintf(matchesGame, matchesCap, matchesPool), matchesPool)
}

type lobbyVenue struct{ *lobby }

func (v lobbyVenue) login(ctx context.Context, n int) (player, error) {
	return seatPlayer(ctx, v.via(n), playerID(n))
}

// A lobbyPlayer uses the Go client, as a game would.
type lobbyPlayer struct {
	*client.Socket
	room string
}

// seatPlayer has a backend log a player in, who then opens their socket.
func seatPlayer(ctx context.Context, backend *client.Client, id string) (*lobbyPlayer, error) {
	session, err := backend.Login(ctx, &lobbyv1.LoginRequest{PlayerId: id})
	if err != nil {
		return nil, err
	}
	socket, err := session.Connect(ctx)
	return &lobbyPlayer{Socket: socket}, err
}

func (p *lobbyPlayer) online(context.Context) error { return nil }

func (p *lobbyPlayer) host(ctx context.Context) (_ string, err error) {
	p.room, err = create(ctx, p.Client)
	return p.room, err
}

func (p *lobbyPlayer) join(ctx context.Context, room string) error {
	p.room = room
	return join(ctx, p.Client, room)
}

func (p *lobbyPlayer) leave(ctx context.Context) error { return leave(ctx, p.Client, p.room) }

func (p *lobbyPlayer) sees(ctx context.Context, members int) error {
	_, err := p.Wait(ctx, func(s client.State) bool { return len(s.Room.GetMembers()) == members })
	return err
}

func (p *lobbyPlayer) say(ctx context.Context, text string) error {
	_, err := p.Rooms().SendRoomMessage(ctx, &lobbyv1.SendRoomMessageRequest{RoomId: p.room, Text: text})
	return err
}

func (p *lobbyPlayer) hears(ctx context.Context, text string) error {
	for message, err := range p.Messages(ctx) {
		switch {
		case err != nil:
			return fmt.Errorf("%w, in the state %+v", err, p.State())
		case message.Text != text:
			return fmt.Errorf("they heard %s", message.Text)
		}
		return nil
	}
	return errors.New("the messages have ended")
}

func (p *lobbyPlayer) queue(ctx context.Context) (string, error) {
	if err := p.quickPlay(ctx, "fours"); err != nil {
		return "", err
	}
	ticket, err := p.ticket(ctx)
	return ticket.GetMatchId(), err
}

func (p *lobbyPlayer) quickPlay(ctx context.Context, mode string) error {
	_, err := p.Rooms().QuickPlay(ctx, &lobbyv1.QuickPlayRequest{Mode: mode})
	return err
}

// ticket waits for the first that the player is pushed.
func (p *lobbyPlayer) ticket(ctx context.Context) (*lobbyv1.Ticket, error) {
	state, err := p.Wait(ctx, func(s client.State) bool { return s.Ticket != nil })
	return state.Ticket, err
}

func (p *lobbyPlayer) hangUp() { p.Close() }
