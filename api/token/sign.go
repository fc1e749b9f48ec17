package token

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/golang-jwt/jwt/v5"
)

// Signer mints tokens with one key. It is safe for concurrent use.
type Signer struct {
	key     Key
	method  jwt.SigningMethod
	private any
}

var errNoKeyID = errors.New("a signing key needs an ID")

// NewEd25519Signer returns a signer whose private key grows from a 32-byte seed.
func NewEd25519Signer(keyID string, seed []byte) (*Signer, error) {
	if keyID == "" {
		return nil, errNoKeyID
	}
	if len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("an Ed25519 seed is %d bytes, not %d", ed25519.SeedSize, len(seed))
	}
	private := ed25519.NewKeyFromSeed(seed)
	x := base64.RawURLEncoding.EncodeToString(private.Public().(ed25519.PublicKey))
	key := Key{Type: "OKP", ID: keyID, Algorithm: "EdDSA", Use: "sig", Curve: "Ed25519", X: x}
	return &Signer{key: key, method: jwt.SigningMethodEdDSA, private: private}, nil
}

// NewHS256Signer returns a signer with a shared secret. Whoever can verify its
// tokens can also mint them.
func NewHS256Signer(keyID string, secret []byte) (*Signer, error) {
	if keyID == "" {
		return nil, errNoKeyID
	}
	if len(secret) < MinSecretSize {
		return nil, fmt.Errorf("an HS256 secret is at least %d bytes, not %d", MinSecretSize, len(secret))
	}
	key := Key{Type: "oct", ID: keyID, Algorithm: "HS256", Use: "sig", K: base64.RawURLEncoding.EncodeToString(secret)}
	return &Signer{key: key, method: jwt.SigningMethodHS256, private: bytes.Clone(secret)}, nil
}

// Key returns the key that verifies this signer's tokens.
func (s *Signer) Key() Key { return s.key }

// Sign returns the token for c. It reads no clock and draws nothing at random,
// so any node that answers a retried call mints the very same token.
func (s *Signer) Sign(c Claims) (string, error) {
	if err := c.complete(); err != nil {
		return "", fmt.Errorf("signing a join token: %w", err)
	}
	t := jwt.NewWithClaims(s.method, payload{Claims: c})
	t.Header["kid"] = s.key.ID
	signed, err := t.SignedString(s.private)
	if err != nil {
		return "", fmt.Errorf("signing a join token: %w", err)
	}
	if len(signed) > MaxSize {
		return "", fmt.Errorf("the join token would be %d bytes; the limit is %d", len(signed), MaxSize)
	}
	return signed, nil
}
