package main

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// A venue is a running lobby of any side, to which each player has a socket of their own.
type venue interface {
	servers
	// login returns the nth player, who may have logged in before.
	login(ctx context.Context, n int) (player, error)
}

// A player makes one call at a time.
type player interface {
	// online returns once a player who is in no party has a socket.
	online(ctx context.Context) error
	host(ctx context.Context) (party string, err error)
	join(ctx context.Context, party string) error
	leave(ctx context.Context) error
	// sees returns once the player has been told that their party is of this size.
	sees(ctx context.Context, members int) error
	say(ctx context.Context, text string) error
	// hears returns once this is the last that the player has heard.
	hears(ctx context.Context, text string) error
	// queue returns the match of four that the player has been given.
	queue(ctx context.Context) (match string, err error)
	hangUp()
}

// A listener is a player whose chat is apart from their party, and need not be stored.
type listener interface {
	listen(ctx context.Context, stored bool) error
}

// A crowd is the players that some work has logged in.
type crowd struct {
	venue
	players []player
}

// gather logs in so many players, numbered from first. The caller must disperse them.
func gather(ctx context.Context, v venue, first, n int) (*crowd, error) {
	c := &crowd{v, make([]player, n)}
	return c, each(ctx, n, func(ctx context.Context, i int) error {
		p, err := v.login(ctx, first+i)
		if err == nil {
			c.players[i] = p
		}
		return err
	})
}

func (c *crowd) disperse() {
	for _, p := range c.players {
		if p != nil {
			p.hangUp()
		}
	}
}

// each keeps few enough sockets opening at once for any side's backlog.
func each(parent context.Context, n int, do func(ctx context.Context, i int) error) error {
	all, ctx := errgroup.WithContext(parent)
	all.SetLimit(callers)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		all.Go(func() error { return do(ctx, i) })
	}
	return cmp.Or(all.Wait(), parent.Err())
}

// A squad is a full party. Its first member hosts it, and never leaves.
type squad struct {
	id      string
	members []player
	// turns counts what has been done, so that the members take turns.
	turns int
	// out is the member who has left, if any.
	out player
}

func (c *crowd) formSquads(ctx context.Context) ([]*squad, error) {
	squads := make([]*squad, len(c.players)/partySize)
	return squads, each(ctx, len(squads), func(ctx context.Context, i int) (err error) {
		q := &squad{members: c.players[i*partySize:][:partySize]}
		squads[i] = q
		if q.id, err = q.members[0].host(ctx); err != nil {
			return err
		}
		for _, guest := range q.members[1:] {
			if err := guest.join(ctx, q.id); err != nil {
				return err
			}
		}
		return q.agree(ctx)
	})
}

// agree waits until all who are in the party know its size.
func (q *squad) agree(ctx context.Context) error {
	size := partySize
	if q.out != nil {
		size--
	}
	for _, member := range q.members {
		if member == q.out {
			continue
		}
		if err := member.sees(ctx, size); err != nil {
			return fmt.Errorf("a member of %s does not see %d in it: %w", q.id, size, err)
		}
	}
	return nil
}

// change has a guest leave, or come back, and waits until the whole party knows.
func (q *squad) change(ctx context.Context) (joined bool, err error) {
	if joined = q.out != nil; joined {
		err, q.out = q.out.join(ctx, q.id), nil
	} else {
		q.turns++
		q.out = q.members[1+q.turns%(partySize-1)]
		err = q.out.leave(ctx)
	}
	if err != nil {
		return joined, err
	}
	return joined, q.agree(ctx)
}

// chat has a member speak, and waits until all four have heard.
func (q *squad) chat(ctx context.Context) error {
	q.turns++
	// Nakama takes only JSON objects.
	text := fmt.Sprintf(`{"text":"Ready when you are, for round %d"}`, q.turns)
	if err := q.members[q.turns%partySize].say(ctx, text); err != nil {
		return err
	}
	for _, member := range q.members {
		if err := member.hears(ctx, text); err != nil {
			return fmt.Errorf("a member of %s has not heard %s: %w", q.id, text, err)
		}
	}
	return nil
}
