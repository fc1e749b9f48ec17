package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/examples/examplegame"
	"github.com/lobbynode/lobbynode/test/rig"
)

const (
	// journeyRate is matches a second: about what 50,000 players start, at ten minutes each.
	journeyRate = 10
	journeyPool = 24
)

const journeyGame = playersGame + `
[fleet.example]
command       = ["$LOBBYNODE", "example-server"]
max_instances = 256
warm_pool     = %d
warm_cooldown = "0s"

[mode.squads]
fleets    = ["example"]
team_size = 4
`

// journeyOn measures three nodes of the program that is chosen.
func journeyOn(name string, program func(*settings) string) *trial {
	return &trial{name, func(ctx context.Context, s *settings, dir string) (figures, error) {
		chosen := s.common
		chosen.lobbynode = program(s)
		l, err := chosen.openLobby(ctx, rig.Config{Dir: dir, Nodes: make([]rig.Spec, members), Game: playersGame}, overHTTP)
		if err != nil {
			return nil, err
		}
		var got figure
		err = steadily(ctx, l, func() error {
			j, err := newJourneys(ctx, l)
			if err != nil {
				return err
			}
			if _, err := j.play(ctx, "warming up", journeyRate, s.warmUp); err != nil {
				return err
			}
			got, err = j.play(ctx, "matches", journeyRate, 2*s.duration)
			return err
		})
		return figures{usual: got}, errors.Join(verify(ctx, err, l.agreed), l.close())
	}}
}

// journeys take players from their login to a stored result, two parties to a match.
type journeys struct {
	*lobby
	// game plays one player's part in a match.
	game    func(context.Context, *lobbyv1.Ticket) (winner string, err error)
	parties int // so far
}

// newJourneys adds a real agent, since a simulated one speaks only this release's protocol.
func newJourneys(ctx context.Context, l *lobby) (*journeys, error) {
	if _, err := l.AddAgent(ctx, rig.Spec{Ports: 256}); err != nil {
		return nil, err
	}
	return &journeys{lobby: l, game: playExample}, l.warmUp(ctx, fmt.Sprintf(journeyGame, journeyPool), journeyPool)
}

func playExample(ctx context.Context, ticket *lobbyv1.Ticket) (winner string, err error) {
	game, err := examplegame.Dial(ctx, hostPort(ticket.Address, int(ticket.Port)), ticket.Token)
	if err != nil {
		return "", err
	}
	defer game.Close()
	outcome, err := game.Play(ctx)
	return outcome.Winner, err
}

// play begins so many matches a second, for a time.
func (j *journeys) play(ctx context.Context, label string, rate float64, d time.Duration) (figure, error) {
	ctx, cancel := context.WithTimeout(ctx, d+patience)
	defer cancel()
	s, first := schedule{label: label, n: max(1, int(rate*d.Seconds())), interval: time.Duration(float64(time.Second) / rate)}, j.parties
	j.parties += 2 * s.n
	return s.run(ctx, j.lobby, func(ctx context.Context, i int) error {
		both, ctx := errgroup.WithContext(ctx)
		for side := range 2 {
			both.Go(func() error { return j.travel(ctx, first+2*i+side) })
		}
		return both.Wait()
	})
}

// travel is the journey of the nth party.
func (j *journeys) travel(ctx context.Context, n int) error {
	var party []*lobbyPlayer
	for seat := range partySize {
		p, err := seatPlayer(ctx, j.via(n+seat), fmt.Sprint("traveller-", n*partySize+seat))
		if err != nil {
			return err
		}
		defer p.hangUp()
		party = append(party, p)
	}
	if err := queueTogether(ctx, party); err != nil {
		return fmt.Errorf("queueing: %w", err)
	}
	var match, winner string
	all, playing := errgroup.WithContext(ctx)
	for i, p := range party {
		all.Go(func() error {
			m, w, err := j.playMatch(playing, p)
			if i == 0 {
				match, winner = m, w
			}
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return fmt.Errorf("playing: %w", err)
	}
	got, err := j.via(n).Matches().GetMatch(ctx, &lobbyv1.GetMatchRequest{MatchId: match})
	if err != nil {
		return err
	}
	if m := got.Match; m.Outcome != "settled" || m.Result.GetFields()["winner"].GetStringValue() != winner || len(m.Players) != 2*partySize {
		return fmt.Errorf("%s won, and the stored match is %v", winner, m)
	}
	for _, p := range party {
		// The socket closes with the session, perhaps before the answer.
		if _, err := p.Sessions().Logout(ctx, &lobbyv1.LogoutRequest{}); err != nil && !errors.Is(err, client.ErrSessionExpired) {
			return err
		}
	}
	return nil
}

func queueTogether(ctx context.Context, party []*lobbyPlayer) error {
	room, err := party[0].host(ctx)
	for _, guest := range party[1:] {
		if err == nil {
			err = guest.join(ctx, room)
		}
	}
	if err == nil {
		_, err = party[0].Rooms().StartRoom(ctx, &lobbyv1.StartRoomRequest{RoomId: room, Mode: "squads", Matchmake: true})
	}
	for _, p := range party {
		if err == nil {
			_, err = p.Rooms().AckStart(ctx, &lobbyv1.AckStartRequest{RoomId: room})
		}
	}
	return err
}

// playMatch takes a player to their server, and returns once they have seen the result stored.
func (j *journeys) playMatch(ctx context.Context, p *lobbyPlayer) (match, winner string, err error) {
	ticket, err := p.ticket(ctx)
	if err != nil {
		return "", "", err
	}
	if winner, err = j.game(ctx, ticket); err == nil {
		_, err = p.Wait(ctx, func(s client.State) bool { return s.Session.GetRoomId() == "" })
	}
	return ticket.MatchId, winner, err
}
