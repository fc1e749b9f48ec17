package shard

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/shard/storage"
	"github.com/lobbynode/lobbynode/shard/tally"
	"github.com/lobbynode/lobbynode/transport"
)

// A member is a replica whose writes a test can hold up.
type member struct {
	*Replica
	writes *writeGate
	// muted stops its beats, and timeout is its election timeout.
	muted   *atomic.Bool
	timeout *atomic.Int64
	// sent counts its writes to Raft's connections.
	sent *atomic.Int64
}

// openShard returns the replicas of a shard, all up to date, of which the first leads. Their
// election timeout is the longest, so that a slow machine does not depose it.
func openShard(t *testing.T, fail func(error), names ...string) (replicas []member) {
	log, ports := slog.New(slog.NewTextHandler(t.Output(), nil)), map[string]*transport.Transport{}
	for _, name := range names {
		port, err := transport.Listen(transport.Config{
			Address: "127.0.0.1:0", Secrets: [][]byte{[]byte("secret")}, Node: name, Cluster: func() string { return "c" }, Log: log,
			Resolve: func(node string) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(ports[node].Port())) },
		})
		must(t, err)
		t.Cleanup(port.Close)
		port.Serve(nil)
		ports[name] = port
	}
	for _, name := range names {
		dir, writes := filepath.Join(t.TempDir(), name), new(writeGate)
		must(t, storage.Create(dir, names))
		m := member{writes: writes, muted: new(atomic.Bool), timeout: new(atomic.Int64), sent: new(atomic.Int64)}
		m.timeout.Store(int64(nodes.DefaultElectionTimeout))
		r, err := Open(context.WithoutCancel(t.Context()), Config{
			Dir: dir, Node: name, Shard: 1, Layout: layout, Rules: tally.Rules(1), Network: counted{ports[name].Stream(1), m.sent}, Log: log,
			Metrics: NewMetrics(), Favoured: name == names[0], OnLeader: func(string) {}, Fail: fail, beforeWrite: writes.pass,
			ElectionTimeout: func() time.Duration { return time.Duration(m.timeout.Load()) },
		})
		must(t, err)
		t.Cleanup(func() { must(t, r.Close()) })
		m.Replica = r
		replicas = append(replicas, m)
	}
	carryBeats(t, slices.Clone(replicas))
	eventually(t, "a leader", func() bool {
		for i, r := range replicas {
			if r.Status().Leading {
				replicas[0], replicas[i] = r, replicas[0]
			}
		}
		return replicas[0].Status().Leading
	})
	setTimeout(replicas, nodes.MaxElectionTimeout)
	for _, r := range replicas {
		eventually(t, "a replica to catch up", func() bool { return r.Status().Applied == replicas[0].Status().Applied })
	}
	return replicas
}

func TestNothingCommitsBeforeTheLeadersOwnWrite(t *testing.T) {
	for _, names := range [][]string{{"a"}, {"a", "b", "c"}} {
		t.Run(strconv.Itoa(len(names)), func(t *testing.T) {
			t.Parallel()
			replicas := openShard(t, func(err error) { t.Error(err) }, names...)
			setTimeout(replicas, time.Hour) // or the stalled leader would be replaced
			leader := replicas[0]
			before := leader.raft.CommitIndex()
			leader.writes.Lock()
			release := sync.OnceFunc(leader.writes.Unlock)
			defer release()
			answered := make(chan error, 1)
			go func() {
				_, err := leader.Call(t.Context(), tally.Call(here, &tally.Add{}))
				answered <- err
			}()
			for _, follower := range replicas[1:] {
				eventually(t, "a follower to have the entry first", func() bool { return follower.raft.LastIndex() > before })
			}
			time.Sleep(3 * monitorInterval) // for their word to get through, if it can
			if now := leader.raft.CommitIndex(); now != before || len(answered) > 0 {
				t.Errorf("the commit index went from %d to %d, and %d calls were answered", before, now, len(answered))
			}
			release()
			must(t, <-answered)
		})
	}
}
