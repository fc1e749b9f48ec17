package storage

import (
	"errors"
	"os"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/shard/storage/durable"
)

// Keys in the store, beside the votes.
var (
	termKey = []byte("CurrentTerm") // Raft's own
	// joinedKey marks a replica that began with an empty log.
	joinedKey = []byte("Joined")
)

// Create prepares a new directory for a replica. Each of a shard's first voters
// has to be given all of them, in the same order. A later replica is given none,
// and waits for the leader to add it. The caller must sync dir's parent.
func Create(dir string, voters []string) error {
	return create(dir, func(s *store) error {
		if len(voters) == 0 {
			return errors.Join(s.SetUint64(termKey, 1), s.SetUint64(joinedKey, 1))
		}
		// Raft insists on a valid configuration, but stores nothing of it. Only obsolete
		// versions of its protocol use the transport here.
		config := raft.DefaultConfig()
		config.LocalID = raft.ServerID(voters[0])
		return raft.BootstrapCluster(config, s, s, raft.NewDiscardSnapshotStore(), nil, votersOf(voters))
	})
}

func create(dir string, fill func(*store) error) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	s, err := openStore(dir, note{transaction: firstTransaction})
	if err != nil {
		return err
	}
	return errors.Join(fill(s), s.Close(), durable.SyncDir(dir))
}

func votersOf(names []string) (members raft.Configuration) {
	for _, id := range names {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return members
}
