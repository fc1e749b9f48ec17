package chunktest

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

// Find returns the newest pack in a store's directory that has a chunk's bytes, and where. The path is "" if none has.
func Find(dir string, c chunk.Chunk) (path string, offset int64) {
	packs, _ := filepath.Glob(filepath.Join(dir, "packs", "*"))
	for _, pack := range packs {
		data, _ := os.ReadFile(pack) // It may have just been deleted.
		if at := bytes.LastIndex(data, c.Data()); at >= 0 {
			path, offset = pack, int64(at)
		}
	}
	return path, offset
}

// Damage changes the first byte of each chunk in a store's directory.
func Damage(t testing.TB, dir string, chunks ...chunk.Chunk) {
	t.Helper()
	for _, c := range chunks {
		path, offset := Find(dir, c)
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err == nil {
			_, err = f.WriteAt([]byte{^c.Data()[0]}, offset)
			f.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// CutShort ends a chunk's pack just before the chunk's last byte.
func CutShort(t testing.TB, dir string, c chunk.Chunk) {
	t.Helper()
	path, offset := Find(dir, c)
	if err := os.Truncate(path, offset+int64(len(c.Data()))-1); err != nil {
		t.Fatal(err)
	}
}

// Run returns what [chunk.GetRun] gives, as digests.
func Run(t testing.TB, from chunk.Source, chunks ...chunk.Chunk) (got []chunk.Digest, _ error) {
	err := chunk.GetRun(t.Context(), from, Digests(chunks...), nil, func(c chunk.Chunk) error {
		got = append(got, chunk.New(c.Data()).Digest())
		return nil
	})
	return got, err
}
