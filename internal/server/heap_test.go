package server

import "testing"

func TestHeadroomIsBoundedAtEverySize(t *testing.T) {
	for liveMB, want := range map[uint64]int{0: 400, 10: 400, 40: 200, 100: 80, 160: 50, 100_000: 50} {
		if got := gcPercent(liveMB<<20, leastHeadroom); got != want {
			t.Errorf("a heap of %d MiB may grow by %d%%, want %d%%", liveMB, got, want)
		}
	}
}

func TestAQuietNodeGivesBackWhatABusySpellLeft(t *testing.T) {
	const live = 40 << 20
	var pacer heapPacer
	var allocated uint64
	for i, spell := range []struct {
		readings          int
		garbage           uint64
		percent, releases int
	}{
		{100, 10 << 20, 200, 0},
		{quietReadings - 1, 1 << 10, 200, 0},
		{100, 1 << 10, 50, 1},
		{1, 10 << 20, 200, 0}, // A short burst has its headroom at once,
		{100, 1 << 10, 50, 0}, // and is not worth a collection afterwards.
	} {
		var percent, releases int
		for range spell.readings {
			var release bool
			allocated += spell.garbage
			if percent, release = pacer.read(live, allocated); release {
				releases++
			}
		}
		if percent != spell.percent || releases != spell.releases {
			t.Errorf("spell %d ended at %d%%, with %d releases", i, percent, releases)
		}
	}
}
