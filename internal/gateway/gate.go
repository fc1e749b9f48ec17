package gateway

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/limit"
	"github.com/lobbynode/lobbynode/internal/gateway/request"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/hostid"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

const (
	// maxTimeout bounds a call that came with a distant deadline.
	maxTimeout = time.Minute
	// minHostSecret keeps a host from choosing an identity that can be guessed.
	minHostSecret = 16
)

// A gate stands before every handler, however the request has travelled. A call passes
// it in two steps, so that a stranger is refused before their request is read.
type gate struct {
	keys     keyring
	players  entity.Getter
	throttle *limit.Throttle
	load     *limit.Load
	stopping context.Context
	log      *slog.Logger
	metrics  *callMetrics
}

// Admit begins a call, if the node has room for it, the credentials allow the
// route, and the caller is within their rate.
func (g *gate) Admit(ctx context.Context, r *rpc.Route, from netip.Addr, credential, hostSecret string) (*rpc.Call, error) {
	c := &rpc.Call{Route: r, From: from, Credential: credential}
	return g.admit(ctx, c, hostSecret, func() (auth.Caller, error) { return g.identify(ctx, from, credential) })
}

// Readmit is Admit for whoever made an earlier call, and whose credential is known to be good still.
func (g *gate) Readmit(ctx context.Context, r *rpc.Route, earlier *rpc.Call) (*rpc.Call, error) {
	c := &rpc.Call{Route: r, From: earlier.From, Credential: earlier.Credential}
	return g.admit(ctx, c, "", func() (auth.Caller, error) { return earlier.Caller, nil })
}

func (g *gate) admit(ctx context.Context, c *rpc.Call, hostSecret string, identify func() (auth.Caller, error)) (*rpc.Call, error) {
	// Fresh work is most of an overload, and is refused before it has cost anything.
	r := c.Route
	if r.Urgency() == rpc.Fresh {
		if err := g.load.Check(r); err != nil {
			return nil, g.Fail(ctx, r, err)
		}
	}
	err := authorize(c, hostSecret, identify)
	if err == nil {
		err = g.throttle.Charge(c)
	}
	if err != nil {
		audit(ctx, g.log, c, nil, err)
		return nil, g.Fail(ctx, r, err)
	}
	return c, nil
}

// authorize finds out who is calling, and checks that they may.
func authorize(c *rpc.Call, hostSecret string, identify func() (auth.Caller, error)) (err error) {
	r := c.Route
	if r.Who == rpc.Anyone {
		return nil
	}
	switch c.Caller, err = identify(); {
	case err != nil:
		return err
	case c.Caller.Role&r.Who == 0 && r.Who == rpc.Players:
		return refusal.New(refuse.WrongRole, "%s is for players; send the sessionToken that SessionService/Login returns", r.Name())
	case c.Caller.Role&r.Who == 0:
		return refusal.New(refuse.WrongRole, "%s needs the role %s, and this credential has %s", r.Name(), r.Who, c.Caller.Role)
	case r.Who != rpc.Agents:
		return nil
	case len(hostSecret) < minHostSecret:
		return refusal.New(refuse.BadCredentials, "send the host's own secret, of at least %d characters, in the header %s", minHostSecret, hostid.Header)
	}
	c.HostID = hostid.Of(hostSecret)
	return nil
}

// identify authenticates a credential, and counts a bad one against its address.
func (g *gate) identify(ctx context.Context, from netip.Addr, credential string) (auth.Caller, error) {
	ctx, cancel := atLatest(ctx, rpc.DefaultTimeout)
	defer cancel()
	caller, err := g.keys.Authenticate(ctx, credential)
	if fault.IsRefusal(err) {
		err = cmp.Or(g.throttle.ChargeBadCredential(from), err)
	} else if err != nil && ctx.Err() != nil {
		err = fault.Explain(ctx, err) // Only this context knows why it ended.
	}
	return caller, err
}

// Serve runs an admitted call, and returns its response. Only a stream needs send.
func (g *gate) Serve(ctx context.Context, c *rpc.Call, in request.Payload, send func(proto.Message) error) (proto.Message, error) {
	defer g.metrics.served(c.Route, time.Now())
	ctx, cancel := g.bound(ctx, c.Route)
	defer cancel()
	res, err := g.run(ctx, c, in, send)
	audit(ctx, g.log, c, res, err)
	if err != nil {
		return nil, g.Fail(ctx, c.Route, err)
	}
	return res, nil
}

func (g *gate) run(ctx context.Context, c *rpc.Call, in request.Payload, send func(proto.Message) error) (res proto.Message, err error) {
	leave, err := g.load.Enter(c.Route, len(in.Data))
	if err != nil {
		return nil, err
	}
	defer leave()
	if err := g.prepare(ctx, c, in); err != nil {
		return nil, err
	}
	if !c.Route.Has(rpc.TakesGuesses) {
		return c.Route.Handle(ctx, c, send)
	}
	err = g.throttle.Guess(ctx, c, func() (err error) {
		res, err = c.Route.Handle(ctx, c, send)
		return err
	})
	return res, err
}

// Fail counts whatever ended a call, and returns what its caller is told.
func (g *gate) Fail(ctx context.Context, r *rpc.Route, err error) *fault.Failure {
	failed := fault.From(ctx, err)
	if failed.Reason() == fault.Internal {
		g.log.Error("a call failed", "event", "call_failed", "method", r.Name(), "error", err)
	}
	g.metrics.failed(r, failed.Reason())
	return failed
}

// bound limits how long a call can take.
func (g *gate) bound(ctx context.Context, r *rpc.Route) (context.Context, context.CancelFunc) {
	if r.Waits {
		return g.untilDrained(ctx)
	}
	if _, set := ctx.Deadline(); set {
		return atLatest(ctx, maxTimeout)
	}
	return atLatest(ctx, rpc.DefaultTimeout)
}

// atLatest returns a context that ends within the limit. That may be ctx itself.
func atLatest(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if deadline, set := ctx.Deadline(); set && time.Until(deadline) <= limit {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit, fault.ErrTimedOut)
}

// untilDrained returns a context that ends when the node starts to stop.
func (g *gate) untilDrained(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	forget := context.AfterFunc(g.stopping, func() { cancel(fault.ErrStopping) })
	return ctx, func() {
		forget()
		cancel(nil)
	}
}
