// Package sim runs the real engine and rules under simulated faults. It is part
// of lobbynode's implementation, not its public API.
package sim
