// Package disk keeps a node's chunks on the disk that its Raft logs are on, and keeps
// them out of the logs' way. It is part of lobbynode's implementation, not its public API.
//
// One batch is written at a time and is synced before the next, so unwritten bytes never
// pile up in front of a log's sync. Reads and writes share a rate, and wait for
// an idle core. The last of the disk's
// space is never taken.
package disk

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/lobbynode/lobbynode/internal/idle"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunkdir"
)

const (
	// By default a fifth of the disk stays free, or on a large disk maxKeptFree.
	keptFreeShare = 5
	maxKeptFree   = 5 << 30
	// keptInodes is far more files than a node's replicas have.
	keptInodes = 4096
	// readDiscount is how many bytes read count as one written: always for the CPU, and for the
	// rate if they come from memory.
	readDiscount = 4
	// packBytes is more than a batch's file takes beyond its chunks, on common file systems.
	packBytes = 32 << 10
)

// Limits are what the chunks may take.
type Limits struct {
	// Rate is the bytes a second that are written or read. Reads from memory have a discount. Zero is no limit.
	Rate int
	// KeepFree is the bytes that are left for the logs. Zero chooses by the disk's size.
	KeepFree int64
	// Pacer may be nil.
	Pacer *idle.Pacer
}

// A Disk is a directory of chunks, within its limits.
type Disk struct {
	*chunkdir.Dir
	path     string
	keepFree int64
	rate     *rate.Limiter
	writing  chan struct{}
}

// Open creates the directory if need be.
func Open(path string, limits Limits) (*Disk, error) {
	dir, err := chunkdir.Open(path)
	if err != nil {
		return nil, err
	}
	dir.Pacer = limits.Pacer
	d := &Disk{Dir: dir, path: path, keepFree: limits.KeepFree, writing: make(chan struct{}, 1)}
	d.rate = rate.NewLimiter(rate.Inf, chunk.BatchBytes)
	if limits.Rate > 0 {
		d.rate.SetLimit(rate.Limit(limits.Rate))
	}
	return d, nil
}

// Put implements [chunk.Store].
func (d *Disk) Put(ctx context.Context, chunks ...chunk.Chunk) error {
	return d.PutAged(ctx, 0, chunks...)
}

// PutAged is [chunkdir.Dir.PutAged], within the limits.
func (d *Disk) PutAged(ctx context.Context, age time.Duration, chunks ...chunk.Chunk) error {
	for batch := range chunk.Batches(chunks) {
		if err := d.putBatch(ctx, age, batch); err != nil {
			return err
		}
	}
	return nil
}

func (d *Disk) putBatch(ctx context.Context, age time.Duration, batch []chunk.Chunk) error {
	size, err := chunk.Measure(batch)
	if err != nil {
		return err
	}
	if err := d.pace(ctx, int64(size)); err != nil {
		return err
	}
	if err := d.takeTurn(ctx); err != nil {
		return err
	}
	defer func() { <-d.writing }()
	switch room, kept, err := d.Room(); {
	case err != nil:
		return err
	case room < int64(size+packBytes):
		return fmt.Errorf("%w: a node's disk is down to the %d MiB, or the %d inodes, that it keeps for its logs; "+
			"remove builds, add space, or use --store-url", chunk.ErrFull, kept>>20, keptInodes)
	}
	return d.Dir.PutAged(ctx, age, batch...)
}

func (d *Disk) takeTurn(ctx context.Context) error {
	select {
	case d.writing <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Compact frees the space of removed chunks, within the rate. It must work on a full disk, so
// it borrows the room for one batch from what is kept free.
func (d *Disk) Compact(ctx context.Context) error {
	for {
		if err := d.takeTurn(ctx); err != nil {
			return err
		}
		moved, more, err := d.Dir.Compact(ctx)
		<-d.writing
		if err = cmp.Or(err, d.pace(ctx, moved)); err != nil || !more {
			return err
		}
	}
}

// Get implements [chunk.Store].
func (d *Disk) Get(ctx context.Context, digest chunk.Digest, buf []byte) (chunk.Chunk, error) {
	c, err := d.OpenCopy(ctx, digest)
	if err != nil {
		return chunk.Chunk{}, err
	}
	defer c.Close()
	return c.Verify(buf)
}

// OpenCopy is [chunkdir.Dir.OpenCopy], within the limits.
func (d *Disk) OpenCopy(ctx context.Context, digest chunk.Digest) (*chunkdir.Copy, error) {
	c, err := d.Dir.OpenCopy(digest)
	if err != nil {
		return nil, err
	}
	size := c.Size()
	if !c.Cold() {
		size /= readDiscount
	}
	if err := cmp.Or(d.pace(ctx, size), d.Pacer.Wait(ctx, int(c.Size()/readDiscount))); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (d *Disk) pace(ctx context.Context, size int64) error {
	if err := d.rate.WaitN(ctx, int(min(size, chunk.BatchBytes))); err != nil {
		return fmt.Errorf("%w: waiting for its turn under --store-rate: %w", chunk.ErrUnavailable, err)
	}
	return nil
}

// Room returns the bytes that chunks may still take, and those that are kept from them.
func (d *Disk) Room() (room, kept int64, err error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(d.path, &fs); err != nil {
		return 0, 0, &os.PathError{Op: "statfs", Path: d.path, Err: err}
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(fs.Bsize)) }
	if kept = d.keepFree; kept == 0 {
		kept = min(bytes(fs.Blocks)/keptFreeShare, maxKeptFree)
	}
	if fs.Files > 0 && fs.Ffree < keptInodes { // Some file systems have no fixed number.
		return 0, kept, nil
	}
	return max(0, bytes(fs.Bavail)-kept), kept, nil
}
