// Package push works out what each connected player has yet to be told: their session,
// room, chat and ticket. A socket and a WatchSession stream each carry one [Feed]. A row is
// decoded once, and its [Update] encoded once, for all the players on a node.
//
// Package mirror keeps the node's copy of a room, and package fanout says when each member
// is told of a change to it.
package push

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/frame"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

const (
	// Patience is the longest that one read or call holds up a player's other
	// updates.
	Patience = 3 * time.Second
	// retryPause comes before that read or call is tried again.
	retryPause = time.Second
)

// ErrCutOff ends a connection whose node has lost touch with the player's shard.
var ErrCutOff = refusal.New(fault.Unavailable, "this node cannot reach the player's shard; connect to another")

// Rows keeps copies of rows current, and shares each among all who want it.
type Rows interface {
	Subscribe(k fsm.Key, changed func()) *watch.Watcher
}

// Tickets issues a ticket for the seat of the player who calls, or signs one that they have been granted.
type Tickets interface {
	OwnTicket(context.Context, *rpc.Call) (_ *lobbyv1.Ticket, generation uint64, _ error)
	SignTicket(context.Context, *pb.Grant) (*lobbyv1.Ticket, error)
}

// Parts is what [Feeds] works with. All are required.
type Parts struct {
	Cluster interface {
		entity.Getter
		entity.Caller
	}
	Rows    Rows
	Tickets Tickets
	// CutOffAfter is how long a player's shard may be silent before their feed ends.
	CutOffAfter time.Duration
	Registry    prometheus.Registerer
}

// Feeds is what all of a node's feeds share.
type Feeds struct {
	Parts
	metrics   metrics
	instances instanceWatches

	mu    sync.Mutex
	rooms map[string]*followedRoom
}

// NewFeeds returns what makes a node's feeds.
func NewFeeds(parts Parts) *Feeds {
	return &Feeds{Parts: parts, metrics: newMetrics(parts.Registry), rooms: map[string]*followedRoom{}}
}

// A Form is how a connection takes its updates.
type Form struct {
	Encoding frame.Encoding
	// Deltas asks for a room once, and then only for what changes.
	Deltas bool
}

// New returns a feed for the player who made c. It must be opened, and closed.
func (all *Feeds) New(c *rpc.Call, form Form, wake func()) *Feed {
	return &Feed{feeds: all, c: c, form: form, wake: wake}
}
