package plan

import (
	"cmp"
	"iter"
	"slices"
)

// A Move gives a shard a voter, takes one away, or does both.
type Move struct {
	Shard     int
	Add, Drop string
	Reason    Reason
}

// A Reason is why a replica moves. The more urgent come first.
type Reason int

// The reasons.
const (
	Heal Reason = iota
	Resize
	Drain
	SpreadZones
	Balance
)

func (r Reason) String() string { return [...]string{"heal", "resize", "drain", "zones", "balance"}[r] }

// After returns the voters once the move is made. A newcomer takes the position
// of the one that it replaces.
func (m Move) After(voters []string) []string {
	voters = slices.Clone(voters)
	switch i := slices.Index(voters, m.Drop); {
	case m.Drop == "":
		return append(voters, m.Add)
	case m.Add == "":
		return slices.Delete(voters, i, i+1)
	default:
		voters[i] = m.Add
		return voters
	}
}

// Moves returns the moves to begin now, so that at most [AtOnce] shards are making
// progress. One that waits for an absent node does not hold up the others.
func Moves(c Cluster) (moves []Move) {
	d := newDraft(c)
	room := AtOnce
	for _, g := range d.Shards {
		if g.Moving && d.whole(g) {
			room--
		}
	}
	for ; room > 0; room-- {
		m, ok := d.bestMove()
		if !ok {
			break
		}
		g := &d.Shards[m.Shard]
		g.Voters, g.Moving = m.After(g.Voters), true
		d.held[m.Add]++
		d.held[m.Drop]--
		moves = append(moves, m)
	}
	return moves
}

// An option is a move, and what it would change. Lower is better throughout.
type option struct {
	Move
	// crowding is the change in the number of pairs of voters that share a zone.
	crowding int
	// load is the replicas of the node that gains, less those of the one that loses.
	load int
	// waits is 1 if the shard must first finish another move.
	waits int
	// unseats is 1 if the move takes the shard's leader.
	unseats int
}

func (a option) compare(b option) int {
	return cmp.Or(cmp.Compare(a.Reason, b.Reason), a.crowding-b.crowding, a.load-b.load, a.waits-b.waits, a.unseats-b.unseats)
}

func (d *draft) bestMove() (Move, bool) {
	// While a node comes or goes, what looks uneven may be about to change.
	calm := !slices.ContainsFunc(d.Nodes, func(n Node) bool { return n.Health == Down || n.Health == Unsteady })
	var best *option
	for m := range d.possibleMoves() {
		o, useful := d.weigh(m)
		if useful && (calm || o.Reason < SpreadZones) && (best == nil || o.compare(*best) < 0) {
			best = new(o)
		}
	}
	// To settle for the second best would cost a further move later.
	if best == nil || best.waits > 0 {
		return Move{}, false
	}
	return best.Move, true
}

func (d *draft) possibleMoves() iter.Seq[Move] {
	takers := []string{""}
	for _, n := range d.Nodes {
		if n.eligible() {
			takers = append(takers, n.ID)
		}
	}
	return func(yield func(Move) bool) {
		for i, g := range d.Shards {
			for _, drop := range append([]string{""}, g.Voters...) {
				adds := takers
				if d.byID[drop].Health == Lost && !d.hasTaker(g) {
					adds = slices.Concat(takers, d.recallable(g))
				}
				for _, add := range adds {
					if g.Leader != "" && !g.Forking && add != drop && !slices.Contains(g.Voters, add) && !yield(Move{Shard: i, Add: add, Drop: drop}) {
						return
					}
				}
			}
		}
	}
}

// weigh finds the reason for a move, if it has one.
func (d *draft) weigh(m Move) (o option, useful bool) {
	g, leaver := d.Shards[m.Shard], d.byID[m.Drop]
	o.Move = m
	if m.Add != "" {
		o.crowding, o.load = d.neighbours(g, m.Add, m.Drop), d.held[m.Add]
	}
	if m.Drop != "" {
		o.crowding, o.load = o.crowding-d.neighbours(g, m.Drop, m.Drop), o.load-d.held[m.Drop]
	}
	if m.Drop == g.Leader {
		o.unseats = 1
	}
	surplus := len(g.Voters) - d.Voters
	switch {
	case leaver.Health == Lost && m.Add != "":
		o.Reason = Heal
		return o, surplus <= 0
	case leaver.Health == Lost:
		o.Reason = Heal
		return o, surplus > 0 || leaver.Removing && len(g.Voters) > 1 && !d.hasTaker(g) && len(d.recallable(g)) == 0
	case m.Drop == "":
		o.Reason = Resize
		return o, surplus < 0 && !g.Moving
	case !d.whole(g): // Its working voters are too precious to touch.
		return o, false
	case m.Add == "":
		o.Reason = Resize
		drains := slices.ContainsFunc(g.Voters, func(id string) bool { return d.byID[id].Draining })
		return o, surplus > 0 && !g.Moving && leaver.Draining == drains
	case leaver.Draining:
		o.Reason = Drain
		return o, !g.Moving
	case o.crowding < 0:
		o.Reason = SpreadZones
	case o.crowding == 0 && o.load < -1:
		o.Reason = Balance
	default:
		return o, false
	}
	if g.Moving {
		o.waits = 1
	}
	return o, true
}

// neighbours counts the shard's voters in a node's zone, but for one.
func (d *draft) neighbours(g Shard, node, except string) (n int) {
	zone := d.byID[node].Zone
	for _, id := range g.Voters {
		if id != except && zone != "" && d.byID[id].Zone == zone {
			n++
		}
	}
	return n
}

// recallable returns the working nodes that a shard is moving from. If their
// replacement is lost and there is no other, they must stay, even if draining.
func (d *draft) recallable(g Shard) []string {
	return slices.DeleteFunc(slices.Clone(g.Leaving), func(id string) bool { return !d.byID[id].up() || slices.Contains(g.Voters, id) })
}

// hasTaker reports whether some node could join the shard, now or once it is steady.
func (d *draft) hasTaker(g Shard) bool {
	return slices.ContainsFunc(d.Nodes, func(n Node) bool { return n.up() && !n.Draining && !slices.Contains(g.Voters, n.ID) })
}
