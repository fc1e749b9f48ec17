package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/lobbynode/lobbynode/api/token"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Secrets is one version of the cluster's keyring. It never changes.
type Secrets struct {
	version   uint64
	clusterID string
	// The newest first. Only that one signs.
	generations []*pb.Secrets
	signer      *token.Signer
	joinKeys    token.Keys
	sealer      cipher.AEAD
	byHash      map[string]Caller
}

func drawSecrets() *pb.Secrets {
	draw := func() []byte {
		b := make([]byte, 32)
		rand.Read(b)
		return b
	}
	return &pb.Secrets{SessionKey: draw(), PasswordKey: draw(), JoinSeed: draw()}
}

// newSecrets needs a ring with at least one generation of secrets.
func newSecrets(clusterID string, version uint64, ring *pb.Keyring) (*Secrets, error) {
	s := &Secrets{version: version, clusterID: clusterID, generations: ring.Secrets, byHash: map[string]Caller{}}
	for _, k := range ring.Keys {
		s.byHash[string(k.Hash)] = Caller{Role: KeyRole(k.Role), ID: k.Id}
	}
	for i, g := range ring.Secrets {
		signer, err := token.NewEd25519Signer(keyID(g.JoinSeed), g.JoinSeed)
		if err != nil {
			return nil, fmt.Errorf("reading the keyring: %w", err)
		}
		if i == 0 {
			s.signer = signer
		}
		s.joinKeys = append(s.joinKeys, signer.Key())
	}
	block, err := aes.NewCipher(mac(ring.Secrets[0].SessionKey, "seal"))
	if err != nil {
		return nil, err
	}
	s.sealer, err = cipher.NewGCMWithRandomNonce(block)
	return s, err
}

func keyID(secret []byte) string { return encode(mac(secret, "kid")[:9]) }

// SessionToken returns the credential of one session.
func (s *Secrets) SessionToken(playerID string, epoch uint64) string {
	claim := strconv.FormatUint(epoch, 10) + "." + encode([]byte(playerID))
	return sessionPrefix + s.signSession(s.generations[0], claim) + "." + claim
}

func (s *Secrets) signSession(g *pb.Secrets, claim string) string {
	return encode(mac(g.SessionKey, "session", s.clusterID, claim))
}

func (s *Secrets) session(credential string) (Caller, bool) {
	signature, claim, _ := strings.Cut(strings.TrimPrefix(credential, sessionPrefix), ".")
	for _, g := range s.generations {
		if hmac.Equal([]byte(signature), []byte(s.signSession(g, claim))) {
			digits, name, _ := strings.Cut(claim, ".")
			epoch, epochErr := strconv.ParseUint(digits, 10, 64)
			id, idErr := base64.RawURLEncoding.DecodeString(name)
			return Caller{Role: Player, ID: string(id), Epoch: epoch}, epochErr == nil && idErr == nil
		}
	}
	return Caller{}, false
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
	return encode(s.sealer.Seal(nil, nil, []byte(plain), nil))
}

// Unseal is the inverse of Seal, and reports whether the text came from it.
func (s *Secrets) Unseal(sealed string) (string, bool) {
	box, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil {
		return "", false
	}
	plain, err := s.sealer.Open(nil, nil, box, nil)
	return string(plain), err == nil
}

// JoinKeys returns the keys that verify an instance's join tokens: its build's
// shared secret if it has one, and otherwise the cluster's public keys.
func (s *Secrets) JoinKeys(sharedSecret string) (token.Keys, error) {
	if sharedSecret == "" {
		return s.joinKeys, nil
	}
	signer, err := s.joinSigner(sharedSecret)
	if err != nil {
		return nil, err
	}
	return token.Keys{signer.Key()}, nil
}

func (s *Secrets) joinSigner(sharedSecret string) (*token.Signer, error) {
	if sharedSecret == "" {
		return s.signer, nil
	}
	return token.NewHS256Signer(keyID([]byte(sharedSecret)), []byte(sharedSecret))
}

// JoinToken signs a grant. It uses no clock and no randomness, so a retried
// call gets the same token from any node.
func (s *Secrets) JoinToken(g *pb.Grant) (string, error) {
	signer, err := s.joinSigner(g.JoinTokenSecret)
	if err != nil {
		return "", err
	}
	const second = 1e9
	return signer.Sign(token.Claims{
		PlayerID: g.PlayerId, InstanceID: g.InstanceId, MatchID: g.MatchId,
		Role: g.Role, Team: int(g.Team), Gen: g.Generation,
		ID:        encode(mac(nil, g.InstanceId, g.MatchId, g.PlayerId, strconv.FormatUint(g.Generation, 10))[:12]),
		IssuedAt:  g.IssuedAt / second,
		ExpiresAt: g.IssuedAt/second + (g.Ttl+second-1)/second,
	})
}
