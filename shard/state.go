package shard

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/shard/storage"
)

// rememberedHashes is how many positions back replicas can be compared.
const rememberedHashes = 4096

// state is the machine as Raft sees it, and the lock around it.
type state struct {
	fail    func(error)
	growth  *growth
	dispute dispute
	// diverge is the fault point of this shard.
	diverge faultpoint.Point
	// forked is given a child, and then relaid is told of the new layout, under the lock.
	forked func(child *fsm.Machine, index uint64)
	relaid func()

	mu      sync.RWMutex
	machine *fsm.Machine
	// broken is why the machine may not apply or save anything more.
	broken error
	hashes [rememberedHashes]position
	// advanced, if anyone has asked for it, is closed by the next entry.
	advanced chan struct{}
	last     entryChanges
}

// entryChanges are the rows that one entry changed.
type entryChanges struct {
	// entries is how many had been applied with it.
	entries uint64
	keys    []fsm.Key
}

type position struct{ entries, hash uint64 }

// applied is the result of an entry, for its proposer.
type applied struct {
	fsm.Effects
	term, entries uint64
	took          time.Duration
}

func newState(m *fsm.Machine, shard fsm.Shard, snapshotBytes int, fail func(error)) *state {
	s := &state{machine: m, fail: fail, growth: newGrowth(snapshotBytes)}
	s.dispute.begun, s.diverge = newSignal(), faultpoint.Diverge+faultpoint.Point(fmt.Sprint(uint32(shard)))
	s.remember()
	return s
}

func (s *state) read(f func(*fsm.Machine)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	f(s.machine)
}

func (s *state) freeze() *fsm.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machine.Freeze()
}

func (s *state) err() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.broken
}

// Apply implements [raft.FSM]. It returns an *applied, or nil once the state is broken.
func (s *state) Apply(log *raft.Log) any {
	began := time.Now()
	entry, err := DecodeEntry(log.Data)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil {
		return nil
	}
	if err != nil {
		s.breakDown(fmt.Errorf("log entry %d is damaged (%w); %s", log.Index, err, storage.RebuildAdvice))
		return nil
	}
	if entry.Elapsed > 0 && faultpoint.Once(s.diverge) {
		entry.Elapsed--
	}
	defer s.noteLayout(s.machine.Layout())
	effects, err := s.machine.Apply(log.Term, entry)
	if err != nil {
		s.breakDown(err)
		return nil
	}
	if s.remember(); effects.Diverged {
		s.dispute.raise()
	}
	if effects.Child != nil {
		s.forked(effects.Child, log.Index)
	}
	s.growth.add(len(log.Data))
	s.last = entryChanges{s.machine.Position().Entries, effects.Changed}
	return &applied{effects, log.Term, s.last.entries, time.Since(began)}
}

func (s *state) noteLayout(before fsm.Layout) {
	if s.machine.Layout() != before {
		s.relaid()
	}
}

func (s *state) breakDown(err error) {
	s.broken = err
	s.fail(err)
}

// Snapshot implements [raft.FSM].
func (s *state) Snapshot() (raft.FSMSnapshot, error) {
	if err := s.err(); err != nil {
		return nil, err
	}
	if s.dispute.open() {
		return nil, errDisputed
	}
	return snapshot{s.freeze(), s.growth, faultpoint.MidSnapshot}, nil
}

// Restore implements [raft.FSM].
func (s *state) Restore(r io.ReadCloser) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.machine.Position().Entries > 0 {
		faultpoint.Crash(faultpoint.MidInstall)
	}
	defer s.noteLayout(s.machine.Layout())
	if err := s.machine.Restore(r); err != nil {
		s.breakDown(err)
		return err
	}
	s.remember()
	return nil
}

func (s *state) remember() {
	p := s.machine.Position()
	s.hashes[p.Entries%rememberedHashes] = position{p.Entries, p.Hash}
	if s.advanced != nil {
		close(s.advanced)
		s.advanced = nil
	}
}

func (s *state) hashAt(ctx context.Context, entries uint64) (uint64, bool) {
	for {
		s.mu.Lock()
		p, reached := s.hashes[entries%rememberedHashes], s.machine.Position().Entries >= entries
		if s.advanced == nil {
			s.advanced = make(chan struct{})
		}
		advanced := s.advanced
		s.mu.Unlock()
		if reached {
			return p.hash, p.entries == entries
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return 0, false
		}
	}
}
