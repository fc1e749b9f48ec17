package auth

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// RootKeyID is the key ID of [RootKey], which is stored nowhere.
const RootKeyID = "root"

// Cluster is what a Keyring needs of the replicated store.
type Cluster interface {
	ClusterID() string
	Call(context.Context, *pb.Envelope) (*pb.Answer, error)
	Get(context.Context, fsm.Key) (fsm.Row, error)
	Watch(context.Context, fsm.Key) iter.Seq2[fsm.Row, error]
}

// A Keyring is a node's copy of the cluster's keys. Because it is a copy, calls
// are still authenticated while the control shard has no leader.
type Keyring struct {
	cluster        Cluster
	clusterSecrets [][]byte // this node's own first
	roots          []string // the root key of each
	noRoot         bool
	log            *slog.Logger

	storing sync.Mutex
	current atomic.Pointer[Secrets]
	loaded  chan struct{} // closed once current is set

	rereading chan struct{} // a lock that a context can give up on
	begun     atomic.Uint64 // the number of rereads begun
	succeeded uint64        // which was the last to succeed; under rereading
}

// NewKeyring returns a keyring that stays empty until Run fills it.
func NewKeyring(c Cluster, clusterSecret []byte, log *slog.Logger) *Keyring {
	return &Keyring{
		cluster: c, clusterSecrets: [][]byte{clusterSecret}, roots: []string{RootKey(clusterSecret)}, log: log,
		loaded: make(chan struct{}), rereading: make(chan struct{}, 1),
	}
}

// AlsoAccept adds the cluster secrets that other nodes may be using during a
// rotation. Call it before the keyring is in use.
func (k *Keyring) AlsoAccept(clusterSecrets ...[]byte) {
	for _, secret := range clusterSecrets {
		k.clusterSecrets, k.roots = append(k.clusterSecrets, secret), append(k.roots, RootKey(secret))
	}
}

// DisableRoot refuses every root key. Call it before the keyring is in use.
func (k *Keyring) DisableRoot() { k.noRoot = true }

// Run keeps the copy current until ctx ends. It gives a new cluster its secrets.
func (k *Keyring) Run(ctx context.Context) {
	for {
		err := k.follow(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
			k.log.Warn("cannot follow the keyring; trying again", "event", "keyring_retry", "error", err)
		}
	}
}

