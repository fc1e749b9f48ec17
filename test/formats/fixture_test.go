package formats

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/rules"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/test/rig"
)

// A fixture is two files. formatN.zip holds a killed node's directory, a killed
// agent's, a backup, and the credentials that go with them. formatN.json says
// what is in them.
func fixtureFile(format int, extension string) string {
	return fmt.Sprintf("testdata/format%d.%s", format, extension)
}

// fixtureLayout is the one that its cluster was founded with. From format 2, it has then split.
var fixtureLayout = fsm.Layout{Shards: 2}

type fixture struct {
	Shards []shardState `json:"Groups"` // as the released fixture has it
	expectations
}

func readJSON[T any](t *testing.T, path string) (v T) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err := cmp.Or(err, json.Unmarshal(text, &v)); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestFixtureHoldsEveryKindOfEntity(t *testing.T) {
	wanted := []fsm.Key{
		key.Duties("h"), key.HostInstances.Key(key.Host("h"), ""), key.Chat("r"),
		key.Tickets.Key(key.Queue("m", 1), ""), key.BackfillRequests.Key(key.Queue("m", 1), ""),
		key.AllMatches.Key(key.MatchIndex(1), ""), key.UndeliveredMatches.Key(key.MatchIndex(1), ""), key.StoredFiles.Key(key.FileIndex(1), ""),
	}
	r := rules.New()
	for _, tag := range r.Tags() {
		// A kind with no fields has nothing to store, and whole queues are format 1's.
		if r.State(tag).ProtoReflect().Descriptor().Fields().Len() > 0 && tag != key.WholeQueueTag {
			wanted = append(wanted, tag.Prefix())
		}
	}
	shards := readJSON[fixture](t, fixtureFile(fsm.Format, "json")).Shards
	for _, k := range wanted {
		if !slices.ContainsFunc(shards, func(s shardState) bool { return s.Snapshot.Rows[string(k[:2])] > 0 }) {
			t.Errorf("no snapshot has a row like %q; have populate make one, and run make fixture", k[:2])
		}
	}
	// The rules' own tables. Time moves rows between some of them, so the end of a log will do.
	for what, tables := range map[string]string{
		"a large room": "rm rM", "a large match": "is iS ip iP mp mP mq mQ qf", "a ban, and an event": "pb 2v 2e",
		"a fleet's instances": "Fp Fi", "a request in line": "Fl Fw Fo Fe Fn", "builds and game files": "Bb Br Bo Gv",
	} {
		for table := range strings.FieldsSeq(tables) {
			if !slices.ContainsFunc(shards, func(s shardState) bool { return s.Snapshot.Rows[table]+s.End.Rows[table] > 0 }) {
				t.Errorf("no shard has a row like %q, for %s", table, what)
			}
		}
	}
	for g, state := range shards {
		if state.End.Entries <= state.Snapshot.Entries {
			t.Errorf("shard %d has no entry after its snapshot", g)
		}
	}
}

func TestFixtureHoldsASplit(t *testing.T) {
	shards, layoutRow := readJSON[fixture](t, fixtureFile(fsm.Format, "json")).Shards, string(fsm.LayoutKey(1)[:2])
	if want := fixtureLayout.Split().Shards + 1; len(shards) != want {
		t.Fatalf("it has %d shards, want %d", len(shards), want)
	}
	for g, s := range shards {
		switch child := g > fixtureLayout.Shards; {
		case s.Forked != child || s.End.Rows[layoutRow] != 1 || child != (s.Snapshot.Rows[layoutRow] == 1):
			t.Errorf("the split must be in the logs of the first shards, and the snapshots of their children; shard %d has %v", g, s)
		case child && s.Snapshot.Rows[string(key.PlayerTag.Prefix())] == 0:
			t.Errorf("shard %d was forked with no player", g)
		}
	}
}

