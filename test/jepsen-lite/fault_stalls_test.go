//go:build jepsen

package jepsen

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/test/rig"
)

func holdWrites(n *rig.Node) error    { return hooksOf(n).arm(faultpoint.DiskHung) }
func releaseWrites(n *rig.Node) error { return hooksOf(n).disarm(faultpoint.DiskHung) }

// terms returns the highest term of each shard among some nodes.
func terms(ctx context.Context, among []*rig.Node) (map[string]float64, error) {
	highest := map[string]float64{}
	return highest, each(among, func(n *rig.Node) error {
		metrics, err := rig.Scrape(ctx, n.OpsURL)
		for name, term := range metrics {
			if shard, ok := strings.CutPrefix(name, "lobbynode_raft_term"); ok {
				highest[shard] = max(highest[shard], term)
			}
		}
		return err
	})
}

// stallEveryDisk holds all writes for longer than the election timeout, again and again.
func stallEveryDisk(t *trial) (func() error, error) {
	const (
		stalls, stall, rest = 5, 700 * time.Millisecond, 100 * time.Millisecond
		// mostTerms allows for handovers that spread leaders after an earlier fault.
		mostTerms = 2
	)
	all := t.present()
	t.begin(names(all)...)
	before, err := terms(t.ctx, all)
	for range stalls {
		err = errors.Join(err, each(all, holdWrites))
		t.sleep(stall)
		err = errors.Join(err, each(all, releaseWrites))
		t.sleep(rest)
	}
	after, errAfter := terms(t.ctx, all)
	var most float64
	for shard, term := range before {
		most = max(most, after[shard]-term)
	}
	if t.Evidence = fmt.Sprintf("%d stalls cost a shard at most %v terms", stalls, most); most > mostTerms {
		err = errors.Join(err, errors.New(t.Evidence))
	}
	return func() error { return nil }, errors.Join(err, errAfter, hooksOf(all[0]).hit(faultpoint.DiskHung))
}

// awaitSuccessor returns once one of these nodes leads a shard.
func (t *trial) awaitSuccessor(shard int, among []*rig.Node) error {
	began := time.Now()
	return t.awaitEffect(func(ctx context.Context) (string, error) {
		for _, n := range among {
			if metrics, _ := rig.Scrape(ctx, n.OpsURL); metrics[fmt.Sprintf(`lobbynode_raft_leader{shard="%d"}`, shard)] == 1 {
				return fmt.Sprintf("%s led shard %d after %v", n.Name, shard, time.Since(began).Round(time.Millisecond)), nil
			}
		}
		return "", fmt.Errorf("shard %d has no new leader", shard)
	})
}

// stallLeader holds a leader's writes until it is replaced. It is given too long to stop by itself.
func stallLeader(t *trial) (func() error, error) {
	shard := t.dataShard()
	line := t.lineUp(shard)
	h := hooksOf(line[0])
	t.begin(line[0].Name)
	return func() error { return errors.Join(releaseWrites(line[0]), h.disarm(faultpoint.DiskStall)) },
		errors.Join(h.set(faultpoint.DiskStall, int64(2*effectLimit)), holdWrites(line[0]), t.awaitSuccessor(shard, line[1:]))
}

// raiseTimeout kills a leader under a longer election timeout, which its followers must wait out.
func raiseTimeout(t *trial) (func() error, error) {
	const raised = 2 * time.Second
	set := func(d time.Duration) error {
		_, err := t.Run(t.ctx, "nodes", "election-timeout", d.String())
		return errors.Join(err, t.await(effectLimit, func(ctx context.Context) error {
			return each(t.present(), func(n *rig.Node) error {
				if metrics, err := rig.Scrape(ctx, n.OpsURL); metrics["lobbynode_raft_election_timeout_seconds"] != d.Seconds() {
					return errors.Join(fmt.Errorf("%s has not learnt of the timeout of %v", n.Name, d), err)
				}
				return nil
			})
		}))
	}
	err, shard := set(raised), t.dataShard()
	line := t.lineUp(shard)
	t.begin(line[0].Name)
	metrics, _ := rig.Scrape(t.ctx, line[0].OpsURL)
	led, began := metrics[fmt.Sprintf(`lobbynode_raft_leader{shard="%d"}`, shard)] == 1, time.Now()
	err = errors.Join(err, t.sigkill(line[0].Process), t.awaitSuccessor(shard, line[1:]))
	if led && time.Since(began) < raised/2 {
		err = errors.Join(err, fmt.Errorf("under a timeout of %v, %s", raised, t.Evidence))
	}
	return func() error { return errors.Join(line[0].Start(), set(nodes.DefaultElectionTimeout)) }, err
}
