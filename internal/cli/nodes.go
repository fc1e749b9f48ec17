package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

const progressInterval = 250 * time.Millisecond

func (p Process) nodes() *cobra.Command {
	cmd := p.calling(&cobra.Command{Use: "nodes", Short: "List, drain and remove nodes", Args: noArgs}, listNodes)
	cmd.AddCommand(
		p.calling(&cobra.Command{Use: "list", Short: "List the nodes", Args: noArgs}, listNodes),
		p.drainNode(), p.removeNode(), p.waitForNodes(), p.setVoters(), p.electionTimeout(), p.recoverCluster(),
	)
	return cmd
}

func listNodes(ctx context.Context, r *remote, _ []string) error {
	status, err := r.Cluster().GetStatus(ctx, &lobbyv1.GetStatusRequest{})
	if err != nil {
		return err
	}
	return r.show(status, func() { r.showNodes(status) })
}

func (p printer) showNodes(status *lobbyv1.GetStatusResponse) {
	table(p, "nodes", status.Nodes, row{"NODE", "ADDRESS", "ZONE", "STATE", "REPLICAS", "LEADS", "FORMATS", "SAFE TO STOP"}, func(n *lobbyv1.Node) row {
		state := either(n.Alive, either(n.Stopping, "stopping", "alive"), "down")
		if n.State != "active" && n.State != "" {
			state += ", " + n.State
		}
		return row{
			n.Id, n.Address, n.Zone, state, n.Replicas, n.Leaders, fmt.Sprintf("%d-%d", n.MinFormat, n.MaxFormat),
			either(n.SafeToStop, "yes", "no: "+n.UnsafeReason),
		}
	})
	if status.UnsettledReason != "" {
		p.line("")
		p.line("Not settled: %s.", status.UnsettledReason)
	}
}

func (p Process) drainNode() *cobra.Command {
	var undo bool
	cmd := &cobra.Command{Use: "drain NODE", Short: "Move a node's replicas to other nodes", Args: takes(1, 1)}
	cmd.Flags().BoolVar(&undo, "undo", false, "let the node hold replicas again")
	w := newWaiter(cmd, true)
	return p.calling(cmd, func(ctx context.Context, r *remote, args []string) error {
		id := nodeID(args[0])
		res, err := r.Nodes().DrainNode(ctx, &lobbyv1.DrainNodeRequest{NodeId: id, Undo: undo})
		switch {
		case err != nil:
			return err
		case undo:
			return r.show(res, func() { r.line("Node %s can hold replicas again.", id) })
		}
		return w.until(ctx, r, fmt.Sprintf("Node %s is drained.", id), func(s *lobbyv1.GetStatusResponse) (string, error) {
			if n := findNode(s, id); n == nil || n.State == "drained" {
				return "", nil
			}
			return stillHeld(s, id), nil
		})
	})
}

func (p Process) removeNode() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NODE", Short: "Drain a node, alive or dead, and take it out of the cluster for good", Args: takes(1, 1)}
	w := newWaiter(cmd, true)
	return p.calling(cmd, func(ctx context.Context, r *remote, args []string) error {
		id := nodeID(args[0])
		if _, err := r.Nodes().RemoveNode(ctx, &lobbyv1.RemoveNodeRequest{NodeId: id}); err != nil {
			return err
		}
		return w.until(ctx, r, fmt.Sprintf("Node %s is removed. If it is running, it will now exit.", id), func(s *lobbyv1.GetStatusResponse) (string, error) {
			if findNode(s, id) == nil {
				return "", nil
			}
			return stillHeld(s, id), nil
		})
	})
}

func stillHeld(s *lobbyv1.GetStatusResponse, id string) string {
	return strings.TrimSuffix(fmt.Sprintf("node %s holds %d replicas; %s", id, findNode(s, id).Replicas, s.UnsettledReason), "; ")
}

