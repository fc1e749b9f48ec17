package player

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// staysInFormat1 reports whether a login with another game version keeps its room.
func staysInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// joinsBareInFormat1 reports whether a room learns a member's attributes only when it starts.
func joinsBareInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// opensAloneInFormat1 reports whether each QuickJoin that finds no room opens one of its own.
func opensAloneInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// keepsSeatsToItselfInFormat1 reports whether a room never hears of a seat that did not come through it.
func keepsSeatsToItselfInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }

// fetchesPermitInFormat1 reports whether a new room gets its permit on its way, and does not ask for its own.
func fetchesPermitInFormat1(tx *fsm.Tx, m *pb.CreateRoom) bool {
	return tx.Format() == 1 && settings.Lobby(tx).MaxRooms > 0 && !m.Named
}
