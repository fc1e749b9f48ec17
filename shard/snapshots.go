package shard

import (
	"context"
	"io"
	"maps"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/shard/storage"
)

// snapshots is Raft's store of them, with what a fork needs on both sides: the parent
// keeps its log replayable up to the fork, and the child runs before its base is saved.
type snapshots struct {
	raft.SnapshotStore
	// ctx ends every wait.
	ctx context.Context
	// base describes a child's first snapshot, and based is closed once that is on disk.
	base  *raft.SnapshotMeta
	based chan struct{}

	mu sync.Mutex
	// pins has a channel for each index that no snapshot may reach until it is closed.
	pins map[uint64]chan struct{}
	// newest is the last index that a snapshot has been begun for.
	newest uint64
}

func newSnapshots(ctx context.Context, store raft.SnapshotStore) *snapshots {
	s := &snapshots{SnapshotStore: store, ctx: ctx, based: make(chan struct{}), pins: map[uint64]chan struct{}{}}
	close(s.based)
	return s
}

// promiseBase has Raft believe in a snapshot that [snapshots.saveBase] has yet to write.
func (s *snapshots) promiseBase(log raft.LogStore) error {
	var first raft.Log
	if err := log.GetLog(storage.BaseIndex, &first); err != nil {
		return err
	}
	s.based = make(chan struct{})
	s.base = &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: "base", Index: first.Index, Term: first.Term,
		Configuration: raft.DecodeConfiguration(first.Data), ConfigurationIndex: first.Index,
	}
	return nil
}

func (s *snapshots) saveBase(state raft.FSMSnapshot, t raft.Transport) error {
	sink, err := s.SnapshotStore.Create(s.base.Version, s.base.Index, s.base.Term, s.base.Configuration, s.base.ConfigurationIndex, t)
	if err != nil {
		return err
	}
	if err := state.Persist(sink); err != nil {
		_ = sink.Cancel() // The next start removes what is left.
		return err
	}
	if err = sink.Close(); err == nil {
		close(s.based)
	}
	return err
}

func (s *snapshots) isBased() bool {
	select {
	case <-s.based:
		return true
	default:
		return false
	}
}

// pin keeps every snapshot short of an index, the replica's own and a leader's, until it is
// released. It returns nil if one that reaches the index has been begun already.
func (s *snapshots) pin(index uint64) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest >= index {
		return nil
	}
	released := make(chan struct{})
	s.pins[index] = released
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.pins, index)
		close(released)
	})
}

// Create waits for the base, and for each pin that the snapshot would pass.
func (s *snapshots) Create(v raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	s.mu.Lock()
	s.newest = max(s.newest, index)
	pins := maps.Clone(s.pins)
	s.mu.Unlock()
	pins[0] = s.based
	for at, released := range pins {
		if at > index {
			continue
		}
		if err := s.await(released); err != nil {
			return nil, err
		}
	}
	return s.SnapshotStore.Create(v, index, term, members, membersIndex, t)
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	if !s.isBased() {
		return []*raft.SnapshotMeta{s.base}, nil
	}
	return s.SnapshotStore.List()
}

func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	if s.base == nil || id != s.base.ID {
		return s.SnapshotStore.Open(id)
	}
	if err := s.await(s.based); err != nil {
		return nil, nil, err
	}
	saved, err := s.List()
	if err != nil || len(saved) == 0 {
		return s.SnapshotStore.Open(id) // It says what is missing.
	}
	return s.SnapshotStore.Open(saved[0].ID)
}

func (s *snapshots) await(done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-s.ctx.Done():
		return raft.ErrRaftShutdown
	}
}
