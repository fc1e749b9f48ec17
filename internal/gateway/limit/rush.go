package limit

import (
	"time"

	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

const (
	// A node that keeps up renews a returning player's lease in one commit, so few wait at once.
	rushSize = 32
	// rushPause bridges the gaps between one commit's players and the next's.
	rushPause = time.Second
)

var errRush = refusal.New(refuse.Overloaded, "this node is serving players who are reconnecting; retry shortly")

// A rush is many players coming back at once, as when their node has died. Each has a room
// to lose and seconds to spare, where one who is logging in has only to wait.
type rush struct {
	waiting int
	until   time.Time
}

func (r *rush) on() bool { return r.waiting >= rushSize || time.Now().Before(r.until) }

// Returning counts a player who has come back to a room, until done says that their lease is safe.
func (l *Load) Returning() (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rush.waiting++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.rush.waiting == rushSize {
			l.rush.until = time.Now().Add(rushPause)
		}
		l.rush.waiting--
	}
}

// CheckMove refuses a socket that has another node, while players who have none are coming back.
func (l *Load) CheckMove() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rush.on() {
		return errRush
	}
	return nil
}