func (p Process) waitForNodes() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait [NODE]",
		Short:   "Wait until it is safe to stop a node, or with none, until the cluster has settled",
		Example: "  lobbynode nodes wait 4kq2n7xw5bde && systemctl restart lobbynode",
		Args:    takes(0, 1),
	}
	w := newWaiter(cmd, false)
	return p.calling(cmd, func(ctx context.Context, r *remote, args []string) error {
		if len(args) == 0 {
			return w.until(ctx, r, "The cluster has settled.", func(s *lobbyv1.GetStatusResponse) (string, error) { return s.UnsettledReason, nil })
		}
		id := nodeID(args[0])
		return w.until(ctx, r, fmt.Sprintf("It is safe to stop node %s.", id), func(s *lobbyv1.GetStatusResponse) (string, error) {
			n := findNode(s, id)
			if n == nil {
				return "", fmt.Errorf("there is no node %.64q; lobbynode nodes lists them (node_not_found)", id)
			}
			return n.UnsafeReason, nil
		})
	})
}

func (p Process) setVoters() *cobra.Command {
	cmd := &cobra.Command{Use: "voters COUNT", Short: "Set how many voters each shard has: 1, 3 or 5", Args: takes(1, 1)}
	return p.calling(cmd, func(ctx context.Context, r *remote, args []string) error {
		count, err := strconv.ParseInt(strings.TrimSpace(args[0]), 10, 32)
		if err != nil {
			return fmt.Errorf("%.64q is not a number of voters; use 1, 3 or 5", args[0])
		}
		res, err := r.Nodes().SetVoters(ctx, &lobbyv1.SetVotersRequest{Voters: int32(count)})
		if err != nil {
			return err
		}
		return r.show(res, func() {
			r.line("Voters for each shard: %d, as far as there are nodes. `lobbynode nodes wait` follows the change.", count)
		})
	})
}

func nodeID(arg string) string { return strings.ToLower(strings.TrimSpace(arg)) }

func findNode(s *lobbyv1.GetStatusResponse, id string) *lobbyv1.Node {
	if i := slices.IndexFunc(s.Nodes, func(n *lobbyv1.Node) bool { return n.Id == id }); i >= 0 {
		return s.Nodes[i]
	}
	return nil
}

// A waiter follows the cluster's status, and shows its progress.
type waiter struct {
	timeout time.Duration
	detach  bool
}

func newWaiter(cmd *cobra.Command, detachable bool) *waiter {
	w := new(waiter)
	cmd.Flags().DurationVar(&w.timeout, "timeout", 10*time.Minute, "how long to wait; the cluster carries on regardless")
	if detachable {
		cmd.Flags().BoolVar(&w.detach, "no-wait", false, "return once the cluster has accepted the request")
	}
	return w
}

// until returns once there is no obstacle. With --json it prints only the last status.
func (w *waiter) until(ctx context.Context, r *remote, success string, obstacle func(*lobbyv1.GetStatusResponse) (string, error)) error {
	for began, shown := time.Now(), ""; ; {
		status, now, err := look(ctx, r, obstacle)
		switch {
		case err != nil:
			return err
		case now == "":
			return r.show(status, func() { r.line("%s", success) })
		case w.detach:
			return r.show(status, func() { r.line("Accepted. `lobbynode nodes` shows the progress.") })
		case time.Since(began) >= w.timeout:
			return fmt.Errorf("still waiting after %s: %s", w.timeout, now)
		case now != shown && !r.json:
			shown = now
			r.line("Waiting: %s.", now)
		}
		select {
		case <-time.After(progressInterval):
		case <-ctx.Done():
			return errors.New("interrupted; the cluster carries on")
		}
	}
}

// look takes a cluster that cannot be reached for one more obstacle, as its nodes
// may be restarting.
func look(ctx context.Context, r *remote, obstacle func(*lobbyv1.GetStatusResponse) (string, error)) (*lobbyv1.GetStatusResponse, string, error) {
	status, err := r.Cluster().GetStatus(ctx, &lobbyv1.GetStatusRequest{})
	switch {
	case connect.CodeOf(err) == connect.CodeUnavailable:
		return status, explain(r.advise(err)), nil
	case err != nil:
		return nil, "", err
	case status.Voters == 0: // Its silence on safety must not pass for a yes.
		return status, "the node that answered has no cluster yet", nil
	}
	now, err := obstacle(status)
	return status, now, err
}
