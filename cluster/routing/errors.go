package routing

import (
	"errors"
	"fmt"
)

var (
	// ErrOverloaded means that no attempt at this call was proposed.
	ErrOverloaded = errors.New("overloaded")
	// ErrUnavailable means that the outcome is unknown. When a context ended
	// the wait, the error wraps the context's error too.
	ErrUnavailable = errors.New("unavailable")
	// ErrTooLarge means that a call or a key exceeds its limit, and was not proposed.
	ErrTooLarge = errors.New("too large")
	// ErrNoOrder means that a query has an order, and a shard's leader is of format 1.
	ErrNoOrder = errors.New("a shard's leader has no index")
	// ErrSplit means that the shards have split since the request's was chosen.
	ErrSplit = errors.New("the shards have split")
	// ErrStopped is [ErrUnavailable] because this node has stopped.
	ErrStopped = fmt.Errorf("%w: the node has stopped", ErrUnavailable)
)

// overloaded is [ErrOverloaded], in the leader's words.
type overloaded string

func (o overloaded) Error() string { return string(o) }
func (overloaded) Unwrap() error   { return ErrOverloaded }
