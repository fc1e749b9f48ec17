// Package storage keeps one replica's log, votes and snapshots on disk. It is part
// of lobbynode's implementation, not its public API.
//
// A [Disk] implements Raft's stores, and adds what Raft leaves to them: a checksum on
// everything, a clear stop at damage or a failed write, and a leader's write that
// overlaps its followers'. It knows nothing of what entries and snapshots mean.
package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/shard/storage/durable"
)

// deleteStep bounds one transaction of a compaction, which appends wait behind.
const deleteStep = 1024

// Config describes a [Disk]. Only Dir is required.
type Config struct {
	// Dir is a directory that [Create] has prepared.
	Dir string
	Log hclog.Logger
	// Fail is told of damage or a failed write, after which the replica must not go
	// on. The caller that met it gets an error too. It must not block.
	Fail func(error)
	// Appends is told how many seconds each append took, with its sync.
	Appends prometheus.Observer
	// MayOverlap reports whether [Disk.StoreLogs] may return before these entries are
	// synced. Whoever says so must not let them commit before [Disk.WaitSynced] returns.
	MayOverlap func([]*raft.Log) bool
	// BeforeWrite lets a test delay or fail each write.
	BeforeWrite func() error
}

func (c Config) withDefaults() Config {
	if c.Log == nil {
		c.Log = hclog.NewNullLogger()
	}
	if c.Fail == nil {
		c.Fail = func(error) {}
	}
	if c.MayOverlap == nil {
		c.MayOverlap = func([]*raft.Log) bool { return false }
	}
	if c.BeforeWrite == nil {
		c.BeforeWrite = faultpoint.Write
	}
	return c
}

// A Disk is a replica's log, votes and snapshots: a [raft.LogStore] and a
// [raft.StableStore]. It times its writes, because a leader whose disk hangs goes on
// sending heartbeats.
type Disk struct {
	cfg       Config
	store     *store
	snapshots snapshotFiles

	overlapped atomic.Pointer[overlapped] // the last such write

	writing sync.Mutex
	// failure is final: after a failed sync, nobody knows what the file holds.
	failure error
	since   atomic.Pointer[time.Time] // when the write in progress began
	took    atomic.Int64              // how long the last one took
}

// Open reads all of a replica's files, and refuses them if any is damaged or missing.
func Open(cfg Config) (*Disk, error) {
	d := &Disk{cfg: cfg.withDefaults()}
	path := d.logPath()
	// Bolt would make a new log, and the replica would forget its votes.
	if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing; put it back if it was moved. Otherwise: %s", path, RebuildAdvice)
	} else if err == nil && info.Size() == 0 {
		return nil, fmt.Errorf("%s has been emptied; %s", path, RebuildAdvice)
	}
	found, err := verifyLog(cfg.Dir)
	if err != nil {
		return nil, unreadable(path, err)
	}
	if d.store, err = openStore(cfg.Dir, found.note); err != nil {
		return nil, fmt.Errorf("cannot open %s for writing: %w; check its permissions, and that the disk has space", path, err)
	}
	if d.snapshots, err = openSnapshots(cfg.Dir, d.cfg.Log, d.cfg.Fail); err == nil {
		err = d.checkWhole(found)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Disk) logPath() string { return filepath.Join(d.cfg.Dir, logFile) }

// Snapshots returns the store of the replica's one snapshot.
func (d *Disk) Snapshots() raft.SnapshotStore { return d.snapshots }

// checkWhole finds the losses that Raft would meet with a panic, or not notice.
func (d *Disk) checkWhole(log inventory) error {
	snapshots, err := d.snapshots.List()
	if err != nil {
		return err
	}
	var covered uint64
	if len(snapshots) > 0 {
		covered = snapshots[0].Index
	} else if forked, _ := d.GetUint64(forkedKey); forked != 0 && log.first == BaseIndex {
		covered = BaseIndex // Its parent has the state.
	}
	if term, _ := d.GetUint64(termKey); term == 0 {
		return fmt.Errorf("%s has been emptied; %s", d.logPath(), RebuildAdvice)
	}
	// Only a replica that joined later begins with no entry.
	joined, _ := d.GetUint64(joinedKey)
	if log.first > covered+1 || log.lastIndex == 0 && covered == 0 && joined == 0 {
		return fmt.Errorf("%s has neither entry %d nor a snapshot of it; %s", d.cfg.Dir, max(log.first, 2)-1, RebuildAdvice)
	}
	return nil
}

