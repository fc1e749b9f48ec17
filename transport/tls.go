package transport

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"slices"
)

var errWrongSecret = errors.New("the peer has a different cluster secret")

// mutualTLS returns the configuration of both ends. Every holder of a secret
// derives the same key pair, and a peer is trusted for proving that key. No
// chain or validity period is checked, so no clock can lock a node out.
func mutualTLS(secrets [][]byte) (*tls.Config, error) {
	if len(secrets) == 0 {
		return nil, errors.New("a cluster secret is required")
	}
	var keys []ed25519.PrivateKey
	for _, secret := range secrets {
		seed, err := hkdf.Key(sha256.New, secret, nil, "lobbynode peer tls", ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		keys = append(keys, ed25519.NewKeyFromSeed(seed))
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, keys[0].Public(), keys[0])
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: keys[0]}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection pins the key instead.
		VerifyConnection: func(s tls.ConnectionState) error {
			proven := func(k ed25519.PrivateKey) bool {
				return k.Public().(ed25519.PublicKey).Equal(s.PeerCertificates[0].PublicKey)
			}
			if !slices.ContainsFunc(keys, proven) {
				return errWrongSecret
			}
			return nil
		},
	}, nil
}
