package formats

import (
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"reflect"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/rules"
	"github.com/lobbynode/lobbynode/shard"
	"github.com/lobbynode/lobbynode/test/rig"
)

// A shardState is a replica as its snapshot has it, and at the end of its log.
type shardState struct {
	Snapshot, End position
	// Forked says that its parent's log has the entry that made it.
	Forked bool `json:",omitempty"`
}

type position struct {
	Entries uint64
	Hash    string
	// Rows counts by the first two bytes of a key: a kind and a table, which is
	// "/" for the entities themselves.
	Rows map[string]int
}

func positionOf(m *fsm.Machine) position {
	p := position{m.Position().Entries, fmt.Sprintf("%016x", m.Position().Hash), map[string]int{}}
	for row := range m.Freeze().All {
		p.Rows[string(row.Key[:2])]++
	}
	return p
}

// replay runs a stopped node's files through this build's rules. Unlike a running
// node it adds no entry of its own, so the outcome is exact. A shard that its parent's log
// forks must come out as its own first snapshot has it.
func (l *lobby) replay(dataDir string, founded fsm.Layout) (shards []shardState) {
	l.t.Helper()
	layout, forks := founded, map[fsm.Shard]position{}
	for g := fsm.Control; int(g) <= layout.Shards; g++ {
		dir, m := replicaDir(dataDir, g), fsm.New(rules.New(), founded, g)
		index := l.loadSnapshot(dir, m)
		l.check(unless(index > 0, "%s has no snapshot", dir))
		snapshot := positionOf(m)
		fork, forked := forks[g]
		l.check(unless(!forked || reflect.DeepEqual(fork, snapshot), "shard %d was forked as\n%v\nand its snapshot has\n%v", g, fork, snapshot))
		for _, child := range l.applyLog(dir, index+1, m) {
			forks[child.Shard()] = positionOf(child)
		}
		shards, layout = append(shards, shardState{snapshot, positionOf(m), forked}), m.Layout()
	}
	return shards
}

func replicaDir(dataDir string, g fsm.Shard) string {
	return filepath.Join(dataDir, "shards", fmt.Sprintf("%03d", g))
}

// loadSnapshot returns zero if there is none.
func (l *lobby) loadSnapshot(dir string, m *fsm.Machine) (index uint64) {
	l.t.Helper()
	store, err := raft.NewFileSnapshotStore(dir, 1, io.Discard)
	l.check(err)
	list, err := store.List()
	if l.check(err); len(list) == 0 {
		return 0
	}
	_, state, err := store.Open(list[0].ID)
	l.check(err)
	defer state.Close()
	_, err = io.CopyN(io.Discard, state, crc32.Size) // the checksum of its description
	l.check(err)
	l.check(m.Restore(state))
	return list[0].Index
}

// applyLog returns the shards that it has forked.
func (l *lobby) applyLog(dir string, from uint64, m *fsm.Machine) (children []*fsm.Machine) {
	l.t.Helper()
	store, err := raftboltdb.NewBoltStore(filepath.Join(dir, "raft.db"))
	l.check(err)
	defer store.Close()
	last, err := store.LastIndex()
	l.check(err)
	for i := from; i <= last; i++ {
		var log raft.Log
		if l.check(store.GetLog(i, &log)); log.Type != raft.LogCommand {
			continue
		}
		entry, err := shard.DecodeEntry(log.Data)
		l.check(err)
		effects, err := m.Apply(log.Term, entry)
		l.check(err)
		l.check(unless(!effects.Diverged, "%s: by entry %d, this build's rules differ from those that wrote it. "+
			"If its format has been released, make the change depend on tx.Format(); if not, run make fixture", dir, i))
		for _, e := range effects.Events {
			l.check(unless(e.Name != fsm.EventFault, "%s: entry %d: %v", dir, i, e))
		}
		if effects.Child != nil {
			children = append(children, effects.Child)
		}
	}
	return children
}

// latestSnapshot returns its directory, or "" if the replica has no whole snapshot.
func latestSnapshot(n *rig.Node, g fsm.Shard) string {
	saved, _ := filepath.Glob(filepath.Join(replicaDir(n.DataDir, g), "snapshots", "*[0-9]")) // The pattern is sound.
	if len(saved) == 0 {
		return ""
	}
	return saved[len(saved)-1]
}