func TestFixturesOpenWhole(t *testing.T) {
	t.Parallel()
	node, fault := faulty(t)
	for format := 1; format <= fsm.Format; format++ {
		t.Run(fmt.Sprint("format", format), func(t *testing.T) {
			archive, err := zip.OpenReader(fixtureFile(format, "zip"))
			if err != nil {
				t.Fatal(err)
			}
			defer archive.Close()
			dir, want := t.TempDir(), readJSON[fixture](t, fixtureFile(format, "json"))
			if err := os.CopyFS(dir, archive); err != nil {
				t.Fatal(err)
			}
			credentials := readJSON[map[string]string](t, filepath.Join(dir, "credentials.json"))
			t.Run("directories", func(t *testing.T) { openDirectories(t, node, fault(faultpoint.ClockStopped), dir, want, credentials) })
			t.Run("backup", func(t *testing.T) {
				l := start(t, rig.Config{Nodes: some(1), Shards: 3})
				l.run("Restored.", "backup", "restore", filepath.Join(dir, "backup"))
				l.wantAnswers(want.expectations, credentials, "ListKeys", "GetMatch")
				l.run("[fleet.warm]", "game", "show") // Format 1 kept no file, so one is written from the settings.
				files := l.match("told-late").FilesState
				l.check(unless(format == 1 || files == "not_backed_up", "a restored match's files are %q", files))
				l.hook.open.Store(true)
				l.awaitWebhook("owed-early")
			})
		})
	}
}

// openDirectories reaches nothing that the fixture names. Its node has no peers,
// its webhook goes to the test's proxy, and its agent may run none of its programs.
// The agent knows a process by boot and start time, so a reused PID is a stranger's.
func openDirectories(t *testing.T, spec rig.Spec, clockStopped, dir string, want fixture, credentials map[string]string) {
	l := start(t, rig.Config{Nodes: []rig.Spec{spec}, Shards: fixtureLayout.Shards, Agents: some(1)})
	node, agent := l.Nodes[0], l.Agents[0]
	l.check(cmp.Or(agent.Kill(), node.Kill()))
	for name, path := range fixturePaths(l) {
		l.check(cmp.Or(os.RemoveAll(path), os.Rename(filepath.Join(dir, name), path)))
	}
	l.Admin = l.Admin.As(credentials["admin"])
	got := l.replay(node.DataDir, fixtureLayout)
	l.check(unless(reflect.DeepEqual(got, want.Shards), "the replay gave\n%v\nwant\n%v", got, want.Shards))

	// Some answers would change once the host had been silent for five seconds, so no time passes until its agent is back.
	l.check(cmp.Or(os.WriteFile(clockStopped, nil, 0o600), node.Start(), node.WaitReady(l.ctx)))
	status, err := l.Status(l.ctx)
	l.check(cmp.Or(err, unless(len(status.GetShards()) == len(want.Shards)-1, "the data shards are %v", status.GetShards())))
	l.wantAnswers(want.expectations, credentials, "Service/")
	l.wantRefusals(want.expectations, credentials)
	if l.match("told-late").FilesState != "" {
		var log strings.Builder
		_, err := l.Admin.DownloadMatchFile(l.ctx, &log, "told-late", "output.log")
		l.check(cmp.Or(err, unless(strings.Contains(log.String(), "stopping"), "a match's log is %q", &log)))
	}
	l.check(unless(l.match(unreported).Outcome == "", "only the agent should know the end of %v", l.match(unreported)))

	l.check(cmp.Or(agent.Start(), agent.WaitReady(l.ctx), os.Remove(clockStopped)))
	l.awaitResult(unreported)
	l.hook.open.Store(true)
	l.awaitWebhook("owed-late")
	games, err := agent.Games()
	l.check(cmp.Or(err, unless(len(games) == 0 && !strings.Contains(agent.Log(), "instance_adopted"), "the agent has taken up processes: %v", games)))

	l.openFleets()
	for _, call := range want.InLine {
		l.wantOneMatch(call, l.answer(call, credentials), credentials)
	}
	l.sound()
}

// fixturePaths says where each part of a fixture belongs in a cluster.
func fixturePaths(l *lobby) map[string]string {
	return map[string]string{
		"node": l.Nodes[0].DataDir, "secret": l.SecretFile, "agent": l.Agents[0].DataDir, "agent.key": l.Agents[0].KeyFile,
	}
}
