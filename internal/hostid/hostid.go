// Package hostid derives a game host's ID from its secret, so that an agent can
// speak for no host but its own. It is implementation, not public API.
package hostid

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"
)

// Header carries the host's secret on every call from an agent.
const Header = "Lobby-Host-Secret"

// Of returns the ID of the host that has this secret.
func Of(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return "h-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:10]))
}
