package token_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/lobbynode/lobbynode/api/token"
)

var (
	noon   = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	claims = token.Claims{
		PlayerID: "ana \"<ü>\"\n", InstanceID: "i1", MatchID: "m1", Role: token.RolePlayer, Team: 1, Gen: 7,
		ID: "t1", IssuedAt: noon.Unix(), ExpiresAt: noon.Add(time.Minute).Unix(),
	}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func signers() (ed, hs *token.Signer) {
	return must(token.NewEd25519Signer("ed", bytes.Repeat([]byte{1}, 32))),
		must(token.NewHS256Signer("hs", bytes.Repeat([]byte{2}, 32)))
}

func verifierAt(now time.Time) token.Verifier {
	ed, hs := signers()
	keys := must(token.ParseJWKS(token.Keys{ed.Key(), hs.Key()}.JWKS()))
	return token.Verifier{Keys: keys, Now: func() time.Time { return now }}
}

func reason(err error) string {
	if e, ok := errors.AsType[*token.Error](err); ok {
		return e.Reason
	}
	return fmt.Sprint(err)
}

func TestSigningIsDeterministicAndVerifies(t *testing.T) {
	ed, hs := signers()
	for _, s := range []*token.Signer{ed, hs} {
		signed := must(s.Sign(claims))
		if again := must(s.Sign(claims)); again != signed {
			t.Errorf("%v signed the same claims in two ways", s.Key())
		}
		if got, err := verifierAt(noon).Verify(" " + signed + "\r\n"); err != nil || got != claims {
			t.Errorf("%v: got %+v, %v", s.Key(), got, err)
		}
	}
}

func TestClaimNamesOnTheWire(t *testing.T) {
	ed, _ := signers()
	got := jwt.MapClaims{}
	parsed, _, err := jwt.NewParser().ParseUnverified(must(ed.Sign(claims)), got)
	want := jwt.MapClaims{
		"sub": claims.PlayerID, "aud": "i1", "mid": "m1", "role": "player", "team": 1.0, "gen": 7.0,
		"jti": "t1", "iat": float64(claims.IssuedAt), "exp": float64(claims.ExpiresAt),
	}
	if err != nil || !reflect.DeepEqual(got, want) || parsed.Header["kid"] != "ed" || parsed.Header["alg"] != "EdDSA" {
		t.Fatalf("got %+v, %v", parsed, err)
	}
}

func TestSmallClockErrorPassesAndLargeOneNamesBothTimes(t *testing.T) {
	ed, _ := signers()
	signed := must(ed.Sign(claims))
	for _, off := range []time.Duration{-20 * time.Second, 20 * time.Second, -token.Skew, time.Minute + token.Skew} {
		if _, err := verifierAt(noon.Add(off)).Verify(signed); err != nil {
			t.Errorf("clock off by %v: %v", off, err)
		}
	}
	for off, want := range map[time.Duration][]string{
		5 * time.Minute:   {token.ReasonExpired, "2030-01-02T12:01:00Z", "2030-01-02T12:05:00Z"},
		-5 * time.Minute:  {token.ReasonNotYetValid, "2030-01-02T12:00:00Z", "2030-01-02T11:55:00Z"},
		121 * time.Second: {token.ReasonExpired},
		-61 * time.Second: {token.ReasonNotYetValid},
	} {
		_, err := verifierAt(noon.Add(off)).Verify(signed)
		for _, part := range want {
			if !strings.Contains(fmt.Sprint(err), part) {
				t.Errorf("clock off by %v: %v lacks %q", off, err, part)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	ed, _ := signers()
	mint := func(method jwt.SigningMethod, kid string, key any, without string) string {
		c := jwt.MapClaims{"sub": "ana", "aud": "i1", "jti": "t", "iat": claims.IssuedAt, "exp": claims.ExpiresAt}
		delete(c, without)
		tok := jwt.NewWithClaims(method, c)
		tok.Header["kid"] = kid
		return must(tok.SignedString(key))
	}
	secret, public := bytes.Repeat([]byte{2}, 32), must(base64.RawURLEncoding.DecodeString(ed.Key().X))
	impostor := must(token.NewEd25519Signer("ed", bytes.Repeat([]byte{9}, 32)))
	for name, c := range map[string][2]string{
		"well made":            {mint(jwt.SigningMethodHS256, "hs", secret, ""), "<nil>"},
		"empty":                {"", token.ReasonBadToken},
		"oversized":            {strings.Repeat("a", token.MaxSize+1), token.ReasonBadToken},
		"another private key":  {must(impostor.Sign(claims)), token.ReasonBadToken},
		"unknown key":          {mint(jwt.SigningMethodHS256, "other", secret, ""), token.ReasonUnknownKey},
		"public key as secret": {mint(jwt.SigningMethodHS256, "ed", public, ""), token.ReasonBadToken},
		"another HMAC":         {mint(jwt.SigningMethodHS512, "hs", secret, ""), token.ReasonBadToken},
		"unsigned":             {mint(jwt.SigningMethodNone, "ed", jwt.UnsafeAllowNoneSignatureType, ""), token.ReasonBadToken},
		"no expiry":            {mint(jwt.SigningMethodHS256, "hs", secret, "exp"), token.ReasonBadToken},
		"no ID":                {mint(jwt.SigningMethodHS256, "hs", secret, "jti"), token.ReasonBadToken},
	} {
		if _, err := verifierAt(noon).Verify(c[0]); reason(err) != c[1] {
			t.Errorf("%s: got %v, want %s", name, err, c[1])
		}
	}
}

func TestSignerRefusesBadKeysAndClaims(t *testing.T) {
	ed, _ := signers()
	long := claims
	long.PlayerID = strings.Repeat("a", token.MaxSize)
	_, shortSeed := token.NewEd25519Signer("k", []byte("short"))
	_, shortSecret := token.NewHS256Signer("k", []byte("short"))
	_, noID := token.NewHS256Signer("", make([]byte, 32))
	_, noClaims := ed.Sign(token.Claims{})
	_, tooLong := ed.Sign(long)
	for i, err := range []error{shortSeed, shortSecret, noID, noClaims, tooLong} {
		if err == nil {
			t.Errorf("case %d was accepted", i)
		}
	}
}

func TestJWKS(t *testing.T) {
	ed, hs := signers()
	for doc, want := range map[string]string{
		`{"keys":[]}`:                            "<nil>",
		`{"keys":[{"kty":"RSA","kid":"later"}]}`: "<nil>",
		`{}`:                                     "not a JWKS",
		`{"keys":[{"kty":"oct","kid":"a","k":"c2hvcnQ"}]}`:   "at least 32 bytes",
		`{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"a"}]}`: `"x" must be`,
		string(token.Keys{ed.Key(), ed.Key()}.JWKS()):        "two keys",
	} {
		if _, err := token.ParseJWKS([]byte(doc)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", doc, err, want)
		}
	}
	if got := string(token.Keys{hs.Key()}.Public().JWKS()); got != `{"keys":[]}` {
		t.Errorf("published %s", got)
	}
}

func TestSecretStaysOutOfLogs(t *testing.T) {
	_, hs := signers()
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info(fmt.Sprint(hs.Key()), "key", hs.Key(), "keys", token.Keys{hs.Key()})
	if strings.Contains(out.String(), hs.Key().K) {
		t.Fatal(out.String())
	}
}

func FuzzVerify(f *testing.F) {
	ed, hs := signers()
	f.Add(must(ed.Sign(claims)))
	f.Add(must(hs.Sign(claims)))
	f.Add("e30.bnVsbA.")
	v := verifierAt(noon)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := v.Verify(text)
		if _, ok := errors.AsType[*token.Error](err); !ok && (err != nil || got != claims) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}
