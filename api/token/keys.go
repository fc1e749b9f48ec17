package token

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/golang-jwt/jwt/v5"
)

// MinSecretSize is the shortest HS256 secret, in bytes, that RFC 7518 allows.
const MinSecretSize = 32

// Key verifies tokens. It is a JSON Web Key: "OKP" for an Ed25519 public key,
// or "oct" for an HS256 secret.
type Key struct {
	Type      string `json:"kty"`
	ID        string `json:"kid"`
	Algorithm string `json:"alg,omitempty"`
	Use       string `json:"use,omitempty"`
	Curve     string `json:"crv,omitempty"`
	X         string `json:"x,omitempty"` // the public key, in base64url
	K         string `json:"k,omitempty"` // the secret, in base64url
}

// String names the key and leaves its material out.
func (k Key) String() string { return fmt.Sprintf("%s key %q", k.Type, k.ID) }

// LogValue keeps the material out of structured logs.
func (k Key) LogValue() slog.Value { return slog.StringValue(k.String()) }

// errKeyType marks a key that a later release may understand.
var errKeyType = errors.New("unsupported key type")

// material returns the only algorithm that k may be used with, and k as that
// algorithm takes it. Trusting a token's own "alg" instead would let anyone
// sign with a public key as the HMAC secret.
func (k Key) material() (jwt.SigningMethod, any, error) {
	switch {
	case k.Type == "OKP" && k.Curve == "Ed25519" && (k.Algorithm == "" || k.Algorithm == "EdDSA"):
		x, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(k.X, "="))
		if err != nil || len(x) != ed25519.PublicKeySize {
			return nil, nil, fmt.Errorf(`%v: "x" must be %d bytes in base64url`, k, ed25519.PublicKeySize)
		}
		return jwt.SigningMethodEdDSA, ed25519.PublicKey(x), nil
	case k.Type == "oct" && (k.Algorithm == "" || k.Algorithm == "HS256"):
		secret, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(k.K, "="))
		if err != nil || len(secret) < MinSecretSize {
			return nil, nil, fmt.Errorf(`%v: "k" must be at least %d bytes in base64url`, k, MinSecretSize)
		}
		return jwt.SigningMethodHS256, secret, nil
	}
	return nil, nil, errKeyType
}

// Keys is a set of keys, told apart by ID.
type Keys []Key

// JWKS returns the set as a JWKS document. It holds any HS256 secret in the
// set, so publish only that of Public.
func (ks Keys) JWKS() []byte {
	doc, _ := json.Marshal(jwks{Keys: append(Keys{}, ks...)}) // strings always encode
	return doc
}

// Public returns the keys that anyone may see.
func (ks Keys) Public() Keys {
	var public Keys
	for _, k := range ks {
		if k.Type == "OKP" {
			public = append(public, k)
		}
	}
	return public
}

// LogValue keeps the material out of structured logs.
func (ks Keys) LogValue() slog.Value { return slog.StringValue(fmt.Sprint([]Key(ks))) }

// Check reports a malformed key or an ID used twice. Keys of other types pass,
// and verify nothing.
func (ks Keys) Check() error {
	seen := make(map[string]bool, len(ks))
	for i, k := range ks {
		switch _, _, err := k.material(); {
		case errors.Is(err, errKeyType):
			continue
		case err != nil:
			return err
		case k.ID == "":
			return fmt.Errorf(`key %d has no "kid"`, i+1)
		case seen[k.ID]:
			return fmt.Errorf("two keys have the ID %q", k.ID)
		}
		seen[k.ID] = true
	}
	return nil
}

type jwks struct {
	Keys Keys `json:"keys"`
}

// ParseJWKS reads and checks a JWKS document.
func ParseJWKS(data []byte) (Keys, error) {
	var doc jwks
	if json.Unmarshal(data, &doc) != nil || doc.Keys == nil {
		// The decoder's error is left out, as it may quote part of a secret.
		return nil, errors.New(`not a JWKS: want a JSON object with a "keys" array`)
	}
	if err := doc.Keys.Check(); err != nil {
		return nil, err
	}
	return doc.Keys, nil
}
