package salvage

import (
	"maps"
	"slices"

	"github.com/lobbynode/lobbynode/cluster/datadir"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
)

// A reader brings every shard to one membership's layout, however far a split had got.
type reader struct {
	Remains
	dirs       []*datadir.Dir
	rules      *fsm.Rules
	membership *pb.Membership
	// forked stands in for the children that have no log of their own.
	forked map[fsm.Shard]shard.Replay
}

// readShards reports false if a shard has made a split that the membership lacks.
func (r *reader) readShards() bool {
	layout := nodes.Layout(r.membership)
	r.forked = map[fsm.Shard]shard.Replay{}
	for _, id := range layout.All() {
		set := r.membership.Shards[id]
		best, found := r.readCopies(id, set)
		s := Shard{Found: found, Voters: len(set.Voters), Whole: !set.Moving && found > len(set.Voters)/2, end: best.End}
		if m := best.Machine; m != nil {
			if m.Layout().Shards > layout.Shards {
				return false
			}
			r.splitUpTo(layout, best)
			s.State = m.Freeze()
		}
		r.Shards = append(r.Shards, s)
	}
	return true
}

// readCopies returns the most advanced, and counts the voters that are accounted for.
func (r *reader) readCopies(id fsm.Shard, set *pb.ReplicaSet) (best shard.Replay, found int) {
	children := map[fsm.Shard]*fsm.Machine{}
	for _, d := range r.dirs {
		identity := d.Identity()
		lineage := shard.Lineage{Rules: r.rules, Founded: identity.Bootstrap.Layout(), Dir: d.ReplicaPath}
		name := identity.ReplicaName(id)
		if name == "" {
			// A voter that never started a child has acknowledged nothing of it.
			if set.Forking && r.Shards[lineage.Parent(id)].Whole && nodes.On(set.Voters, identity.Node) != "" {
				found++
			}
			continue
		}
		replay, err := lineage.Salvage(id)
		if err != nil {
			r.Unreadable = append(r.Unreadable, err)
			continue
		}
		if slices.Contains(set.Voters, name) {
			found++
		}
		if maps.Copy(children, replay.Children); replay.End.After(best.End) {
			best = replay
		}
	}
	maps.Copy(children, best.Children)
	for child, m := range children {
		r.forked[child] = shard.Replay{Machine: m, End: shard.LogEnd{At: best.End.At}}
	}
	if best.Machine == nil {
		best = r.forked[id]
	}
	return best, found
}

// splitUpTo makes the forks that a shard had yet to make.
func (r *reader) splitUpTo(layout fsm.Layout, parent shard.Replay) {
	for m := parent.Machine; m.Layout().Shards < layout.Shards; {
		e := &pb.Entry{Shards: uint32(layout.Shards)}
		m.Stamp(e)
		effects, _ := m.Apply(0, e) // This build can read what it has stamped.
		if child := effects.Child; child != nil {
			r.forked[child.Shard()] = shard.Replay{Machine: child, End: shard.LogEnd{At: parent.End.At}}
		}
	}
}
