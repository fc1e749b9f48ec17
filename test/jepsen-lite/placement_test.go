//go:build jepsen

package jepsen

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/test/jepsen-lite/history"
	"github.com/lobbynode/lobbynode/test/rig"
)

const (
	// statusTimeout lets a node wait out both rounds of a status for peers that are silent.
	statusTimeout = 2500 * time.Millisecond
	surveyEvery   = 100 * time.Millisecond
	// rebuildLimit is how soon, with no other fault, replicas must be where they belong.
	rebuildLimit = 45 * time.Second
)

func without[T comparable](all []T, some ...T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return slices.Contains(some, v) })
}

// sendAway excuses nodes from other faults and from recovery, until they come back.
func (r *run) sendAway(nodes ...*rig.Node) (comeBack func()) {
	for _, n := range nodes {
		r.away.Store(n.Name, true)
	}
	return func() {
		for _, n := range nodes {
			r.away.Delete(n.Name)
		}
	}
}

func (r *run) isAway(name string) bool {
	_, away := r.away.Load(name)
	return away
}

func (r *run) present() []*rig.Node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(n *rig.Node) bool { return r.isAway(n.Name) })
}

// status asks any node that is not away.
func (r *run) status(ctx context.Context) (*lobbyv1.GetStatusResponse, error) {
	doors := slices.DeleteFunc(r.openDoors(), func(door int) bool { return r.isAway(r.behind[door].Name) })
	if len(doors) == 0 {
		return nil, errors.New("no node is running")
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := r.doors[doors[rand.N(len(doors))]].As(r.RootKey).Cluster().GetStatus(ctx, &lobbyv1.GetStatusRequest{})
	if err != nil {
		return nil, err
	}
	if status.Control == nil {
		return nil, errors.New("the node has yet to join")
	}
	for {
		last := r.latest.Load()
		if len(status.Shards) < len(last.GetShards()) {
			return nil, errors.New("the node has yet to hear of a split")
		}
		if r.latest.CompareAndSwap(last, status) {
			return status, nil
		}
	}
}

// shardsOf is indexed by shard.
func shardsOf(status *lobbyv1.GetStatusResponse) []*lobbyv1.Shard {
	return append([]*lobbyv1.Shard{status.Control}, status.Shards...)
}

// nodesOf returns the nodes that have these IDs, if they answered and are not away.
func (r *run) nodesOf(status *lobbyv1.GetStatusResponse, ids ...string) (nodes []*rig.Node) {
	for _, member := range status.Nodes {
		for _, n := range r.behind {
			if slices.Contains(ids, member.Id) && member.Alive && n.URL == "http://"+member.Address && !r.isAway(n.Name) {
				nodes = append(nodes, n)
			}
		}
	}
	return nodes
}

func (r *run) placementOf(status *lobbyv1.GetStatusResponse, shard *lobbyv1.Shard) history.Placement {
	p := history.Placement{At: r.rec.Now(), Shard: int(shard.Id), Voters: map[string]string{}, Wanted: int(r.voters.Load())}
	for _, id := range shard.Voters {
		p.Voters[id] = memberOf(status, id).GetZone()
	}
	return p
}

func memberOf(status *lobbyv1.GetStatusResponse, id string) *lobbyv1.Node {
	if i := slices.IndexFunc(status.Nodes, func(n *lobbyv1.Node) bool { return n.Id == id }); i >= 0 {
		return status.Nodes[i]
	}
	return nil
}

// watchVoters records each change that it sees in a shard's voters, until the clients stop.
func (r *run) watchVoters() {
	last, terms := map[int32]map[string]string{}, map[int32]uint64{}
	for ; !r.stopping.Load() && r.ctx.Err() == nil; r.sleep(surveyEvery) {
		wanted := int(r.voters.Load())
		status, err := r.status(r.ctx)
		if err != nil {
			continue
		}
		for _, shard := range shardsOf(status) {
			if shard.Leader == "" || shard.Term < terms[shard.Id] { // A deposed leader has old news.
				continue
			}
			p := r.placementOf(status, shard)
			if p.Wanted = min(p.Wanted, wanted); !maps.Equal(p.Voters, last[shard.Id]) {
				r.rec.Placement(p)
			}
			last[shard.Id], terms[shard.Id] = p.Voters, shard.Term
		}
	}
}

func (r *run) awaitStatus(check func(*lobbyv1.GetStatusResponse) error) error {
	return r.await(rebuildLimit, func(ctx context.Context) error {
		status, err := r.status(ctx)
		if err != nil {
			return err
		}
		return check(status)
	})
}

func (r *run) awaitWhole() error { return r.awaitVoters(int(r.voters.Load())) }

// awaitVoters waits until each shard has so many, with none on the move, and as
// many of them present as can be.
func (r *run) awaitVoters(want int) error {
	return r.awaitStatus(func(status *lobbyv1.GetStatusResponse) error {
		for _, shard := range shardsOf(status) {
			if shard.Leader == "" || len(shard.Voters) != want || len(shard.Joining)+len(shard.Leaving) > 0 ||
				len(r.nodesOf(status, shard.Voters...)) != min(want, len(r.present())) {
				return fmt.Errorf("shard %d is not whole: %v", shard.Id, shard)
			}
		}
		return nil
	})
}

// awaitSettled waits until the cluster says that nothing is due to move, and records
// where the replicas are then: by its account, and on disk.
func (r *run) awaitSettled() error {
	var placements []history.Placement
	// A node deletes a replica a moment after the rest know that it has moved.
	var since time.Time
	err := r.awaitStatus(func(status *lobbyv1.GetStatusResponse) error {
		if placements = nil; !status.Settled {
			since = time.Time{}
			return errors.New(status.UnsettledReason)
		}
		if since.IsZero() {
			since = time.Now()
		}
		for _, shard := range shardsOf(status) {
			p := r.placementOf(status, shard)
			if p.Settled, p.Stored = true, r.stored(status, p.Shard); len(p.Stored) > len(p.Voters) && time.Since(since) < recoveryLimit {
				return fmt.Errorf("shard %d is on the disks of %v", p.Shard, p.Stored)
			}
			placements = append(placements, p)
		}
		return nil
	})
	for _, p := range placements {
		r.rec.Placement(p)
	}
	return err
}

func (r *run) stored(status *lobbyv1.GetStatusResponse, shard int) (ids []string) {
	for _, member := range status.Nodes {
		for _, n := range r.nodesOf(status, member.Id) {
			if _, err := os.Stat(shardDir(n, shard)); err == nil {
				ids = append(ids, member.Id)
			}
		}
	}
	return ids
}

func shardDir(n *rig.Node, shard int) string {
	return filepath.Join(n.DataDir, "shards", fmt.Sprintf("%03d", shard))
}
