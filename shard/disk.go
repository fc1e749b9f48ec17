package shard

import (
	"errors"
	"runtime"
	"time"

	"github.com/hashicorp/raft"
)

// cachedEntries is how far a follower can lag and be served from memory.
const cachedEntries = 64

// disk is what a replica needs of a [storage.Disk].
type disk interface {
	raft.LogStore
	raft.StableStore
	Snapshots() raft.SnapshotStore
	Unbased() (parentIndex uint64, err error)
	WaitSynced(index uint64) error
	Stalled(limit time.Duration) error
	Latency() time.Duration
	Close() error
}

// raftDisk is the disk as Raft sees it. Told that an entry is unreadable or that its
// term was not saved, Raft would panic, before the node could give the disk's own
// account of the failure. It must not go on either, so these calls do not return.
type raftDisk struct {
	disk
	// shutDown reports false while Raft is still starting on the caller's goroutine.
	shutDown func() bool
	// storing is told the last index of each append, before it begins.
	storing func(uint64)
}

func (d raftDisk) StoreLog(log *raft.Log) error { return d.StoreLogs([]*raft.Log{log}) }

func (d raftDisk) StoreLogs(logs []*raft.Log) error {
	d.storing(logs[len(logs)-1].Index)
	return d.disk.StoreLogs(logs)
}

func (d raftDisk) GetLog(index uint64, log *raft.Log) error {
	err := d.disk.GetLog(index, log)
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) && d.shutDown() {
		runtime.Goexit()
	}
	return err
}

func (d raftDisk) SetUint64(key []byte, value uint64) error {
	err := d.disk.SetUint64(key, value)
	if err != nil && d.shutDown() {
		runtime.Goexit()
	}
	return err
}
