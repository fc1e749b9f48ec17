// Package token signs and verifies join tokens: the JWTs with which a player
// proves to a game server, with no lobby in reach, that a seat is theirs.
package token

import (
	"errors"

	"github.com/golang-jwt/jwt/v5"
)

// MaxSize is the length in bytes of the longest token that is signed or verified.
const MaxSize = 4096

// The roles that a token grants. Later releases may add more.
const (
	RolePlayer    = "player"
	RoleSpectator = "spectator"
	RoleReconnect = "reconnect"
)

// Claims is what a join token says.
type Claims struct {
	PlayerID   string `json:"sub"`
	InstanceID string `json:"aud"`
	MatchID    string `json:"mid"`
	Role       string `json:"role"`
	Team       int    `json:"team"` // numbered from 0
	Gen        uint64 `json:"gen"`  // the seat's generation, which every ticket raises
	ID         string `json:"jti"`
	IssuedAt   int64  `json:"iat"` // Unix seconds
	ExpiresAt  int64  `json:"exp"` // Unix seconds
}

// complete rejects claims that would leave a check with nothing to compare.
func (c Claims) complete() error {
	switch {
	case c.PlayerID == "":
		return errors.New(`the "sub" claim is missing`)
	case c.InstanceID == "":
		return errors.New(`the "aud" claim is missing`)
	case c.ID == "":
		return errors.New(`the "jti" claim is missing`)
	case c.IssuedAt <= 0:
		return errors.New(`the "iat" claim is missing`)
	case c.ExpiresAt <= 0:
		return errors.New(`the "exp" claim is missing`)
	}
	return nil
}

// payload is Claims as the JWT library wants it. The library is never asked to
// validate claims, because its errors do not say which times disagreed.
type payload struct {
	Claims
	jwt.RegisteredClaims `json:"-"`
}

// The reasons for which a token is refused. Verify gives the first four. The
// rest need the state of the match, so the SDK and the agent give them.
const (
	ReasonBadToken        = "bad_token"
	ReasonUnknownKey      = "unknown_key"
	ReasonExpired         = "token_expired"
	ReasonNotYetValid     = "token_not_yet_valid"
	ReasonWrongInstance   = "wrong_instance"
	ReasonWrongMatch      = "wrong_match"
	ReasonReplayed        = "token_replayed"
	ReasonStaleGeneration = "stale_generation"
	ReasonInstanceFull    = "instance_full"
)

// Error is the refusal of a token. It never quotes the token or a key.
type Error struct {
	Reason  string // stable, for programs
	Message string // for people
}

func (e *Error) Error() string { return e.Reason + ": " + e.Message }
