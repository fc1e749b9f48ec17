package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

// ErrNever makes [Until] give up at once.
var ErrNever = errors.New("waiting will not help")

// Until repeats check until it returns nil. When ctx ends it returns the last
// complaint that the end of ctx did not cause.
func Until(ctx context.Context, check func() error) error {
	var last error
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil || errors.Is(err, ErrNever) {
			return err
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting: %w", last)
		case <-time.After(pause):
		}
	}
}

// Get fetches a page whose status must be 200.
func Get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := new(http.Transport).RoundTrip(request) // never through a proxy
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// Metrics are a process's series, such as `lobbynode_rooms{state="waiting"}`.
type Metrics map[string]float64

// Scrape reads /metrics from ops ports, and adds up equal series.
func Scrape(ctx context.Context, opsURLs ...string) (Metrics, error) {
	m := Metrics{}
	for _, url := range opsURLs {
		page, err := Get(ctx, url+"/metrics")
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(page) {
			if gap := strings.LastIndexByte(line, ' '); gap > 0 && line[0] != '#' {
				value, err := strconv.ParseFloat(strings.TrimSpace(line[gap:]), 64)
				if err != nil {
					return nil, err
				}
				m[line[:gap]] += value
			}
		}
	}
	return m, nil
}

// Sum adds up a metric over all its labels.
func (m Metrics) Sum(name string) (sum float64) {
	for series, value := range m {
		if series == name || strings.HasPrefix(series, name+"{") {
			sum += value
		}
	}
	return sum
}

// Elections counts the terms of all shards, but for those that a leader began by handing over.
// Every node must be running.
func (c *Cluster) Elections(ctx context.Context) (uint64, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return 0, err
	}
	var terms uint64
	for _, s := range append(status.Shards, status.Control) {
		terms += s.GetTerm()
	}
	for _, n := range c.Nodes {
		m, err := Scrape(ctx, n.OpsURL)
		if err != nil {
			return 0, err
		}
		terms -= uint64(m.Sum("lobbynode_raft_handovers_total"))
	}
	return terms, nil
}

func waitReady(ctx context.Context, p *Process, url string) error {
	return Until(ctx, func() error {
		if !p.Running() {
			return fmt.Errorf("%s has exited, so %w", p.Name, ErrNever)
		}
		_, err := Get(ctx, url+"/readyz")
		return err
	})
}

// WaitReady returns once a call to this node can succeed.
func (n *Node) WaitReady(ctx context.Context) error { return waitReady(ctx, n.Process, n.URL) }

// WaitReady returns once the cluster answers this agent.
func (a *Agent) WaitReady(ctx context.Context) error { return waitReady(ctx, a.Process, a.OpsURL) }

// WaitReady waits for every node and agent, all of which must be running.
func (c *Cluster) WaitReady(ctx context.Context) error {
	for _, n := range c.Nodes {
		if err := n.WaitReady(ctx); err != nil {
			return err
		}
	}
	for _, a := range c.Agents {
		if err := a.WaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Status returns the cluster's status, or an error unless every shard has a
// leader, without which its counts would be partial.
func (c *Cluster) Status(ctx context.Context) (*lobbyv1.GetStatusResponse, error) {
	response, err := c.Admin.Cluster().GetStatus(ctx, &lobbyv1.GetStatusRequest{})
	if err != nil {
		return nil, err
	}
	for _, shard := range shardsOf(response) {
		if shard.GetLeader() == "" {
			return nil, fmt.Errorf("shard %d has no leader", shard.GetId())
		}
	}
	return response, nil
}

func shardsOf(s *lobbyv1.GetStatusResponse) []*lobbyv1.Shard {
	return append([]*lobbyv1.Shard{s.Control}, s.Shards...)
}

// Leader returns the node that leads a shard. The control shard is 0.
func (c *Cluster) Leader(ctx context.Context, shard int) (leader *Node, err error) {
	err = Until(ctx, func() error {
		status, err := c.Status(ctx)
		if err != nil {
			return err
		}
		for _, member := range status.Nodes {
			for _, n := range c.Nodes {
				if member.Id == shardsOf(status)[shard].Leader && member.Address == hostPort(n.IP, n.APIPort) && n.Running() {
					leader = n
					return nil
				}
			}
		}
		return fmt.Errorf("no running node leads shard %d", shard)
	})
	return leader, err
}

// WaitEmpty waits until the cluster counts no room, instance, seat, unfinished
// match, permit, port or waiting request, and every agent is [Agent.Vacant].
// Warm pools count, so set them to zero first.
func (c *Cluster) WaitEmpty(ctx context.Context) error {
	return Until(ctx, func() error {
		status, err := c.Status(ctx)
		if err != nil {
			return err
		}
		n := status.Counts
		left := []int32{n.RoomPermits, n.InstancePermits, n.Ports, n.WaitingRequests, n.Matches["pending"], n.Matches["live"]}
		for _, byState := range []map[string]int32{n.Rooms, n.Instances, n.Seats} {
			for _, count := range byState {
				left = append(left, count)
			}
		}
		if cmp.Or(left...) != 0 {
			return fmt.Errorf("the cluster still counts %v", n)
		}
		for _, a := range c.Agents {
			err = errors.Join(err, a.Vacant())
		}
		return err
	})
}

// WaitAgreed waits until it has seen, for each shard, the replicas on all running
// nodes at one position. It fails at once if their hashes differ there.
func (c *Cluster) WaitAgreed(ctx context.Context) error {
	running, agreed := 0, map[int32]bool{}
	for _, n := range c.Nodes {
		if n.Running() {
			running++
		}
	}
	return Until(ctx, func() error {
		status, err := c.Status(ctx)
		if err != nil {
			return err
		}
		for _, shard := range shardsOf(status) {
			hashes := map[uint64]string{}
			for _, r := range shard.Replicas {
				if !shard.HashesAgree || cmp.Or(hashes[r.Applied], r.Hash) != r.Hash {
					return fmt.Errorf("replicas differ, so %w: %v", ErrNever, shard)
				}
				hashes[r.Applied] = r.Hash
			}
			if len(hashes) == 1 && len(shard.Replicas) >= min(running, len(shard.Voters)) {
				agreed[shard.Id] = true
			}
			if !agreed[shard.Id] {
				err = fmt.Errorf("replicas are not level: %v", shard)
			}
		}
		return err
	})
}

// WaitClean is the check that nothing is left behind: WaitEmpty, then WaitAgreed.
func (c *Cluster) WaitClean(ctx context.Context) error {
	if err := c.WaitEmpty(ctx); err != nil {
		return err
	}
	return c.WaitAgreed(ctx)
}
