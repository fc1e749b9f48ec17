package shard

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"
)

// begin starts a snapshot at an index, and returns how that ended, once it has.
func begin(s *snapshots, index uint64) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := s.Create(raft.SnapshotVersionMax, index, 1, raft.Configuration{}, 1, nil)
		ended <- err
	}()
	synctest.Wait()
	return ended
}

func TestNoSnapshotPassesAForkThatIsStillNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		s := newSnapshots(ctx, raft.NewDiscardSnapshotStore())
		release := s.pin(10)
		must(t, <-begin(s, 9))
		past := begin(s, 10)
		if len(past) > 0 {
			t.Fatal("a snapshot has passed the fork")
		}
		release()
		must(t, <-past)

		if s.pin(10) != nil {
			t.Error("a fork was kept that a snapshot had already passed")
		}
		s.pin(11)
		past = begin(s, 12)
		stop()
		if err := <-past; !errors.Is(err, raft.ErrRaftShutdown) {
			t.Errorf("a replica that is closing got %v", err)
		}
	})
}
