package parties

import "github.com/lobbynode/lobbynode/fsm"

// AskedInFormat1 reports whether a match waits for each room's consent, even with no accept step.
func AskedInFormat1(tx *fsm.Tx) bool { return tx.Format() == 1 }
