package chunkdir_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunk/chunktest"
	"github.com/lobbynode/lobbynode/internal/store/chunkdir"
)

func open(t *testing.T, path string) *chunkdir.Dir {
	t.Helper()
	dir, err := chunkdir.Open(path)
	if err == nil {
		err = dir.Load()
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestContract(t *testing.T) {
	path := t.TempDir()
	dir := open(t, path)
	chunktest.Contract(t, dir)
	if kept, counted := dir.Usage(), open(t, path).Usage(); kept != counted || kept.Chunks == 0 {
		t.Errorf("the usage was kept as %v, and counted as %v", kept, counted)
	}
}

func TestADamagedCopyBecomesLacking(t *testing.T) {
	path := t.TempDir()
	dir := open(t, path)
	c := chunktest.Put(t, dir, chunk.New([]byte("good")))[0]
	chunktest.Damage(t, path, c)
	if _, err := dir.Get(t.Context(), c.Digest(), nil); !errors.Is(err, chunk.ErrDamaged) {
		t.Fatalf("Get = %v", err)
	}
	if lacking, err := dir.Lacks(t.Context(), chunktest.Digests(c)); len(lacking) != 1 || dir.Usage() != (chunkdir.Usage{}) {
		t.Fatalf("Lacks = %v, %v, with the usage %v", lacking, err, dir.Usage())
	}
}

func TestOnlyWhatIsUnusedIsRemoved(t *testing.T) {
	path := t.TempDir()
	dir := open(t, path)
	chunks := chunktest.Random(4, 10)
	idle, asked, putAgain, copiedLate := chunks[0], chunks[1], chunks[2], chunks[3]
	chunktest.Put(t, dir, copiedLate)
	putErr := dir.PutAged(t.Context(), 2*time.Hour, chunks...)
	if _, err := dir.Lacks(t.Context(), chunktest.Digests(asked)); err != nil || putErr != nil {
		t.Fatal(err, putErr)
	}
	chunktest.Put(t, dir, putAgain)
	chunktest.Has(t, dir, idle) // Reading renews nothing.
	dir = open(t, path)
	for _, c := range chunks {
		if _, err := dir.RemoveUnused(c.Digest(), time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	chunktest.HasNone(t, dir, idle)
	chunktest.Has(t, dir, asked, putAgain, copiedLate)
}

func TestNothingIsLeftHalfWritten(t *testing.T) {
	path := t.TempDir()
	dir := open(t, path)
	if err := os.Remove(filepath.Join(path, "packs")); err != nil {
		t.Fatal(err)
	}
	if err := dir.Put(t.Context(), chunk.New([]byte("blocked"))); err == nil {
		t.Fatal("a chunk went into a folder that is gone")
	}
	incoming := filepath.Join(path, "incoming")
	if left, _ := os.ReadDir(incoming); len(left) > 0 {
		t.Errorf("a failed Put left %v", left)
	}
	if err := os.WriteFile(filepath.Join(incoming, "torn"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := chunkdir.Open(path); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(incoming); len(left) > 0 {
		t.Errorf("Open left %v", left)
	}
}

func packs(path string) []string {
	files, _ := filepath.Glob(filepath.Join(path, "packs", "*"))
	return files
}

func compact(t *testing.T, dir *chunkdir.Dir) {
	t.Helper()
	for more := true; more; {
		var err error
		if _, more, err = dir.Compact(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPutsRemovalsCompactionsAndRestarts(t *testing.T) {
	const size = 1000
	path, random, all := t.TempDir(), rand.New(rand.NewPCG(1, 2)), chunktest.Random(24, size)
	dir, held := open(t, path), map[chunk.Digest]bool{}
	for step := range 200 {
		var some []chunk.Chunk
		for range 1 + random.IntN(8) {
			some = append(some, all[random.IntN(len(all))])
		}
		switch random.IntN(6) {
		case 0, 1:
			for _, c := range chunktest.Put(t, dir, some...) {
				held[c.Digest()] = true
			}
		case 2, 3:
			for _, d := range chunktest.Digests(some...) {
				if removed, err := dir.RemoveUnused(d, time.Now().Add(time.Hour)); err != nil || removed != held[d] {
					t.Fatalf("step %d: RemoveUnused = %v, %v", step, removed, err)
				}
				delete(held, d)
			}
		case 4:
			dir = open(t, path)
		case 5:
			compact(t, dir)
			var onDisk int64
			for _, pack := range packs(path) {
				info, _ := os.Stat(pack)
				onDisk += info.Size()
			}
			if most := int64(len(held)) * (size + 64) * 4 / 3; onDisk > most {
				t.Fatalf("step %d: %d chunks take %d bytes", step, len(held), onDisk)
			}
		}
		for _, c := range all {
			if held[c.Digest()] {
				chunktest.Has(t, dir, c)
			} else {
				chunktest.HasNone(t, dir, c)
			}
		}
		if n := int64(len(held)); dir.Usage() != (chunkdir.Usage{Chunks: n, Bytes: n * size}) {
			t.Fatalf("step %d: %d chunks have the usage %v", step, n, dir.Usage())
		}
	}
}

func TestCompactionKeepsTimesAndPassesOverDamage(t *testing.T) {
	path, chunks := t.TempDir(), chunktest.Random(3, 100)
	dir := open(t, path)
	if err := dir.PutAged(t.Context(), time.Hour, chunks...); err != nil {
		t.Fatal(err)
	}
	before, _ := dir.Used(chunks[1].Digest())
	if _, err := dir.RemoveUnused(chunks[0].Digest(), time.Now()); err != nil {
		t.Fatal(err)
	}
	chunktest.CutShort(t, path, chunks[2])
	compact(t, dir)
	dir = open(t, path)
	chunktest.Has(t, dir, chunks[1])
	chunktest.HasNone(t, dir, chunks[0], chunks[2])
	after, _ := dir.Used(chunks[1].Digest())
	if left, _ := chunktest.Find(path, chunks[0]); left != "" || !after.Equal(before) {
		t.Errorf("the removed chunk is in %q, and the other's time went from %v to %v", left, before, after)
	}
}

func TestNoChunkIsVouchedForOnceItsPackIsDeleted(t *testing.T) {
	path := t.TempDir()
	dir := open(t, path)
	digests := chunktest.Digests(slices.Concat(chunktest.Put(t, dir, chunktest.Random(2, 10)...), chunktest.Put(t, dir, chunktest.Random(2, 10)...))...)
	for _, pack := range packs(path) {
		if err := os.Remove(pack); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := dir.Used(digests[0]); !errors.Is(err, chunk.ErrNotFound) {
		t.Errorf("Used = %v", err)
	}
	if lacking, err := dir.Lacks(t.Context(), digests); len(lacking) != 4 || dir.Usage() != (chunkdir.Usage{}) {
		t.Errorf("Lacks = %v, %v, with the usage %v", lacking, err, dir.Usage())
	}
}

// Whatever becomes of a pack, the directory opens, gives no wrong bytes, and takes the chunks again.
func FuzzDamagedPack(f *testing.F) {
	for _, at := range []uint8{0, 33, 37, 63, 64, 128, 140} {
		f.Add(at, []byte{0xff}, false)
		f.Add(at, []byte{}, true)
	}
	f.Fuzz(func(t *testing.T, at uint8, junk []byte, cut bool) {
		path, chunks := t.TempDir(), []chunk.Chunk{chunk.New([]byte("the first")), chunk.New([]byte("the second"))}
		chunktest.Put(t, open(t, path), chunks...)
		data, _ := os.ReadFile(packs(path)[0])
		from := int(at) % len(data)
		if copy(data[from:], junk); cut {
			data = data[:from]
		}
		if err := os.WriteFile(packs(path)[0], data, 0o600); err != nil {
			t.Fatal(err)
		}
		dir := open(t, path)
		for _, c := range chunks {
			got, err := dir.Get(t.Context(), c.Digest(), nil)
			if err == nil && !slices.Equal(got.Data(), c.Data()) || err != nil && !errors.Is(err, chunk.ErrNotFound) && !errors.Is(err, chunk.ErrDamaged) {
				t.Fatalf("Get = %q, %v", got.Data(), err)
			}
		}
		chunktest.Put(t, dir, chunks...)
		if chunktest.Has(t, open(t, path), chunks...); len(packs(path)) != 1 {
			t.Errorf("the damaged pack is still among %v", packs(path))
		}
	})
}
