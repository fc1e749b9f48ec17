package auth

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// lagging returns a node that has one ring, in a cluster that has moved on to another.
func lagging(t *testing.T, has, latest *pb.Keyring) *Keyring {
	latest.Keys = append(latest.Keys, &pb.ApiKey{}) // raises its version
	k := NewKeyring(&slowCluster{ring: latest}, []byte("secret"), slog.New(slog.DiscardHandler))
	if err := k.store(fsm.Row{Data: fsm.Encode(has), Version: 1}); err != nil {
		t.Fatal(err)
	}
	return k
}

func ringOf(next *pb.Secrets, secrets ...*pb.Secrets) *pb.Keyring {
	return &pb.Keyring{Next: next, Secrets: secrets}
}

func TestATicketIsSignedWithAKeyThatItsServerHas(t *testing.T) {
	old, fresh := DrawSecrets(), DrawSecrets()
	for _, c := range []struct {
		name          string
		node, cluster *pb.Keyring
		server        []*pb.Secrets
		want          *pb.Secrets
	}{
		{"before the new key's time", ringOf(fresh, old), ringOf(fresh, old), []*pb.Secrets{old, fresh}, old},
		{"after it", ringOf(nil, fresh, old), ringOf(nil, fresh, old), []*pb.Secrets{old, fresh}, fresh},
		{"a host that is cut off", ringOf(nil, fresh, old), ringOf(nil, fresh, old), []*pb.Secrets{old}, old},
		{"a node that missed a retirement", ringOf(fresh, old), ringOf(nil, fresh), []*pb.Secrets{fresh}, fresh},
		{"a node that missed it all", ringOf(nil, old), ringOf(nil, fresh), []*pb.Secrets{fresh}, fresh},
		{"never a retired key", ringOf(nil, fresh), ringOf(nil, fresh), []*pb.Secrets{old}, fresh},
		{"a server that is given no keys", ringOf(fresh, old), ringOf(fresh, old), nil, old},
	} {
		synctest.Test(t, func(t *testing.T) {
			grant := &pb.Grant{InstanceId: "i", MatchId: "m", PlayerId: "ana", Role: "player", Generation: 1, IssuedAt: time.Now().UnixNano(), Ttl: 60e9}
			for _, s := range c.server {
				grant.JoinKeyIds = append(grant.JoinKeyIds, SigningKeyID(s))
			}
			signed, err := lagging(t, c.node, c.cluster).JoinToken(t.Context(), grant)
			if err != nil {
				t.Fatal(err)
			}
			parsed, _, err := jwt.NewParser().ParseUnverified(signed, jwt.MapClaims{})
			if err != nil || parsed.Header["kid"] != SigningKeyID(c.want) {
				t.Errorf("%s: signed with the wrong key (%v)", c.name, err)
			}
		})
	}
}

func TestALaggingNodeAcceptsANewSessionAndEndsARetiredOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, fresh := DrawSecrets(), DrawSecrets()
		fresh.CreatedAt = time.Now().UnixNano()
		k := lagging(t, ringOf(nil, old), ringOf(nil, fresh))
		retired := secretsOf(t, "c", old).SessionToken("bo", 1)
		if k.Recheck(retired) != nil {
			t.Fatal("the session ended before its key did")
		}
		if caller, err := k.Authenticate(t.Context(), secretsOf(t, "c", fresh).SessionToken("ana", 1)); err != nil || caller.ID != "ana" {
			t.Errorf("%v, %v", caller, err)
		}
		_, err := k.Authenticate(t.Context(), retired)
		if reads := k.cluster.(*slowCluster).reads; err == nil || reads != 1 {
			t.Errorf("a retired session got %v, after %d reads in all", err, reads)
		}
		_, refused := refusal.In(k.Recheck(retired))
		if root := k.Recheck(RootKey([]byte("secret"))); !refused || root != nil {
			t.Errorf("the session: %v; the root key: %v", k.Recheck(retired), root)
		}
	})
}

func TestAStreamIsWokenOnlyByItsOwnKeyAndTheJoinKeys(t *testing.T) {
	first, second := DrawSecrets(), DrawSecrets()
	ring := func(next *pb.Secrets, keys ...string) *pb.Keyring {
		r := ringOf(next, first)
		for _, secret := range keys {
			r.Keys = append(r.Keys, &pb.ApiKey{Hash: HashKey(secret)})
		}
		return r
	}
	for name, c := range map[string]struct {
		later []*pb.Keyring
		woken bool
	}{
		"another key comes and goes":   {[]*pb.Keyring{ring(nil, "own", "other"), ring(nil, "own")}, false},
		"its own key then goes":        {[]*pb.Keyring{ring(nil, "own", "other"), ring(nil, "other")}, true},
		"a join key is then published": {[]*pb.Keyring{ring(nil, "own", "other"), ring(second, "own", "other")}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			k := lagging(t, ring(nil, "own"), ring(nil))
			current, cancel := k.current.Load().WhileCurrent(t.Context(), "own")
			defer cancel()
			for i, r := range c.later {
				if err := k.store(fsm.Row{Data: fsm.Encode(r), Version: uint64(2 + i)}); err != nil {
					t.Fatal(err)
				}
			}
			if synctest.Wait(); (current.Err() != nil) != c.woken {
				t.Errorf("%s: its context has %v", name, current.Err())
			}
		})
	}
}
