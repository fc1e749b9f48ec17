package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/lobbynode/lobbynode/test/rig"
)

const (
	partySize = 4
	// hostCapacity is how many of a pool's instances share an agent.
	hostCapacity = 128
	// patience bounds a wait for a cluster, or a check of one.
	patience = 2 * time.Minute
	// attemptEvery is the resolution of a failover's time.
	attemptEvery = 10 * time.Millisecond
)

// verify runs the checks of the final state, unless the work has failed already.
func verify(ctx context.Context, failure error, checks ...check) error {
	if failure != nil {
		return failure
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, check := range checks {
		if err := check(ctx); err != nil {
			return fmt.Errorf("checking the final state: %w", err)
		}
	}
	return nil
}

func await(ctx context.Context, ready check) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return rig.Until(ctx, func() error { return ready(ctx) })
}

// residents are players in full rooms.
type residents struct {
	// present checks that they are all there.
	present check
	// renewals prepares steps that renew their leases in rotation, and fail if one is refused.
	renewals func(ctx context.Context, callers int) (map[way]step, error)
}

// A rotation deals the numbers below its size, over and over.
type rotation struct {
	size  int
	dealt atomic.Int64
}

func (r *rotation) next() int { return int(r.dealt.Add(1)-1) % r.size }

// memoryAndHeartbeats share their players, who are slow to admit. Memory is read
// first, since calls and checks take memory too.
func memoryAndHeartbeats(ctx context.Context, s *settings, sys system) (figures, error) {
	r, err := sys.populate(ctx, s.players)
	if err != nil {
		return nil, err
	}
	pause(ctx, s.settle)
	bytes, errMemory := total(sys.pids(), procfs.ProcStat.ResidentMemory)
	got := figures{resident: {Value: float64(bytes) / members / 1e6}}
	log.Printf("  %.0f MB a node", got[resident].Value)
	ways, err := r.renewals(ctx, slices.Max(s.crowds))
	if err := cmp.Or(errMemory, err); err != nil {
		return nil, err
	}
	// The usual way goes last, as it can overload etcd enough to move its leader.
	for _, w := range []way{batched, atLeader, usual} {
		if !s.wanted[w] {
			continue
		}
		crowds := s.crowds
		if w == batched {
			crowds = []int{4 * members} // each has a thousand renewals in flight
		}
		if got[w], err = s.best(ctx, sys, cmp.Or(string(w), "callers"), crowds, ways[w]); err != nil {
			return nil, err
		}
	}
	return got, verify(ctx, nil, r.present, sys.agreed)
}

// A pool is warm instances, which nothing replaces.
type pool interface {
	// claim finds an instance for the nth match.
	claim(ctx context.Context, caller, n int) (instance string, err error)
	// claimed returns the match of each instance that has one.
	claimed(ctx context.Context) (map[string]string, error)
}

func matchID(n int) string { return fmt.Sprint("match-", n) }

// allocations times the claiming of a whole pool.
func allocations(ctx context.Context, s *settings, sys system) (figures, error) {
	p, err := sys.pool(ctx, s.instances)
	if err != nil {
		return nil, err
	}
	var next atomic.Int64
	given := make([]string, s.instances)
	got, err := load{label: "callers", callers: callers, duration: patience}.run(ctx, sys, func(ctx context.Context, caller int) (_ int, _ bool, err error) {
		n := int(next.Add(1)) - 1
		if n >= len(given) {
			return 0, false, errSpent
		}
		given[n], err = p.claim(ctx, caller, n)
		return 1, true, err
	})
	asTold := func(ctx context.Context) error {
		matches, err := p.claimed(ctx)
		for n, instance := range given {
			if err == nil && matches[instance] != matchID(n) {
				err = fmt.Errorf("%s was given instance %q, which has match %q", matchID(n), instance, matches[instance])
			}
		}
		return err
	}
	// A listing may be stale.
	return figures{usual: got}, verify(ctx, err, func(ctx context.Context) error { return await(ctx, asTold) }, sys.agreed)
}

func idleCPU(ctx context.Context, s *settings, sys system) (figures, error) {
	pause(ctx, s.warmUp)
	cores, err := busyCores(ctx, sys, "idle", 2*s.duration)
	return figures{usual: {Value: 100 * cores / members}}, verify(ctx, err, sys.agreed)
}

// A target is the leader of a shard, and a way to that shard through another member.
type target struct {
	leader *rig.Process
	// write stores something new, and returns a check that it is still there.
	write func(context.Context) (check, error)
}

func failovers(ctx context.Context, s *settings, sys system) (figures, error) {
	var times []time.Duration
	var checks []check
	for range s.kills {
		t, err := sys.aim(ctx)
		if err != nil {
			return nil, err
		}
		before, err := t.write(ctx)
		if err != nil {
			return nil, err
		}
		// The kill should fall anywhere between two of the leader's heartbeats.
		pause(ctx, time.Second+rand.N(200*time.Millisecond))
		took, after, err := t.strike(ctx)
		if err != nil {
			return nil, err
		}
		log.Printf("  %v", took.Round(time.Millisecond))
		times, checks = append(times, took), append(checks, before, after)
		if err := t.leader.Start(); err != nil {
			return nil, err
		}
	}
	slices.Sort(times)
	return figures{usual: {Value: percentile(times, 50)}}, verify(ctx, nil, append(checks, sys.agreed)...)
}

// strike kills the leader, and starts write after write without waiting for their
// answers, so that neither client's timeouts and pauses are in the figure.
func (t target) strike(ctx context.Context) (took time.Duration, kept check, err error) {
	began := time.Now()
	if err := t.leader.Kill(); err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	var attempts sync.WaitGroup
	var first sync.Once
	for ; ctx.Err() == nil; pause(ctx, attemptEvery) {
		attempts.Go(func() {
			if check, err := t.write(ctx); err == nil {
				first.Do(func() { took, kept = time.Since(began), check })
				cancel()
			}
		})
	}
	if attempts.Wait(); kept == nil {
		return 0, nil, errors.New("no write succeeded after the leader was killed")
	}
	return took, kept, nil
}
