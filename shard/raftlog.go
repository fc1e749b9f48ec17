package shard

import (
	"context"
	"log/slog"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// raftLogger routes Raft's log through slog. Raft narrates every election and
// every failed retry, so only its unusual errors rise above the debug level.
type raftLogger struct {
	hclog.Logger
	log *slog.Logger
}

func newRaftLogger(log *slog.Logger) hclog.Logger {
	return raftLogger{hclog.NewNullLogger(), log.With("event", "raft")}
}

func (l raftLogger) With(args ...any) hclog.Logger { return raftLogger{l.Logger, l.log.With(args...)} }
func (l raftLogger) Info(msg string, args ...any)  { l.log.Debug(msg, args...) }
func (l raftLogger) Warn(msg string, args ...any)  { l.log.Debug(msg, args...) }

func (l raftLogger) Error(msg string, args ...any) {
	level := slog.LevelWarn
	if routine(msg) {
		level = slog.LevelDebug
	}
	l.log.Log(context.Background(), level, msg, args...)
}

// routine reports whether an error only says that a peer is down or behind.
func routine(msg string) bool {
	for _, what := range []string{
		"heartbeat", "appendEntries", "make requestVote", "get log", "accept connection",
		"decode incoming command", "flush response",
	} {
		if strings.HasPrefix(msg, "failed to "+what) {
			return true
		}
	}
	return false
}
