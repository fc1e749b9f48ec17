package filetree

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	chunkers "github.com/PlakarKorp/go-cdc-chunkers"
	_ "github.com/PlakarKorp/go-cdc-chunkers/chunkers/fastcdc" // Registers the algorithm.
	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/internal/idle"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

// Where files are cut. A change costs its own length and about two chunks more, so at this
// size sixty changes add 20 MB. Smaller chunks would each still cost a row in every
// list. Changing any of these changes every tree's root.
const (
	algorithm   = "fastcdc-v1.0.0"
	minChunk    = 32 << 10
	normalChunk = 128 << 10
	maxChunk    = 512 << 10
)

// maxBatches are held at once: one that is filling, and the rest on their way.
const maxBatches = 5

// A Sink is the part of a [chunk.Store] that uploading needs.
type Sink interface {
	Lacks(ctx context.Context, digests []chunk.Digest) ([]chunk.Digest, error)
	Put(ctx context.Context, chunks ...chunk.Chunk) error
}

// An Upload puts one tree in a store, and sends only the chunks that the store lacks. So
// one that is cut short resumes when it is done again. It holds about 20 MB of chunks.
// It must be closed. Only Sent may be called from another goroutine.
type Upload struct {
	to      Sink
	ctx     context.Context
	stop    context.CancelFunc
	senders *errgroup.Group
	chunker *chunkers.Chunker
	pacer   *idle.Pacer

	filling *batch
	spare   chan *batch
	seen    map[chunk.Digest]struct{}
	read    int64
	sent    atomic.Int64
}

// A batch is some chunks, and the memory that they are in.
type batch struct {
	chunks []chunk.Chunk
	data   []byte
}

// NewUpload begins an upload, which ends if the context does.
func NewUpload(ctx context.Context, to Sink) (*Upload, error) {
	sizes := &chunkers.ChunkerOpts{MinSize: minChunk, NormalSize: normalChunk, MaxSize: maxChunk}
	chunker, err := chunkers.NewChunkerBuffer(algorithm, nil, sizes, make([]byte, 4*maxChunk))
	if err != nil {
		return nil, err
	}
	u := &Upload{to: to, chunker: chunker, pacer: idle.NewPacer(), filling: new(batch), spare: make(chan *batch, maxBatches), seen: map[chunk.Digest]struct{}{}}
	for range maxBatches - 1 {
		u.spare <- new(batch)
	}
	ctx, u.stop = context.WithCancel(ctx)
	u.senders, u.ctx = errgroup.WithContext(ctx)
	return u, nil
}

// Sent returns how many bytes the store lacked and has taken so far.
func (u *Upload) Sent() int64 { return u.sent.Load() }

// Close abandons whatever is still on its way.
func (u *Upload) Close() {
	u.stop()
	_ = u.senders.Wait()
}

// Add reads a file to its end and returns its pieces, which may still be on their way.
func (u *Upload) Add(file io.Reader) ([]Piece, error) {
	return u.cut(file, func(size int) error {
		if u.read += int64(size); u.read > MaxBytes {
			return ErrTooLarge
		}
		return nil
	})
}

// Finish adds the manifest, waits until the store has everything, and returns the root.
func (u *Upload) Finish(m *Manifest) (root chunk.Digest, err error) {
	encoded := m.encode()
	if len(encoded) > maxManifestBytes {
		return root, errManifestTooLarge
	}
	own, err := u.cut(bytes.NewReader(encoded), func(int) error { return nil })
	if err != nil {
		return root, err
	}
	if root, err = u.queue(encodeRoot(own)); err != nil {
		return root, err
	}
	u.dispatch()
	return root, u.senders.Wait()
}

func (u *Upload) cut(r io.Reader, admit func(size int) error) (pieces []Piece, _ error) {
	u.chunker.Reset(r)
	for last := false; !last; {
		data, err := u.chunker.Next()
		if last = err == io.EOF; err != nil && !last { //nolint:errorlint // An EOF that is wrapped is a failure, and no end.
			return nil, err
		}
		if len(data) == 0 {
			break
		}
		if err := admit(len(data)); err != nil {
			return nil, err
		}
		if err := u.pacer.Wait(u.ctx, len(data)); err != nil {
			return nil, err
		}
		digest, err := u.queue(data)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, Piece{digest, uint32(len(data))})
	}
	return pieces, nil
}

// queue copies a chunk into the batch that is filling, unless an earlier one had it.
func (u *Upload) queue(data []byte) (chunk.Digest, error) {
	if len(u.filling.chunks) == chunk.BatchChunks || len(u.filling.data)+len(data) > chunk.BatchBytes {
		u.dispatch()
		u.filling = <-u.spare
	}
	if err := context.Cause(u.ctx); err != nil {
		return chunk.Digest{}, err
	}
	b := u.filling
	if need := len(b.data) + len(data); need > cap(b.data) && need > minChunk { // Most matches leave only a short log.
		b.data = slices.Grow(b.data, chunk.BatchBytes-len(b.data))
	}
	start := len(b.data)
	b.data = append(b.data, data...)
	c := chunk.New(b.data[start:])
	if _, again := u.seen[c.Digest()]; again {
		b.data = b.data[:start]
	} else {
		u.seen[c.Digest()], b.chunks = struct{}{}, append(b.chunks, c)
	}
	return c.Digest(), nil
}

func (u *Upload) dispatch() {
	b := u.filling
	u.senders.Go(func() error {
		err := u.send(b.chunks)
		b.chunks, b.data = b.chunks[:0], b.data[:0]
		u.spare <- b
		return err
	})
}

func (u *Upload) send(chunks []chunk.Chunk) error {
	digests := make([]chunk.Digest, len(chunks))
	for i, c := range chunks {
		digests[i] = c.Digest()
	}
	lacking, err := u.to.Lacks(u.ctx, digests)
	if err != nil || len(lacking) == 0 {
		return err
	}
	chunks = slices.DeleteFunc(chunks, func(c chunk.Chunk) bool { return !slices.Contains(lacking, c.Digest()) })
	if err := u.to.Put(u.ctx, chunks...); err != nil {
		return err
	}
	for _, c := range chunks {
		u.sent.Add(int64(len(c.Data())))
	}
	return nil
}

// UploadFiles stores some plain files as a tree, and returns its root. Give it the FS of
// an [os.Root] if someone else could have put links among them.
func UploadFiles(ctx context.Context, to Sink, dir fs.FS, paths []string) (chunk.Digest, *Manifest, error) {
	u, err := NewUpload(ctx, to)
	if err != nil {
		return chunk.Digest{}, nil, err
	}
	defer u.Close()
	entries := make([]Entry, len(paths))
	for i, name := range paths {
		if entries[i], err = u.addFrom(dir, name); err != nil {
			return chunk.Digest{}, nil, err
		}
	}
	m, err := NewManifest(entries)
	if err != nil {
		return chunk.Digest{}, nil, err
	}
	root, err := u.Finish(m)
	return root, m, err
}

func (u *Upload) addFrom(dir fs.FS, name string) (Entry, error) {
	info, err := fs.Stat(dir, name) // Opening a pipe would wait for its writer.
	if err != nil {
		return Entry{}, err
	}
	if !info.Mode().IsRegular() {
		return Entry{}, fmt.Errorf("%q is not a plain file", name)
	}
	f, err := dir.Open(name)
	if err != nil {
		return Entry{}, err
	}
	defer f.Close()
	pieces, err := u.Add(f)
	return Entry{Path: name, Mode: info.Mode().Perm(), Pieces: pieces}, err
}
