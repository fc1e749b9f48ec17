package shard

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

const (
	// sweepInterval is how often the leader looks for delegated leases that have fallen silent.
	sweepInterval = 2 * cadence.Beat
	// silentSweeps span more than the second between a host's heartbeats. Sweeps are counted,
	// and not time, so that a leader that was frozen expires nobody.
	silentSweeps = 6
)

// A heartbeat is the last of a lease.
type heartbeat struct {
	at     time.Time
	sweeps int // since then
}

// delegated holds the leases whose heartbeats a leader takes outside the log: see [fsm.Row.Delegated].
type delegated struct {
	added signal

	mu sync.Mutex
	// A lease leaves heard before its silence is proposed, so that any later heartbeat
	// follows that through the log.
	heard  map[fsm.Key]heartbeat
	silent []*pb.Silence
}

func newDelegated() *delegated { return &delegated{added: newSignal(), heard: map[fsm.Key]heartbeat{}} }

func (d *delegated) add(k fsm.Key, heard time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.heard[k] = heartbeat{at: heard}
	d.silent = slices.DeleteFunc(d.silent, func(s *pb.Silence) bool { return fsm.Key(s.Key) == k })
	d.added.raise()
}

// adopt takes the leases that an entry has delegated.
func (d *delegated) adopt(m *fsm.Machine, renewals []*pb.Renewal, accepted []bool) {
	for i, r := range renewals {
		if r.Delegate && accepted[i] && m.Get(fsm.Key(r.Key)).Delegated() {
			d.add(fsm.Key(r.Key), time.Now())
		}
	}
}

// hear takes a heartbeat, unless it has to go in the log.
func (d *delegated) hear(r *pb.Renewal, row fsm.Row) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, ok := d.heard[row.Key]; !ok || !row.Delegated() || row.Epoch != r.Epoch {
		return false
	}
	d.heard[row.Key] = heartbeat{at: time.Now()}
	return true
}

// sweep reports whether any lease has fallen silent, and how many others are left.
func (d *delegated) sweep() (silent bool, left int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for k, last := range d.heard {
		if last.sweeps++; last.sweeps < silentSweeps {
			d.heard[k] = last
			continue
		}
		delete(d.heard, k)
		silence := min(time.Since(last.at), silentSweeps*sweepInterval)
		silent, d.silent = true, append(d.silent, &pb.Silence{Key: []byte(k), Duration: int64(silence)})
	}
	return silent, len(d.heard)
}

// takeSilences must follow the taking of an entry's renewals, so that none overtakes its silence.
func (d *delegated) takeSilences() (silent []*pb.Silence) {
	d.mu.Lock()
	defer d.mu.Unlock()
	silent, d.silent = d.silent, nil
	return silent
}

// takeOverLeases counts each delegated lease from now. The last leader can have accepted only
// heartbeats that it heard before this one was elected.
func (t *term) takeOverLeases() {
	heard := time.Now()
	t.r.state.read(func(m *fsm.Machine) {
		for k := range m.Delegated() {
			t.leases.add(k, heard)
		}
	})
}

// sweepLeases sleeps while the leader has none.
func (t *term) sweepLeases(ctx context.Context) {
	for ctx.Err() == nil {
		silent, left := t.leases.sweep()
		if silent {
			_ = t.r.write(ctx) // It fails only with the term.
		}
		if left == 0 {
			select {
			case <-t.leases.added:
			case <-ctx.Done():
			}
		}
		select {
		case <-cadence.Next(sweepInterval):
		case <-ctx.Done():
		}
	}
}

// Renew renews leases. For each it returns the row as it then was, and whether the epoch
// was accepted. Those that are delegated need no entry.
func (r *Replica) Renew(ctx context.Context, renewals []*pb.Renewal) ([]fsm.Row, []bool, error) {
	t := r.term.Load()
	if t == nil || !slices.ContainsFunc(renewals, (*pb.Renewal).GetDelegate) {
		return r.renewInLog(ctx, renewals)
	}
	rows, renewed := make([]fsm.Row, len(renewals)), make([]bool, len(renewals))
	var rest []*pb.Renewal
	r.state.read(func(m *fsm.Machine) {
		for i, renewal := range renewals {
			rows[i] = m.Get(fsm.Key(renewal.Key))
			if renewed[i] = t.leases.hear(renewal, rows[i]); !renewed[i] {
				rest = append(rest, renewal)
			}
		}
	})
	if len(rest) == 0 {
		return rows, renewed, t.verify(ctx)
	}
	restRows, restRenewed, err := r.renewInLog(ctx, rest)
	if err != nil {
		return nil, nil, err
	}
	if r.term.Load() != t { // The entry proves nothing about the term that heard the others.
		return nil, nil, ErrTermEnded
	}
	for i, heard := range renewed {
		if !heard {
			rows[i], renewed[i] = restRows[0], restRenewed[0]
			restRows, restRenewed = restRows[1:], restRenewed[1:]
		}
	}
	return rows, renewed, nil
}

// verify checks that a majority still follows this leader, which writes nothing. Raft's own
// check would be content with beats, or with an answer to an earlier request, and either
// can be older than the next leader's election.
func (t *term) verify(ctx context.Context) error {
	peers, since := &t.r.network.peers, time.Now()
	defer peers.rouse()()
	// Raft goes on waiting for as many answers as it needed when asked, though voters have left.
	recheck := time.Tick(cadence.Beat)
	for answered := t.askFollowers(); ; {
		select {
		case err := <-answered:
			if answered = nil; err != nil {
				return ErrNotLeader
			}
		case <-recheck:
		case <-t.ctx.Done():
			return ErrNotLeader
		case <-ctx.Done():
			return ctx.Err()
		}
		// In this order, so that answers to a later term's requests prove nothing.
		followed := peers.followedSince(since, t.r.cfg.Node, t.r.Membership().Voters)
		switch {
		case !t.r.leads(t.number):
			return ErrNotLeader
		case followed:
			return nil
		case answered == nil:
			answered = t.askFollowers()
		}
	}
}

// askFollowers has Raft send heartbeats at once. It may never answer, if it is shutting down.
func (t *term) askFollowers() <-chan error {
	answered := make(chan error, 1)
	go func() { answered <- t.r.raft.VerifyLeader().Error() }()
	return answered
}
