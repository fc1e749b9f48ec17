package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"time"
)

const (
	loggingIn way = "logging in"
	inParties way = "in parties"
	matching  way = "matching"
	chatting  way = "chatting"
	unstored  way = "chatting with nothing stored"

	// arrivals is how many players queue in a second.
	arrivals = 500
	// overdue is when a message that a player waits for is taken to be lost.
	overdue = 20 * time.Second
)

type (
	opener func(ctx context.Context, s *settings, dir string) (venue, error)
	play   func(context.Context, *settings, venue) (figures, error)
)

// An act is work that gives one figure. Each has players of its own, so several can share a venue.
type act struct {
	way way
	do  func(context.Context, *settings, venue) (figure, error)
}

// playersApart is more than any act logs in.
const playersApart = 1_000_000

// onVenue does some work on a new venue.
func onVenue(name string, open opener, work play) *trial {
	return &trial{name, func(ctx context.Context, s *settings, dir string) (got figures, err error) {
		ctx, cancel := context.WithTimeout(ctx, 2*patience+20*s.duration)
		defer cancel()
		v, err := open(ctx, s, dir)
		if err != nil {
			return nil, err
		}
		err = steadily(ctx, v, func() (err error) {
			got, err = work(ctx, s, v)
			return err
		})
		return got, errors.Join(err, v.close())
	}}
}

// inTurn does those acts that are wanted.
func inTurn(acts ...act) play {
	return func(ctx context.Context, s *settings, v venue) (got figures, err error) {
		got = figures{}
		for _, a := range acts {
			if !s.wanted[a.way] {
				continue
			}
			if got[a.way], err = a.do(ctx, s, v); err != nil {
				return nil, fmt.Errorf("%s: %w", a.way, err)
			}
		}
		return got, nil
	}
}

func changeParties(ctx context.Context, v venue, first int, l load) (figure, error) {
	c, err := gather(ctx, v, first, l.callers*partySize)
	defer c.disperse()
	if err != nil {
		return figure{}, err
	}
	squads, err := c.formSquads(ctx)
	if err != nil {
		return figure{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, l.warmUp+l.duration+overdue)
	defer cancel()
	return l.run(ctx, v, func(ctx context.Context, caller int) (int, bool, error) {
		joined, err := squads[caller].change(ctx)
		return 1, joined, err
	})
}

func partyChanges(ctx context.Context, s *settings, v venue) (figure, error) {
	return changeParties(ctx, v, 0, load{label: "parties", callers: callers, warmUp: s.warmUp, duration: s.duration})
}

func loneJoins(ctx context.Context, s *settings, v venue) (figure, error) {
	got, err := changeParties(ctx, v, playersApart, load{label: "party", callers: 1, warmUp: s.warmUp / 2, duration: s.duration / 2})
	got.Value = got.P50
	return got, err
}

// logins are those of returning players, so that Nakama creates no account.
func logins(ctx context.Context, s *settings, v venue) (figure, error) {
	const first, perCaller = 2 * playersApart, 4
	turns := make([]int, callers)
	visit := func(ctx context.Context, caller int) (int, bool, error) {
		turns[caller]++
		p, err := v.login(ctx, first+caller*perCaller+turns[caller]%perCaller)
		if err != nil {
			return 0, false, err
		}
		defer p.hangUp()
		return 1, true, p.online(ctx)
	}
	for range perCaller {
		if err := prime(ctx, callers, visit); err != nil {
			return figure{}, err
		}
	}
	return load{label: "logins", callers: callers, warmUp: s.warmUp, duration: s.duration}.run(ctx, v, visit)
}

// matches has players queue on a schedule, and gives the servers' milliseconds for each.
func matches(ctx context.Context, s *settings, v venue) (figure, error) {
	n := max(1, int(s.duration.Seconds()*arrivals)/partySize) * partySize
	c, err := gather(ctx, v, 3*playersApart, n)
	defer c.disperse()
	if err != nil {
		return figure{}, err
	}
	given := make([]string, n)
	got, err := schedule{label: "queueing", n: n, interval: time.Second / arrivals}.run(ctx, v, func(ctx context.Context, i int) (err error) {
		given[i], err = c.players[i].queue(ctx)
		return err
	})
	if err != nil {
		return got, err
	}
	sizes := map[string]int{}
	for _, match := range given {
		sizes[match]++
	}
	if all := slices.Compact(slices.Sorted(maps.Values(sizes))); !slices.Equal(all, []int{partySize}) {
		return got, fmt.Errorf("the matches have %v players, and all should have %d", all, partySize)
	}
	return got, nil
}

// manyPlayers has thousands sit in parties, and then talk. Chat needs as many, since
// lobbynode lets a member send only two messages a second.
func manyPlayers(ctx context.Context, s *settings, v venue) (figures, error) {
	c, err := gather(ctx, v, 0, s.sockets)
	defer c.disperse()
	if err != nil {
		return nil, err
	}
	squads, err := c.formSquads(ctx)
	if err != nil {
		return nil, err
	}
	got := figures{}
	if s.wanted[atRest] {
		pause(ctx, s.settle)
		// By default that is 15 s, the longest that any side goes between pings.
		cores, err := busyCores(ctx, v, "idle", 5*s.duration)
		if err != nil {
			return nil, err
		}
		got[atRest] = figure{Value: 100 * cores}
		log.Printf("  %s idle players: %.3f cores", count(s.sockets), cores)
	}
	if err := stillFull(ctx, squads); err != nil {
		return nil, err
	}
	for _, w := range []way{chatting, unstored} {
		if !s.wanted[w] {
			continue
		}
		if got[w], err = c.chat(ctx, s, squads, w == chatting); err != nil {
			return nil, err
		}
	}
	return got, stillFull(ctx, squads)
}

func stillFull(ctx context.Context, squads []*squad) error {
	ctx, cancel := context.WithTimeout(ctx, overdue)
	defer cancel()
	return each(ctx, len(squads), func(ctx context.Context, i int) error { return squads[i].agree(ctx) })
}

func (c *crowd) chat(ctx context.Context, s *settings, squads []*squad, stored bool) (figure, error) {
	if err := each(ctx, len(c.players), func(ctx context.Context, i int) error {
		if l, ok := c.players[i].(listener); ok {
			return l.listen(ctx, stored)
		}
		return nil
	}); err != nil {
		return figure{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.warmUp+s.duration+overdue)
	defer cancel()
	n := min(callers, len(squads))
	turns := make([]int, n)
	return load{label: "chat", callers: n, warmUp: s.warmUp, duration: s.duration}.run(ctx, c.venue, func(ctx context.Context, caller int) (int, bool, error) {
		turns[caller]++
		return 1, true, squads[turns[caller]%(len(squads)/n)*n+caller].chat(ctx)
	})
}
