package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

func (p Process) shards() *cobra.Command {
	cmd := p.calling(&cobra.Command{Use: "shards", Short: "List and split the shards", Args: noArgs}, listShards)
	cmd.AddCommand(p.calling(&cobra.Command{Use: "list", Short: "List the shards, with their loads", Args: noArgs}, listShards), p.splitShards())
	return cmd
}

func listShards(ctx context.Context, r *remote, _ []string) error {
	status, err := r.Cluster().GetStatus(ctx, &lobbyv1.GetStatusRequest{})
	if err != nil {
		return err
	}
	return r.show(status, func() { r.showShards(status) })
}

func allShards(status *lobbyv1.GetStatusResponse) []*lobbyv1.Shard {
	return slices.DeleteFunc(append([]*lobbyv1.Shard{status.Control}, status.Shards...), func(s *lobbyv1.Shard) bool { return s == nil })
}

func (p printer) showShards(status *lobbyv1.GetStatusResponse) {
	table(p, "shards", allShards(status), row{"SHARD", "LEADER", "TERM", "ANSWERING", "HASHES", "OUTBOX", "LOAD", "VOTERS"}, func(s *lobbyv1.Shard) row {
		return row{
			either(s.Id == 0, "control", fmt.Sprint(s.Id)), cmp.Or(s.Leader, "none"), s.Term,
			fmt.Sprintf("%d/%d", len(s.Replicas), len(s.Voters)), either(compared(s), "agree", "unconfirmed"),
			s.Outbox, fmt.Sprintf("%.0f%%", 100*s.Load), strings.Join(s.Voters, ",") + marked(" +", s.Joining) + marked(" -", s.Leaving),
		}
	})
	if status.Split != nil {
		p.line("")
		p.line("Splitting: %s.", splitProgress(status.Split))
	} else if status.SplitAdvice != "" {
		p.line("")
		p.line("A split is advisable: %s. `lobbynode shards split` doubles them.", status.SplitAdvice)
	}
}

func splitProgress(s *lobbyv1.Split) string {
	return fmt.Sprintf("%d of %d data shards are done", s.Done, s.Shards)
}

func (p Process) splitShards() *cobra.Command {
	var to int
	cmd := &cobra.Command{
		Use:   "split",
		Short: "Double the data shards, while players play",
		Long: "Double the data shards, while players play. This cannot be undone.\n\n" +
			"If a split is under way, the command follows that one. If replicas are moving, it first waits for them.",
		Example: "  lobbynode shards split\n  lobbynode shards split --to 16",
		Args:    noArgs,
	}
	numberVar(cmd.Flags(), &to, "to", 0, 1, fsm.MaxShards, "split until there are this many, which is safe to repeat (default twice as many as now)")
	w := newWaiter(cmd, true)
	return p.calling(cmd, func(ctx context.Context, r *remote, _ []string) error {
		status, err := r.Cluster().GetStatus(ctx, &lobbyv1.GetStatusRequest{})
		if err != nil {
			return err
		}
		have := len(status.Shards)
		want := cmp.Or(to, either(status.Split != nil, have, 2*have))
		if err := checkSplit(have, want); err != nil {
			return err
		}
		if w.detach && want > 2*have {
			return fmt.Errorf("--no-wait can begin only one split, from %d data shards to %d", have, 2*have)
		}
		return w.until(ctx, r, fmt.Sprintf("The cluster has %d data shards.", want), func(s *lobbyv1.GetStatusResponse) (string, error) {
			switch {
			case len(s.Shards) < want && (s.Split == nil || w.detach):
				return beginSplit(ctx, r, s, !w.detach)
			case s.Split != nil:
				return splitProgress(s.Split), nil
			}
			return "", nil
		})
	})
}

// checkSplit says why doubling cannot take one count to another.
func checkSplit(have, want int) error {
	if have == 0 {
		return errors.New("the node that answered has no cluster yet")
	}
	var reachable []string
	for n := have; n <= fsm.MaxShards; n *= 2 {
		if n == want {
			return nil
		} else if n > have {
			reachable = append(reachable, fmt.Sprint(n))
		}
	}
	if len(reachable) == 0 {
		return fmt.Errorf("the cluster has %d data shards, and twice that is more than the limit of %d", have, fsm.MaxShards)
	}
	return fmt.Errorf("--to is %d, but the cluster has %d data shards, and a split doubles them; use one of %s", want, have, strings.Join(reachable, ", "))
}

// beginSplit asks for one doubling, and returns what there is to wait for.
func beginSplit(ctx context.Context, r *remote, s *lobbyv1.GetStatusResponse, patient bool) (string, error) {
	next := &lobbyv1.Split{Shards: 2 * int32(len(s.Shards))}
	_, err := r.Nodes().SplitShards(ctx, &lobbyv1.SplitShardsRequest{Shards: next.Shards})
	// But for an unfinished upgrade, what is in the way passes by itself.
	if patient && s.Format > 1 && client.Reason(err) == string(refuse.WrongState) {
		return cmp.Or(s.UnsettledReason, "replicas are moving"), nil
	}
	return splitProgress(next), err
}
