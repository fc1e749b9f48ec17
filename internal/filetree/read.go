package filetree

import (
	"context"
	"fmt"
	"io"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

// A Source is the part of a [chunk.Store] that reading needs.
type Source = chunk.Source

// Load reads and checks the manifest under a root.
func Load(ctx context.Context, from Source, root chunk.Digest) (*Manifest, error) {
	m, _, err := load(ctx, from, root)
	return m, err
}

// Digests returns every chunk that a root reaches, itself included, each once.
func Digests(ctx context.Context, from Source, root chunk.Digest) ([]chunk.Digest, error) {
	_, digests, err := Survey(ctx, from, root)
	return digests, err
}

// Survey is [Load] and [Digests] in one reading.
func Survey(ctx context.Context, from Source, root chunk.Digest) (*Manifest, []chunk.Digest, error) {
	m, own, err := load(ctx, from, root)
	if err != nil {
		return nil, nil, err
	}
	digests, seen := []chunk.Digest{root}, map[chunk.Digest]bool{root: true}
	add := func(pieces []Piece) {
		for _, p := range pieces {
			if !seen[p.Digest] {
				digests, seen[p.Digest] = append(digests, p.Digest), true
			}
		}
	}
	add(own)
	for _, e := range m.Entries {
		add(e.Pieces)
	}
	return m, digests, nil
}

// An InvalidError is about chunks that were read whole, and are no tree that may be used.
type InvalidError struct{ Cause error }

func (e InvalidError) Error() string { return "the manifest is invalid: " + e.Cause.Error() }
func (e InvalidError) Unwrap() error { return e.Cause }

// load also returns the pieces of the manifest itself.
func load(ctx context.Context, from Source, root chunk.Digest) (*Manifest, []Piece, error) {
	top, err := from.Get(ctx, root, nil)
	if err != nil {
		return nil, nil, err
	}
	own, err := decodeRoot(top.Data())
	if err != nil {
		return nil, nil, InvalidError{err}
	}
	file := &Entry{Pieces: own}
	if file.Size() > maxManifestBytes {
		return nil, nil, InvalidError{errManifestTooLarge}
	}
	data := make([]byte, file.Size())
	if _, err := io.ReadFull(file.Open(ctx, from), data); err != nil {
		return nil, nil, err
	}
	m, err := decodeManifest(data)
	if err != nil {
		return nil, nil, InvalidError{err}
	}
	return m, own, nil
}

// Open returns a file's bytes, which it fetches a chunk at a time.
func (e *Entry) Open(ctx context.Context, from Source) io.Reader {
	return &reader{ctx: ctx, from: from, pieces: e.Pieces}
}

type reader struct {
	ctx         context.Context
	from        Source
	pieces      []Piece
	buf, unread []byte
}

func (r *reader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 {
		if len(r.pieces) == 0 {
			return 0, io.EOF
		}
		if size := int(min(r.pieces[0].Size, chunk.MaxBytes)); cap(r.buf) < size {
			r.buf = make([]byte, size)
		}
		if r.unread, err = r.pieces[0].get(r.ctx, r.from, r.buf); err != nil {
			return 0, err
		}
		r.pieces = r.pieces[1:]
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (p Piece) get(ctx context.Context, from Source, buf []byte) ([]byte, error) {
	c, err := from.Get(ctx, p.Digest, buf)
	if err != nil {
		return nil, err
	}
	return p.check(c)
}

// check holds a manifest to the size that it claims, on which every limit rests.
func (p Piece) check(c chunk.Chunk) ([]byte, error) {
	if len(c.Data()) != int(p.Size) {
		return nil, InvalidError{chunk.Error(p.Digest, fmt.Errorf("it has %d bytes, not %d", len(c.Data()), p.Size))}
	}
	return c.Data(), nil
}
