package shard

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/transport/cadence"
)

// beatLife is how long a beat vouches for its sender. One may go missing, and Raft's
// own heartbeats can still take over before the shortest timeout.
const beatLife = 5 * cadence.Beat / 2

// peers is what a replica has heard from the others of its shard. It tells a leader's
// network which requests need not be sent.
type peers struct {
	mu   sync.Mutex
	byID map[string]peer
	// stored is the last index that Raft has begun to write.
	stored uint64
	// resigned is the last term that this replica has given up.
	resigned uint64
	// rousing counts the callers that need real answers from followers.
	rousing int
	// stirred, if anyone has asked for it, is closed when a held request should think again.
	stirred chan struct{}
}

type peer struct {
	beat Beat
	// beaten is when that arrived, and answered when it last answered this replica as its leader.
	beaten, answered time.Time
	// asked is when the latest request that it has answered was sent. It still followed after that.
	asked time.Time
	// aheadSince is when it stored an entry that the leader's disk still lacks, or zero.
	aheadSince time.Time
}

// follows reports whether the peer's beats show that it needs no heartbeat.
func (p peer) follows(leader string, term uint64) bool {
	return p.beat.Hears && p.beat.Leader == leader && p.beat.Term == term && time.Since(p.beaten) < beatLife
}

func (p *peers) get(id string) peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byID[id]
}

func (p *peers) update(id string, change func(*peer)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byID == nil {
		p.byID = map[string]peer{}
	}
	one, known := p.byID[id]
	if !known { // It may replace one that has left.
		maps.DeleteFunc(p.byID, func(_ string, old peer) bool {
			return min(time.Since(old.beaten), time.Since(old.answered)) > time.Minute
		})
	}
	change(&one)
	p.byID[id] = one
}

func (p *peers) hear(b Beat) {
	p.update(b.From, func(from *peer) { from.beat, from.beaten = b, time.Now() })
}

// answered notes an answer to a leader's request.
func (p *peers) answered(id string, asked time.Time) {
	p.update(id, func(from *peer) {
		if from.answered = time.Now(); asked.After(from.asked) {
			from.asked = asked
		}
	})
}

// followedSince reports whether a majority, with the leader, has answered requests that were sent since a time.
func (p *peers) followedSince(since time.Time, leader string, voters []string) bool {
	following := 0
	for _, id := range voters {
		if id == leader || !p.get(id).asked.Before(since) {
			following++
		}
	}
	return following > len(voters)/2
}

// ahead marks a follower as ahead of the leader's own disk, while that is waited for.
func (p *peers) ahead(id string, wait func() error) error {
	p.update(id, func(from *peer) { from.aheadSince = time.Now() })
	defer p.update(id, func(from *peer) { from.aheadSince = time.Time{} })
	return wait()
}

// claimed returns when a replica last said that it leads a term, or zero.
func (p *peers) claimed(leader string, term uint64) time.Time {
	if one := p.get(leader); one.beat.Leader == leader && one.beat.Term == term {
		return one.beaten
	}
	return time.Time{}
}

// leader returns the leader of a term, unless another replica says that it leads a later one.
func (p *peers) leader(term uint64, leader string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, one := range p.byID {
		if one.beat.Leader == id && one.beat.Term > term && time.Since(one.beaten) < beatLife {
			term, leader = one.beat.Term, id
		}
	}
	return leader
}

// A standing is how a leader stands with its followers.
type standing struct {
	// majorityHeard is the latest time since which a majority has been heard to follow.
	majorityHeard time.Time
	// quiet reports that no follower needs Raft's own heartbeats.
	quiet bool
	// If a majority has an entry that the leader's disk lacks, successor is one of
	// them, and outrunSince is when the last of that majority stored it.
	successor   string
	outrunSince time.Time
}

// survey also has held requests think again, as beats may have ceased or changed.
func (p *peers) survey(leader string, m Membership) standing {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stir()
	s := standing{quiet: p.rousing == 0}
	heard, ahead := []time.Time{time.Now()}, []string(nil)
	for _, id := range m.others(leader) {
		one := p.byID[id]
		s.quiet = s.quiet && one.follows(leader, m.Term)
		if !slices.Contains(m.Voters, id) {
			continue
		}
		if one.beat.Leader == leader && one.beat.Term == m.Term && one.beaten.After(one.answered) {
			one.answered = one.beaten
		}
		if heard = append(heard, one.answered); !one.aheadSince.IsZero() {
			ahead = append(ahead, id)
		}
	}
	slices.SortFunc(heard, func(a, b time.Time) int { return b.Compare(a) })
	s.majorityHeard = heard[len(heard)/2]
	if majority := len(heard)/2 + 1; len(ahead) >= majority {
		slices.SortFunc(ahead, func(a, b string) int { return p.byID[a].aheadSince.Compare(p.byID[b].aheadSince) })
		s.successor, s.outrunSince = ahead[0], p.byID[ahead[majority-1]].aheadSince
	}
	return s
}

// An outlook is what decides the fate of a request to one follower.
type outlook struct {
	peer
	stored, resigned uint64
	roused           bool
	// stirred is closed when any of that may have changed.
	stirred <-chan struct{}
}

func (p *peers) outlook(id string) outlook {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stirred == nil {
		p.stirred = make(chan struct{})
	}
	return outlook{p.byID[id], p.stored, p.resigned, p.rousing > 0, p.stirred}
}

func (p *peers) stir() {
	if p.stirred != nil {
		close(p.stirred)
		p.stirred = nil
	}
}

func (p *peers) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.stir()
}

func (p *peers) storing(index uint64) { p.change(func() { p.stored = index }) }

// resign gives up a term, and all before it.
func (p *peers) resign(term uint64) { p.change(func() { p.resigned = max(p.resigned, term) }) }

func (p *peers) hasResigned(term uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return term <= p.resigned
}

// rouse has all of Raft's requests sent, until release is called.
func (p *peers) rouse() (release func()) {
	p.change(func() { p.rousing++ })
	return func() { p.change(func() { p.rousing-- }) }
}
