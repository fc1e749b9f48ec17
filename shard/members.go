package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// handoverStall is how long Raft may refuse entries after a failed handover.
const handoverStall = 15 * time.Second

// Membership is a shard's configuration, as one replica knows it.
type Membership struct {
	Term uint64
	// Leading reports that the replica is serving as the leader.
	Leading bool
	// Learners receive the log, and have no vote.
	Voters, Learners []string
}

// Membership returns the latest configuration, which may not be committed yet.
func (r *Replica) Membership() Membership {
	m := Membership{Term: r.raft.CurrentTerm(), Leading: r.term.Load() != nil}
	for _, s := range r.raft.GetConfiguration().Configuration().Servers {
		if s.Suffrage == raft.Voter {
			m.Voters = append(m.Voters, string(s.ID))
		} else {
			m.Learners = append(m.Learners, string(s.ID))
		}
	}
	return m
}

// Is reports whether the shard has these voters, and no other member.
func (m Membership) Is(voters []string) bool {
	return len(m.Learners) == 0 && len(m.Voters) == len(voters) && len(without(voters, m.Voters)) == 0
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(id string) bool { return slices.Contains(some, id) })
}

// A change is one step towards a configuration.
type change int

const (
	wait change = iota
	addLearner
	promote
	remove
	handOver
)

// next returns the leader's next step towards wanted. A voter goes only when the
// shard has more than it wants, and a working one only when all that stay are
// working too. Finding out who works takes time, so it is asked only if need be.
func (m Membership) next(leader string, wanted []string, findWorking func() []string) (change, string) {
	if unwanted := without(m.Learners, wanted); len(unwanted) > 0 {
		return remove, unwanted[0]
	}
	if missing := without(without(wanted, m.Voters), m.Learners); len(missing) > 0 {
		return addLearner, missing[0]
	}
	working, unwanted := findWorking(), without(m.Voters, wanted)
	broken := without(unwanted, working)
	if len(broken) > 0 && len(m.Voters) > len(wanted) {
		return remove, broken[0]
	}
	// A voter that misses a promotion refuses the newcomer its vote, which can block
	// an election after it returns. That is not worth an even number of voters.
	if len(broken) == 0 && len(m.Voters)%2 == 1 && len(without(m.Voters, working)) > 0 {
		return wait, ""
	}
	for _, id := range m.Learners {
		if slices.Contains(working, id) {
			return promote, id
		}
	}
	if len(unwanted) == 0 || len(without(wanted, working)) > 0 {
		return wait, ""
	}
	if others := without(unwanted, []string{leader}); len(others) > 0 {
		return remove, others[0]
	}
	return handOver, ""
}

// Progress is how far [Replica.Reshape] got.
type Progress int

const (
	// Waiting is for a replica to answer or to catch up.
	Waiting Progress = iota
	// Reshaped means that the wanted configuration is committed.
	Reshaped
	// LeaderIsLast means that only the leader is left to remove, which the next must do.
	LeaderIsLast
)

// Reshape takes the shard as far towards these voters as is safe now, provided
// that the replica still leads the term. A newcomer gets its vote once it has caught up.
func (r *Replica) Reshape(ctx context.Context, term uint64, voters []string) (Progress, error) {
	r.steering.Lock()
	defer r.steering.Unlock()
	for ctx.Err() == nil {
		m := r.Membership()
		if !m.Leading || !r.leads(term) {
			return Waiting, ErrNotLeader
		}
		if m.Is(voters) {
			if err := r.raft.Barrier(rpcTimeout).Error(); err != nil || !r.leads(term) {
				return Waiting, ErrTermEnded
			}
			return Reshaped, nil
		}
		step, id := m.next(r.cfg.Node, voters, func() []string { return r.working(ctx, slices.Concat(m.Voters, m.Learners)) })
		switch {
		case step == wait || ctx.Err() != nil || !r.leads(term):
			return Waiting, nil
		case step == handOver:
			return LeaderIsLast, nil
		}
		if err := r.change(step, id); err != nil {
			return Waiting, err
		}
	}
	return Waiting, ctx.Err()
}

func (r *Replica) change(step change, id string) error {
	server, address := raft.ServerID(id), raft.ServerAddress(id)
	var future raft.Future
	var event string
	switch step {
	case addLearner:
		future, event = r.raft.AddNonvoter(server, address, 0, rpcTimeout), "learner_added"
	case promote:
		future, event = r.raft.AddVoter(server, address, 0, rpcTimeout), "voter_added"
		// Raft sends this entry before it counts the newcomer as a voter, and forgets an
		// acknowledgement that comes in between. Only a later entry draws another. With
		// a voter down, nothing would commit until then, and the term waits to send one.
		r.raft.Barrier(0)
	default:
		future, event = r.raft.RemoveServer(server, 0, rpcTimeout), "replica_removed"
	}
	if err := future.Error(); err != nil {
		return err
	}
	r.log.Info("the shard's members have changed", "event", event, "replica", id)
	return nil
}

// working returns the members that show, from now on, that they have all that is
// committed now. The leader is one of them.
func (r *Replica) working(ctx context.Context, members []string) []string {
	ctx, cancel := context.WithTimeout(ctx, 2*r.electionTimeout())
	defer cancel()
	defer r.network.peers.rouse()()
	since, committed := time.Now(), r.raft.CommitIndex()
	for poll := time.Tick(monitorInterval / 5); ; {
		working := slices.DeleteFunc(slices.Clone(members), func(id string) bool {
			return id != r.cfg.Node && !r.network.followers.reached(id, committed, since)
		})
		if len(working) == len(members) || ctx.Err() != nil {
			return working
		}
		<-poll
	}
}

// HandOver makes another voter the leader, if that one is keeping up. Calls wait
// meanwhile, as in an election, but for one round trip rather than a timeout.
func (r *Replica) HandOver(ctx context.Context, to string) error {
	r.steering.Lock()
	defer r.steering.Unlock()
	switch m := r.Membership(); {
	case !m.Leading:
		return ErrNotLeader
	case to == r.cfg.Node:
		return nil
	case !slices.Contains(m.Voters, to) || len(r.working(ctx, []string{to})) == 0:
		return fmt.Errorf("replica %s is not a voter that has caught up", to)
	}
	// Raft gives a handover one election timeout, so its timers must be running.
	defer r.network.peers.rouse()()
	r.timekeeper.look()
	err := r.raft.LeadershipTransferToServer(raft.ServerID(to), raft.ServerAddress(to)).Error()
	if err != nil {
		r.checkResumes()
		return err
	}
	r.metrics.handovers.Inc()
	return nil
}

// checkResumes stops the replica if a failed handover has left Raft refusing
// every entry, which nothing but a restart would cure.
func (r *Replica) checkResumes() {
	for began := time.Now(); errors.Is(r.raft.Barrier(rpcTimeout).Error(), raft.ErrLeadershipTransferInProgress); time.Sleep(monitorInterval) {
		if time.Since(began) > handoverStall {
			r.fail(errors.New("a handover of leadership has hung; start the node again"))
			return
		}
	}
}
