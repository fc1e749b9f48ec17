package shard

import (
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

// measureInterval is the precision of an outbox's age.
const measureInterval = 250 * time.Millisecond

// measure keeps a leader's lag and outbox age up to date. It samples them, so that
// they cost an entry nothing, and go on rising while no entry commits.
func (t *term) measure() {
	r, outboxes := t.r, make([]outboxClock, t.layout.Shards+1)
	defer r.metrics.lag.Set(0)
	defer r.metrics.outboxAge.Set(0)
	for t.ctx.Err() == nil {
		select {
		case <-cadence.Next(measureInterval):
		case <-t.ctx.Done():
		}
		lag := r.lag()
		r.metrics.lag.Set(float64(lag))
		r.metrics.outboxAge.Set(r.outboxAge(outboxes).Seconds())
		if lag == 0 && !slices.ContainsFunc(outboxes, func(c outboxClock) bool { return len(c) > 0 }) {
			select { // Only an entry can change either.
			case <-t.committed:
			case <-t.ctx.Done():
			}
		}
	}
}

// lag returns how many committed entries the slowest voter is not known to have.
func (r *Replica) lag() uint64 {
	committed := r.raft.CommitIndex()
	slowest := committed
	for _, id := range r.Membership().Voters {
		if id != r.cfg.Node {
			slowest = min(slowest, r.network.followers.matched(id))
		}
	}
	return committed - slowest
}

func (r *Replica) outboxAge(outboxes []outboxClock) (age time.Duration) {
	now := time.Now()
	for to := range outboxes {
		var oldest, backlog uint64
		r.state.read(func(m *fsm.Machine) {
			if d := m.Outbox(fsm.Shard(to), 0, 1); d != nil {
				oldest, backlog = d.Batches[0].Seq, uint64(m.Backlog(fsm.Shard(to)))
			}
		})
		age = max(age, outboxes[to].age(now, oldest, backlog))
	}
	return age
}

// An outboxClock remembers when one outbox's batches were first seen, since they
// carry no time. It has at most one sample for each.
type outboxClock []outboxSample

// An outboxSample says that the batches before end existed at some time.
type outboxSample struct {
	end uint64
	at  time.Time
}

// age takes the number of the oldest batch that waits, and how many do. It returns
// how long that one is known to have waited.
func (c *outboxClock) age(now time.Time, oldest, backlog uint64) time.Duration {
	if backlog == 0 {
		*c = nil
		return 0
	}
	*c = slices.DeleteFunc(*c, func(s outboxSample) bool { return s.end <= oldest })
	if end := oldest + backlog; len(*c) == 0 || (*c)[len(*c)-1].end < end {
		*c = append(*c, outboxSample{end, now})
	}
	return now.Sub((*c)[0].at)
}
