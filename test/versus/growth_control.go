package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/lobbynode/lobbynode/test/rig"
)

const (
	// controlShare is the most of the last release's entries that a journey may take.
	controlShare = 0.25
	// leastJourneys keeps the entries at either end of a run from mattering.
	leastJourneys = 30
	// controlRetention is short, since the stored answer of an apply keeps a shard's clock running.
	controlRetention = 5 * time.Second
)

// journeyEntries is what whole journeys put in the control shard's log, for each match.
type journeyEntries struct {
	Pool        int     `json:"warm_pool"`
	Rate        float64 `json:"matches_per_s"`
	Entries     float64 `json:"control_entries"`
	LastRelease float64 `json:"control_entries_in_last_release"`
}

// countJourneys tries a pool that is too small to lend its instances, and one that is not.
func (g *growth) countJourneys(ctx context.Context) error {
	g.found.Control = nil
	counts := []journeyEntries{{Pool: 2, Rate: 1}, {Pool: 4 * defaultShards, Rate: journeyRate}}
	for i := range counts {
		c := &counts[i]
		var errOurs, errLast error
		c.Entries, errOurs = g.controlEntries(ctx, g.lobbynode, c.Pool, c.Rate)
		c.LastRelease, errLast = g.controlEntries(ctx, g.release, c.Pool, c.Rate)
		if err := errors.Join(errOurs, errLast); err != nil {
			return err
		}
		log.Printf("  a pool of %d: %.2f entries a match, and %.2f in the last release", c.Pool, c.Entries, c.LastRelease)
	}
	g.found.Control = counts
	return nil
}

func (g *growth) controlEntries(ctx context.Context, program string, pool int, rate float64) (perMatch float64, err error) {
	chosen := g.common
	chosen.lobbynode = program
	brief := func(game string) string {
		return strings.Replace(game, "[lobby]", fmt.Sprintf("[lobby]\nrequest_retention = %q", controlRetention), 1)
	}
	count := func(l *lobby) error {
		if _, err := l.AddAgent(ctx, rig.Spec{Ports: 256}); err != nil {
			return err
		}
		j := &journeys{lobby: l}
		if err := l.warmUp(ctx, brief(fmt.Sprintf(journeyGame, pool)), pool); err != nil {
			return err
		}
		if _, err := j.play(ctx, "warming up", rate, controlRetention); err != nil {
			return err
		}
		_, before, errBefore := l.entries(ctx)
		parties := j.parties
		_, errPlay := j.play(ctx, "matches", rate, max(3*g.duration, time.Duration(leastJourneys/rate)*time.Second))
		_, after, errAfter := l.entries(ctx)
		perMatch = (after - before) / float64((j.parties-parties)/2)
		return errors.Join(errBefore, errPlay, errAfter)
	}
	err = g.inDir(ctx, func(dir string) error {
		l, err := chosen.openLobby(ctx, rig.Config{Dir: dir, Nodes: make([]rig.Spec, members), Game: brief(playersGame)}, overHTTP)
		if err != nil {
			return err
		}
		return errors.Join(steadily(ctx, l, func() error { return count(l) }), l.close())
	})
	return perMatch, err
}

func (f findings) controlSection() section {
	s := section{mark: "control"}
	if len(f.Control) == 0 {
		return s
	}
	s.row("Warm pool", "Matches/s", "The control shard's entries a match", "In the last release", "Share", "Bound")
	for _, c := range f.Control {
		share := c.Entries / c.LastRelease
		s.row(count(c.Pool), number(c.Rate), hundredths(c.Entries), hundredths(c.LastRelease), percent(share),
			verdict("≤ "+percent(controlShare), share <= controlShare))
	}
	return s
}
