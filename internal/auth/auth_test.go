package auth

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func secretsOf(t testing.TB, clusterID string, generations ...*pb.Secrets) *Secrets {
	s, err := new(Secrets).next(clusterID, 1, &pb.Keyring{Secrets: generations})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Operators keep this key, so its derivation can never change.
func TestRootKeyIsStable(t *testing.T) {
	if got, want := RootKey([]byte("secret")), "lnk_jyFuueI4Zdu3JWs7CUKwykY9u4GuINsBVY3VVG294w8"; got != want {
		t.Errorf("RootKey = %q, want %q", got, want)
	}
}

func TestASessionBelongsToOneCluster(t *testing.T) {
	g := DrawSecrets()
	token := secretsOf(t, "a", g).SessionToken("ana.1\n", 7)
	if caller, ok := secretsOf(t, "a", DrawSecrets(), g).session(token); !ok || caller != (Caller{Role: Player, ID: "ana.1\n", Epoch: 7}) {
		t.Errorf("under an older secret: %v, %v", caller, ok)
	}
	// A restored cluster has the same secrets, and gives the same epochs out again.
	if _, ok := secretsOf(t, "b", g).session(token); ok {
		t.Error("another cluster accepted it")
	}
}

func FuzzSession(f *testing.F) {
	s := secretsOf(f, "a", &pb.Secrets{SessionKey: []byte("k"), JoinSeed: make([]byte, 32)})
	token := s.SessionToken("ana", 7)
	for i := len(sessionPrefix); i < len(token); i++ {
		f.Add(token[len(sessionPrefix):i])
		f.Add(token[len(sessionPrefix):i] + "8" + token[i+1:])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if caller, ok := s.session(sessionPrefix + text); ok != (sessionPrefix+text == token) {
			t.Fatalf("%q passed as %v: %v", text, caller, ok)
		}
	})
}

// A slowCluster takes a second to return the keyring as it was when asked.
type slowCluster struct {
	Cluster
	mu    sync.Mutex
	ring  *pb.Keyring
	reads int
}

func (c *slowCluster) ClusterID() string { return "c" }

func (c *slowCluster) Get(context.Context, fsm.Key) (fsm.Row, error) {
	defer time.Sleep(time.Second)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reads++
	return fsm.Row{Data: fsm.Encode(c.ring), Version: uint64(1 + len(c.ring.Keys))}, nil
}

func TestUnknownKeysShareAReadThatBeganAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &slowCluster{ring: &pb.Keyring{Secrets: []*pb.Secrets{DrawSecrets()}}}
		k := NewKeyring(c, []byte("secret"), slog.New(slog.DiscardHandler))
		if err := k.Reread(t.Context()); err != nil {
			t.Fatal(err)
		}
		var callers sync.WaitGroup
		callers.Go(func() {
			if _, err := k.Authenticate(t.Context(), k.DeriveKey([]byte("wrong"))); err == nil {
				t.Error("a wrong key passed")
			}
		})
		synctest.Wait() // Its read is in flight, and will not show the new key.
		created := k.DeriveKey([]byte("nonce"))
		c.ring.Keys = append(c.ring.Keys, &pb.ApiKey{Id: "k", Role: "backend", Hash: HashKey(created)})
		for range 100 {
			callers.Go(func() {
				if caller, err := k.Authenticate(t.Context(), created); err != nil || caller.Role != Backend {
					t.Errorf("a new key: %v, %v", caller, err)
				}
			})
		}
		callers.Wait()
		if _, err := k.Authenticate(t.Context(), created); err != nil || c.reads != 3 {
			t.Errorf("%d reads, %v", c.reads, err)
		}
	})
}
