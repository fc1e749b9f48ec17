package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/storage"
	"github.com/lobbynode/lobbynode/shard/storage/durable"
)

// Adopt makes a cluster the node's. The membership may be nil.
//
// It creates the node's replicas and then records the cluster. No replica runs
// before that, so whatever a crash leaves of them can be made afresh; and after it,
// a missing replica is a loss that must not be papered over.
func (d *Dir) Adopt(config *wire.BootstrapConfig, membership *pb.Membership) error {
	if err := d.CheckCluster(config, membership); err != nil {
		return err
	}
	held, err := d.createReplicas(config)
	if err != nil {
		return fmt.Errorf("cannot create replicas in %s: %w", d.path, err)
	}
	return d.Update(func(id *wire.Identity) {
		id.Bootstrap, id.Promise, id.Replicas, id.Membership = config, nil, held, membership
		d.rememberSecrets(id)
	})
}

func (d *Dir) createReplicas(config *wire.BootstrapConfig) (held []uint32, err error) {
	root, node := filepath.Join(d.path, replicasDir), d.Identity().Node
	if err := errors.Join(os.RemoveAll(root), os.Mkdir(root, 0o700)); err != nil {
		return nil, err
	}
	for s, p := range config.Shards {
		if !slices.Contains(p.Voters, node) {
			continue
		}
		if err := storage.Create(d.ReplicaPath(fsm.Shard(s)), p.Voters); err != nil {
			return nil, err
		}
		held = append(held, uint32(s))
	}
	return held, errors.Join(durable.SyncDir(root), durable.SyncDir(d.path))
}

// AddReplica makes an empty replica and then records it, in the same order as
// [Dir.Adopt] and for the same reason.
func (d *Dir) AddReplica(s fsm.Shard, name string) error {
	if err := d.created(storage.Create(d.ReplicaPath(s), nil)); err != nil {
		return err
	}
	return d.RecordReplicas(map[fsm.Shard]string{s: name})
}

// CreateFork prepares a replica that was forked at an index of its parent's log. It may not
// run before [Dir.RecordReplicas] has it.
func (d *Dir) CreateFork(s fsm.Shard, voters []string, parentIndex uint64) error {
	return d.created(storage.CreateFork(d.ReplicaPath(s), voters, parentIndex))
}

func (d *Dir) created(err error) error {
	if err := errors.Join(err, durable.SyncDir(filepath.Join(d.path, replicasDir))); err != nil {
		return fmt.Errorf("cannot create a replica in %s: %w; free some space or repair the disk", d.path, err)
	}
	return nil
}

// RecordReplicas takes the names of replicas that have been created, by shard.
func (d *Dir) RecordReplicas(names map[fsm.Shard]string) error {
	return d.Update(func(id *wire.Identity) {
		if id.Generations == nil {
			id.Generations = map[uint32]uint32{}
		}
		for s, name := range names {
			_, id.Generations[uint32(s)] = nodes.Split(name)
			id.Replicas = append(id.Replicas, uint32(s))
		}
	})
}

// DropReplica disowns a replica and then deletes it, so that a crash between the
// two leaves files to sweep rather than a replica that seems damaged.
func (d *Dir) DropReplica(s fsm.Shard) error {
	err := d.Update(func(id *wire.Identity) {
		id.Replicas = slices.DeleteFunc(id.Replicas, func(held uint32) bool { return held == uint32(s) })
		delete(id.Generations, uint32(s))
	})
	if err != nil {
		return err
	}
	return d.sweep()
}

// sweep deletes the files of the replicas that the identity does not list.
func (d *Dir) sweep() error {
	id := d.Identity()
	for s := range fsm.Shard(len(id.Membership.GetShards())) {
		if id.ReplicaName(s) != "" {
			continue
		}
		if err := os.RemoveAll(d.ReplicaPath(s)); err != nil {
			return fmt.Errorf("cannot delete a replica that has moved: %w; check the directory's permissions", err)
		}
	}
	return nil
}

// ReplicaPath returns where a replica of the shard is kept.
func (d *Dir) ReplicaPath(s fsm.Shard) string {
	return filepath.Join(d.path, replicasDir, fmt.Sprintf("%03d", uint32(s)))
}
