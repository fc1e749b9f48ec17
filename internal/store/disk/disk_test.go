package disk_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunk/chunktest"
	"github.com/lobbynode/lobbynode/internal/store/disk"
)

func TestReadsAndWritesShareTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, err := disk.Open(t.TempDir(), disk.Limits{Rate: chunk.MaxBytes, KeepFree: 1})
		if err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		chunks := chunktest.Put(t, d, chunktest.Random(6, chunk.MaxBytes)...)
		if took := time.Since(began).Round(time.Millisecond); took != 2*time.Second {
			t.Errorf("6 MiB written, at 1 MiB a second, with a burst of 4, took %v", took)
		}
		// The first read is from the device, on a system that can say so.
		for _, allowed := range [][]time.Duration{{time.Second, time.Second / 4}, {time.Second / 4}} {
			began = time.Now()
			chunktest.Has(t, d, chunks[0])
			if took := time.Since(began).Round(time.Millisecond); !slices.Contains(allowed, took) {
				t.Errorf("1 MiB read took %v, want one of %v", took, allowed)
			}
		}
	})
}
