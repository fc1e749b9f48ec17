package chunkdir

import (
	"context"
	"errors"
	"io/fs"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

// Compact frees the waste in one sparse pack, by moving its chunks to a new one. It returns
// how many bytes it moved, and whether there are more such packs.
func (s *Dir) Compact(ctx context.Context) (moved int64, more bool, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	old := s.nextSparse()
	if len(old) == 0 {
		return 0, false, nil
	}
	entries := make([]entry, len(old))
	s.mu.Lock()
	for i, e := range old {
		entries[i] = *e
	}
	s.mu.Unlock()
	var reading *entry
	var buf []byte
	p, err := s.write(ctx, entries, func(i int) (_ []byte, err error) {
		reading = old[i]
		c, err := s.openEntry(reading)
		if err == nil {
			defer c.Close()
			buf, err = c.read(buf)
		}
		if err == nil {
			reading = nil
		}
		return buf, err
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case reading != nil && (errors.Is(err, chunk.ErrDamaged) || errors.Is(err, fs.ErrNotExist)):
		err = s.remove(reading) // The next attempt goes without it.
	case err == nil:
		moved, err = p.bytes, s.replace(old, p)
	}
	return moved, len(s.sparse) > 0, err
}

// nextSparse returns what is left in any sparse pack.
func (s *Dir) nextSparse() (live []*entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range s.sparse {
		for i := range p.entries {
			if e := &p.entries[i]; s.find(e.digest) == e {
				live = append(live, e)
			}
		}
		break
	}
	return live
}

// replace adds a pack of copies, less those whose originals were removed while it was written.
func (s *Dir) replace(old []*entry, p *pack) error {
	var gone []*entry
	for i, e := range old {
		if s.find(e.digest) != e {
			gone = append(gone, &p.entries[i])
		}
	}
	err := s.add(p)
	for _, e := range gone {
		err = errors.Join(err, s.remove(e))
	}
	return err
}
