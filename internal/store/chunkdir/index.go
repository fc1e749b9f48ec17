package chunkdir

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

// A pack is sparse once one part in wasteShare of it is waste.
const wasteShare = 4

// Usage is how much a directory holds.
type Usage struct{ Chunks, Bytes int64 }

// Usage never waits for the disk, and is right once the tables have been read.
func (s *Dir) Usage() Usage { return Usage{s.chunks.Load(), s.bytes.Load()} }

// List returns the chunks in one of the [Parts].
func (s *Dir) List(part int) ([]chunk.Digest, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.load()
	return slices.Collect(maps.Keys(s.index[part])), err
}

// Load reads every pack's table, unless that has been done.
func (s *Dir) Load() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.load()
}

// The rest are called with the lock held.

func (s *Dir) load() error {
	if s.loaded {
		return nil
	}
	files, err := os.ReadDir(filepath.Join(s.path, packs)) // The oldest is first.
	if err != nil {
		return err
	}
	var found []*pack
	for _, file := range files {
		path := filepath.Join(s.path, packs, file.Name())
		number, rows, ok := parseName(path)
		if !ok {
			continue
		}
		p, err := readPack(path, rows)
		if err != nil {
			return err
		}
		found, s.lastPack = append(found, p), number
	}
	// The folders may be new, and the last process may have died before it synced a pack's name.
	if err := errors.Join(syncFolder(filepath.Join(s.path, packs)), syncFolder(s.path), syncFolder(filepath.Dir(s.path))); err != nil {
		return err
	}
	for part := range s.index {
		s.index[part] = map[chunk.Digest]*entry{}
	}
	s.sparse, s.loaded = map[*pack]struct{}{}, true
	for _, p := range found {
		err = errors.Join(err, s.add(p))
	}
	return err
}

func (s *Dir) part(d chunk.Digest) map[chunk.Digest]*entry { return s.index[d[0]>>4] }

func (s *Dir) find(d chunk.Digest) *entry { return s.part(d)[d] }

// add has a pack's chunks take the place of any earlier copies. A chunk's time of use never goes back.
func (s *Dir) add(p *pack) (err error) {
	p.live, p.waste = len(p.entries), p.bytes
	for i := range p.entries {
		p.waste -= rowBytes + int64(p.entries[i].size)
	}
	for i := range p.entries {
		e := &p.entries[i]
		if old := s.find(e.digest); old != nil {
			if old.used > e.used {
				err = errors.Join(err, e.renew(old.used))
			}
			err = errors.Join(err, s.remove(old))
		}
		s.part(e.digest)[e.digest] = e
		s.chunks.Add(1)
		s.bytes.Add(int64(e.size))
	}
	return errors.Join(err, s.tidy(p))
}

// remove does nothing if the chunk has gone, or another copy has taken this one's place.
func (s *Dir) remove(e *entry) error {
	if s.find(e.digest) != e {
		return nil
	}
	delete(s.part(e.digest), e.digest)
	s.chunks.Add(-1)
	s.bytes.Add(-int64(e.size))
	e.pack.waste += rowBytes + int64(e.size)
	if e.pack.live--; e.pack.live > 0 {
		_ = e.rewrite(make([]byte, rowBytes)) // A full disk that refuses this must still be emptied.
	}
	return s.tidy(e.pack)
}

// tidy deletes a pack that is empty, and notes one that is sparse.
func (s *Dir) tidy(p *pack) error {
	if p.live > 0 {
		if p.waste*wasteShare >= p.bytes {
			s.sparse[p] = struct{}{}
		}
		return nil
	}
	delete(s.sparse, p)
	if err := os.Remove(p.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