func (k *Keyring) follow(ctx context.Context) error {
	for row, err := range k.cluster.Watch(ctx, key.Keyring) {
		if err == nil {
			err = k.store(row)
		}
		if err == nil && k.current.Load() == nil {
			err = k.propose(ctx)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// propose may race with other nodes. The rules keep the first to arrive.
func (k *Keyring) propose(ctx context.Context) error {
	call := &pb.Call{Origin: []byte(key.Keyring), Id: []byte(rand.Text()), Idempotent: true}
	answer, err := k.cluster.Call(ctx, fsm.NewEnvelope(key.Keyring, DrawSecrets(), call))
	if err == nil && answer.Refusal != nil {
		return refusal.Word(answer.Refusal)
	}
	return err
}

func (k *Keyring) store(row fsm.Row) error {
	k.storing.Lock()
	defer k.storing.Unlock()
	old := k.current.Load()
	if old != nil && old.version >= row.Version {
		return nil
	}
	ring, err := fsm.Decode[pb.Keyring](row.Data)
	if err != nil || len(ring.Secrets) == 0 {
		return err
	}
	secrets, err := cmp.Or(old, new(Secrets)).next(k.cluster.ClusterID(), row.Version, ring)
	if err != nil {
		return err
	}
	k.current.Store(secrets)
	if old == nil {
		close(k.loaded)
	} else {
		old.giveWayTo(secrets)
	}
	return nil
}

// Secrets returns the current keys, waiting for them if the cluster is forming.
func (k *Keyring) Secrets(ctx context.Context) (*Secrets, error) {
	if s := k.current.Load(); s != nil {
		return s, nil
	}
	select {
	case <-k.loaded:
		return k.current.Load(), nil
	case <-ctx.Done():
		return nil, fmt.Errorf("the cluster's keys have not reached this node: %w", ctx.Err())
	}
}

// Version returns that of the copy, or zero before there is one. While it stays the same, so
// does the verdict on a credential.
func (k *Keyring) Version() uint64 {
	if s := k.current.Load(); s != nil {
		return s.version
	}
	return 0
}

// Reread returns once the copy has every change made before the call. Callers
// share reads, so a flood of wrong keys keeps only one in flight.
func (k *Keyring) Reread(ctx context.Context) error {
	before := k.begun.Load()
	select {
	case k.rereading <- struct{}{}:
		defer func() { <-k.rereading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if k.succeeded > before {
		return nil
	}
	n := k.begun.Add(1)
	row, err := k.cluster.Get(ctx, key.Keyring)
	if err != nil {
		return err
	}
	if err := k.store(row); err != nil {
		return err
	}
	k.succeeded = n
	return nil
}

// DeriveKey returns the secret of the API key that has this nonce. The log holds
// only the nonce, which is useless without the cluster secret, yet lets any node
// give a retried call the same key.
func (k *Keyring) DeriveKey(nonce []byte) string { return deriveKey(k.clusterSecrets[0], nonce) }

// RecoverKey returns the key with this hash that some node derived from the
// nonce. It fails if this node lacks the cluster secret which that node used.
func (k *Keyring) RecoverKey(nonce, hash []byte) (string, bool) {
	for _, secret := range k.clusterSecrets {
		if derived := deriveKey(secret, nonce); hmac.Equal(HashKey(derived), hash) {
			return derived, true
		}
	}
	return "", false
}

// IsSession reports whether a credential claims to be a session token.
func IsSession(credential string) bool { return strings.HasPrefix(credential, sessionPrefix) }

// Authenticate says whose credential this is, or refuses it with an
// [*refusal.Error]. The root key needs no quorum, so that an operator can ask a
// broken cluster for its status.
func (k *Keyring) Authenticate(ctx context.Context, credential string) (Caller, error) {
	if IsSession(credential) {
		return k.session(ctx, credential)
	}
	root := slices.ContainsFunc(k.roots, func(root string) bool { return hmac.Equal([]byte(credential), []byte(root)) })
	switch {
	case credential == "":
		return Caller{}, refusal.New(refuse.BadCredentials, "send an API key or a session token in the header Authorization: Bearer")
	case root && k.noRoot:
		return Caller{}, refusal.New(refuse.BadCredentials, "this node runs with --disable-root-key; use a key from `lobbynode keys create --role admin`")
	case root:
		return Caller{Role: Admin, ID: RootKeyID, Name: RootKeyID}, nil
	case !strings.HasPrefix(credential, keyPrefix) || len(credential) != len(k.roots[0]):
		return Caller{}, refusal.New(refuse.BadCredentials, "the credential is neither a whole API key (%s…) nor a session token (%s…)", keyPrefix, sessionPrefix)
	}
	return k.apiKey(ctx, string(HashKey(credential)))
}

func (k *Keyring) session(ctx context.Context, credential string) (Caller, error) {
	// Most bad tokens are refused from the copy, and so without a quorum.
	caller, _, err := find(ctx, k, func(s *Secrets) (Caller, bool) {
		caller, ok := s.session(credential)
		if !ok {
			return Caller{}, !s.predates(credential)
		}
		return caller, true
	})
	if err == nil && caller.Role != Player {
		err = unknownSession()
	}
	return caller, err
}

func (k *Keyring) apiKey(ctx context.Context, hash string) (Caller, error) {
	caller, ok, err := find(ctx, k, func(s *Secrets) (Caller, bool) {
		key, ok := s.byHash[hash]
		return key.Caller, ok
	})
	if err == nil && !ok {
		err = unknownKey()
	}
	return caller, err
}

func unknownSession() error {
	return refusal.New(refuse.BadCredentials, "the session token is damaged, is from another cluster, or has outlived its signing key; log in again")
}

func unknownKey() error {
	return refusal.New(refuse.BadCredentials, "the API key was revoked, or is from another cluster; make one with `lobbynode keys create`")
}

// find looks in the copy, and failing that in a fresh one, because a key may
// have been made through another node a moment ago.
func find[T any](ctx context.Context, k *Keyring, look func(*Secrets) (T, bool)) (found T, ok bool, err error) {
	s, err := k.Secrets(ctx)
	if err != nil {
		return found, false, err
	}
	if found, ok = look(s); ok {
		return found, true, nil
	}
	if err := k.Reread(ctx); err != nil {
		return found, false, err
	}
	found, ok = look(k.current.Load())
	return found, ok, nil
}

// Recheck refuses a credential that this node has accepted, if its key has since been
// revoked or retired. The copy never goes backwards, so that takes no quorum.
func (k *Keyring) Recheck(credential string) error {
	switch s := k.current.Load(); {
	case s == nil || k.knows(s, credential): // Only the root key is accepted before there is a copy.
		return nil
	case IsSession(credential):
		return unknownSession()
	}
	return unknownKey()
}

func (k *Keyring) knows(s *Secrets, credential string) (ok bool) {
	if IsSession(credential) {
		_, ok = s.session(credential)
	} else {
		_, ok = s.byHash[string(HashKey(credential))]
	}
	return ok || slices.Contains(k.roots, credential)
}