func (d *Disk) write(op func() error) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	d.since.Store(new(time.Now()))
	defer func() { d.took.Store(int64(time.Since(*d.since.Swap(nil)))) }()
	if d.failure == nil {
		d.failure = d.cfg.BeforeWrite()
	}
	if d.failure == nil {
		d.failure = op()
	}
	err := d.failure
	if errors.Is(err, durable.ErrFault) {
		d.cfg.Fail(unreadable(d.logPath(), err))
	} else if err != nil {
		d.cfg.Fail(fmt.Errorf("cannot write to %s: %w; free some space or repair the disk, then start the node again", d.cfg.Dir, err))
	}
	return err
}

func (d *Disk) writeInTurn(op func() error) error {
	if err := d.settle(); err != nil {
		return err
	}
	return d.write(op)
}

// Close waits for a write in progress, whose failure has been reported already.
func (d *Disk) Close() error {
	_ = d.settle()
	return d.store.Close()
}

// Stalled returns an error if the write in progress has taken longer than limit.
func (d *Disk) Stalled(limit time.Duration) error {
	limit = faultpoint.Value(faultpoint.DiskStall, limit)
	if since := d.since.Load(); since != nil && time.Since(*since) > limit {
		return fmt.Errorf("a write to %s has hung for over %s; check the disk, then start the node again", d.cfg.Dir, limit)
	}
	return nil
}

// Latency returns how long the last write took, or the one in progress has, if that is longer.
func (d *Disk) Latency() time.Duration {
	took := time.Duration(d.took.Load())
	if since := d.since.Load(); since != nil {
		return max(took, time.Since(*since))
	}
	return took
}

// afterRead stops the replica at whatever has gone bad since it opened.
func (d *Disk) afterRead(err error) error {
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) && !errors.Is(err, raftboltdb.ErrKeyNotFound) && !durable.OutOfReach(err) {
		d.cfg.Fail(unreadable(d.logPath(), err))
	}
	return err
}

// FirstIndex implements [raft.LogStore].
func (d *Disk) FirstIndex() (uint64, error) {
	index, err := d.store.FirstIndex()
	return index, d.afterRead(err)
}

// LastIndex implements [raft.LogStore].
func (d *Disk) LastIndex() (uint64, error) {
	index, err := d.store.LastIndex()
	return index, d.afterRead(err)
}

// GetLog implements [raft.LogStore].
func (d *Disk) GetLog(index uint64, log *raft.Log) error {
	if err := d.WaitSynced(index); err != nil {
		return err
	}
	return d.afterRead(d.store.GetLog(index, log))
}

func (d *Disk) append(logs []*raft.Log) error {
	faultpoint.Crash(faultpoint.BeforeAppend)
	defer faultpoint.Crash(faultpoint.AfterAppend)
	defer prometheus.NewTimer(d.cfg.Appends).ObserveDuration()
	return d.write(func() error { return d.store.StoreLogs(logs) })
}

// Get implements [raft.StableStore].
func (d *Disk) Get(key []byte) ([]byte, error) {
	value, err := d.store.Get(key)
	return value, d.afterRead(err)
}

// GetUint64 implements [raft.StableStore].
func (d *Disk) GetUint64(key []byte) (uint64, error) {
	value, err := d.store.GetUint64(key)
	return value, d.afterRead(err)
}

// Set implements [raft.StableStore].
func (d *Disk) Set(key, value []byte) error {
	return d.writeInTurn(func() error { return d.store.Set(key, value) })
}

// SetUint64 implements [raft.StableStore].
func (d *Disk) SetUint64(key []byte, value uint64) error {
	return d.writeInTurn(func() error { return d.store.SetUint64(key, value) })
}

// DeleteRange drops old entries in steps. It drops a suffix at once, since a
// crash between steps would leave a hole.
func (d *Disk) DeleteRange(from, to uint64) error {
	first, err := d.FirstIndex()
	for err == nil && from <= to {
		end := to
		if from <= first {
			faultpoint.Crash(faultpoint.MidCompaction)
			end = min(to, from+deleteStep-1)
		}
		err = d.writeInTurn(func() error { return d.store.DeleteRange(from, end) })
		from, first = end+1, end+1
	}
	return err
}
