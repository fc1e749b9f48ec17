package storage

import (
	"math"

	"github.com/hashicorp/raft"
)

// Raft has a leader sync an entry before it sends it, so a commit waits for two disks
// in turn. Here the leader's write overlaps its followers' (Ongaro's thesis, 10.2.1).
//
// Raft counts the leader's copy as soon as StoreLogs returns. That is safe because it
// cannot commit without a follower's word too, and the replica's transport holds
// that back until [Disk.WaitSynced] returns. Other writes, and reads of
// those entries, wait for it as well, so a deposed leader acts only on what it really has.

// An overlapped write is one that Raft believes to be done.
type overlapped struct {
	from uint64 // All entries before this one are on disk.
	done chan struct{}
	err  error
}

// StoreLog implements [raft.LogStore].
func (d *Disk) StoreLog(log *raft.Log) error { return d.StoreLogs([]*raft.Log{log}) }

// StoreLogs is called only by Raft's main goroutine.
func (d *Disk) StoreLogs(logs []*raft.Log) error {
	if err := d.settle(); err != nil {
		return err
	}
	if !d.cfg.MayOverlap(logs) {
		return d.append(logs)
	}
	w := &overlapped{from: logs[0].Index, done: make(chan struct{})}
	d.overlapped.Store(w)
	go func() {
		defer close(w.done)
		w.err = d.append(logs)
	}()
	return nil
}

// settle waits until all that Raft has stored is on disk. A failure is final.
func (d *Disk) settle() error { return d.WaitSynced(math.MaxUint64) }

// WaitSynced waits until the log is on disk up to an index.
func (d *Disk) WaitSynced(index uint64) error {
	w := d.overlapped.Load()
	if w == nil || index < w.from {
		return nil
	}
	<-w.done
	return w.err
}
