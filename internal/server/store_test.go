package server_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"connectrpc.com/connect"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/internal/filetree"
	"github.com/lobbynode/lobbynode/internal/server"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunk/chunktest"
	"github.com/lobbynode/lobbynode/internal/store/remote"
)

// storeAt returns a client of some nodes.
func storeAt(t *testing.T, key string, nodes ...*node) *remote.Store {
	t.Helper()
	c := remote.Config{Key: func() string { return key }, RetryFor: patience}
	for _, n := range nodes {
		c.Servers = append(c.Servers, n.URL())
	}
	s, err := remote.New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func (n *node) storeDir() string { return filepath.Join(n.config.Cluster.DataDir, "store") }

// holds reports whether the node's own disk has a good copy of each chunk.
func (n *node) holds(chunks ...chunk.Chunk) bool {
	for _, c := range chunks {
		if pack, _ := chunktest.Find(n.storeDir(), c); pack == "" {
			return false
		}
	}
	return true
}

// joiner returns the settings of another node of n's cluster.
func (n *node) joiner(bootstrapExpect int) server.Config {
	c := n.config
	c.Cluster.DataDir, c.Cluster.Join, c.Cluster.BootstrapExpect = n.t.TempDir(), []string{n.GossipAddress()}, bootstrapExpect
	return c
}

func TestTheStoreKeepsItsContractThroughTheAPI(t *testing.T) {
	n := start(t)
	chunktest.Contract(t, storeAt(t, n.root, n))
	n.call(n.root, "ClusterService/GetStatus", obj{}).ok().has("nodes.0.store.chunks", "263")
}

func TestWhoMayUseChunks(t *testing.T) {
	n := start(t)
	private := chunktest.Random(1, 100)
	path := n.URL() + "/v1/chunks/" + private[0].Digest().String()
	agent := storeAt(t, n.key("agent"), n)
	chunktest.Put(t, agent, private...)
	chunktest.HasNone(t, agent, private...)
	if got, err := chunktest.Run(t, agent, private...); len(got) > 0 || !errors.Is(err, chunk.ErrNotFound) {
		t.Errorf("an agent streamed %d chunks that are in no build: %v", len(got), err)
	}
	chunktest.Has(t, storeAt(t, n.root, n), private...)

	for _, route := range [][2]string{{http.MethodGet, path}, {http.MethodPost, n.URL() + "/v1/chunks"}, {http.MethodPost, n.URL() + "/v1/chunks/lacks"}, {http.MethodPost, n.URL() + "/v1/chunks/stream"}} {
		n.send(route[0], route[1], "").refused("bad_credentials")
		for _, credential := range []string{n.key("viewer"), n.key("backend"), n.login("ana")} {
			n.send(route[0], route[1], "", "Authorization", "Bearer "+credential).refused("wrong_role")
		}
	}
	if a := n.send(http.MethodDelete, path, "", "Authorization", "Bearer "+n.root); a.status != http.StatusNotFound || !n.holds(private...) {
		t.Errorf("DELETE: HTTP %d", a.status)
	}
}

func TestBadChunksAreRefusedWhole(t *testing.T) {
	n := start(t)
	record := func(c chunk.Chunk, size int, data string) string {
		d := c.Digest()
		return string(binary.BigEndian.AppendUint32(d[:], uint32(size))) + data
	}
	post := func(path, body string) answer {
		return n.send(http.MethodPost, n.URL()+path, body, "Authorization", "Bearer "+n.root)
	}
	c := chunk.New([]byte("good"))
	good := record(c, 4, "good")
	post("/v1/chunks", good+record(c, 4, "evil")).refused("chunk_damaged", c.Digest().String())
	post("/v1/chunks", good+record(c, 5, "good")).refused("bad_request", "chunk 2")
	post("/v1/chunks", good+"abc").refused("bad_request", "header")
	post("/v1/chunks", record(c, chunk.MaxBytes+1, "")).refused("too_large")
	post("/v1/chunks", strings.Repeat(good, chunk.BatchChunks+1)).refused("bad_request", "at most 256")
	post("/v1/chunks/stream", "short").refused("bad_request", "32 bytes")
	post("/v1/chunks/lacks", "short").refused("bad_request", "32 bytes")
	post("/v1/chunks/lacks", strings.Repeat("x", 32*1025)).refused("bad_request", "at most 1024")
	n.send(http.MethodGet, n.URL()+"/v1/chunks/..%2Fnode.db", "", "Authorization", "Bearer "+n.root).refused("bad_request", "not a digest")
	if n.holds(c) {
		t.Error("a refused batch left a chunk")
	}
}

func TestAFullStoreRefusesAndTheLogsGoOn(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	config.Store.KeepFreeMiB = 100_000_000
	n := launch(t, config).ready()
	err := storeAt(t, n.root, n).Put(t.Context(), chunktest.Random(1, 1)...)
	if !errors.Is(err, chunk.ErrFull) || !strings.Contains(err.Error(), "keeps for its logs") {
		t.Errorf("Put = %v", err)
	}
	n.apply()
}

func TestChunksOutlastANodeAndItsDisk(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	config.Cluster.BootstrapExpect, config.Cluster.Shards = 3, 1
	a := launch(t, config)
	b, c := launch(t, a.joiner(3)), launch(t, a.joiner(3))
	client := storeAt(t, a.root, a.ready(), b.ready(), c.ready())
	before := chunktest.Put(t, client, chunktest.Random(20, 1000)...)
	eventually(t, "three copies", func() bool { return a.holds(before...) && b.holds(before...) && c.holds(before...) })

	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
	during := chunktest.Put(t, client, chunktest.Random(20, 1000)...)
	if !a.holds(during...) || !b.holds(during...) {
		t.Fatal("a write was acknowledged before a majority had it")
	}
	chunktest.Has(t, storeAt(t, a.root, c, a), append(before, during...)...)

	if err := os.RemoveAll(c.storeDir()); err != nil {
		t.Fatal(err)
	}
	c = launch(t, c.config).ready()
	chunktest.Has(t, storeAt(t, a.root, c), during...)
	eventually(t, "the node to be healed", func() bool { return c.holds(before...) && c.holds(during...) })

	chunktest.Damage(t, a.storeDir(), before[0])
	chunktest.Has(t, storeAt(t, a.root, a), before[0])
	eventually(t, "a damaged copy to be replaced", func() bool { return a.holds(before[0]) })
	chunktest.CutShort(t, a.storeDir(), before[1])
	if got, err := chunktest.Run(t, storeAt(t, a.root, a), before...); err != nil || !slices.Equal(got, chunktest.Digests(before...)) {
		t.Errorf("from a pack that was cut short, a run had %d chunks: %v", len(got), err)
	}
	eventually(t, "the lost copies to be replaced", func() bool { return a.holds(before...) })
}

// A node's replicas move in a moment, and it must not leave with the only copies.
func TestARemovedNodeFirstHandsOverItsChunks(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	config.Cluster.Voters, config.Cluster.Shards = 1, 1
	old := launch(t, config).ready()
	chunks := chunktest.Put(t, storeAt(t, old.root, old), chunktest.Random(30, 1000)...)

	config = old.joiner(0)
	config.Store.KeepFreeMiB = 100_000_000
	heir := launch(t, config).ready()
	status := func() answer { return old.call(old.root, "ClusterService/GetStatus", obj{}).ok() }
	eventually(t, "the new node to be listed", func() bool { return strings.Join(status().each("nodes", "state"), " ") == "active active" })
	old.call(old.root, "NodeService/DrainNode", obj{"nodeId": old.NodeID()}).ok()
	eventually(t, "the status to say why the drain waits", func() bool {
		s := status()
		return strings.Contains(s.str("unsettledReason"), "the store is full") && s.str("control.voters") == "["+heir.NodeID()+"]"
	})
	if states := status().each("nodes", "state"); strings.Contains(strings.Join(states, " "), "drained") {
		t.Fatalf("a node with the only copies is drained: %v", states)
	}
	chunktest.Has(t, storeAt(t, old.root, heir), chunks...)

	old.call(old.root, "NodeService/RemoveNode", obj{"nodeId": old.NodeID()}).ok()
	select {
	case <-old.Done():
		t.Fatal("the node left with the only copies")
	case <-time.After(2 * time.Second): // Several of the reconciler's rounds.
	}
	if err := heir.Close(); err != nil {
		t.Fatal(err)
	}
	old.removed, config.Store.KeepFreeMiB = true, 0
	heir = launch(t, config).ready()
	eventually(t, "the old node to leave", func() bool { return old.Err() != nil })
	if !heir.holds(chunks...) {
		t.Error("chunks were lost")
	}
}

func TestCollectionTakesOnlyTheFilesThatHaveExpired(t *testing.T) {
	n := start(t)
	h, ctx := n.addHost(), t.Context()
	play := func(match, state string) (replay chunk.Chunk) {
		instance := h.allocate(match)
		h.finish(instance, match, "{}")
		root, _, err := filetree.UploadFiles(ctx, storeAt(t, n.root, n), fstest.MapFS{"replay": {Data: []byte(match)}}, []string{"replay"})
		if err == nil {
			_, err = h.api.AttachFiles(ctx, connect.NewRequest(&agentv1.AttachFilesRequest{MatchId: match, InstanceId: instance, Root: root[:]}))
		}
		if err != nil {
			t.Fatal(err)
		}
		eventually(t, "the files to be "+state, func() bool {
			return n.call(n.root, "MatchService/GetMatch", obj{"matchId": match}).ok().str("match.filesState") == state
		})
		return chunk.New([]byte(match))
	}
	var kept []chunk.Chunk
	for i := range 12 { // some in every shard
		kept = append(kept, play(fmt.Sprint("match", i), "stored"))
	}
	n.apply(`file_retention = "10ms"`)
	expired := play("brief", "expired")

	if err := n.Store().Collect(ctx, time.Now()); err != nil || !n.holds(expired) {
		t.Fatalf("a chunk that was just used has gone, or %v", err)
	}
	if err := n.Store().Collect(ctx, time.Now().Add(7*time.Hour)); err != nil || n.holds(expired) || !n.holds(kept...) {
		t.Errorf("later, the node has the expired replay: %t; all the others: %t; %v", n.holds(expired), n.holds(kept...), err)
	}
}
