package main

import (
	"context"
	"fmt"
	"sync"
	"testing/fstest"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/matchfiles"
	"github.com/lobbynode/lobbynode/test/populate"
)

// simulatedPlay is about as long as the example game lasts.
const simulatedPlay = time.Second

// newSimulatedJourneys has hosts that run no processes, which leaves the machine to the nodes.
// They tell the cluster what an agent would: each arrival, the result, and the server's log.
func newSimulatedJourneys(ctx context.Context, l *lobby) (*journeys, error) {
	hosts, err := l.simulateHosts(ctx, 2)
	if err != nil {
		return nil, err
	}
	games := &simulatedGames{lobby: l, hosts: hosts, byMatch: map[string]*simulatedGame{}}
	return &journeys{lobby: l, game: games.play}, l.warmUp(ctx, fmt.Sprintf(journeyGame, journeyPool), journeyPool)
}

type simulatedGames struct {
	*lobby
	hosts *populate.Hosts

	mu      sync.Mutex
	byMatch map[string]*simulatedGame
}

type simulatedGame struct {
	players int
	winner  string
	over    chan struct{}
}

// play has the last player to arrive win.
func (s *simulatedGames) play(ctx context.Context, ticket *lobbyv1.Ticket) (winner string, err error) {
	server, err := s.hosts.Server(ticket.InstanceId)
	if err != nil {
		return "", err
	}
	player, err := populate.Admit(ticket)
	if err != nil {
		return "", err
	}
	if err := server.Connect(ctx, player); err != nil {
		return "", err
	}
	game, last := s.arrive(ticket.MatchId, player.PlayerID)
	if last {
		defer close(game.over)
		return game.winner, s.finish(ctx, server, ticket, game.winner)
	}
	select {
	case <-game.over:
		return game.winner, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (s *simulatedGames) arrive(match, player string) (game *simulatedGame, last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if game = s.byMatch[match]; game == nil {
		game = &simulatedGame{over: make(chan struct{})}
		s.byMatch[match] = game
	}
	game.players, game.winner = game.players+1, player
	return game, game.players == 2*partySize
}

func (s *simulatedGames) finish(ctx context.Context, server *populate.Server, ticket *lobbyv1.Ticket, winner string) error {
	pause(ctx, simulatedPlay)
	if err := server.Settle(ctx, fmt.Sprintf(`{"winner":%q}`, winner)); err != nil {
		return err
	}
	instance := &lobbyv1.Instance{Id: ticket.InstanceId, MatchId: ticket.MatchId, HostId: server.HostID()}
	return s.hosts.AttachFiles(ctx, instance, fstest.MapFS{matchfiles.Log: {Data: []byte(ticket.MatchId + " was won by " + winner)}})
}
