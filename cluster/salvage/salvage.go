// Package salvage reads what is left of a cluster from its nodes' directories. It is
// part of lobbynode's implementation, not its public API.
package salvage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/cluster/datadir"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
)

// Remains is what could be read from the directories of a cluster that has lost a
// quorum for good.
//
// Its shards must never run again. Each may have gone back to a different moment,
// so one would reuse numbers of batches that another has applied, and wait for ever
// for batches that another has dropped; and with those messages would go the only
// record that a seat, a room or a permit is to be freed.
type Remains struct {
	ClusterID string
	// Shards is indexed by shard.
	Shards []Shard
	// Unreadable says why each replica that was passed over could not be used.
	Unreadable []error
}

// A Shard is the most advanced copy of one shard.
type Shard struct {
	// State is nil if no copy was found.
	State *fsm.View
	// Found counts the copies that were read, of the Voters that the shard had.
	Found, Voters int
	// Whole reports that they are a quorum, so State has every acknowledged write.
	Whole bool

	end shard.LogEnd
}

// At returns the time of State's last entry, or zero if that is unknown.
func (s Shard) At() time.Time { return s.end.At }

// Read reads the data directories of stopped nodes, and leaves them as usable
// as they were.
func Read(paths []string, rules *fsm.Rules) (*Remains, error) {
	var dirs []*datadir.Dir
	var membership *pb.Membership
	for _, path := range paths {
		d, err := open(path, dirs)
		if err != nil {
			return nil, err
		}
		defer d.Close()
		if dirs = append(dirs, d); membership == nil || d.Identity().Membership.GetRevision() > membership.Revision {
			membership = d.Identity().LatestMembership()
		}
	}
	if membership == nil {
		return nil, errors.New("name the data directory of at least one node")
	}
	membership = proto.CloneOf(membership)
	for {
		r := &reader{Remains: Remains{ClusterID: dirs[0].Identity().Bootstrap.Cluster}, dirs: dirs, rules: rules, membership: membership}
		if r.readShards() {
			return &r.Remains, nil
		}
		nodes.Double(membership)
	}
}

// open opens a directory that belongs with the others.
func open(path string, others []*datadir.Dir) (*datadir.Dir, error) {
	file, err := os.Stat(filepath.Join(path, datadir.IdentityFile))
	if err != nil {
		return nil, fmt.Errorf("%s is not a node's data directory: %w", path, err)
	}
	for _, other := range others {
		if theirs, err := os.Stat(filepath.Join(other.Path(), datadir.IdentityFile)); err == nil && os.SameFile(file, theirs) {
			return nil, fmt.Errorf("%s is named twice", path)
		}
	}
	d, err := datadir.Lock(path)
	if err != nil {
		return nil, err
	}
	if err := belongs(d.Identity(), others); err != nil {
		d.Close()
		return nil, fmt.Errorf("the data directory %s %w", path, err)
	}
	return d, nil
}

func belongs(id *wire.Identity, others []*datadir.Dir) error {
	if id.Bootstrap == nil {
		return errors.New("was never in a cluster; leave it out")
	}
	for _, other := range others {
		switch theirs := other.Identity(); {
		case id.Bootstrap.Cluster != theirs.Bootstrap.Cluster:
			return fmt.Errorf("is of cluster %s, and %s of cluster %s", id.Bootstrap.Cluster, other.Path(), theirs.Bootstrap.Cluster)
		case id.Node == theirs.Node:
			return fmt.Errorf("is a copy of %s; name only the later one", other.Path())
		}
	}
	return nil
}
