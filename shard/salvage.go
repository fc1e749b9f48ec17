package shard

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/shard/storage"
)

// A LogEnd is the last entry of a log. Among any majority of a shard's voters,
// the log that ends latest has every acknowledged write.
type LogEnd struct {
	Term, Index uint64
	// At is when a leader appended it. It is zero if only a snapshot is left.
	At time.Time
}

// After reports whether e is the later.
func (e LogEnd) After(other LogEnd) bool {
	return cmp.Or(cmp.Compare(e.Term, other.Term), cmp.Compare(e.Index, other.Index)) > 0
}

// A Lineage is the replicas on one disk, of which some may have been forked from others.
// It reads only those that are not running.
type Lineage struct {
	Rules *fsm.Rules
	// Founded is the layout that the cluster began with.
	Founded fsm.Layout
	Dir     func(fsm.Shard) string
}

// Parent returns the shard that another was forked from. A founding shard is its own.
func (l Lineage) Parent(id fsm.Shard) fsm.Shard {
	before := l.Founded
	for before.Split().Shards < int(id) {
		before = before.Split()
	}
	return before.Ancestor(id)
}

// A Replay is a replica's state at some entry of its log.
type Replay struct {
	Machine *fsm.Machine
	End     LogEnd
	// Children were forked on the way there.
	Children map[fsm.Shard]*fsm.Machine
}

// Salvage goes to the end of a replica's log. The last entries may never have been
// committed, which only a quorum could tell.
func (l Lineage) Salvage(id fsm.Shard) (Replay, error) { return l.replay(id, math.MaxUint64) }

// Refork answers [ErrNoBase]. The fork needs no release, as its parent is not running.
func (l Lineage) Refork(id fsm.Shard) (*Fork, error) {
	r, err := l.replay(id, storage.BaseIndex)
	return &Fork{machine: r.Machine}, err
}

func (l Lineage) replay(id fsm.Shard, until uint64) (r Replay, err error) {
	d, err := storage.Open(storage.Config{Dir: l.Dir(id)})
	if err != nil {
		return r, err
	}
	defer d.Close()
	if r, err = l.restore(id, d); err != nil {
		return r, err
	}
	if saved := new(raft.Log); d.GetLog(r.End.Index, saved) == nil {
		r.End.At = saved.AppendedAt
	}
	last, err := d.LastIndex()
	for err == nil && r.End.Index < min(last, until) {
		var log raft.Log
		if err := d.GetLog(r.End.Index+1, &log); err != nil {
			return r, err
		}
		if log.Term < r.End.Term {
			break // What a deposed leader left, and a snapshot has overtaken.
		}
		r.End, err = LogEnd{log.Term, log.Index, log.AppendedAt}, r.apply(&log)
	}
	return r, err
}

// restore returns the state that a replica's log goes on from.
func (l Lineage) restore(id fsm.Shard, d *storage.Disk) (Replay, error) {
	parent := l.Parent(id)
	r := Replay{Machine: fsm.New(l.Rules, l.Founded, id), Children: map[fsm.Shard]*fsm.Machine{}}
	switch parentIndex, err := d.Unbased(); {
	case err != nil:
		return r, err
	case parentIndex != 0:
		from, err := l.replay(parent, parentIndex)
		if r.Machine, r.End = from.Children[id], (LogEnd{Term: storage.BaseTerm, Index: storage.BaseIndex}); err == nil && r.Machine == nil {
			err = fmt.Errorf("%s has no snapshot, and the log of shard %d no longer has its fork; %s", l.Dir(id), parent, storage.RebuildAdvice)
		}
		return r, err
	}
	snapshots, err := d.Snapshots().List()
	if err != nil || len(snapshots) == 0 {
		return r, err
	}
	meta, state, err := d.Snapshots().Open(snapshots[0].ID)
	if err != nil {
		return r, err
	}
	r.End = LogEnd{Term: meta.Term, Index: meta.Index}
	return r, errors.Join(r.Machine.Restore(state), state.Close())
}

func (r *Replay) apply(log *raft.Log) error {
	if log.Type != raft.LogCommand {
		return nil
	}
	entry, err := DecodeEntry(log.Data)
	if err != nil {
		return err
	}
	effects, err := r.Machine.Apply(log.Term, entry)
	if child := effects.Child; child != nil {
		r.Children[child.Shard()] = child
	}
	return err
}
