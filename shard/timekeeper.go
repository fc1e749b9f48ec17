package shard

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

const (
	// headStart is how long a replica that has just opened leaves the election
	// to the favoured one.
	headStart = 2 * time.Second
	// electionWrites is how many writes in a row an election may need: a term and
	// a vote in two parts, by the candidate and then by a voter, and two to spare.
	electionWrites = 8
	// longestStep is the most that the time between two looks counts for. If it was
	// longer, this process was held up, and could not have heard anyone.
	longestStep = 2 * cadence.Beat
)

// A timekeeper decides when a follower stands for election, and when a leader gives
// way. Raft would go by heartbeats alone, which cost each shard its own messages and
// wait behind fsync, so that slow disks look like a dead leader. Its timers therefore
// run only while there is no leader, or while some follower's [Beat] is missing.
//
// All of this concerns only how soon a shard has a leader. Raft keeps it safe.
type timekeeper struct {
	r      *Replica
	opened time.Time
	// resigning is set while Raft has yet to take a request to step down.
	resigning atomic.Bool
	// errands end once Raft and its network have.
	errands sync.WaitGroup

	mu      sync.Mutex
	started bool // The head start is over.
	looked  time.Time
	role    role
	// silence is how long a follower has listened for its leader in vain, or a leader for a majority.
	silence time.Duration
	timers  timers
}

type role struct {
	term   uint64
	state  raft.RaftState
	leader string
}

// timers are Raft's two timeouts. A leader sends heartbeats at a tenth of the first.
type timers struct{ heartbeat, election time.Duration }

var stopped = timers{never, never}

func (r *Replica) electionTimeout() time.Duration {
	if r.cfg.ElectionTimeout == nil {
		return nodes.DefaultElectionTimeout
	}
	return r.cfg.ElectionTimeout()
}

// look acts on what has been heard, and returns how soon to look again at the latest.
func (k *timekeeper) look() time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	r, now, timeout := k.r, time.Now(), k.r.electionTimeout()
	k.silence += min(now.Sub(k.looked), longestStep)
	k.looked = now
	if is := (role{r.raft.CurrentTerm(), r.raft.State(), r.Leader()}); is != k.role {
		k.role, k.silence = is, 0
		r.network.peers.change(func() {}) // Requests of an earlier term may be held.
	}
	k.started = k.started || r.cfg.Favoured || k.role.leader != "" || now.Sub(k.opened) > headStart

	switch {
	case !k.started:
		k.set(stopped)
	case k.role.state == raft.Leader:
		k.lead(timeout)
	case k.role.state != raft.Follower || k.role.leader == "":
		k.set(timers{timeout, stretch(timeout, r.disk.Latency())})
	default:
		return k.follow(timeout)
	}
	return never
}

// stretch doubles the time that a candidate waits for votes until slow disks can store
// them. Otherwise each term would end before it could be won.
func stretch(timeout, write time.Duration) time.Duration {
	for timeout < min(electionWrites*write, nodes.MaxElectionTimeout) {
		timeout *= 2
	}
	return timeout
}

func (k *timekeeper) follow(timeout time.Duration) time.Duration {
	claimed := k.r.network.peers.claimed(k.role.leader, k.role.term)
	k.silence = min(k.silence, time.Since(claimed), time.Since(k.r.raft.LastContact()))
	if k.silence < timeout {
		k.set(stopped)
		return timeout - k.silence
	}
	k.set(timers{timeout, timeout})
	return never
}

func (k *timekeeper) lead(timeout time.Duration) {
	r := k.r
	s := r.network.peers.survey(r.cfg.Node, r.Membership())
	k.silence = min(k.silence, time.Since(s.majorityHeard))
	switch {
	case k.silence >= timeout || r.network.peers.hasResigned(k.role.term):
		k.resign()
	case s.successor != "" && time.Since(s.outrunSince) >= timeout:
		r.log.Warn("this node's disk has stalled and the others' have not, so it gives up the lead", "event", "leader_stalled", "term", k.role.term)
		k.resign()
		k.errands.Go(func() { r.network.urge(s.successor, r.cfg.Node) })
	}
	if s.quiet {
		k.set(stopped)
	} else { // Followers may not know yet that the timeout has risen.
		k.set(timers{nodes.MinElectionTimeout, timeout})
	}
}

// resign has Raft ask its followers whether it still leads. The network says no for them.
func (k *timekeeper) resign() {
	k.r.network.peers.resign(k.role.term)
	if k.resigning.CompareAndSwap(false, true) {
		k.errands.Go(func() {
			defer k.resigning.Store(false)
			k.r.raft.VerifyLeader()
		})
	}
}

// set takes effect at once. Raft looks at its timers early only when the first is lowered.
func (k *timekeeper) set(to timers) {
	if to == k.timers {
		return
	}
	k.timers = to
	apply := func(extra time.Duration) {
		k.r.tune(func(c *raft.ReloadableConfig) {
			c.HeartbeatTimeout, c.ElectionTimeout = to.heartbeat+extra, to.election+extra
		})
	}
	if to != stopped {
		apply(1)
	}
	apply(0)
}
