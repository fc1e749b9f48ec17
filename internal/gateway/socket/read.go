package socket

import (
	"context"
	"errors"
	"io"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"

	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/frame"
	"github.com/lobbynode/lobbynode/internal/gateway/request"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// A quota is what one socket may send.
type quota struct {
	frameBytes int
	// Of the calls that have not been answered.
	calls, callBytes int
	framesPerSecond  int
}

func quotaOf(caller auth.Caller) quota {
	if caller.Role == auth.Player {
		return quota{frameBytes: request.MaxPlayerBody + frame.Overhead, calls: 64, callBytes: 2 * request.MaxPlayerBody, framesPerSecond: 1_000}
	}
	return quota{frameBytes: request.MaxKeyBody + frame.Overhead, calls: 4096, callBytes: 4 * request.MaxKeyBody, framesPerSecond: 100_000}
}

// read takes frames until the connection ends. It goes on while the socket closes,
// because the client's half of that handshake comes behind them.
func (s *socket) read() {
	if s.greet() {
		allowed := quotaOf(s.owner.Caller)
		frames := rate.NewLimiter(rate.Limit(allowed.framesPerSecond), allowed.framesPerSecond)
		for {
			e, data, err := s.next(allowed.frameBytes)
			if err == nil && !frames.Allow() {
				err = refusal.New(refuse.RateLimited, "this socket sent more than its limit of %d frames a second", allowed.framesPerSecond)
			}
			if err == nil && s.owner.ByPlayer() && e == frame.JSON {
				s.aside(func() { err = s.dispatch(e, data, allowed) })
			} else if err == nil {
				err = s.dispatch(e, data, allowed) // Protobuf needs little stack, and backends are few.
			}
			if !s.survives(err) {
				break
			}
		}
	}
	for {
		_, rest, err := s.conn.Reader(context.Background())
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, rest) // The next read fails too.
	}
}

// survives ends the socket if err is a refusal. Any other means that the
// connection has broken.
func (s *socket) survives(err error) bool {
	if _, answered := errors.AsType[*fault.Failure](err); answered || fault.IsRefusal(err) {
		s.end(err)
	} else if err != nil {
		s.cut()
	}
	return err == nil
}

// aside runs f on another goroutine and waits, to keep the reader's stack small.
func (s *socket) aside(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (s *socket) next(limit int) (frame.Encoding, []byte, error) {
	kind, message, err := s.conn.Reader(context.Background())
	if err != nil {
		return 0, nil, err
	}
	if s.owner == nil {
		s.json.Store(encodingOf(kind) == frame.JSON)
	}
	data, err := io.ReadAll(io.LimitReader(message, int64(limit)+1))
	if err == nil && len(data) > limit {
		err = refusal.New(refuse.TooLarge, "a frame is over the limit of %d bytes", limit)
		s.end(err)
		_, _ = io.Copy(io.Discard, message) // Closing cuts this short.
	}
	return encodingOf(kind), data, err
}

func encodingOf(t websocket.MessageType) frame.Encoding {
	if t == websocket.MessageText {
		return frame.JSON
	}
	return frame.Binary
}
