// Package upgrade keeps a node's build and its cluster's active format in step. It is
// part of lobbynode's implementation, not its public API.
package upgrade

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/cluster/status"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/shard"
)

// checkInterval is how often the control shard's leader looks for the end of an upgrade.
const checkInterval = time.Second

// A Cluster is what an upgrade needs of a node.
type Cluster interface {
	Get(context.Context, fsm.Key) (fsm.Row, error)
	Watch(context.Context, fsm.Key) iter.Seq2[fsm.Row, error]
	Status(context.Context) status.Cluster
}

// Replicas are those that this node holds.
type Replicas interface {
	Get(fsm.Shard) *shard.Replica
}

// Run raises the format once it can, until ctx ends. It returns an error if this
// build is too old. A replica would find that by itself, but a node that only routes
// never applies an entry. Reached gets the format's row once that has this build's.
func Run(ctx context.Context, c Cluster, replicas Replicas, reached func(fsm.Row), log *slog.Logger) error {
	for row, err := range c.Watch(ctx, fsm.FormatKey(fsm.Control)) {
		if err != nil {
			return err
		}
		switch active := fsm.FormatIn(row); {
		case active > fsm.Format:
			return fmt.Errorf("%w; a cluster's format never falls, so this node cannot be rolled back", fsm.CheckFormat("the cluster", active))
		case active < fsm.Format:
			await(ctx, c, replicas, log)
		default:
			reached(row)
		}
	}
	return nil
}

// await returns once the active format is at least this build's.
func await(ctx context.Context, c Cluster, replicas Replicas, log *slog.Logger) {
	for tick := time.Tick(checkInterval); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		row, err := c.Get(ctx, fsm.FormatKey(fsm.Control))
		if err != nil || fsm.FormatIn(row) >= fsm.Format {
			return
		}
		control := replicas.Get(fsm.Control)
		if control == nil || !control.Status().Leading || slices.ContainsFunc(c.Status(ctx).Nodes, holdsBack) {
			continue
		}
		if control.RaiseFormat(ctx) == nil {
			log.Info("every node supports a higher format, which is now active", "event", "format_raised", "format", fsm.Format)
		}
	}
}

// holdsBack is true of a node that is down, whatever it last ran: it may be on its
// way to an older build.
func holdsBack(n status.Node) bool { return !n.Alive || n.MaxFormat < fsm.Format }
