package store

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/lobbynode/lobbynode/internal/store/bucket"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunkdir"
	"github.com/lobbynode/lobbynode/internal/store/disk"
)

// A holder is what this node has without asking another: its disk, and its bucket if it has
// one. With a bucket, the disk has only chunks from before, which are on their way there.
type holder struct {
	disk    *disk.Disk
	bucket  *bucket.Bucket
	pin     *pin
	healing *healing
	metrics *metrics
	log     *slog.Logger
}

func (h *holder) Put(ctx context.Context, chunks ...chunk.Chunk) error {
	return h.PutAged(ctx, 0, chunks...)
}

func (h *holder) PutAged(ctx context.Context, age time.Duration, chunks ...chunk.Chunk) error {
	size, err := chunk.Measure(chunks)
	switch {
	case err != nil:
	case h.bucket != nil:
		if err = h.bucket.Put(ctx, chunks...); err == nil && len(chunks) > 0 {
			h.pin.set()
		}
	default:
		err = h.disk.PutAged(ctx, age, chunks...)
		h.healing.wrote()
	}
	if err == nil {
		h.metrics.written.Add(float64(size))
	} else if ctx.Err() == nil {
		h.metrics.failedWrites.Inc()
	}
	return err
}

func (h *holder) Get(ctx context.Context, d chunk.Digest, buf []byte) (chunk.Chunk, error) {
	c, err := h.disk.Get(ctx, d, buf)
	h.noteDamage(d, err)
	if err != nil && h.bucket != nil {
		c, err = h.bucket.Get(ctx, d, buf)
		h.noteDamage(d, err)
	}
	return c, err
}

func (h *holder) noteDamage(d chunk.Digest, err error) {
	if errors.Is(err, chunk.ErrDamaged) {
		h.metrics.damaged.Inc()
		h.log.Warn("a copy of a chunk was damaged, and is no longer used", "event", "chunk_damaged", "chunk", d.String(), "error", err)
		h.healing.lost(d)
	}
}

func (h *holder) OpenCopy(ctx context.Context, d chunk.Digest) (*chunkdir.Copy, error) {
	return h.disk.OpenCopy(ctx, d)
}

func (h *holder) Lacks(ctx context.Context, digests []chunk.Digest) ([]chunk.Digest, error) {
	if h.bucket != nil {
		return h.bucket.Lacks(ctx, digests)
	}
	return h.disk.Lacks(ctx, digests)
}

func (h *holder) Missing(ctx context.Context, revision uint64, digests []chunk.Digest) ([]chunk.Digest, error) {
	if h.bucket != nil {
		return h.bucket.Lacks(ctx, digests)
	}
	return h.healing.healer.Missing(revision, digests)
}

func (h *holder) Heal(context.Context) error {
	h.healing.owed.Store(true)
	return nil
}
