package gameserver

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
)

const (
	maxBeat     = time.Second
	redialDelay = 100 * time.Millisecond
)

// link keeps a connection to the agent, and delivers requests across its breaks.
type link struct {
	cfg    Config
	log    *slog.Logger
	server *Server
	outbox *outbox
	beat   time.Duration // between heartbeats
	wake   chan struct{} // there is something to write
	heard  atomic.Bool   // the agent has spoken since the watchdog last looked
	ended  chan struct{} // nothing more will be answered
}

func newLink(cfg Config, log *slog.Logger, s *Server) *link {
	beat := maxBeat
	if cfg.LostTimeout > 0 {
		beat = min(maxBeat, max(cfg.LostTimeout/10, time.Millisecond))
	}
	return &link{
		cfg: cfg, log: log, server: s, outbox: newOutbox(), beat: beat,
		wake: make(chan struct{}, 1), ended: make(chan struct{}),
	}
}

// send queues r and returns at once.
func (l *link) send(r *request) {
	l.outbox.add(r)
	nudge(l.wake)
}

// run returns when ctx ends or the agent is lost, and reports which.
func (l *link) run(ctx context.Context) (lost bool) {
	defer close(l.ended)
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { l.redial(ctx) })
	lost = l.watch(ctx)
	cancel()
	wg.Wait()
	return lost
}

// watch counts silent beats instead of reading the clock, so that a process
// that was itself paused does not blame the agent.
func (l *link) watch(ctx context.Context) (lost bool) {
	ticker := time.NewTicker(l.beat)
	defer ticker.Stop()
	for silence := time.Duration(0); l.cfg.LostTimeout == 0 || silence < l.cfg.LostTimeout; {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
			if silence += l.beat; l.heard.Swap(false) {
				silence = 0
			}
		}
	}
	l.log.Error("no agent; shutting down", "event", ReasonLobbyLost, "timeout", l.cfg.LostTimeout)
	return true
}

func (l *link) redial(ctx context.Context) {
	dialer := net.Dialer{Timeout: silenceLimit}
	var logged string
	for ; ctx.Err() == nil; pause(ctx, redialDelay) {
		conn, err := dialer.DialContext(ctx, "tcp", l.cfg.ControlAddr)
		if err == nil {
			err = newSession(l, conn.(*net.TCPConn)).run(ctx)
		}
		if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			l.log.Warn("no link to the agent; dialing again", "event", "control_down", "error", err)
		}
	}
}

// settle passes the agent's answer to whoever waits for it.
func (l *link) settle(seq uint64, a control.Ack) {
	if a.Error == control.ReasonUnavailable {
		return // it stays in the outbox, to be resent
	}
	switch r := l.outbox.remove(seq); {
	case r == nil:
	case r.answered != nil:
		r.answered(a)
	case a.Error != "":
		l.log.Warn("the agent refused a report", "event", "control_refused", "verb", r.message.Verb(), "error", a.Err())
	}
}
