package formats

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/test/rig"
)

func TestClusterWithoutAQuorumIsRecoveredFromWhatSurvives(t *testing.T) {
	t.Parallel()
	old := start(t, rig.Config{Nodes: some(3), Shards: 2, Agents: some(1), Game: duel})
	old.settle(old.play("early", "ana"), "early")
	earlier := old.save()
	old.settle(old.play("late", "bob"), "late")
	backend, want, jwks := old.createKey("backend"), old.finished(), old.jwks()
	old.play("running", "cy")
	ask(old, old.login("di").Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{})
	status, err := old.WaitSettled(old.ctx)
	old.check(err)

	survivor, out := old.Nodes[0], filepath.Join(t.TempDir(), "salvage")
	old.check(old.Nodes[1].Wipe())
	old.check(old.Nodes[2].Wipe())
	old.eventually(func() error {
		_, err := old.Run(old.ctx, "nodes", "remove", "--no-wait", old.Nodes[1].ID())
		return unless(err != nil && strings.Contains(err.Error(), "would_lose_quorum"), "a removal got %v", err)
	})
	old.refuses("fewer voters cannot give it one", "nodes", "voters", "1")
	old.refuses("locked by another process", "nodes", "recover", "--out", out, survivor.DataDir)
	old.check(survivor.Kill())
	old.refuses("not a node's data directory", "nodes", "recover", "--out", out, old.Nodes[1].DataDir)
	old.refuses("named twice", "nodes", "recover", "--out", out, survivor.DataDir, survivor.DataDir+"/")
	old.refuses("may be your only backup", "nodes", "recover", "--out", earlier, survivor.DataDir)
	old.refuses("not confirmed", "nodes", "recover", "--out", out, survivor.DataDir)
	confirmed := old.Command(old.ctx, "nodes", "recover", "--out", out, survivor.DataDir)
	confirmed.Stdin = strings.NewReader(status.ClusterId + "\r\n")
	said, err := confirmed.CombinedOutput()
	old.check(unless(err == nil && strings.Contains(string(said), "1/3") && strings.Contains(string(said), "unfinished match is lost"), "%v: %s", err, said))

	l := start(t, rig.Config{Nodes: some(1), Shards: 2})
	l.run("Restored.", "backup", "restore", out)
	_, err = l.AddAgent(l.ctx, rig.Spec{})
	l.check(err)
	l.eventually(func() error { return unless(len(l.finished()) == len(want), "not every match is listed") })
	l.wantMatches(want)
	l.check(unless(l.jwks() == jwks, "the join keys changed"))
	_, err = l.Admin.As(backend.Secret).Login(l.ctx, &lobbyv1.LoginRequest{PlayerId: "cy"})
	l.check(err)
	l.check(l.WaitClean(l.ctx))
	l.settle(l.play("new", "cy"), "new")
	l.sound()

	// With no copy of the control shard, the shards have the settings and the backup the keys.
	old.check(os.RemoveAll(filepath.Join(survivor.DataDir, "shards", "000")))
	old.run("all API keys and signing keys", "nodes", "recover", "--yes", "--out", out+"2", survivor.DataDir)
	old.run("arena", "backup", "inspect", out+"2")
	// Likewise for a shard, the backup has the matches.
	old.check(os.RemoveAll(filepath.Join(survivor.DataDir, "shards", "001")))
	old.run("finished matches since the backup", "nodes", "recover", "--yes", "--backup", earlier, "--out", out+"3", survivor.DataDir)
	old.check(os.RemoveAll(filepath.Join(survivor.DataDir, "shards", "002")))
	old.refuses("no replica that can be read", "nodes", "recover", "--yes", "--out", out+"4", survivor.DataDir)
}

func TestOperatorGrowsDrainsAndRemoves(t *testing.T) {
	t.Parallel()
	l := start(t, rig.Config{Nodes: some(1), Spares: []rig.Spec{{Zone: "b"}, {Zone: "c"}, {Zone: "d"}}, Shards: 1})
	founder, ana := l.Nodes[0], l.login("ana")
	l.run("settled", "nodes", "wait")
	l.run("no: shard 0 would have 0 of its 1 voters working", "status")
	l.refuses("still waiting after", "nodes", "wait", "--timeout", "1ms", founder.ID())
	l.refuses("would_lose_quorum", "nodes", "drain", founder.ID())
	l.refuses("use 1, 3 or 5", "nodes", "voters", "2")
	l.run("Election timeout 500ms", "nodes", "election-timeout")
	l.refuses("use 500ms to 10s", "nodes", "election-timeout", "100ms")
	l.refuses("is not a duration", "nodes", "election-timeout", "2")
	l.run("is now 1.5s", "nodes", "election-timeout", " 1500MS")
	l.run("Election timeout 1.5s", "status")
	for _, verb := range []string{"drain", "remove", "wait"} {
		l.refuses("node_not_found", "nodes", verb, "nobody")
	}

	for _, n := range l.Spares {
		l.check(l.AddNode(l.ctx, n))
	}
	_, err := l.WaitSettled(l.ctx)
	l.check(err)
	l.run("It is safe to stop", "nodes", "wait", " "+strings.ToUpper(founder.ID()))
	l.check(l.DrainNode(l.ctx, founder))
	l.run("alive, drained", "nodes")
	l.refuses("would_lose_quorum", "nodes", "remove", l.Nodes[1].ID())
	l.check(l.RemoveNode(l.ctx, founder))
	ask(l, ana.Sessions().GetSession, &lobbyv1.GetSessionRequest{})
	l.check(unless(strings.Contains(founder.Log(), "has been removed"), "the founder left without a word"))
}

func TestRecoveryPrefersABackupToAnOlderDirectory(t *testing.T) {
	t.Parallel()
	old := start(t, rig.Config{Nodes: some(3), Shards: 1})
	leaked, stale := old.createKey("backend"), old.Nodes[0]
	_, err := old.WaitSettled(old.ctx)
	old.check(err)
	old.check(stale.Kill())
	old.run("", "keys", "revoke", leaked.Key.Id)
	fresh, earlier := old.createKey("backend"), old.save()
	out := filepath.Join(t.TempDir(), "salvage")
	old.run("keys since the backup", "nodes", "recover", "--yes", "--backup", earlier, "--out", out, stale.DataDir)

	l := start(t, rig.Config{Nodes: some(1), Shards: 1})
	l.run("Restored.", "backup", "restore", out)
	_, err = l.Admin.As(leaked.Secret).Login(l.ctx, &lobbyv1.LoginRequest{PlayerId: "eve"})
	l.check(unless(err != nil, "a key that was revoked before the backup works again"))
	_, err = l.Admin.As(fresh.Secret).Login(l.ctx, &lobbyv1.LoginRequest{PlayerId: "ana"})
	l.check(err)
}
