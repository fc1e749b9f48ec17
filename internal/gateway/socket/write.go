package socket

import (
	"cmp"
	"context"
	"runtime"

	"github.com/coder/websocket"

	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/frame"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// An encoded is the result of encoding a frame, and for a reply, what its call has pending.
type encoded struct {
	data    []byte
	err     error
	pending backlog
}

// A backlog counts calls that have not been answered, and their requests' bytes.
type backlog struct{ calls, bytes int }

// reply puts r in line. The first reply in a line sends all of it, in one write.
func (s *socket) reply(r encoded) {
	s.mu.Lock()
	s.line = append(s.line, r)
	first, alone := !s.replying, s.pending.calls == 1 && s.feed == nil
	s.replying = true
	s.mu.Unlock()
	if !first {
		return
	}
	if !alone {
		runtime.Gosched() // The same entry may have other answers, and a player's updates; let them join the line.
	}
	_ = s.send()
}

// refuse answers a call that has not begun. In an overload most frames are refused, and
// a write for each would take the time of those that are served, so they join the line
// too. If that is long, the reader waits for the client instead.
func (s *socket) refuse(id uint32, why error, allowed quota) error {
	data, err := s.encoding().Error(id, s.fail(why).OverSocket())
	if s.lineUp(encoded{data: data, err: err}, allowed.calls) {
		return nil
	}
	return s.write(data, err)
}

// lineUp is reply for the reader, which must not wait for the write. It does nothing if
// the line is at its limit, or the socket is closing.
func (s *socket) lineUp(r encoded, limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending != "" || len(s.line) >= limit {
		return false
	}
	if s.line = append(s.line, r); !s.replying {
		s.replying = true
		s.calls.Add(1)
		s.start(func() {
			defer s.calls.Done()
			_ = s.send()
		})
	}
	return true
}

// hold puts a frame in line for the caller's next send, given the results of encoding it.
func (s *socket) hold(data []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.line = append(s.line, encoded{data: data, err: err})
}

// write sends a frame behind the line, given the results of encoding it.
func (s *socket) write(data []byte, err error) error { return s.send(encoded{data: data, err: err}) }

// send sends the line and then some more frames, in one write. A failure breaks the
// connection, so callers that have nothing more to write can ignore it.
func (s *socket) send(more ...encoded) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.sendLocked(more...)
}

func (s *socket) sendLocked(more ...encoded) (err error) {
	frames := append(s.takeLine(), more...)
	if len(frames) == 0 {
		return nil
	}
	flushErr := s.wire.cork.Together(func() {
		for i := 0; i < len(frames) && err == nil; i++ {
			err = s.writeFrame(frames[i])
		}
	})
	if err = cmp.Or(err, flushErr); err != nil {
		s.cut()
		return refusal.New(fault.Canceled, "the socket broke: %v", err)
	}
	return nil
}

// takeLine ends the wait of the calls in it. A call is pending until its reply is next to go, and
// no longer: the client may send another the moment that it has this one's.
func (s *socket) takeLine() []encoded {
	s.mu.Lock()
	defer s.mu.Unlock()
	line := s.line
	s.line, s.replying = nil, false
	for _, r := range line {
		s.pending.calls, s.pending.bytes = s.pending.calls-r.pending.calls, s.pending.bytes-r.pending.bytes
	}
	return line
}

func (s *socket) writeFrame(f encoded) error {
	if f.err != nil {
		s.server.Log.Error("cannot encode a frame", "event", "call_failed", "method", s.server.handshake.Name(), "error", f.err)
		return f.err
	}
	// A client that has stopped reading answers no ping, and that ends this wait.
	return s.conn.Write(context.Background(), messageType(s.encoding()), f.data)
}

func messageType(e frame.Encoding) websocket.MessageType {
	if e == frame.JSON {
		return websocket.MessageText
	}
	return websocket.MessageBinary
}
