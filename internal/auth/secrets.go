package auth

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lobbynode/lobbynode/api/token"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Secrets is one version of the cluster's keyring. It never changes.
type Secrets struct {
	version   uint64
	clusterID string
	// The one that signs, then the older ones, then the next if there is one.
	generations []generation
	joinKeys    token.Keys
	byHash      map[string]apiKey
	// signing lasts until the node has a version with other generations.
	signing lifetime
}

// An apiKey's lifetime lasts until the node has a version without it.
type apiKey struct {
	Caller
	lifetime
}

// A lifetime is shared by all the versions in which something is the same.
type lifetime struct {
	ctx context.Context
	end context.CancelFunc
}

func newLifetime() (l lifetime) {
	l.ctx, l.end = context.WithCancel(context.Background())
	return l
}

// A generation is what one rotation adds.
type generation struct {
	*pb.Secrets
	signer *token.Signer
	sealer cipher.AEAD
	// sessionMACs holds keyed hashes. Keying one costs more than using it.
	sessionMACs *sync.Pool
}

// DrawSecrets returns a new generation of secrets.
func DrawSecrets() *pb.Secrets {
	draw := func() []byte {
		b := make([]byte, 32)
		rand.Read(b)
		return b
	}
	return &pb.Secrets{SessionKey: draw(), PasswordKey: draw(), JoinSeed: draw()}
}

// next returns a later version, whose ring must have at least one generation of secrets.
// The first follows the zero value.
func (s *Secrets) next(clusterID string, version uint64, ring *pb.Keyring) (*Secrets, error) {
	next := &Secrets{version: version, clusterID: clusterID, byHash: make(map[string]apiKey, len(ring.Keys)), signing: s.signing}
	for _, k := range ring.Keys {
		key, known := s.byHash[string(k.Hash)]
		if !known {
			key.lifetime = newLifetime()
		}
		next.byHash[string(k.Hash)] = apiKey{Caller{Role: KeyRole(k.Role), ID: k.Id, Name: k.Name}, key.lifetime}
	}
	all := ring.Secrets
	if ring.Next != nil {
		all = append(slices.Clone(all), ring.Next)
	}
	for _, stored := range all {
		g, err := newGeneration(stored)
		if err != nil {
			return nil, fmt.Errorf("reading the keyring: %w", err)
		}
		next.generations, next.joinKeys = append(next.generations, g), append(next.joinKeys, g.signer.Key())
	}
	if !slices.EqualFunc(s.joinKeys, next.joinKeys, func(a, b token.Key) bool { return a.ID == b.ID }) {
		next.signing = newLifetime()
	}
	return next, nil
}

// giveWayTo ends the lifetimes that a later version does not share.
func (s *Secrets) giveWayTo(next *Secrets) {
	if s.signing.ctx != next.signing.ctx {
		s.signing.end()
	}
	for hash, key := range s.byHash {
		if _, kept := next.byHash[hash]; !kept {
			key.end()
		}
	}
}

func newGeneration(stored *pb.Secrets) (g generation, err error) {
	g.Secrets = stored
	g.sessionMACs = &sync.Pool{New: func() any { return hmac.New(sha256.New, stored.SessionKey) }}
	if g.signer, err = token.NewEd25519Signer(SigningKeyID(stored), stored.JoinSeed); err != nil {
		return g, err
	}
	block, err := aes.NewCipher(mac(stored.SessionKey, "seal"))
	if err != nil {
		return g, err
	}
	g.sealer, err = cipher.NewGCMWithRandomNonce(block)
	return g, err
}

// Version rises with every change to the keyring.
func (s *Secrets) Version() uint64 { return s.version }

// WhileCurrent returns a context that also ends once the node has other join keys, or has lost
// the API key that is this credential. Other callers' keys come and go without waking it.
func (s *Secrets) WhileCurrent(parent context.Context, credential string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	forgetSigning, forgetKey := context.AfterFunc(s.signing.ctx, cancel), func() bool { return false }
	if key, stored := s.byHash[string(HashKey(credential))]; stored {
		forgetKey = context.AfterFunc(key.ctx, cancel)
	}
	return ctx, func() {
		forgetSigning()
		forgetKey()
		cancel()
	}
}

// SigningKeyID returns the name of a generation, which is the kid of its join tokens.
func SigningKeyID(g *pb.Secrets) string { return keyID(g.JoinSeed) }

func keyID(secret []byte) string { return encode(mac(secret, "kid")[:9]) }

// SessionToken returns the credential of one session. Unless it is signed with
// a cluster's first key, it ends with the time at which its key was made.
func (s *Secrets) SessionToken(playerID string, epoch uint64) string {
	claim := strconv.FormatUint(epoch, 10) + "." + encode([]byte(playerID))
	if made := s.generations[0].CreatedAt; made != 0 {
		claim += "." + strconv.FormatInt(made, 36)
	}
	return sessionPrefix + s.signSession(s.generations[0], claim) + "." + claim
}

func (s *Secrets) signSession(g generation, claim string) string {
	h := g.sessionMACs.Get().(hash.Hash)
	defer g.sessionMACs.Put(h)
	h.Reset()
	return encode(macWith(h, "session", s.clusterID, claim))
}

func (s *Secrets) session(credential string) (Caller, bool) {
	signature, claim, _ := strings.Cut(strings.TrimPrefix(credential, sessionPrefix), ".")
	for _, g := range s.generations {
		if hmac.Equal([]byte(signature), []byte(s.signSession(g, claim))) {
			digits, name, _ := strings.Cut(claim, ".")
			name, _, _ = strings.Cut(name, ".")
			epoch, epochErr := strconv.ParseUint(digits, 10, 64)
			id, idErr := base64.RawURLEncoding.DecodeString(name)
			return Caller{Role: Player, ID: string(id), Epoch: epoch}, epochErr == nil && idErr == nil
		}
	}
	return Caller{}, false
}

// predates reports whether a session token claims a key newer than any here.
func (s *Secrets) predates(credential string) bool {
	parts := strings.SplitN(credential, ".", 4)
	made, err := strconv.ParseInt(parts[len(parts)-1], 36, 64)
	return len(parts) == 4 && err == nil && !slices.ContainsFunc(s.generations, func(g generation) bool { return g.CreatedAt >= made })
}

// HashPassword returns what stands for a room's password in the log, or nil if
// there is none.
func (s *Secrets) HashPassword(password string) []byte {
	if password == "" {
		return nil
	}
	return mac(s.generations[0].PasswordKey, password)
}

// Seal returns text that only this cluster can read or make.
func (s *Secrets) Seal(plain string) string {
	return encode(s.generations[0].sealer.Seal(nil, nil, []byte(plain), nil))
}

// Unseal is the inverse of Seal, and reports whether the text came from it.
func (s *Secrets) Unseal(sealed string) (string, bool) {
	box, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil {
		return "", false
	}
	for _, g := range s.generations {
		if plain, err := g.sealer.Open(nil, nil, box, nil); err == nil {
			return string(plain), true
		}
	}
	return "", false
}
