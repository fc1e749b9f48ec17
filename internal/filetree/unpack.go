package filetree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/internal/idle"
	"github.com/lobbynode/lobbynode/internal/pagecache"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

const (
	// Pieces are fetched in runs, each of which ends once it has this much.
	runBytes, runPieces = 1 << 20, 32
	// maxRuns are on their way at once, each with a buffer for one chunk.
	maxRuns = 4
	// leastEvicted is the least of one file that is worth a wait for the device.
	leastEvicted = 256 << 10
)

// UnpackOptions adjust [Manifest.Unpack].
type UnpackOptions struct {
	// Perm, if set, chooses each file's permissions. Folders always let their owner write.
	Perm func(*Entry) fs.FileMode
	// Progress, if set, is told the size of each chunk that is written, from many goroutines.
	Progress func(bytes int64)
}

// Unpack writes the tree into a directory, at the pace of package idle, and syncs nothing.
// It carries on with the files that an earlier attempt has left, and keeps each chunk of them
// that is right. A full disk is an error that wraps ENOSPC.
func (m *Manifest) Unpack(ctx context.Context, from Source, into *os.Root, opts UnpackOptions) error {
	u := &unpacker{UnpackOptions: opts, from: from, into: into, pacer: idle.NewPacer()}
	if err := m.each(fs.ModeDir, u.makeFolder); err != nil {
		return err
	}
	if err := u.writeFiles(ctx, m); err != nil {
		return err
	}
	// Links come last, so that nothing is written through one.
	return m.each(fs.ModeSymlink, func(e *Entry) error { return explainClash(e, into.Symlink(e.Target, e.Path)) })
}

type unpacker struct {
	UnpackOptions
	from  Source
	into  *os.Root
	pacer *idle.Pacer
}

func (m *Manifest) each(kind fs.FileMode, do func(*Entry) error) error {
	for i := range m.Entries {
		if e := &m.Entries[i]; e.Mode.Type() == kind {
			if err := do(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// explainClash takes the outcome of creating an entry.
func explainClash(e *Entry, err error) error {
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%q, or a name that this disk takes for the same: %w", e.Path, fs.ErrExist)
	}
	return err
}

func (u *unpacker) makeFolder(e *Entry) error {
	if info, err := u.into.Lstat(e.Path); err == nil && info.IsDir() {
		return nil
	}
	if err := explainClash(e, u.into.Mkdir(e.Path, 0o700)); err != nil {
		return err
	}
	return u.into.Chmod(e.Path, e.Mode.Perm()|0o700)
}

// A place is where a piece goes. Each is one of its file's writers.
type place struct {
	Piece
	file *sharedFile
	at   int64
}

func (u *unpacker) writeFiles(ctx context.Context, m *Manifest) error {
	buffers := make(chan []byte, maxRuns)
	for range maxRuns {
		buffers <- nil
	}
	runs, ctx := errgroup.WithContext(ctx)
	var run []place
	size := 0
	dispatch := func() {
		buf, places := <-buffers, run
		run, size = nil, 0
		runs.Go(func() error {
			defer func() { buffers <- buf }()
			for _, p := range places {
				buf = slices.Grow(buf, int(p.Size))
			}
			err := ctx.Err()
			if err == nil {
				err = u.write(ctx, places, buf)
			}
			for _, p := range places {
				err = p.file.release(err)
			}
			return err
		})
	}
	err := m.each(0, func(e *Entry) error {
		f, err := u.create(e)
		if err != nil {
			return err
		}
		var offset int64
		for _, p := range e.Pieces {
			if ctx.Err() != nil {
				break
			}
			f.writers.Add(1)
			run, size, offset = append(run, place{p, f, offset}), size+int(p.Size), offset+int64(p.Size)
			if size >= runBytes || len(run) == runPieces {
				dispatch()
			}
		}
		return f.release(ctx.Err())
	})
	dispatch()
	return cmp.Or(runs.Wait(), err)
}

func (u *unpacker) write(ctx context.Context, run []place, buf []byte) error {
	var lacking []place
	var digests []chunk.Digest
	for _, p := range run {
		if !p.file.has(p.at, p.Piece, buf) {
			lacking, digests = append(lacking, p), append(digests, p.Digest)
		} else if err := u.done(ctx, p); err != nil {
			return err
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	err := chunk.GetRun(ctx, u.from, digests, buf, func(c chunk.Chunk) error {
		p := lacking[0]
		data, err := p.check(c)
		if err == nil {
			_, err = p.file.WriteAt(data, p.at)
		}
		if err == nil {
			err = u.done(ctx, p)
		}
		if err == nil {
			lacking = lacking[1:]
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%q: %w", lacking[0].file.path, err)
	}
	return flush(run)
}

func (u *unpacker) done(ctx context.Context, p place) error {
	if u.Progress != nil {
		u.Progress(int64(p.Size))
	}
	return u.pacer.Wait(ctx, int(p.Size))
}

// flush sends a run to the device, so that a download leaves no pile of unwritten pages, and
// does not push what games are using out of memory.
func flush(run []place) (err error) {
	from := run[0].at
	for i, p := range run {
		if i+1 < len(run) && run[i+1].file == p.file {
			continue
		}
		if length := p.at + int64(p.Size) - from; length >= leastEvicted {
			err = cmp.Or(err, pagecache.Evict(p.file.File, from, length))
		} else {
			err = cmp.Or(err, pagecache.StartWriting(p.file.File))
		}
		from = 0
	}
	return err
}

func (u *unpacker) create(e *Entry) (*sharedFile, error) {
	opened, err := u.into.OpenFile(e.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	resumed := errors.Is(err, fs.ErrExist)
	if resumed {
		opened, err = u.into.OpenFile(e.Path, os.O_RDWR, 0)
	}
	if err != nil {
		return nil, err
	}
	f, perm := &sharedFile{File: opened, path: e.Path, resumed: resumed}, e.Mode.Perm()
	f.writers.Store(1)
	if resumed {
		if err := f.Truncate(e.Size()); err != nil {
			return nil, f.release(err)
		}
	}
	if u.Perm != nil {
		perm = u.Perm(e)
	}
	if err := f.Chmod(perm); err != nil { // Unlike the mode given to open, this ignores the umask.
		return nil, f.release(err)
	}
	return f, nil
}

// A sharedFile is closed by the last of its writers.
type sharedFile struct {
	*os.File
	path    string
	resumed bool
	writers atomic.Int32
}

// has reports whether an earlier attempt has written a piece.
func (f *sharedFile) has(at int64, p Piece, buf []byte) bool {
	if !f.resumed {
		return false
	}
	_, err := chunk.Read(io.NewSectionReader(f, at, int64(p.Size)), p.Digest, int64(p.Size), buf)
	return err == nil
}

// release takes a writer's error, and returns that or else its own.
func (f *sharedFile) release(err error) error {
	if f.writers.Add(-1) > 0 {
		return err
	}
	return cmp.Or(err, f.Close())
}
