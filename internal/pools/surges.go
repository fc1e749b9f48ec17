package pools

import (
	"slices"
	"time"
)

const (
	// surgeGap is the calm that parts one surge from the next.
	surgeGap = 2 * time.Minute
	// surgeMemory is how long a surge is taken as a sign of more.
	surgeMemory = time.Hour
	// alike is how many times the size of those that recur a surge can be, and still be one of them.
	alike = 1.2
)

// surges are one pool's recent ones, the latest last. A burst can be over before any server that
// is started for it is ready, so the only way to serve it warm is to expect it.
type surges []surge

type surge struct {
	until time.Duration
	// servers is the pool that would have served all of it: the most matches in one start-up time.
	servers int32
}

func (s *surges) record(now time.Duration, servers int32) {
	if len(*s) == 0 || now-(*s)[len(*s)-1].until > surgeGap {
		*s = append(*s, surge{})
	}
	last := &(*s)[len(*s)-1]
	last.until, last.servers = now, max(last.servers, servers)
}

// within reports whether there has been a surge in the span that ends now.
func (s *surges) within(now, span time.Duration) bool {
	return len(*s) > 0 && now-(*s)[len(*s)-1].until < span
}

// recurring returns the largest pool that two surges have needed. One alone says nothing of the next.
func (s *surges) recurring(now time.Duration) (second int32) {
	*s = slices.DeleteFunc(*s, func(old surge) bool { return now-old.until > surgeMemory })
	var first int32
	for _, one := range *s {
		first, second = max(first, one.servers), max(second, min(first, one.servers))
	}
	return second
}
