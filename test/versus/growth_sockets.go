package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/test/rig"
)

// tolerance is how far a prediction may be from what is then measured, as a share of that.
const tolerance = 0.3

// socketsCost is the CPU of three nodes whose players have a socket each. Sizing rests
// on the line through Fit. Checks are other sizes, which play no part in that line.
type socketsCost struct {
	Fit    []crowdCost `json:"fit"`
	Checks []crowdCost `json:"checks"`
}

type crowdCost struct {
	Players int     `json:"players"`
	Cores   float64 `json:"cores"`
}

func (c *socketsCost) perPlayer() float64 {
	return (c.Fit[1].Cores - c.Fit[0].Cores) / float64(c.Fit[1].Players-c.Fit[0].Players)
}

func (c *socketsCost) predict(players float64) float64 {
	return c.Fit[0].Cores + (players-float64(c.Fit[0].Players))*c.perPlayer()
}

// miss is the error of the prediction.
func (c *socketsCost) miss(measured crowdCost) float64 {
	return c.predict(float64(measured.Players))/measured.Cores - 1
}

func (g *growth) costSockets(ctx context.Context) error {
	g.found.Sockets = nil
	cost := new(socketsCost)
	config := rig.Config{Nodes: slices.Repeat([]rig.Spec{oneAddress}, members), Game: playersGame}
	if err := g.inDir(ctx, func(dir string) error {
		config.Dir = dir
		l, err := g.openLobby(ctx, config, overHTTP)
		if err != nil {
			return err
		}
		h := &holders{lobby: l}
		err = steadily(ctx, l, func() error { return g.costCrowds(ctx, h, cost) })
		return errors.Join(err, h.stop(), l.close())
	}); err != nil {
		return err
	}
	g.found.Sockets = cost
	for _, check := range cost.Checks {
		if miss := cost.miss(check); math.Abs(miss) > tolerance {
			return fmt.Errorf("the prediction for %s players is out by %+.0f%%", count(check.Players), 100*miss)
		}
	}
	return nil
}

// costCrowds has the players sit in parties, while others play as many matches as they would.
func (g *growth) costCrowds(ctx context.Context, h *holders, cost *socketsCost) error {
	j, err := newSimulatedJourneys(ctx, h.lobby)
	if err != nil {
		return err
	}
	for _, players := range slices.Sorted(slices.Values(slices.Concat(g.fit, g.check))) {
		if err := h.grow(ctx, players); err != nil {
			return err
		}
		pause(ctx, g.settle)
		began, window := time.Now(), 10*g.duration
		before, errBefore := readCPU(h)
		_, errPlay := j.play(ctx, fmt.Sprint("matches beside ", players), float64(players)/matchSize/matchSeconds, window)
		pause(ctx, time.Until(began.Add(window)))
		after, errAfter := readCPU(h)
		got := crowdCost{players, (after.nodes - before.nodes) / time.Since(began).Seconds()}
		if err := verify(ctx, cmp.Or(errBefore, errPlay, errAfter), h.present); err != nil {
			return err
		}
		log.Printf("  %s players: %.2f cores", count(players), got.Cores)
		if slices.Contains(g.fit, players) {
			cost.Fit = append(cost.Fit, got)
		} else {
			cost.Checks = append(cost.Checks, got)
		}
	}
	return nil
}

func (f findings) socketsSection() section {
	s, c := section{mark: "sockets"}, f.Sockets
	if c == nil {
		return s
	}
	s.row("Players", "Busy cores, measured", "Predicted", "Error", "Bound")
	for _, fit := range c.Fit {
		s.row(count(fit.Players), hundredths(fit.Cores), "", "", "")
	}
	for _, check := range c.Checks {
		miss := c.miss(check)
		s.row(count(check.Players), hundredths(check.Cores), hundredths(c.predict(float64(check.Players))),
			fmt.Sprintf("%+.0f%%", 100*miss), verdict("±"+percent(tolerance), math.Abs(miss) <= tolerance))
	}
	return s
}
