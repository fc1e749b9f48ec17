package socket

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/frame"
	"github.com/lobbynode/lobbynode/internal/gateway/limit"
	"github.com/lobbynode/lobbynode/internal/gateway/push"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

const (
	// A closing socket gives its calls callGrace to finish, and is cut off after
	// closeTimeout whatever the client does.
	callGrace    = 2 * time.Second
	closeTimeout = 4 * time.Second
)

// A socket is one WebSocket. While it is idle it has one goroutine, which only
// reads. Everything else is a task with a goroutine of its own, so that the stack
// that stays is a small one.
type socket struct {
	server *Server
	conn   *websocket.Conn
	wire   *wire
	from   netip.Addr
	place  *limit.Place

	// ctx ends the socket's tasks, and tasks counts them.
	ctx    context.Context
	cancel context.CancelCauseFunc
	tasks  sync.WaitGroup
	// calls counts those tasks that the client waits for.
	calls sync.WaitGroup
	// writing is held for each message.
	writing sync.Mutex
	// The first frame sets json, owner and feed. A key's socket has no feed.
	json  atomic.Bool
	owner *rpc.Call
	feed  *push.Feed
	// trusted is the version of the keyring in which the owner's key was last found.
	trusted atomic.Uint64
	// Only the reader uses this.
	current period

	mu sync.Mutex
	// ending says why, once the socket has begun to close. No task starts after that.
	ending  string
	pending backlog
	// line has the frames that leave with the next write. If replying is set, a task is about to make that.
	line     []encoded
	replying bool
	pushes   struct{ running, due bool }
	pulse    pulse
	move     mobility
}

// accept completes the handshake. If that fails, it has answered the request.
func (s *socket) accept(w http.ResponseWriter, req *http.Request) (err error) {
	lean := &leanHijacker{ResponseWriter: w}
	// The origin has been checked.
	if s.conn, err = websocket.Accept(lean, req, &websocket.AcceptOptions{InsecureSkipVerify: true, OnPongReceived: s.pong}); err != nil {
		return err
	}
	s.wire = lean.wire
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.conn.SetReadLimit(-1) // The library's refusal would give no reason.
	return nil
}

// run returns when the socket has closed and its tasks have ended.
func (s *socket) run() {
	defer context.AfterFunc(s.server.Stopping, func() {
		s.end(refusal.New(fault.Unavailable, "%v; connect to another", fault.ErrStopping))
	})()
	s.read()

	s.mu.Lock()
	if s.ending == "" {
		s.ending = "client"
	}
	s.pulse.stop()
	s.mu.Unlock()
	s.cancel(nil)
	s.cut()
	_ = s.conn.CloseNow() // Fails only if it has closed already.
	s.tasks.Wait()
	if s.move.client != nil {
		s.move.client.Remove(s.move.closed == closedMoved)
	}
	if s.feed != nil {
		if s.move.closed == "" {
			s.feed.ReportGone(s.server.Stopping) // A node that is stopping says nothing: its players are on their way to another.
		}
		s.feed.Close()
	}
	s.server.closes.WithLabelValues(cmp.Or(s.move.closed, s.ending)).Inc()
}

// cut fails every read and write, now and later. The library has no way to do that
// once it has begun a closing handshake.
func (s *socket) cut() { s.wire.cut() }

// start runs a task, unless the socket is closing. The caller holds mu.
func (s *socket) start(task func()) bool {
	if s.ending == "" {
		s.tasks.Go(task)
	}
	return s.ending == ""
}

func (s *socket) encoding() frame.Encoding { return frame.EncodingOf(s.json.Load()) }

// end closes the socket, and tells the client why. It does not wait.
func (s *socket) end(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending != "" {
		return
	}
	last := s.fail(why).OverSocket()
	s.start(func() { s.close(last) })
	if s.ending = last.Reason; s.feed != nil {
		s.feed.Stop()
	}
}

func (s *socket) close(why *lobbyv1.SocketError) {
	defer time.AfterFunc(closeTimeout, s.cut).Stop()
	// A Logout's own reply, for one, must come before the news that it causes.
	interrupt := func() { s.cancel(errSocketClosing) }
	defer time.AfterFunc(callGrace, interrupt).Stop()
	s.calls.Wait()
	interrupt()

	s.writing.Lock()
	defer s.writing.Unlock()
	data, err := s.encoding().Error(0, why)
	if s.sendLocked(encoded{data: data, err: err}) == nil {
		_ = s.conn.Close(closeStatus(refuse.Reason(why.Reason)), why.Reason) // The client need not answer.
	}
}

var errSocketClosing = errors.New("the socket is closing")

func closeStatus(reason refuse.Reason) websocket.StatusCode {
	switch reason {
	case fault.Unavailable:
		return websocket.StatusGoingAway
	case refuse.Overloaded, refuse.RateLimited:
		return websocket.StatusTryAgainLater
	case refuse.TooLarge:
		return websocket.StatusMessageTooBig
	case fault.Internal:
		return websocket.StatusInternalError
	}
	return websocket.StatusPolicyViolation
}
