package store

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunkdir"
)

const (
	// Each scrub reads one share in scrubShares, so every chunk is read within three days.
	scrubEvery  = time.Hour
	scrubShares = 4 * chunkdir.Parts
	// scrubRate is in bytes a second.
	scrubRate = 8 << 20
)

// scrub reads some of the chunks on the disk, so that damage to one that nobody reads is found
// while it has other copies. The clock chooses which, so a restart does not begin again.
func (h *holder) scrub(ctx context.Context, now time.Time) {
	share := int(now.UnixNano() / int64(scrubEvery) % scrubShares)
	digests, _ := h.disk.List(share % chunkdir.Parts) // The healer reports this error.
	pace := rate.NewLimiter(scrubRate, chunk.MaxBytes)
	var buf []byte
	for _, d := range digests {
		if int(d[1])%(scrubShares/chunkdir.Parts) != share/chunkdir.Parts {
			continue
		}
		c, _ := h.Get(ctx, d, buf) // Get itself deals with damage.
		if buf = c.Data(); pace.WaitN(ctx, len(buf)) != nil {
			return
		}
	}
}
