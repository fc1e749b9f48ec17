package shard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	logFile = "raft.db"
	// cachedEntries is how far a follower can lag and be served from memory.
	cachedEntries = 64
	// deleteStep bounds one transaction of a compaction, which appends wait behind.
	deleteStep = 1024
)

// Create prepares a new directory for one of a group's first voters. It has to
// be given the same voters, in the same order, on each of them. The caller must
// sync dir's parent.
func Create(dir, node string, voters []string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	store, err := openBolt(dir)
	if err != nil {
		return err
	}
	var members raft.Configuration
	for _, id := range voters {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	// Only obsolete versions of the protocol use the transport here.
	err = raft.BootstrapCluster(raftConfig(node), store, store, raft.NewDiscardSnapshotStore(), nil, members)
	return errors.Join(err, store.Close(), SyncDir(dir))
}

// SyncDir makes the names in a directory durable.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func openBolt(dir string) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path: filepath.Join(dir, logFile), MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
}

// disk is a replica's log, votes and snapshots. It times its writes, because a
// leader whose disk hangs goes on sending heartbeats.
type disk struct {
	*raftboltdb.BoltStore
	dir        string
	logs       *raft.LogCache
	snapshots  *raft.FileSnapshotStore
	lastAtOpen uint64
	fail       func(error)

	writing sync.Mutex
	since   atomic.Pointer[time.Time] // when the write in progress began
}

func openDisk(dir string, logger hclog.Logger, fail func(error)) (*disk, error) {
	// Bolt would create the file, and the replica would forget its votes.
	if _, err := os.Stat(filepath.Join(dir, logFile)); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing; put it back if it was moved. Otherwise: %s", filepath.Join(dir, logFile), rebuildAdvice)
	}
	store, err := openBolt(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w; check its owner and permissions. If it is damaged: %s", filepath.Join(dir, logFile), err, rebuildAdvice)
	}
	d := &disk{BoltStore: store, dir: dir, fail: fail}
	if err := d.load(logger); err != nil {
		store.Close()
		return nil, err
	}
	return d, nil
}

func (d *disk) load(logger hclog.Logger) (err error) {
	// An older snapshot would be useless: the log that follows it is gone.
	if d.snapshots, err = raft.NewFileSnapshotStoreWithLogger(d.dir, 1, logger); err != nil {
		return err
	}
	if d.logs, err = raft.NewLogCache(cachedEntries, d); err != nil {
		return err
	}
	if d.lastAtOpen, err = d.LastIndex(); err != nil {
		return err
	}
	return errors.Join(d.removeUnfinishedSnapshots(), d.checkWhole())
}

// removeUnfinishedSnapshots frees what crashes left, which Raft never does.
func (d *disk) removeUnfinishedSnapshots() error {
	dir := filepath.Join(d.dir, "snapshots")
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".tmp") {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

// checkWhole finds the losses that Raft would meet with a panic, or not notice.
func (d *disk) checkWhole() error {
	snapshots, err := d.snapshots.List()
	if err != nil {
		return err
	}
	var covered uint64
	if len(snapshots) > 0 {
		covered = snapshots[0].Index
	}
	if term, _ := d.GetUint64([]byte("CurrentTerm")); term == 0 {
		return fmt.Errorf("%s has been emptied; %s", filepath.Join(d.dir, logFile), rebuildAdvice)
	}
	for i := covered + 1; i <= d.lastAtOpen; i++ {
		if err := d.GetLog(i, new(raft.Log)); err != nil {
			return fmt.Errorf("%s has neither entry %d nor a snapshot of it (%w); %s", d.dir, i, err, rebuildAdvice)
		}
	}
	return nil
}

func (d *disk) write(op func() error) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	d.since.Store(new(time.Now()))
	defer d.since.Store(nil)
	err := op()
	if err != nil {
		d.fail(fmt.Errorf("cannot write to %s: %w; free some space or repair the disk, then start the node again", d.dir, err))
	}
	return err
}

// stalled returns an error if the write in progress has taken longer than limit.
func (d *disk) stalled(limit time.Duration) error {
	if since := d.since.Load(); since != nil && time.Since(*since) > limit {
		return fmt.Errorf("a write to %s has hung for over %s; check the disk, then start the node again", d.dir, limit)
	}
	return nil
}

func (d *disk) StoreLog(log *raft.Log) error { return d.StoreLogs([]*raft.Log{log}) }

func (d *disk) StoreLogs(logs []*raft.Log) error {
	return d.write(func() error { return d.BoltStore.StoreLogs(logs) })
}

func (d *disk) Set(key, value []byte) error {
	return d.write(func() error { return d.BoltStore.Set(key, value) })
}

func (d *disk) SetUint64(key []byte, value uint64) error {
	return d.write(func() error { return d.BoltStore.SetUint64(key, value) })
}

// DeleteRange drops old entries in steps. It drops a suffix at once, since a
// crash between steps would leave a hole.
func (d *disk) DeleteRange(from, to uint64) error {
	first, err := d.FirstIndex()
	for err == nil && from <= to {
		end := to
		if from <= first {
			end = min(to, from+deleteStep-1)
		}
		err = d.write(func() error { return d.BoltStore.DeleteRange(from, end) })
		from, first = end+1, end+1
	}
	return err
}
