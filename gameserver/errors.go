package gameserver

import (
	"errors"
	"fmt"

	"github.com/lobbynode/lobbynode/api/control"
)

// ErrStopped means that the server must exit. [Server.StopReason] says why.
var ErrStopped = errors.New("the game server is stopping")

// Error is a refusal: of a token by [Server.Admit], or of a report by the agent.
// Both fields may be shown to a player.
type Error struct {
	Reason  string // stable, such as "token_expired" or "result_conflict"
	Message string
}

func (e *Error) Error() string { return e.Reason + ": " + e.Message }

func refuse(reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Why a player's connection ended. The cluster may give other reasons.
const (
	ReasonSessionDuplicate = control.ReasonSessionDuplicate // the player connected again
	ReasonDisconnected     = "disconnected"                 // the game called Disconnect
	ReasonLeft             = "left"                         // the game called Leave
	ReasonMatchEnded       = "match_ended"                  // the game called Ready
)

// Why a server stops. The agent may give other reasons.
const (
	ReasonStopped   = "stopped"    // Close was called, or the agent named no reason
	ReasonSignal    = "signal"     // SIGTERM
	ReasonLobbyLost = "lobby_lost" // no agent for Config.LostTimeout
)
