package client

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/cork"
)

const (
	// These keep a socket within a node's limits. What would pass them goes by HTTP.
	maxSocketBody   = 4 << 10
	maxPlayerCalls  = 32
	maxBackendCalls = 4096
	// pingID is the ID of the first frame and of pings. Calls have the rest.
	pingID = 1
)

var errSilent = errors.New("the node has gone silent")

// A link is one WebSocket connection, to one node.
type link struct {
	node int64
	conn *websocket.Conn
	cork *cork.Writer
	// done ends with the link, and its cause says why.
	done context.Context
	end  context.CancelCauseFunc
	// asked has a request to move, and finished is closed once run has returned.
	asked    chan *lobbyv1.Move
	finished chan struct{}
	// slots holds a token for each call that is on the link.
	slots chan struct{}
	out   chan []byte
	// room is the last that the node has pushed, with its deltas. Only the reader uses it.
	room *liveRoom
	// underway says that the room is in a queue or is starting, and so its members may soon have to act.
	underway atomic.Bool
	heard    *hearing

	mu      sync.Mutex
	lastID  uint32
	pending map[uint32]chan reply
}

// run sends the first frame, and until the link ends, hands on every frame that is no
// call's reply.
func (l *link) run(first *lobbyv1.ClientFrame, receive func(*lobbyv1.ServerFrame)) {
	defer close(l.finished)
	quiet := make(chan struct{}, 1)
	var helpers sync.WaitGroup
	helpers.Go(func() { l.write(first, quiet) })
	helpers.Go(func() {
		l.heard.await(l.done, l.waiting, func() {
			select {
			case quiet <- struct{}{}:
			default: // The writer is stuck.
			}
		})
		l.end(errSilent)      // Unless it has ended already.
		_ = l.conn.CloseNow() // Fails only if it is closed already.
	})
	for l.done.Err() == nil {
		frame, err := l.read()
		l.heard.frame()
		switch {
		case err != nil:
			l.end(err)
		case frame.Id > pingID:
			l.answer(frame)
		case frame.Error != nil:
			l.end(fromSocket(frame.Error))
		case frame.Move != nil:
			select {
			case l.asked <- frame.Move:
			default: // One is waiting already.
			}
		default:
			receive(frame)
		}
	}
	l.failPending()
	helpers.Wait()
}

// waiting reports whether the node's silence would keep the game waiting.
func (l *link) waiting() bool { return len(l.slots) > 0 || l.underway.Load() }

// Reads and writes end when the connection closes. A context would cost a timer each.
func (l *link) read() (*lobbyv1.ServerFrame, error) {
	_, data, err := l.conn.Read(context.Background())
	if err != nil {
		return nil, err
	}
	frame := &lobbyv1.ServerFrame{}
	if err := frame.UnmarshalVT(data); err != nil {
		return nil, err
	}
	return frame, l.followRoom(frame.Update)
}

// followRoom keeps the link's room up to date.
func (l *link) followRoom(update *lobbyv1.Update) (err error) {
	switch u := update.GetKind().(type) {
	case *lobbyv1.Update_Room:
		l.room = newLiveRoom(u.Room)
	case *lobbyv1.Update_Delta:
		err = l.room.apply(u.Delta)
	case *lobbyv1.Update_Session:
		l.underway.Store(l.underway.Load() && u.Session.RoomId == l.room.withoutMembers().GetId())
		return nil
	default:
		return nil
	}
	room := l.room.withoutMembers()
	l.underway.Store(room.GetQueue() != nil || room.GetState() == lobbyv1.RoomState_ROOM_STATE_STARTING)
	return err
}

// write leaves a broken connection for the reader to report, as the node's
// reason for closing it may still be there to read.
func (l *link) write(first *lobbyv1.ClientFrame, quiet <-chan struct{}) {
	for next := encode(first); l.writeWaiting(next) == nil; {
		select {
		case next = <-l.out:
		case <-quiet:
			next = encode(&lobbyv1.ClientFrame{Id: pingID})
		case <-l.done.Done():
			return
		}
	}
}

// writeWaiting sends a frame, and with it those that are waiting.
func (l *link) writeWaiting(first []byte) (err error) {
	if len(l.slots) > 1 {
		runtime.Gosched() // Replies come together, and so do their callers' next calls.
	}
	flushErr := l.cork.Together(func() {
		err = l.conn.Write(context.Background(), websocket.MessageBinary, first)
		for n := len(l.out); n > 0 && err == nil; n-- {
			err = l.conn.Write(context.Background(), websocket.MessageBinary, <-l.out)
		}
	})
	return cmp.Or(err, flushErr)
}

func encode(frame *lobbyv1.ClientFrame) []byte {
	data, _ := frame.MarshalVT() // A frame has no field that can fail.
	return data
}
