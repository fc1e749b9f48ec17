// Package checkserver is `lobbynode check-server`. It is implementation, not public API.
package checkserver

import (
	"context"
	"errors"
	"io"
	"time"
)

// Options are the flags of check-server. The zero value suits a UDP server.
type Options struct {
	// Transport is the fleet's: "udp" (the default), "tcp" or "both".
	Transport string
	// Client is a command that joins as a player. It finds its ticket in
	// LOBBY_ADDRESS, LOBBY_PORT and LOBBY_TOKEN.
	Client []string
	// Manual prints each ticket and waits for a person to join with it.
	Manual bool
	// Env is added to the server's environment, as NAME=value.
	Env []string
	// StartupTimeout bounds the wait for the first health line. Zero is 30 s.
	StartupTimeout time.Duration
	// Timeout bounds each later step. Zero is 10 s, or 5 min with Manual.
	Timeout time.Duration
}

// Run takes command through a match, and returns an error if any step failed.
func Run(ctx context.Context, command []string, out io.Writer, opts Options) error {
	return errors.ErrUnsupported
}
