package server

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"

	"github.com/lobbynode/lobbynode/cluster"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/filetree"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/store"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/collect"
	"github.com/lobbynode/lobbynode/internal/store/copies"
)

// storeDir is in the data directory.
const storeDir = "store"

func (s *Server) openStore(c Config) (*store.Store, error) {
	return store.Open(store.Config{
		Options: c.Store, Dir: filepath.Join(c.Cluster.DataDir, storeDir), Network: s.node.Bulk(),
		Layout: func() copies.Layout { return layoutOf(s.node) }, ClusterID: s.node.ClusterID,
		Builds: buildRoots(s.node), Files: fileRoots(s.node), Expand: expand, Log: c.Log, Registry: s.registry,
	})
}

// layoutOf gives each chunk as many copies as the control shard has voters.
func layoutOf(node *cluster.Node) copies.Layout {
	m := node.Membership()
	l := copies.Layout{Revision: m.GetRevision(), Self: node.ID()}
	if m == nil {
		return l
	}
	l.Copies = len(m.Shards[fsm.Control].Voters)
	boots := map[string]uint64{l.Self: 0}
	for _, peer := range node.Alive() {
		boots[peer.Id] = peer.Boot
	}
	for _, n := range m.Nodes {
		boot, up := boots[n.Id]
		l.Nodes = append(l.Nodes, copies.Node{ID: n.Id, Zone: n.Zone, Draining: n.Draining, Lost: n.LostAt != 0, Up: up, Boot: boot})
	}
	return l
}

func expand(ctx context.Context, from chunk.Store, root chunk.Digest) ([]chunk.Digest, error) {
	digests, err := filetree.Digests(ctx, from, root)
	if _, invalid := errors.AsType[filetree.InvalidError](err); invalid {
		// It will never be read, and must not stop collection for ever.
		err = fmt.Errorf("%w: %w", chunk.ErrNotFound, err)
	}
	return digests, err
}

func buildRoots(node *cluster.Node) collect.Roots {
	return rootsUnder(node, func(int) []fsm.Key { return []fsm.Key{key.PushedBuilds.Key(key.Catalog, "")} }, func(b *pb.PushedBuild) []byte {
		if b.Missing {
			return nil
		}
		return b.Root
	})
}

func fileRoots(node scanner) collect.Roots {
	return rootsUnder(node, func(shards int) (prefixes []fsm.Key) {
		for shard := range shards {
			prefixes = append(prefixes, key.StoredFiles.Key(key.FileIndex(fsm.Shard(shard+1)), ""))
		}
		return prefixes
	}, (*pb.FileEntry).GetRoot)
}

type scanner interface {
	entity.Scanner
	entity.Sharded
}

// errNoMoreWanted ends a listing whose reader has stopped.
var errNoMoreWanted = errors.New("no more roots are wanted")

// rootsUnder lists the roots that some rows hold, some twice if the shards split meanwhile.
func rootsUnder[T any, P fsm.Ptr[T]](node scanner, prefixes func(shards int) []fsm.Key, rootOf func(P) []byte) collect.Roots {
	return func(ctx context.Context) iter.Seq2[chunk.Digest, error] {
		return func(yield func(chunk.Digest, error) bool) {
			err := entity.InOneLayout(node, func(shards int) error {
				if shards == 0 {
					return errors.New("the cluster has not formed")
				}
				for _, prefix := range prefixes(shards) {
					for row, err := range node.Scan(ctx, prefix, "") {
						var entry P
						if err == nil {
							entry, err = fsm.Decode[T, P](row.Data)
						}
						if err != nil {
							return err
						}
						if root := rootOf(entry); len(root) > 0 && !yield(chunk.DigestOf(root)) {
							return errNoMoreWanted
						}
					}
				}
				return nil
			})
			if err != nil && !errors.Is(err, errNoMoreWanted) {
				yield(chunk.Digest{}, err)
			}
		}
	}
}
