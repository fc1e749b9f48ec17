package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

func (p Process) status() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the nodes, the shards and what they hold",
		Long: "Show the nodes, the shards and what they hold, and whether replicas' hashes agree.\n\n" +
			"The counts leave out any shard that has no leader. With the root key, it works without a quorum.",
		Args: noArgs,
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing it, with the latest summary, until Ctrl-C")
	interval := cmd.Flags().Duration("interval", 2*time.Second, "how often --watch asks")
	return p.calling(cmd, func(ctx context.Context, r *remote, _ []string) error {
		if *watch {
			return r.watchStatus(ctx, *interval, p.Err)
		}
		if cmd.Flags().Changed("interval") {
			return errors.New("--interval needs --watch")
		}
		status, err := r.Cluster().GetStatus(ctx, &lobbyv1.GetStatusRequest{})
		if err != nil {
			return err
		}
		return r.show(status, func() { r.showStatus(status) })
	})
}

func (p printer) showStatus(status *lobbyv1.GetStatusResponse) {
	p.line("Cluster %s", cmp.Or(status.ClusterId, "not formed yet"))
	if status.Format != 0 {
		p.line("Format %d, with up to %d voters a shard", status.Format, status.Voters)
	}
	p.showTimeout(status.ElectionTimeout)
	p.line("")
	p.showNodes(status)
	p.line("")
	p.showShards(status)
	shards := allShards(status)
	p.line("")
	if len(shards) == 0 {
		p.line("The cluster forms once --bootstrap-expect nodes have found each other through --join.")
		return
	}
	if slices.ContainsFunc(shards, func(s *lobbyv1.Shard) bool { return s.Leader == "" }) {
		p.line("A shard with no leader serves no calls, and these counts leave it out. It needs most of its voters alive.")
		p.line("")
	}
	p.showStore(status.Nodes)
	counts := cmp.Or(status.Counts, &lobbyv1.Counts{})
	p.rows(
		row{"Sessions", counts.Sessions},
		row{"Rooms", tally(counts.Rooms)},
		row{"Queued players", tally(counts.QueuedPlayers)},
		row{"Hosts", tally(counts.Hosts)},
		row{"Instances", tally(counts.Instances)},
		row{"Seats", tally(counts.Seats)},
		row{"Matches", tally(counts.Matches)},
		row{"Room permits", counts.RoomPermits},
		row{"Instance permits", counts.InstancePermits},
		row{"Port pairs", counts.Ports},
		row{"Waiting requests", counts.WaitingRequests},
		row{"Undelivered webhooks", counts.UndeliveredWebhooks},
	)
}

// compared reports whether a shard's hashes agree. One replica of several has
// nobody to agree with.
func compared(s *lobbyv1.Shard) bool {
	return s.HashesAgree && len(s.Replicas) >= min(2, len(s.Voters))
}

// marked lists nodes, each after a mark.
func marked(mark string, nodes []string) string {
	return strings.Join(append([]string{""}, nodes...), mark)
}

func either[T any](is bool, yes, no T) T {
	if is {
		return yes
	}
	return no
}
