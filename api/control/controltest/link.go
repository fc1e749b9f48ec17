package controltest

import (
	"errors"
	"net"
	"reflect"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
)

// Link is one connection from the game server. Close its Conn to force a redial.
type Link struct {
	Conn net.Conn

	t      testing.TB
	writer *control.Writer
	lines  chan control.Line
	passed []control.Line // read by Call on its way to an answer
	seq    uint64
	seen   map[uint64]bool
}

func (l *Link) read() {
	defer close(l.lines)
	defer l.Conn.Close()
	for reader := control.NewReader(l.Conn); ; {
		line, err := reader.Read()
		if _, malformed := errors.AsType[*control.Error](err); malformed {
			l.t.Errorf("the game server sent a bad line: %v", err)
		}
		if err != nil {
			return
		}
		if _, ok := line.Message.(control.Heartbeat); ok {
			_ = l.writer.Write(line) // the next read reports a broken link
			continue
		}
		select {
		case l.lines <- line:
		case <-l.t.Context().Done():
			return
		}
	}
}

func (l *Link) receive() control.Line {
	l.t.Helper()
	select {
	case line, ok := <-l.lines:
		if !ok {
			l.t.Fatal("the control link closed while a line was expected")
		}
		return line
	case <-time.After(patience):
		l.t.Fatalf("the game server sent nothing for %v", patience)
		return control.Line{}
	}
}

// Next returns the game server's next line. It passes over heartbeats and lines
// already sent on this link, which a slow test can cause at any time.
func (l *Link) Next() control.Line {
	l.t.Helper()
	for {
		line := l.pop()
		if !line.WantsAck() {
			return line
		}
		if !l.seen[line.Seq] {
			l.seen[line.Seq] = true
			return line
		}
	}
}

// Forget makes Next return line again when it is resent.
func (l *Link) Forget(line control.Line) { delete(l.seen, line.Seq) }

func (l *Link) pop() control.Line {
	l.t.Helper()
	if len(l.passed) == 0 {
		return l.receive()
	}
	line := l.passed[0]
	l.passed = l.passed[1:]
	return line
}

// Expect returns the next line, and fails the test unless it says want.
func (l *Link) Expect(want control.Message) control.Line {
	l.t.Helper()
	line := l.Next()
	if !reflect.DeepEqual(line.Message, want) {
		l.t.Fatalf("got %s %+v, want %s %+v", line.Message.Verb(), line.Message, want.Verb(), want)
	}
	return line
}

// Reply answers a line of the game server's, if it wants an answer.
func (l *Link) Reply(to control.Line, a control.Ack) {
	l.t.Helper()
	if to.WantsAck() {
		check(l.t, l.writer.Write(to.Reply(a)))
	}
}

// Send sends a command and returns its seq. The answer comes from Next.
func (l *Link) Send(m control.Message) uint64 {
	l.t.Helper()
	l.seq++
	check(l.t, l.writer.Write(control.Line{Seq: l.seq, Message: m}))
	return l.seq
}

// Call sends a command and returns its answer. Other lines are kept for Next.
func (l *Link) Call(m control.Message) control.Ack {
	l.t.Helper()
	for seq := l.Send(m); ; {
		line := l.receive()
		if a, ok := line.Message.(control.Ack); ok && line.Seq == seq {
			return a
		}
		l.passed = append(l.passed, line)
	}
}
