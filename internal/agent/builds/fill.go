package builds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/internal/agent/builds/unpacked"
	"github.com/lobbynode/lobbynode/internal/agent/record"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

const (
	// The wait after a failure doubles from the first to the longest.
	firstWait, longestWait = 250 * time.Millisecond, 15 * time.Second
	// maxFailure is the most bytes that the cluster takes.
	maxFailure = 512
)

// fill tries until the build is ready, or ctx ends.
func (c *Cache) fill(ctx context.Context, b *build) {
	err := c.attempt(ctx, b)
	for wait := firstWait; err != nil && ctx.Err() == nil; wait = min(2*wait, longestWait) {
		c.noteFailure(b, err)
		select {
		case <-ctx.Done():
		case <-time.After(wait):
			err = c.attempt(ctx, b)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	b.cancel()
	if b.cancel, b.failure = nil, ""; err == nil {
		close(b.ready)
	}
	c.nudge()
}

func (c *Cache) attempt(ctx context.Context, b *build) error {
	tree, name, err := c.openTree(ctx, b)
	if err != nil {
		return err
	}
	// A repair, or the check after a restart, waits for no download.
	wasWhole := tree.WasWhole()
	if !wasWhole {
		select {
		case c.turn <- struct{}{}:
			defer func() { <-c.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	began, store := time.Now(), &counted{cache: c}
	b.done.Store(0)
	wrong, err := tree.Fill(ctx, unpacked.Supply{
		Store: store, Others: slices.DeleteFunc(c.trees(), func(t *unpacked.Tree) bool { return t == tree }),
		Reserve: c.makeRoom, Progress: func(n int64) { b.done.Add(n) },
	})
	switch {
	case isFull(err) && !wasWhole: // What it has taken is needed more by the games that are running.
		b.done.Store(0)
		c.erase(tree.Dir())
	case err != nil:
	case !wasWhole:
		c.cfg.Log.Info("fetched a build", "event", "build_fetched", "build", name, "bytes", tree.Bytes(),
			"fetched_bytes", store.bytes.Load(), "seconds", time.Since(began).Seconds())
	case wrong != "":
		c.repairs.Inc()
		c.cfg.Log.Warn("repaired a build that had been changed; if its servers write to this file, name it in the fleet's writable",
			"event", "build_repaired", "build", name, "path", wrong)
	}
	return err
}

func (c *Cache) openTree(ctx context.Context, b *build) (tree *unpacked.Tree, name string, err error) {
	c.mu.Lock()
	tree, name = b.tree, cmp.Or(b.name, b.root)
	c.mu.Unlock()
	if tree != nil {
		return tree, name, nil
	}
	root, err := chunk.ParseDigest(b.root)
	if err != nil {
		return nil, name, err
	}
	tree, err = unpacked.Open(ctx, c.home(b), root, &counted{cache: c})
	c.mu.Lock()
	defer c.mu.Unlock()
	b.tree = tree
	return tree, name, err
}

// counted is the store, and how much has been read from it.
type counted struct {
	cache *Cache
	bytes atomic.Int64
}

func (s *counted) Get(ctx context.Context, d chunk.Digest, buf []byte) (chunk.Chunk, error) {
	c, err := s.cache.cfg.Store.Get(ctx, d, buf)
	s.count(c)
	return c, err
}

func (s *counted) GetRun(ctx context.Context, digests []chunk.Digest, buf []byte, use func(chunk.Chunk) error) error {
	return chunk.GetRun(ctx, s.cache.cfg.Store, digests, buf, func(c chunk.Chunk) error {
		s.count(c)
		return use(c)
	})
}

func (s *counted) count(c chunk.Chunk) {
	s.bytes.Add(int64(len(c.Data())))
	s.cache.fetched.Add(float64(len(c.Data())))
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// noteFailure logs only the first of a run of failures.
func (c *Cache) noteFailure(b *build, err error) {
	switch {
	case isFull(err):
		err = fmt.Errorf("the disk is full; free some space under %s (%w)", c.dir, err)
	case errors.Is(err, chunk.ErrNotFound), errors.Is(err, chunk.ErrDamaged):
		err = fmt.Errorf("a chunk is missing from the store, or damaged; push the build again (%w)", err)
	}
	c.failures.Inc()
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.failure == "" {
		c.cfg.Log.Warn("cannot fetch a build; still trying", "event", "build_fetch_failed", "build", cmp.Or(b.name, b.root), "error", err)
		c.nudge()
	}
	b.failure = record.Clip(err.Error(), maxFailure)
}

// Downloads says how far the host has come with the builds that it awaits.
func (c *Cache) Downloads() (downloads []*agentv1.Download) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for root, b := range c.builds {
		if b.cancel != nil {
			downloads = append(downloads, &agentv1.Download{Root: root, DoneBytes: b.done.Load(), TotalBytes: b.bytes(), Error: b.failure})
		}
	}
	// Those that only wait for their turn have the least to tell.
	slices.SortFunc(downloads, func(a, b *agentv1.Download) int {
		return cmp.Or(cmp.Compare(b.DoneBytes, a.DoneBytes), cmp.Compare(b.Error, a.Error), cmp.Compare(a.Root, b.Root))
	})
	return downloads[:min(len(downloads), mostDownloads)]
}
