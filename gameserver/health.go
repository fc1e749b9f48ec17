package gameserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
)

// Alive shows that the game has not hung. If Config.HangTimeout is set, call it
// on every turn of the game loop, between matches too.
func (s *Server) Alive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alive = time.Now()
}

func (s *Server) serveHealth(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Warn("cannot accept a health probe", "event", "health_failed", "error", err)
			pause(ctx, 100*time.Millisecond)
			continue
		}
		if h, ok := s.health(); ok {
			// The line fits any socket's buffer, so a probe that never reads cannot block this.
			fmt.Fprintln(conn, h)
		}
		conn.Close()
	}
}

func (s *Server) health() (h control.Health, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h = control.Health{State: released.String(), Uptime: time.Since(s.started), InstanceID: s.cfg.InstanceID}
	if s.match != nil {
		h.Players, h.State = s.match.connected, s.match.phase.String()
	}
	if s.stopReason != "" {
		h.State = "Stopping"
	}
	return h, s.cfg.HangTimeout == 0 || time.Since(s.alive) < s.cfg.HangTimeout
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
