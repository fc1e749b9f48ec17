// Package early lets a shard's leader give out an answer that another shard has committed,
// before its own log has it, and yet show every answered write to each later read. It is
// part of lobbynode's implementation, not its public API.
package early

import (
	"maps"
	"sync"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Answers are the calls whose callers may know more than the shard does, for one spell of
// leadership. It is safe for concurrent use.
type Answers struct {
	mu sync.Mutex
	// holders has each call's ID, under the entity whose lock it holds.
	holders map[fsm.Key]string
}

// Inherit begins a spell. Nobody knows what earlier leaders gave out, so every call that
// they could have answered counts.
func Inherit(m *fsm.Machine) *Answers { return &Answers{holders: maps.Collect(m.Holders())} }

// Take is [fsm.Machine.Foresee] for a leader that is going to give the answers out.
func (a *Answers) Take(m *fsm.Machine, d *pb.Delivery) (answers []*pb.Answer, urgent bool) {
	answers, urgent = m.Foresee(d)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, answer := range answers {
		a.holders[fsm.Key(answer.Call.Origin)] = string(answer.Call.Id)
	}
	return answers, urgent
}

// Settle follows each entry, and forgets the calls that have ended.
func (a *Answers) Settle(m *fsm.Machine) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.holders, func(k fsm.Key, id string) bool { return m.Holder(k) != id })
}

// Behind reports whether an entity, as of the last Settle, may lack a write that has been answered.
func (a *Answers) Behind(k fsm.Key) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.holders[k] != ""
}
