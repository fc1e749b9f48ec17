package shard

import (
	"context"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/storage"
	"github.com/lobbynode/lobbynode/shard/tally"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

const (
	leasedTag fsm.Tag = 'T'
	leased            = fsm.Key(leasedTag) + "/a"
)

// newLeaseholder makes a solo the control shard, with one lease whose epoch is its count.
func newLeaseholder(t *testing.T, ttl time.Duration) *solo {
	s := newSolo(t, Limits{})
	must(t, s.Close())
	s.config.Shard, s.config.Format, s.config.Dir = fsm.Control, fsm.Format, t.TempDir()+"/0"
	must(t, storage.Create(s.config.Dir, []string{"a"}))
	fsm.On(fsm.Register(s.config.Rules, fsm.Kind[tally.Tally]{
		Tag:   leasedTag,
		Lease: func(t *tally.Tally) (uint64, time.Duration) { return t.Count, ttl },
		Wake:  func(_ *fsm.Tx, t *tally.Tally) { t.Reset() },
	}), func(_ *fsm.Tx, t *tally.Tally, _ *tally.Add) error {
		t.Count++
		return nil
	})
	close(s.reachable)
	must(t, s.open())
	s.awaitOffice()
	s.nextEpoch()
	return s
}

func (s *solo) nextEpoch() {
	e := tally.Call(leased, &tally.Add{})
	e.Call.Idempotent = true // A stored answer would keep the clock running.
	_, err := s.Call(s.t.Context(), e)
	must(s.t, err)
}

func (s *solo) beat(epoch uint64) bool {
	_, renewed, err := s.Renew(s.t.Context(), []*pb.Renewal{{Key: []byte(leased), Epoch: epoch, Delegate: true}})
	must(s.t, err)
	return renewed[0]
}

// peek proposes nothing.
func (s *solo) peek() (row fsm.Row, entries uint64) {
	s.state.read(func(m *fsm.Machine) { row, entries = m.Get(leased), m.Position().Entries })
	return row, entries
}

func TestDelegatedHeartbeatsStayOutOfTheLog(t *testing.T) {
	s := newLeaseholder(t, time.Hour)
	// A pause of the test is a silence, and spoils a round. A heartbeat in the log would spoil all.
	eventually(t, "heartbeats that write nothing", func() bool {
		s.beat(1)
		_, before := s.peek()
		for range 20 {
			if !s.beat(1) {
				t.Fatal("a heartbeat was refused")
			}
		}
		row, after := s.peek()
		return after == before && row.Deadline() == 0
	})
	if s.beat(2) {
		t.Error("a heartbeat of another epoch was accepted")
	}
	s.nextEpoch()
	if row, _ := s.peek(); row.Deadline() == 0 || s.beat(1) || !s.beat(2) {
		t.Errorf("a new epoch did not take the lease back: %+v", row)
	}
}

func TestADelegatedLeaseLastsItsTTLAndThenEnds(t *testing.T) {
	const ttl = 2 * time.Second
	for name, newLeader := range map[string]bool{"under one leader": false, "under the next": true} {
		t.Run(name, func(t *testing.T) {
			s := newLeaseholder(t, ttl)
			var last time.Time
			for range 3 {
				if last = time.Now(); !s.beat(1) {
					t.Skip("the machine stalled for a whole lease")
				}
			}
			if newLeader {
				must(t, s.Close())
				must(t, s.open())
				s.awaitOffice()
			}
			var silenced fsm.Row
			eventually(t, "the lease to end", func() bool {
				row, _ := s.peek()
				if row.Deadline() != 0 && !silenced.Exists() {
					silenced = row
				}
				return !row.Exists()
			})
			if lasted := time.Since(last); lasted < ttl {
				t.Errorf("it ended %v after a heartbeat", lasted)
			}
			if left := time.Duration(silenced.Deadline() - silenced.ReadAt); silenced.Exists() && left >= ttl {
				t.Errorf("the silence did not count: %v was left", left)
			}
			if s.beat(1) {
				t.Error("it revived")
			}
		})
	}
}

func TestBeatsAloneDoNotProveThatALeaderStillLeads(t *testing.T) {
	replicas := openThree(t)
	setTimeout(replicas, time.Hour)
	leader := replicas[0]
	awaitSilence(t, leader)
	term := leader.term.Load()
	must(t, term.verify(t.Context()))

	// Their last beats go on arriving, as they might from a slow link after an election.
	var beats []Beat
	for _, follower := range replicas[1:] {
		follower.muted.Store(true)
		beats = append(beats, Beat{From: follower.cfg.Node, Leader: leader.cfg.Node, Term: term.number, Hears: true})
		must(t, follower.Close())
	}
	for range 3 {
		for _, b := range beats {
			leader.Hear(b)
		}
		ctx, cancel := context.WithTimeout(t.Context(), cadence.Beat)
		err := term.verify(ctx)
		if cancel(); err == nil {
			t.Fatal("a leader with no followers would have accepted a heartbeat")
		}
	}
}

func TestALeaderIsVerifiedByTheVotersThatAreLeft(t *testing.T) {
	t.Parallel()
	replicas := openShard(t, func(err error) { t.Error(err) }, "a", "b", "c", "d")
	setTimeout(replicas, time.Hour)
	leader, term := replicas[0], replicas[0].term.Load()
	for _, gone := range replicas[2:] {
		must(t, gone.Close())
	}
	began, verified := time.Now(), make(chan error, 1)
	go func() { verified <- term.verify(t.Context()) }()
	eventually(t, "two of the four to have shown that they follow", func() bool {
		o := leader.network.peers.outlook(replicas[1].cfg.Node)
		return o.roused && o.asked.Sub(began) > 2*cadence.Beat
	})
	if len(verified) > 0 {
		t.Fatalf("half of the voters were enough: %v", <-verified)
	}

	must(t, leader.change(remove, replicas[3].cfg.Node))
	eventually(t, "two of three to be enough", func() bool { return len(verified) > 0 })
	must(t, <-verified)
}
