package unpacked

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/lobbynode/lobbynode/internal/filetree"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

// blockBytes is about what an entry takes of a disk, beyond its size.
const blockBytes = 4096

// diskBytes leaves out the holes of a file that is half fetched.
func diskBytes(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }

func hasOtherLinks(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }

// open neither follows a link nor waits for a pipe, should a game have put one there.
func open(file string) (*os.File, error) {
	return os.OpenFile(file, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

// isProgram reports whether a file is a script, or an ELF or Mach-O file that is not named as a library.
func isProgram(file string) bool {
	if name := filepath.Base(file); strings.Contains(name+".", ".so.") || strings.HasSuffix(name, ".dylib") {
		return false
	}
	f, err := open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	var head [filetree.MagicBytes]byte
	n, _ := f.Read(head[:]) // What cannot be read cannot be run.
	return filetree.IsProgram(head[:n])
}

// A place is where a chunk should be on this disk.
type place struct {
	file   string
	offset int64
}

func (at place) read(p filetree.Piece, buf []byte) (chunk.Chunk, error) {
	f, err := open(at.file)
	if err != nil {
		return chunk.Chunk{}, err
	}
	defer f.Close()
	return chunk.Read(io.NewSectionReader(f, at.offset, int64(p.Size)), p.Digest, int64(p.Size), buf)
}

// nearest is a source that reads chunks out of the host's unpacked files where it can, so
// the host needs no second copy of them.
type nearest struct {
	store  filetree.Source
	chunks map[chunk.Digest]*copies
}

type copies struct {
	size   uint32
	places []place
}

// mostPlaces is how many copies of a chunk are tried, as one may be damaged or yet to be written.
const mostPlaces = 3

func (s *survey) nearest(supply Supply) nearest {
	n := nearest{supply.Store, map[chunk.Digest]*copies{}}
	uses := map[chunk.Digest]int{}
	for _, e := range s.lacking {
		for _, p := range e.Pieces {
			n.chunks[p.Digest] = &copies{size: p.Size}
		}
	}
	for _, t := range supply.Others {
		t.eachPiece(n.note)
	}
	// A chunk that the build has twice is read from its first place.
	s.eachPiece(func(d chunk.Digest, _ place) { uses[d]++ })
	s.eachPiece(func(d chunk.Digest, at place) {
		if uses[d] > 1 {
			n.note(d, at)
		}
	})
	return n
}

func (n nearest) note(d chunk.Digest, at place) {
	if c := n.chunks[d]; c != nil && len(c.places) < mostPlaces {
		c.places = append(c.places, at)
	}
}

func (t *Tree) eachPiece(visit func(chunk.Digest, place)) {
	for i := range t.entries {
		at := place{file: t.path(&t.entries[i])}
		for _, p := range t.entries[i].Pieces {
			visit(p.Digest, at)
			at.offset += int64(p.Size)
		}
	}
}

func (n nearest) Get(ctx context.Context, d chunk.Digest, buf []byte) (chunk.Chunk, error) {
	known := n.chunks[d]
	for _, at := range known.places {
		if c, err := at.read(filetree.Piece{Digest: d, Size: known.size}, buf); err == nil {
			return c, nil
		}
	}
	return n.store.Get(ctx, d, buf)
}

// GetRun asks the store together for the chunks that are nowhere on the host.
func (n nearest) GetRun(ctx context.Context, digests []chunk.Digest, buf []byte, use func(chunk.Chunk) error) error {
	for len(digests) > 0 {
		from, count := n.store, slices.IndexFunc(digests, func(d chunk.Digest) bool { return len(n.chunks[d].places) > 0 })
		switch count {
		case -1:
			count = len(digests)
		case 0:
			from, count = struct{ filetree.Source }{n}, 1 // That has only Get.
		}
		if err := chunk.GetRun(ctx, from, digests[:count], buf, use); err != nil {
			return err
		}
		digests = digests[count:]
	}
	return nil
}
