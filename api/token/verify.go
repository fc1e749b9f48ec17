package token

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Skew is how far a verifier's clock may be from the signer's.
const Skew = 60 * time.Second

// Verifier checks that a token is genuine and current. Whether it is for this
// instance and match, and still unused, is for the caller to decide.
type Verifier struct {
	Keys Keys
	Now  func() time.Time // nil means time.Now
}

// Verify returns the claims of a token. Every error is an *Error.
func (v Verifier) Verify(token string) (Claims, error) {
	token = strings.TrimSpace(token)
	if len(token) > MaxSize {
		return Claims{}, refuse(ReasonBadToken, "the token is %d bytes; the limit is %d", len(token), MaxSize)
	}
	var p payload
	_, err := jwt.ParseWithClaims(token, &p, v.keyFor, jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())
	if refusal, ok := errors.AsType[*Error](err); ok {
		return Claims{}, refusal
	}
	switch {
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return Claims{}, refuse(ReasonBadToken, "the token's signature is wrong")
	case err != nil:
		return Claims{}, refuse(ReasonBadToken, "this is not a join token; send the ticket's token unchanged")
	}
	if err := p.complete(); err != nil {
		return Claims{}, refuse(ReasonBadToken, "%v", err)
	}
	if err := v.current(p.Claims); err != nil {
		return Claims{}, err
	}
	return p.Claims, nil
}

func (v Verifier) keyFor(t *jwt.Token) (any, error) {
	id, _ := t.Header["kid"].(string)
	i := slices.IndexFunc(v.Keys, func(k Key) bool { return k.ID == id })
	if i < 0 {
		return nil, refuse(ReasonUnknownKey, "this server has no key %.64q; is the ticket from another cluster?", id)
	}
	method, material, err := v.Keys[i].material()
	if err != nil {
		return nil, refuse(ReasonUnknownKey, "this server cannot use key %.64q: %v", id, err)
	}
	if t.Method.Alg() != method.Alg() {
		return nil, refuse(ReasonBadToken, "the token says %s, but key %.64q is for %s", t.Method.Alg(), id, method.Alg())
	}
	return material, nil
}

func (v Verifier) current(c Claims) error {
	now := time.Now()
	if v.Now != nil {
		now = v.Now()
	}
	issued, expires := time.Unix(c.IssuedAt, 0), time.Unix(c.ExpiresAt, 0)
	switch {
	case now.Add(Skew).Before(issued):
		return refuse(ReasonNotYetValid, "the token was issued at %s, but this host's clock says %s; check both clocks",
			stamp(issued), stamp(now))
	case now.Add(-Skew).After(expires):
		return refuse(ReasonExpired, "the token expired at %s, and this host's clock says %s; get a new ticket, or check both clocks",
			stamp(expires), stamp(now))
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func refuse(reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
