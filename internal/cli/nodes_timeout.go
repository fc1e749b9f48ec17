package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

func (p Process) electionTimeout() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "election-timeout [DURATION]",
		Short: "Show or set the silence after which a shard replaces its leader",
		Long: "Show or set the silence after which a shard replaces its leader, from 500ms to 10s. It takes effect without a restart.\n\n" +
			"With no duration, it shows the delays that each node has measured, and advises on the timeout.",
		Example: "  lobbynode nodes election-timeout 2s",
		Args:    takes(0, 1),
	}
	return p.calling(cmd, func(ctx context.Context, r *remote, args []string) error {
		if len(args) == 0 {
			status, err := r.Cluster().GetStatus(ctx, &lobbyv1.GetStatusRequest{})
			if err != nil {
				return err
			}
			return r.show(status, func() { r.showDelays(status) })
		}
		timeout, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(args[0])))
		if err != nil {
			return fmt.Errorf("%.64q is not a duration; write it as 750ms or 2s", args[0])
		}
		res, err := r.Nodes().SetElectionTimeout(ctx, &lobbyv1.SetElectionTimeoutRequest{Timeout: durationpb.New(timeout)})
		if err != nil {
			return err
		}
		return r.show(res, func() { r.line("The election timeout is now %v.", timeout) })
	})
}

func (p printer) showDelays(status *lobbyv1.GetStatusResponse) {
	measured := func(d *durationpb.Duration) string {
		return either(d == nil, "-", d.AsDuration().Round(100*time.Microsecond).String())
	}
	table(p, "nodes", status.Nodes, row{"NODE", "ADDRESS", "FSYNC", "ROUND TRIP"}, func(n *lobbyv1.Node) row {
		return row{n.Id, n.Address, measured(n.Delays.GetFsync()), measured(n.Delays.GetRoundTrip())}
	})
	p.line("")
	p.showTimeout(status.ElectionTimeout)
}

func (p printer) showTimeout(t *lobbyv1.ElectionTimeout) {
	if t != nil {
		p.line("Election timeout %v", t.Current.AsDuration())
	}
	if t.GetAdvised() != nil {
		p.line("Advice: %s. Run `lobbynode nodes election-timeout %v`.", t.Reason, t.Advised.AsDuration())
	}
}
