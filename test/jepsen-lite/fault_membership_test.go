//go:build jepsen

package jepsen

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/test/rig"
)

// These faults change which nodes there are. The round's other faults strike while
// replicas are missing or on their way, and healing waits until they have arrived.
// None destroys a disk before the last one has been rebuilt.

// addNodes starts some spares.
func addNodes(count int) injector {
	return func(t *trial) (func() error, error) {
		newcomers := shuffled(t.rng, t.Spares)[:count]
		t.begin(names(newcomers)...)
		err := each(newcomers, t.add)
		return func() error { return t.rebuilt(newcomers...) }, errors.Join(err, t.awaitReplicas(newcomers[0]))
	}
}

// removeNodes takes the cluster back to one in each zone.
func removeNodes(t *trial) (func() error, error) {
	var leavers []*rig.Node
	for _, zone := range t.zones() {
		leavers = append(leavers, zone[1:]...)
	}
	t.begin(names(leavers)...)
	comeBack := t.sendAway(leavers...)
	return func() error {
		defer comeBack()
		return errors.Join(each(leavers, func(n *rig.Node) error {
			return errors.Join(t.awaitLoudExit(n, "has been removed"), t.retire(n))
		}), t.awaitWhole())
	}, each(leavers, func(n *rig.Node) error { return t.remove(n.ID()) })
}

func setVoters(count int) injector {
	return func(t *trial) (func() error, error) {
		t.begin("all")
		t.voters.Store(min(t.voters.Load(), int64(count)))
		_, err := t.Run(t.ctx, "nodes", "voters", fmt.Sprint(count))
		return func() error {
			err := t.awaitVoters(count)
			if err == nil {
				t.voters.Store(int64(count))
				t.Evidence = fmt.Sprintf("every shard has %d voters", count)
			}
			return err
		}, err
	}
}

// wipeNode empties a node's disk, and starts it again at the same address.
func wipeNode(t *trial) (func() error, error) {
	if err := t.awaitWhole(); err != nil {
		return nil, err
	}
	n := t.lineUp(t.anyShard())[0]
	t.begin(n.Name)
	return func() error { return t.rebuilt(n) }, errors.Join(n.Wipe(), n.Start(), t.awaitReplicas(n))
}

// replaceNode destroys a node, and starts another machine in its zone.
func replaceNode(t *trial) (func() error, error) {
	if err := t.awaitWhole(); err != nil {
		return nil, err
	}
	spare := pick(t.rng, t.Spares)
	old := t.Nodes[slices.IndexFunc(t.Nodes, func(n *rig.Node) bool { return n.Zone == spare.Zone })]
	id := old.ID()
	t.begin(old.Name, spare.Name)
	err := errors.Join(t.retire(old), t.add(spare), t.awaitReplicas(spare))
	return func() error { return errors.Join(t.rebuilt(spare), t.awaitRemoved(id)) }, errors.Join(err, t.remove(id))
}

// returnLate keeps a node down until its replicas have been rebuilt on any that can take them.
func returnLate(t *trial) (func() error, error) {
	n := t.lineUp(t.anyShard())[0]
	t.begin(n.Name)
	comeBack := t.sendAway(n)
	return func() error {
		err := t.awaitWhole()
		comeBack()
		return errors.Join(err, n.Start(), t.rebuilt(n))
	}, n.Kill()
}

// loseZone destroys every node of the largest zone. The rest must serve on, and rebuild
// what they can, before its machines come back empty.
func loseZone(t *trial) (func() error, error) {
	// A replica that moves within a zone gives it two votes for a moment.
	if err := t.awaitSettled(); err != nil {
		return nil, err
	}
	zone := slices.MaxFunc(t.zones(), func(a, b []*rig.Node) int { return len(a) - len(b) })
	t.begin(names(zone)...)
	comeBack := t.sendAway(zone...)
	return func() error {
		err := t.awaitWhole()
		comeBack()
		err = errors.Join(err, each(zone, (*rig.Node).Start))
		return errors.Join(err, t.rebuilt(zone...))
	}, errors.Join(each(zone, (*rig.Node).Wipe), t.await(recoveryLimit, t.serving))
}

// zones returns the nodes of each, all in a random order.
func (t *trial) zones() (zones [][]*rig.Node) {
	for rest := shuffled(t.rng, t.Nodes); len(rest) > 0; rest = without(rest, zones[len(zones)-1]...) {
		zones = append(zones, slices.DeleteFunc(slices.Clone(rest), func(n *rig.Node) bool { return n.Zone != rest[0].Zone }))
	}
	return zones
}

func (t *trial) add(n *rig.Node) error {
	ctx, cancel := context.WithTimeout(t.ctx, effectLimit)
	defer cancel()
	return t.AddNode(ctx, n)
}

// retire wipes a node and makes it a spare. It tells the cluster nothing.
func (t *trial) retire(n *rig.Node) error {
	t.Nodes, t.Spares = without(t.Nodes, n), append(t.Spares, n)
	return n.Wipe()
}

func (t *trial) remove(id string) error {
	_, err := t.Run(t.ctx, "nodes", "remove", id, "--no-wait")
	return err
}

func (t *trial) awaitRemoved(id string) error {
	return t.awaitStatus(func(status *lobbyv1.GetStatusResponse) error {
		if member := memberOf(status, id); member != nil {
			return fmt.Errorf("a removed node is still listed: %v", member)
		}
		return nil
	})
}

// awaitReplicas waits until a node has been given one.
func (t *trial) awaitReplicas(n *rig.Node) error {
	return t.awaitStatus(func(status *lobbyv1.GetStatusResponse) error {
		for _, member := range status.Nodes {
			if member.Replicas > 0 && slices.Contains(t.nodesOf(status, member.Id), n) {
				return nil
			}
		}
		return fmt.Errorf("%s has been given no replica: %s", n.Name, status.UnsettledReason)
	})
}

// rebuilt waits until new nodes have replicas, and every shard has all of its voters.
func (t *trial) rebuilt(nodes ...*rig.Node) error {
	if err := errors.Join(each(nodes, t.awaitReplicas), t.awaitWhole()); err != nil {
		return err
	}
	var held []int32
	for _, member := range t.latest.Load().Nodes {
		if member.Alive {
			held = append(held, member.Replicas)
		}
	}
	t.Evidence = fmt.Sprintf("every shard has %d working voters, and the nodes hold %v", t.voters.Load(), held)
	return nil
}
