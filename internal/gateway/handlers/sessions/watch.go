package sessions

import (
	"cmp"
	"context"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/frame"
	"github.com/lobbynode/lobbynode/internal/gateway/limit"
	"github.com/lobbynode/lobbynode/internal/gateway/push"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// keepAliveAfter is well under the 60 s for which balancers commonly let a stream be idle.
// HTTP/2 pings would not do: a balancer answers them itself, and AWS's does not count them.
const keepAliveAfter = 15 * time.Second

// A Rechecker refuses a credential that has stopped being good.
type Rechecker interface {
	Recheck(credential string) error
}

// A Watcher serves a player's pushes as a stream, for clients that have no socket.
type Watcher struct {
	Feeds *push.Feeds
	// Census counts each stream as a socket.
	Census *limit.Census
	Keys   Rechecker
	// CheckEvery is how often a quiet stream checks its credential and its shard.
	CheckEvery time.Duration
}

// WatchSession sends what a socket would push, but renews no lease. Its keep-alive is the
// session over again, which a reader needs no code for, since updates are states.
func (h *Watcher) WatchSession(ctx context.Context, c *rpc.Call, _ *lobbyv1.WatchSessionRequest, send func(*push.Update) error) error {
	place, err := h.Census.Enter(ctx, c.From)
	if err != nil {
		return err
	}
	defer place.Leave()
	if err := place.Identify(c.Caller, 0); err != nil {
		return err
	}
	woken := make(chan struct{}, 1)
	f := h.Feeds.New(c, push.Form{Encoding: frame.EncodingOf(c.JSON)}, func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	})
	defer f.Close()
	opening, cancel := context.WithTimeout(ctx, rpc.DefaultTimeout)
	defer cancel()
	if err := f.Open(opening); err != nil {
		return err
	}
	idle := time.NewTimer(keepAliveAfter)
	defer idle.Stop()
	var session *push.Update // always the first
	deliver := func(u *push.Update) error {
		if u.GetSession() != nil {
			session = u
		}
		if err := send(u); err != nil {
			return refusal.New(fault.Canceled, "the stream broke: %v", err)
		}
		idle.Reset(keepAliveAfter)
		return nil
	}
	for checks := time.Tick(h.CheckEvery); ctx.Err() == nil; {
		if err := cmp.Or(h.Keys.Recheck(c.Credential), f.CheckUp()); err != nil {
			return err
		}
		if err := f.CatchUp(ctx, stream(deliver)); err != nil {
			return err
		}
		select {
		case <-woken:
		case <-checks:
		case <-idle.C:
			if session == nil {
				continue // The first waits for the player's instance, and sets the timer again.
			}
			if err := deliver(session); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// A stream sends each update at once.
type stream func(*push.Update) error

func (s stream) Add(u *push.Update) error { return s(u) }
func (stream) Flush() error               { return nil }
