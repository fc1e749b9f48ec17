// Package gameserver connects a dedicated game server, written in Go, to the
// lobbynode agent that started it.
//
// A server reads its settings with [FromEnv], opens its game port and calls
// [Start]. It takes each match from [Server.NextMatch], lets players in with
// [Server.Admit], and reports the ending with [Match.Result]. It exits when
// [Server.Done] is closed.
//
// Health probes, heartbeats, redialing and resending happen in the background.
// A match plays on, and players can join it, while the agent restarts. Only
// methods that take a context wait for the agent, and every method is safe for
// concurrent use.
package gameserver
