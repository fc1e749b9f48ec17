package chunkdir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/lobbynode/lobbynode/internal/pagecache"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

// maxUnwritten is about the most that a pack has queued at the device, and so the most
// that another writer's sync waits behind.
const maxUnwritten = 512 << 10

// Put implements [chunk.Store]. It replaces a copy that is there, which may be damaged.
func (s *Dir) Put(ctx context.Context, chunks ...chunk.Chunk) error {
	return s.PutAged(ctx, 0, chunks...)
}

// PutAged puts copies of chunks that were last used some time ago, and remembers when.
func (s *Dir) PutAged(ctx context.Context, age time.Duration, chunks ...chunk.Chunk) error {
	if _, err := chunk.Measure(chunks); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	for batch := range chunk.Batches(chunks) {
		if err := ctx.Err(); err != nil {
			return err
		}
		entries, used := make([]entry, len(batch)), time.Now().Add(-age).UnixNano()
		for i, c := range batch {
			entries[i] = entry{digest: c.Digest(), size: uint32(len(c.Data())), used: used}
		}
		p, err := s.write(ctx, entries, func(i int) ([]byte, error) { return batch[i].Data(), nil })
		if err == nil {
			s.mu.Lock()
			err = s.add(p)
			s.mu.Unlock()
		}
		switch {
		case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
			return fmt.Errorf("%w: %w", chunk.ErrFull, err)
		case err != nil:
			return err
		}
	}
	return nil
}

// write makes a durable pack, of entries that have their digests, sizes and times. Its caller holds s.writing.
func (s *Dir) write(ctx context.Context, entries []entry, data func(i int) ([]byte, error)) (_ *pack, err error) {
	if err := s.Load(); err != nil {
		return nil, err
	}
	s.lastPack++
	name := fmt.Sprintf(packName, s.lastPack, len(entries))
	p := &pack{path: filepath.Join(s.path, packs, name), entries: entries, bytes: int64(len(entries)) * rowBytes}
	f, err := os.OpenFile(filepath.Join(s.path, incoming, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() {
		if f.Close(); err != nil {
			os.Remove(f.Name())
			os.Remove(p.path)
		}
	}()
	if err := s.fill(ctx, f, p, data); err != nil {
		return nil, err
	}
	if err := f.Sync(); err != nil {
		return nil, err
	}
	if err := os.Rename(f.Name(), p.path); err != nil {
		return nil, err
	}
	return p, syncFolder(filepath.Dir(p.path))
}

func (s *Dir) fill(ctx context.Context, f *os.File, p *pack, data func(i int) ([]byte, error)) error {
	table := make([]byte, 0, p.bytes)
	for i := range p.entries {
		e := &p.entries[i]
		e.pack, e.row, e.offset = p, i, uint32(p.bytes)
		table, p.bytes = append(table, e.encode()...), p.bytes+int64(e.size)
	}
	if _, err := f.Write(table); err != nil {
		return err
	}
	unwritten := 0
	for i := range p.entries {
		bytes, err := data(i)
		if err != nil {
			return err
		}
		if err := s.Pacer.Wait(ctx, len(bytes)); err != nil {
			return err
		}
		if _, err := f.Write(bytes); err != nil {
			return err
		}
		if unwritten += len(bytes); unwritten > maxUnwritten {
			if err := pagecache.Evict(f, 0, 0); err != nil {
				return err
			}
			unwritten = 0
		}
	}
	return nil
}

func syncFolder(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
