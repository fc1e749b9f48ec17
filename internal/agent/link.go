package agent

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
)

const (
	// An instance's lines are read at this rate, after a burst that covers every
	// seat of the largest match several times. Each KiB counts as another line.
	linesPerSecond = 5000
	lineBurst      = 20000
	// maxUnsent is how much a server may leave unread before its link is cut.
	maxUnsent    = 4 * control.MaxLine
	writeTimeout = 30 * time.Second

	reasonRateLimited = "rate_limited"
)

// link is one control connection. Sending never blocks.
type link struct {
	conn   net.Conn
	quota  *io.LimitedReader // small until HELLO; afterwards it only counts
	reader *control.Reader
	wake   chan struct{}

	mu     sync.Mutex
	unsent []byte
	ended  bool
}

func newLink(conn net.Conn) *link {
	quota := &io.LimitedReader{R: conn, N: maxHello}
	return &link{conn: conn, quota: quota, reader: control.NewReader(quota), wake: make(chan struct{}, 1)}
}

func (l *link) send(line control.Line) {
	text, err := control.Format(line)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.ended:
	case err != nil || len(l.unsent)+len(text) > maxUnsent:
		l.cut()
	default:
		l.unsent = append(l.unsent, text...)
		l.nudge()
	}
}

// reply answers a line that asked for it. A refusal is sent even if it did not,
// with seq 0, so that no CMD_ACK ever lacks the field.
func (l *link) reply(to control.Line, ack control.Ack) {
	if to.WantsAck() || ack.Error != "" {
		l.send(control.Line{Seq: to.Seq, HasSeq: true, Message: ack})
	}
}

// end lets write return once it has sent what is waiting.
func (l *link) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	l.nudge()
}

func (l *link) cut() { _ = l.conn.Close() }

func (l *link) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// write sends until the link is ended. A peer that has gone does not cut the
// link, because its last lines may still be unread.
func (l *link) write() {
	for ended := false; !ended; {
		<-l.wake
		l.mu.Lock()
		text := l.unsent
		l.unsent, ended = nil, l.ended
		l.mu.Unlock()
		_ = l.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := l.conn.Write(text); errors.Is(err, os.ErrDeadlineExceeded) {
			l.cut()
		}
	}
}

// serveLink runs an authenticated link until it ends. It calls attached once the
// instance is sure to learn of the link before any later news.
func (i *instance) serveLink(l *link, attached func()) {
	var wg sync.WaitGroup
	defer context.AfterFunc(i.ctx, func() { l.cut(); l.end() })()
	defer wg.Wait()
	wg.Go(l.write)
	ok := i.post(func() { i.linked(l) })
	attached()
	if ok {
		i.readLink(l)
		i.post(func() { i.unlinked(l) })
	}
}

func (i *instance) readLink(l *link) {
	var warned time.Time
	for {
		l.quota.N = math.MaxInt64
		line, err := l.reader.Read()
		if !i.budget.AllowN(time.Now(), l.cost()) {
			if time.Since(warned) > 10*time.Second {
				warned = time.Now()
				i.refuse(l, control.Line{}, refusal(reasonRateLimited,
					"over %d lines a second; none is dropped, but they are read more slowly", linesPerSecond))
			}
			if i.budget.WaitN(i.ctx, l.cost()) != nil {
				return
			}
		}
		if !i.dispatch(l, line, err) {
			return
		}
	}
}

// cost is what the line just read counts for.
func (l *link) cost() int { return min(1+int((math.MaxInt64-l.quota.N)>>10), lineBurst) }

// dispatch reports whether the link can go on.
func (i *instance) dispatch(l *link, line control.Line, err error) bool {
	if bad, ok := errors.AsType[*control.Error](err); ok {
		i.refuse(l, line, bad.Ack())
		return true
	}
	if errors.Is(err, control.ErrLineTooLong) {
		i.refuse(l, line, refusal(control.ReasonTooLarge, "%v", err))
	}
	if err != nil {
		return false
	}
	if _, ok := line.Message.(control.Heartbeat); ok {
		// Answered here, so that a slow disk does not look like a dead agent.
		l.send(control.Line{Message: control.Heartbeat{}})
		l.reply(line, control.Ack{})
		return true
	}
	return i.post(func() { i.receive(l, line) })
}

func (i *instance) refuse(l *link, line control.Line, ack control.Ack) {
	i.warn("refused a control line", "control_refused", ack.Err())
	l.reply(line, ack)
}
