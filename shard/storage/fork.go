package storage

import (
	"errors"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// A forked replica begins with a state, its base, which stands for this entry. The log has
// the entry, so that leaders can always match it, and lacks the one before, so that a
// replica which begins empty is sent a snapshot.
const (
	BaseIndex = 2
	BaseTerm  = 1
)

var forkedKey = []byte("ForkedAt")

// CreateFork is [Create] for one of the first voters of a shard that was forked by the entry
// at an index of its parent's log. The replica may run before its base has been saved.
func CreateFork(dir string, voters []string, parentIndex uint64) error {
	return create(dir, func(s *store) error {
		base := &raft.Log{Index: BaseIndex, Term: BaseTerm, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(votersOf(voters))}
		return errors.Join(s.SetUint64(termKey, BaseTerm), s.SetUint64(forkedKey, parentIndex), s.StoreLog(base))
	})
}

// Unbased returns the index that [CreateFork] was given, for as long as the replica has no
// snapshot. Its state can then be had only from its parent's log. Otherwise it returns zero.
func (d *Disk) Unbased() (parentIndex uint64, err error) {
	if snapshots, err := d.snapshots.List(); err != nil || len(snapshots) > 0 {
		return 0, err
	}
	if parentIndex, err = d.GetUint64(forkedKey); errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return 0, nil
	}
	return parentIndex, err
}
