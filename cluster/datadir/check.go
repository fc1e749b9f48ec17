package datadir

import (
	"cmp"
	"crypto/hmac"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// check refuses a directory that the node's settings or its build contradict.
func (d *Dir) check() error {
	id := d.Identity()
	_, noReplicas := os.Stat(filepath.Join(d.path, replicasDir))
	switch {
	case id.Node == "" && noReplicas == nil:
		return fmt.Errorf("the data directory %s has replicas but has lost %s, which says whose they are; put it back, or move the directory aside to start as a new node", d.path, IdentityFile)
	case id.Bootstrap == nil && !d.options.SeeksCluster:
		return fmt.Errorf("the data directory %s has no cluster yet: set --bootstrap-expect to found one, or --join to enter one", d.path)
	case id.Bootstrap == nil:
		return nil
	case !d.knowsSecret(id):
		return fmt.Errorf("the cluster secret is not the one that the data directory %s was made with; check --secret-file and --data-dir", d.path)
	}
	return cmp.Or(d.CheckNotRemoved(), d.CheckCluster(id.Bootstrap, id.Membership))
}

// CheckCluster returns an error if this node cannot be part of a cluster, whose membership may
// be nil. A split leaves nodes' settings as they were, so any count that it has had will do.
func (d *Dir) CheckCluster(c *wire.BootstrapConfig, membership *pb.Membership) error {
	has := max(c.Layout().Shards, nodes.Layout(membership).Shards)
	if wanted := d.options.Shards; wanted != 0 && (wanted > has || !c.Layout().LeadsTo(fsm.Layout{Shards: wanted})) {
		return fmt.Errorf("--shards is %d, but the cluster has %d, which only `lobbynode shards split` can change; start this node with --shards %[2]d, or without it", wanted, has)
	}
	return fsm.CheckFormat("the cluster", c.Format)
}

// CheckNotRemoved returns an error if the node has learned of its own removal.
func (d *Dir) CheckNotRemoved() error {
	if id := d.Identity(); nodes.Removed(id.Membership, id.Node) {
		return fmt.Errorf("this node has been removed from its cluster; to join again as a new node, empty the data directory %s", d.path)
	}
	return nil
}

// rememberSecrets records all that the node accepts. In a rotation, any one of them
// may be on its way out, or may be the wrong file and about to be overwritten.
func (d *Dir) rememberSecrets(id *wire.Identity) {
	checks := d.options.SecretChecks(id.Node)
	id.SecretCheck, id.OtherSecretChecks = checks[0], checks[1:]
}

func (d *Dir) knowsSecret(id *wire.Identity) bool {
	known := append([][]byte{id.SecretCheck}, id.OtherSecretChecks...)
	return slices.ContainsFunc(d.options.SecretChecks(id.Node), func(check []byte) bool {
		return slices.ContainsFunc(known, func(k []byte) bool { return hmac.Equal(k, check) })
	})
}
