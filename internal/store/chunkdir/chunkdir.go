// Package chunkdir keeps chunks in a directory. It is part of lobbynode's implementation,
// not its public API.
//
// Each batch that is put becomes one file, a pack, as creating and syncing a file costs more
// than all else that is done to a chunk. A pack begins with a table of its chunks, and the
// index, which is only in memory, is read from those tables. A chunk's bytes never change
// or move within a pack. So a change to a table needs no sync: if it is lost, a chunk
// seems older, or one that was removed is back as it was.
package chunkdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/lobbynode/lobbynode/internal/idle"
	"github.com/lobbynode/lobbynode/internal/pagecache"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

const (
	// Parts is how many lists the chunks are in, by their digests' first digit.
	Parts = 16

	// The folders for packs, and for files that are not whole yet.
	packs, incoming = "packs", "incoming"
)

// A Dir is a [chunk.Store] in a directory that no other process uses.
type Dir struct {
	// Pacer, if set before use, paces the writing of each chunk.
	Pacer *idle.Pacer

	path string
	// writing is held while a pack is made, so that a later pack has the later copy.
	writing sync.Mutex

	// mu guards the index and the tables, so that nothing is removed just after a caller was
	// told that it is there.
	mu       sync.Mutex
	loaded   bool
	index    [Parts]map[chunk.Digest]*entry
	sparse   map[*pack]struct{}
	lastPack uint64

	chunks, bytes atomic.Int64
}

// Open creates the directory if need be, and removes what a crash left half written.
// It is quick: the tables are read by [Dir.Load], or at first use.
func Open(path string) (*Dir, error) {
	if err := os.RemoveAll(filepath.Join(path, incoming)); err != nil {
		return nil, err
	}
	for _, folder := range []string{incoming, packs} {
		if err := os.MkdirAll(filepath.Join(path, folder), 0o700); err != nil {
			return nil, err
		}
	}
	return &Dir{path: path}, nil
}

// Get implements [chunk.Store].
func (s *Dir) Get(_ context.Context, d chunk.Digest, buf []byte) (chunk.Chunk, error) {
	c, err := s.OpenCopy(d)
	if err != nil {
		return chunk.Chunk{}, err
	}
	defer c.Close()
	return c.Verify(buf)
}

// A Copy is a chunk's bytes as they are on the disk. It stays readable until it is closed,
// whatever becomes of the chunk.
type Copy struct {
	*io.SectionReader
	dir   *Dir
	entry *entry
	file  *os.File
}

// OpenCopy is for a reader who will verify the bytes.
func (s *Dir) OpenCopy(d chunk.Digest) (c *Copy, err error) {
	err = s.with(d, func(e *entry) (err error) {
		c, err = s.openEntry(e)
		return err
	})
	return c, err
}

func (s *Dir) openEntry(e *entry) (*Copy, error) {
	f, err := os.Open(e.pack.path)
	if err != nil {
		return nil, err
	}
	pagecache.NoReadAhead(f)
	return &Copy{io.NewSectionReader(f, int64(e.offset), int64(e.size)), s, e, f}, nil
}

// Close releases the pack's file.
func (c *Copy) Close() error { return c.file.Close() }

// Cold reports whether the bytes must come from the device. It looks in the middle, as
// the ends share their pages with other chunks.
func (c *Copy) Cold() bool { return pagecache.Lacks(c.file, int64(c.entry.offset)+c.Size()/2) }

// Verify reads the copy. It removes one that is damaged, so that the chunk is then lacking.
func (c *Copy) Verify(buf []byte) (verified chunk.Chunk, _ error) {
	data, err := c.read(buf)
	if err == nil {
		verified, err = chunk.Verify(c.entry.digest, data)
	}
	if errors.Is(err, chunk.ErrDamaged) {
		c.dir.mu.Lock()
		defer c.dir.mu.Unlock()
		err = errors.Join(err, c.dir.remove(c.entry))
	}
	return verified, err
}

func (c *Copy) read(buf []byte) ([]byte, error) {
	data := slices.Grow(buf[:0], int(c.entry.size))[:c.entry.size]
	_, err := c.file.ReadAt(data, int64(c.entry.offset))
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.EIO) {
		err = chunk.Error(c.entry.digest, fmt.Errorf("%s; %w", err.Error(), chunk.ErrDamaged))
	}
	return data, err
}

// Lacks implements [chunk.Store].
func (s *Dir) Lacks(ctx context.Context, digests []chunk.Digest) (lacking []chunk.Digest, err error) {
	for _, d := range digests {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		switch err := s.with(d, func(e *entry) error { return e.renew(time.Now().UnixNano()) }); {
		case errors.Is(err, chunk.ErrNotFound):
			lacking = append(lacking, d)
		case err != nil:
			return nil, err
		}
	}
	return lacking, nil
}

// Used returns when a chunk was last put or asked about, and does not count as asking.
func (s *Dir) Used(d chunk.Digest) (used time.Time, err error) {
	err = s.with(d, func(e *entry) error {
		used = time.Unix(0, e.used)
		_, err := os.Lstat(e.pack.path) // The healer vouches for a chunk on this word.
		return err
	})
	return used, err
}

// RemoveUnused removes a chunk unless it has been used since a time, and reports whether it
// did. Its space is free once the rest of its pack has gone too, or after [Dir.Compact].
func (s *Dir) RemoveUnused(d chunk.Digest, since time.Time) (removed bool, err error) {
	err = s.with(d, func(e *entry) error {
		if removed = time.Unix(0, e.used).Before(since); removed {
			return s.remove(e)
		}
		return nil
	})
	if errors.Is(err, chunk.ErrNotFound) {
		err = nil
	}
	return removed, err
}

// with calls use with a chunk's entry, and the lock held. If use finds that someone has deleted
// the pack, then its chunks are not found.
func (s *Dir) with(d chunk.Digest, use func(*entry) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(); err != nil {
		return err
	}
	if e := s.find(d); e != nil {
		if err := use(e); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for i := range e.pack.entries {
			_ = s.remove(&e.pack.entries[i]) // There is no file to fail on.
		}
	}
	return chunk.Error(d, chunk.ErrNotFound)
}
