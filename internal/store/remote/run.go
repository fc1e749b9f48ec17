package remote

import (
	"context"
	"time"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunkhttp"
)

// waryFor is how long after a failure all runs come from the node that last answered.
const waryFor = time.Minute

// GetRun implements [chunk.RunSource]. Where a node's stream stops short, it asks for the next
// chunk alone, which tries every node and says what is wrong.
func (s *Store) GetRun(ctx context.Context, digests []chunk.Digest, buf []byte, use func(chunk.Chunk) error) error {
	for len(digests) > 0 {
		var useErr error
		at := s.nodeFor(digests[0])
		err := s.nodes[at].Stream(ctx, digests[:min(len(digests), chunkhttp.MaxDigests)], buf, func(c chunk.Chunk) bool {
			digests, useErr = digests[1:], use(c)
			return useErr == nil
		})
		if useErr != nil || len(digests) == 0 {
			return useErr
		}
		if err != nil && ctx.Err() == nil {
			s.failedAt.Store(new(time.Now()))
			s.preferred.CompareAndSwap(at, (at+1)%int64(len(s.nodes)))
		}
		c, err := s.Get(ctx, digests[0], buf)
		if err == nil {
			err = use(c)
		}
		if err != nil {
			return err
		}
		digests = digests[1:]
	}
	return nil
}

// nodeFor has all hosts ask the same node for a run. So the nodes share the work evenly, and
// only one of them reads that run from its disk.
func (s *Store) nodeFor(first chunk.Digest) int64 {
	if failed := s.failedAt.Load(); failed != nil && time.Since(*failed) < waryFor {
		return s.preferred.Load()
	}
	return int64(first[0]) % int64(len(s.nodes))
}
