package gameserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
)

const (
	silenceLimit = 10 * time.Second // then the connection is given up for a new one
	closeLimit   = time.Second      // for the last lines to leave
	resendBeats  = 3
)

// session is one connection to the agent. Its reader never writes, so the two
// ends cannot each wait for the other to read.
type session struct {
	link     *link
	conn     *net.TCPConn
	writer   *control.Writer
	helloSeq uint64
	welcomed atomic.Bool // the agent has accepted HELLO
	written  uint64      // the highest request written on this connection

	mu      sync.Mutex
	replies []control.Line
}

func newSession(l *link, conn *net.TCPConn) *session {
	return &session{link: l, conn: conn, writer: control.NewWriter(conn), helloSeq: l.outbox.reserve()}
}

// run returns why the connection ended, which is never nil.
func (s *session) run(ctx context.Context) error {
	readCtx, readEnded := context.WithCancelCause(context.Background())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer s.conn.Close()
	wg.Go(func() { readEnded(s.read()) })
	wg.Go(func() {
		select {
		case <-ctx.Done():
			pause(readCtx, closeLimit)
			s.conn.Close()
		case <-readCtx.Done():
		}
	})
	return s.write(ctx, readCtx)
}

func (s *session) write(ctx, readCtx context.Context) error {
	cfg := s.link.cfg
	hello := control.Hello{Protocol: control.Protocol, InstanceID: cfg.InstanceID, Secret: cfg.ControlSecret}
	err := s.put(control.Line{Seq: s.helloSeq, Message: hello})
	ticker := time.NewTicker(s.link.beat)
	defer ticker.Stop()
	var overdue uint64 // requests up to this one have had their time to be answered
	for beats := 0; err == nil; {
		select {
		case <-readCtx.Done():
			return context.Cause(readCtx)
		case <-ctx.Done():
			// Closing with answers unread would reset the connection, and could
			// discard our last lines, so let the agent hang up.
			err = errors.Join(ctx.Err(), s.flush(), s.conn.CloseWrite())
			<-readCtx.Done()
		case <-s.link.wake:
			err = s.flush()
		case <-ticker.C:
			if beats++; beats%resendBeats == 0 {
				err, overdue = s.resend(overdue), s.written
			}
			if err == nil && s.welcomed.Load() {
				err = s.put(control.Line{Message: control.Heartbeat{}})
			}
		}
	}
	return err
}

// flush writes the waiting replies, and the requests not yet written.
func (s *session) flush() error {
	s.mu.Lock()
	lines := s.replies
	s.replies = nil
	s.mu.Unlock()
	if s.welcomed.Load() {
		for _, l := range s.link.outbox.after(s.written) {
			lines, s.written = append(lines, l), l.Seq
		}
	}
	return s.put(lines...)
}

// resend repeats every unanswered request if the oldest is overdue. Repeating
// only some would put them out of order.
func (s *session) resend(overdue uint64) error {
	lines := s.link.outbox.after(0)
	if len(lines) == 0 || lines[0].Seq > overdue {
		return nil
	}
	s.written = max(s.written, lines[len(lines)-1].Seq)
	return s.put(lines...)
}

func (s *session) put(lines ...control.Line) error {
	for _, l := range lines {
		if err := s.conn.SetWriteDeadline(time.Now().Add(silenceLimit)); err != nil {
			return err
		}
		if err := s.writer.Write(l); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) read() error {
	reader := control.NewReader(s.conn)
	for {
		if err := s.conn.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
			return err
		}
		line, err := reader.Read()
		if refusal, ok := errors.AsType[*control.Error](err); ok {
			s.link.log.Warn("refused a line from the agent", "event", "control_refused", "error", err)
			s.reply(line, refusal.Ack())
			continue
		}
		if err == nil {
			err = s.receive(line)
		}
		if err != nil {
			return err
		}
		if s.welcomed.Load() {
			s.link.heard.Store(true)
		}
	}
}

func (s *session) receive(line control.Line) error {
	switch msg := line.Message.(type) {
	case control.Heartbeat:
		s.reply(line, control.Ack{})
	case control.Ack:
		switch {
		case !line.HasSeq:
			s.link.log.Warn("the agent complains", "event", "control_refused", "error", msg.Err())
		case line.Seq == s.helloSeq:
			return s.welcome(msg)
		default:
			s.link.settle(line.Seq, msg)
		}
	default:
		s.link.server.command(msg, func(a control.Ack) { s.reply(line, a) })
	}
	return nil
}

func (s *session) welcome(a control.Ack) error {
	if err := a.Err(); err != nil {
		return fmt.Errorf("the agent refused HELLO: %w", err)
	}
	if !s.welcomed.Swap(true) {
		s.link.log.Info("linked to the agent", "event", "control_up")
		s.link.server.linked()
		nudge(s.link.wake)
	}
	return nil
}

// reply queues the answer to a line. If this connection has ended the answer is
// lost, and the agent asks again on the next.
func (s *session) reply(to control.Line, a control.Ack) {
	if !to.WantsAck() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = append(s.replies, to.Reply(a))
	nudge(s.link.wake)
}
