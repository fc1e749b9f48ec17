package gateway

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/cluster/routing"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/limit"
	"github.com/lobbynode/lobbynode/internal/gateway/socket"
)

// A keyedCluster has a keyring that a test can change, or take out of reach.
type keyedCluster struct {
	stuckCluster
	keyring atomic.Pointer[fsm.Row]
}

func (k *keyedCluster) Get(context.Context, fsm.Key) (fsm.Row, error) {
	if k.noQuorum.Load() {
		return fsm.Row{}, routing.ErrUnavailable
	}
	return *k.keyring.Load(), nil
}

func TestARevokedKeyStopsAtOnceThoughTheQuorumIsThenLost(t *testing.T) {
	log, c := slog.New(slog.DiscardHandler), &keyedCluster{stuckCluster: stuckCluster{callErr: routing.ErrOverloaded}}
	keys, secrets := auth.NewKeyring(c, nil, log), []*pb.Secrets{auth.DrawSecrets()}
	store := func(version uint64, all ...*pb.ApiKey) {
		c.keyring.Store(&fsm.Row{Version: version, Data: fsm.Encode(&pb.Keyring{Secrets: secrets, Keys: all})})
		if err := keys.Reread(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	key := keys.DeriveKey([]byte("nonce"))
	store(1, &pb.ApiKey{Id: "k", Hash: auth.HashKey(key), Role: "backend"})
	current, _ := keys.Secrets(t.Context())

	server := httptest.NewServer(New(Config{Cluster: c, Keys: keys, Census: limit.NewCensus(limit.Sockets{}), Log: log, Registry: prometheus.NewRegistry()}).Handler())
	defer server.Close()
	conn, _, err := websocket.Dial(t.Context(), server.URL+socket.Path, nil) //nolint:bodyclose // Dial does.
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()
	expect := func(reason, method, credential string) {
		t.Helper()
		var reply struct{ Error struct{ Reason string } }
		_ = wsjson.Write(t.Context(), conn, map[string]any{"id": 1, "method": method, "credential": credential}) // The read fails too.
		if err := wsjson.Read(t.Context(), conn, &reply); err != nil || reply.Error.Reason != reason {
			t.Fatalf("got %q and %v, want %q", reply.Error.Reason, err, reason)
		}
	}
	const create = "lobby.v1.RoomService/CreateRoom"
	expect("", "", key)
	expect("overloaded", create, current.SessionToken("ana", 1)) // It has reached the cluster.

	store(2)
	c.noQuorum.Store(true)
	expect("bad_credentials", create, current.SessionToken("ana", 1))
}
