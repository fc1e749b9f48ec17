package store

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunk/chunktest"
	"github.com/lobbynode/lobbynode/internal/store/copies"
)

// roots are manifests, each of which is the digest of one other chunk.
type roots struct {
	listed []chunk.Digest
	err    error
}

func (r *roots) list(context.Context) iter.Seq2[chunk.Digest, error] {
	return func(yield func(chunk.Digest, error) bool) {
		for _, d := range r.listed {
			if !yield(d, nil) {
				return
			}
		}
		if r.err != nil {
			yield(chunk.Digest{}, r.err)
		}
	}
}

// add stores a manifest and what it reaches.
func (r *roots) add(t *testing.T, s *Store) []chunk.Chunk {
	content := chunktest.Random(1, 10)[0]
	d := content.Digest()
	manifest := chunk.New(d[:])
	r.listed = append(r.listed, manifest.Digest())
	return chunktest.Put(t, s, manifest, content)
}

// lone describes a cluster of one node.
func lone(t *testing.T, builds, files *roots) Config {
	return Config{
		Options: Options{KeepFreeMiB: 1}, Dir: t.TempDir(), Builds: builds.list, Files: files.list,
		Log: slog.New(slog.DiscardHandler), Registry: prometheus.NewRegistry(),
		Layout: func() copies.Layout {
			return copies.Layout{Self: "a", Copies: 1, Nodes: []copies.Node{{ID: "a", Up: true}}}
		},
		Expand: func(ctx context.Context, from chunk.Store, root chunk.Digest) ([]chunk.Digest, error) {
			manifest, err := from.Get(ctx, root, nil)
			if err != nil {
				return nil, err
			}
			return []chunk.Digest{chunk.Digest(manifest.Data())}, nil
		},
	}
}

func open(t *testing.T, c Config) *Store {
	s, err := Open(c)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCollectionKeepsWhatIsReachedOrRecent(t *testing.T) {
	var builds, files roots
	s := open(t, lone(t, &builds, &files))
	build, replay, unused := builds.add(t, s), files.add(t, s), chunktest.Random(3, 10)
	chunktest.Put(t, s, append(unused, replay...)...) // They share a pack.
	collectAfter := func(wait time.Duration) error { return s.collector.collect(t.Context(), time.Now().Add(wait)) }

	if err := collectAfter(grace - time.Hour); err != nil {
		t.Fatal(err)
	}
	chunktest.Has(t, s, unused...)

	files.err = errors.New("a shard has no leader")
	if err := collectAfter(grace + time.Hour); !errors.Is(err, files.err) {
		t.Fatalf("collect = %v", err)
	}
	chunktest.Has(t, s, unused...)

	files.err = nil
	if err := collectAfter(grace + time.Hour); err != nil {
		t.Fatal(err)
	}
	chunktest.HasNone(t, s, unused...)
	if pack, _ := chunktest.Find(s.cfg.Dir, unused[0]); pack != "" {
		t.Errorf("%s still has a deleted chunk", pack)
	}
	chunktest.Has(t, s, append(build, replay...)...)

	builds.listed = nil
	if err := collectAfter(grace + time.Hour); err != nil {
		t.Fatal(err)
	}
	chunktest.HasNone(t, s, build...)
	chunktest.Has(t, s, replay...)
}

func TestOnlyBuildsChunksAreInBuilds(t *testing.T) {
	var builds, files roots
	s := open(t, lone(t, &builds, &files))
	for range 2 { // The second build comes after the first has been looked up.
		for want, chunks := range map[bool][]chunk.Chunk{true: builds.add(t, s), false: files.add(t, s)} {
			for _, c := range chunks {
				if got, err := s.InBuild(t.Context(), c.Digest()); got != want || err != nil {
					t.Errorf("InBuild = %v, %v, want %v", got, err, want)
				}
			}
		}
	}
}

func TestScrubbingReadsEveryChunk(t *testing.T) {
	c := lone(t, new(roots), new(roots))
	s := open(t, c)
	chunks := chunktest.Put(t, s, chunktest.Random(100, 10)...)
	chunktest.Damage(t, c.Dir, chunks[:90]...)
	for i, now := 0, time.Now(); i < scrubShares; i++ {
		s.own.scrub(t.Context(), now.Add(time.Duration(i)*scrubEvery))
	}
	if left, queued := s.Report().Chunks, len(s.healing.damaged); left != 10 || queued != 90 {
		t.Errorf("%d chunks are left, and %d are to be replaced", left, queued)
	}
}

func TestANodeKeepsToTheBucketThatItHasUsed(t *testing.T) {
	dir := t.TempDir()
	if _, err := checkPin(dir, "s3://mistyped"); err != nil {
		t.Fatal(err)
	}
	p, err := checkPin(dir, "s3://builds")
	if err != nil {
		t.Fatal(err)
	}
	p.set()
	for _, url := range []string{"", "s3://other", "s3://builds"} {
		if _, err := checkPin(dir, url); (err == nil) != (url == "s3://builds") || err != nil && !strings.Contains(err.Error(), p.path) {
			t.Errorf("with %q: %v", url, err)
		}
	}
}
