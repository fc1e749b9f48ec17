package sim

import (
	"bytes"
	"maps"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A replica is one node's copy of a shard. Followers apply the log late.
type replica struct {
	*fsm.Machine
	// frozen is its last snapshot. It is written out only when needed, long after
	// the machine has moved on, which must not have changed it.
	frozen *fsm.View
}

// committed is an entry of the log, and what it did to the first replica to apply it.
type committed struct {
	term    uint64
	entry   *pb.Entry
	hash    uint64
	answers int
	// childsHash is zero unless the entry forked the shard.
	childsHash uint64
}

func (g *shard) apply(r *replica, term uint64, e *pb.Entry) fsm.Effects {
	effects, err := r.Apply(term, e)
	if err != nil || effects.Diverged {
		g.fail(checkReplicas, "shard %d: a replica rejected an entry: diverged=%v, error %v", g.id, effects.Diverged, err)
	}
	return effects
}

// catchUp applies the rest of the log, and compares the replica with the first
// one after every entry.
func (g *shard) catchUp(r *replica) {
	g.replay(r)
	g.checkGauges(r)
}

// replay returns the child that the log's last entry forked, if it did.
func (g *shard) replay(r *replica) (child *fsm.Machine) {
	from := int(r.Position().Entries - g.bornAfter)
	for i, c := range g.log[from:] {
		effects := g.apply(r, c.term, c.entry)
		if child = effects.Child; r.Position().Hash != c.hash || len(effects.Answers) != c.answers || hashOf(child) != c.childsHash {
			g.fail(checkReplicas, "shard %d: two replicas differ after entry %d", g.id, from+i+1)
		}
	}
	return child
}

func hashOf(m *fsm.Machine) uint64 {
	if m == nil {
		return 0
	}
	return m.Position().Hash
}

// disturb does to a replica one of the things that involve a snapshot.
func (g *shard) disturb(r *replica) {
	switch n := g.rng.IntN(3); {
	case n == 0 && r != g.leader:
		g.restore(r, g.machine().Freeze())
		g.reach("snapshot installed")
	case n == 1 && r != g.leader && r.frozen != nil:
		r.Machine = g.emptyMachine()
		g.restore(r, r.frozen)
		g.reach("snapshot replayed")
	default:
		g.catchUp(r)
		r.frozen = r.Freeze()
		g.audit(r.frozen)
	}
}

func (g *shard) restore(r *replica, v *fsm.View) {
	var file bytes.Buffer
	err := v.Save(&file)
	if err == nil {
		err = r.Restore(&file)
	}
	g.require(err == nil, checkReplicas, "shard %d: a snapshot did not restore: %v", g.id, err)
	g.note("shard %d restores a replica to entry %d", g.id, r.Position().Entries)
}

func (g *shard) checkGauges(r *replica) {
	if got := r.Gauges(); !maps.Equal(got, g.gauges) {
		g.fail(checkGauges, "shard %d: the gauges are %v, and the rows add up to %v", g.id, got, g.gauges)
	}
}
