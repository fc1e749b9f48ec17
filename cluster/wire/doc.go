// Package wire holds the messages that nodes exchange and keep on disk. It is
// part of lobbynode's implementation, not its public API.
package wire
