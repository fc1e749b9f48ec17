// Package rpc has the two things that every part of the gateway shares: a [Route], which
// describes a method, and a [Call], which is one request to it. Neither reaches the cluster.
package rpc

import (
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/request"
)

// Who may call a route. Roles combine with |.
const (
	Anyone    = auth.Role(0)
	Players   = auth.Player
	Agents    = auth.Agent
	Admins    = auth.Admin
	Backends  = auth.Backend | Admins
	Readers   = auth.Viewer | Backends
	Operators = auth.Viewer | Admins
	Deployers = auth.Deployer | Admins
)

// A Trait sets a method apart in how it is admitted or logged.
type Trait uint16

const (
	// Finishes marks a method that finishes or frees something. See [Ongoing].
	Finishes Trait = 1 << iota
	// KeepsLease marks a method that keeps a lease alive. See [Vital].
	KeepsLease
	// TakesGuesses marks a method whose answer shows that a room's code or password is
	// right. The others need a room's whole ID, and answer alike for a wrong ID whether
	// or not its code is in use.
	TakesGuesses
	// MakesGuests marks a method by which a stranger can make any number of players.
	MakesGuests
	// AsksMatcher marks a method that takes a turn of a queue's matcher.
	AsksMatcher
	// Audited marks a backend's method that is logged when an admin calls it.
	Audited
	// Batch marks a method whose handler checks the limits of each item, so that a bad
	// one fails alone.
	Batch
	// Bulk marks a route that carries chunks, which have limits of their own. See [Vital].
	Bulk
	// LogsIn marks a method that brings a new player, which yields to those who are reconnecting.
	LogsIn
)

// An Urgency says how long a method goes on being served as load rises.
type Urgency int

const (
	// Fresh work is the first to be refused.
	Fresh Urgency = iota
	// Ongoing work finishes or frees something, or is an operator's. Refusing it
	// would waste what has been done, or prolong the overload.
	Ongoing
	// Vital work keeps a lease alive, or is an agent's. It is never refused for load.
	Vital
)

// A Route is one method, apart from how its requests travel.
type Route struct {
	Procedure string
	Who       auth.Role
	Traits    Trait
	Stream    bool
	// Waits exempts the method from the timeout on ordinary calls.
	Waits      bool
	NewRequest func() proto.Message
	Limits     *request.Limits
	// These fields are nil in a request that lacks them.
	RequestID, Password protoreflect.FieldDescriptor
	// Handle returns the response, or for a stream, passes each to send.
	Handle func(ctx context.Context, c *Call, send func(proto.Message) error) (proto.Message, error)
}

// Name returns such as lobby.v1.RoomService/JoinRoom.
func (r *Route) Name() string { return r.Procedure[1:] }

// Has reports whether the method has a trait.
func (r *Route) Has(t Trait) bool { return r.Traits&t != 0 }

// Urgency follows from the method's traits, and from who may call it.
func (r *Route) Urgency() Urgency {
	switch {
	case r.Has(KeepsLease | Bulk), r.Who == Agents:
		return Vital
	case r.Has(Finishes), r.Who&Admins != 0 && r.Who&(Players|auth.Backend) == 0:
		return Ongoing
	}
	return Fresh
}

// MaxBody returns the limit on a request's bytes.
func (r *Route) MaxBody() int {
	if r.Who == Anyone || r.Who&Players != 0 {
		return request.MaxPlayerBody
	}
	return request.MaxKeyBody
}

// A Handler answers a call once.
type Handler[Req, Res any] = func(context.Context, *Call, Req) (Res, error)

// Unary is for a method that answers once, promptly.
func Unary[Req any, P fsm.Ptr[Req], Res proto.Message](procedure string, who auth.Role, h Handler[P, Res], traits ...Trait) *Route {
	r := newRoute[Req, P](procedure, who, traits)
	r.Handle = func(ctx context.Context, c *Call, _ func(proto.Message) error) (proto.Message, error) {
		res, err := h(ctx, c, c.Request.(P))
		if err != nil {
			return nil, err
		}
		return res, nil
	}
	return r
}

// Waiting is for a method that answers once, when the rules see fit. The Go and
// TypeScript clients each have a list of these.
func Waiting[Req any, P fsm.Ptr[Req], Res proto.Message](procedure string, who auth.Role, h Handler[P, Res], traits ...Trait) *Route {
	r := Unary(procedure, who, h, traits...)
	r.Waits = true
	return r
}

// Stream is for a method that answers any number of times.
func Stream[Req any, P fsm.Ptr[Req], Res proto.Message](procedure string, who auth.Role, h func(context.Context, *Call, P, func(Res) error) error, traits ...Trait) *Route {
	r := newRoute[Req, P](procedure, who, traits)
	r.Stream, r.Waits = true, true
	r.Handle = func(ctx context.Context, c *Call, send func(proto.Message) error) (proto.Message, error) {
		return nil, h(ctx, c, c.Request.(P), func(res Res) error { return send(res) })
	}
	return r
}

func newRoute[Req any, P fsm.Ptr[Req]](procedure string, who auth.Role, traits []Trait) *Route {
	message := P(nil).ProtoReflect().Descriptor()
	r := &Route{
		Procedure: procedure, Who: who,
		NewRequest: func() proto.Message { return P(new(Req)) }, Limits: request.LimitsOf(message),
		RequestID: message.Fields().ByName("request_id"), Password: message.Fields().ByName("password"),
	}
	for _, t := range traits {
		r.Traits |= t
	}
	if r.Has(Batch) {
		r.Limits = new(request.Limits)
	}
	return r
}

// Holding returns a response whose named field is m.
func Holding[Res any, P fsm.Ptr[Res]](field protoreflect.Name, m proto.Message) P {
	res := P(new(Res))
	r := res.ProtoReflect()
	r.Set(r.Descriptor().Fields().ByName(field), protoreflect.ValueOfMessage(m.ProtoReflect()))
	return res
}
