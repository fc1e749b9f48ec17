package plan

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var seeds = flag.Uint64("seeds", 20, "how many random clusters each test tries")

// A world carries plans out, with moves that take a random time.
type world struct {
	*testing.T
	Cluster
	rng   *rand.Rand
	moves []Move
}

func forSeeds(t *testing.T, story func(*world)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{T: t, rng: rand.New(rand.NewPCG(seed, 0))}
			w.Voters = 3 + 2*w.rng.IntN(2)
			story(w)
		})
	}
}

// found starts with one node, as the hardest case, and adds the rest.
func (w *world) found(zones ...string) {
	w.add(zones...)
	for range 2 + w.rng.IntN(20) {
		w.Shards = append(w.Shards, Shard{Voters: []string{w.Nodes[0].ID}, Leader: w.Nodes[0].ID})
	}
	w.settle()
}

func (w *world) add(zones ...string) {
	for _, zone := range zones {
		w.Nodes = append(w.Nodes, Node{ID: fmt.Sprint("n", len(w.Nodes)), Zone: zone, Health: Steady})
	}
}

func (w *world) plain(least, most int) []string {
	return make([]string, least+w.rng.IntN(most-least+1))
}

// step makes one plan, checks it, and reports whether anything is still going on.
func (w *world) step() (busy bool) {
	w.elect()
	moves := Moves(w.Cluster)
	for _, m := range moves {
		w.begin(m)
	}
	d, progressing := newDraft(w.Cluster), 0
	for _, h := range Handovers(w.Cluster) {
		if g := &w.Shards[h.Shard]; !slices.Contains(g.Voters, h.To) || !d.byID[h.To].eligible() {
			w.Fatalf("%+v is handed to %+v", g, d.byID[h.To])
		}
		w.Shards[h.Shard].Leader, busy = h.To, true
	}
	for i := range w.Shards {
		if g := &w.Shards[i]; g.Moving && d.whole(*g) {
			g.Moving, busy = w.rng.IntN(2) == 0, true
			progressing++
		}
	}
	if len(moves) > 0 && progressing > AtOnce {
		w.Fatalf("%d shards are moving at once", progressing)
	}
	return busy || len(moves) > 0
}

func (w *world) working(g Shard) []string {
	return slices.DeleteFunc(slices.Clone(g.Voters), func(id string) bool { return !w.node(id).up() })
}

func (w *world) node(id string) Node {
	return w.Nodes[slices.IndexFunc(w.Nodes, func(n Node) bool { return n.ID == id })]
}

func (w *world) elect() {
	for i, g := range w.Shards {
		if working := w.working(g); len(working) <= len(g.Voters)/2 {
			w.Shards[i].Leader = ""
		} else if !slices.Contains(working, g.Leader) {
			w.Shards[i].Leader = working[w.rng.IntN(len(working))]
		}
	}
}

func (w *world) begin(m Move) {
	g := &w.Shards[m.Shard]
	before, surplus := len(w.working(*g)), len(g.Voters) > w.Voters
	if g.Leader == "" || m.Add != "" && (slices.Contains(g.Voters, m.Add) || !w.node(m.Add).eligible()) {
		w.Fatalf("%+v cannot make %+v", g, m)
	}
	g.Voters, g.Moving = m.After(g.Voters), true
	if after := len(w.working(*g)); after < before && (!surplus || after < w.Voters) {
		w.Fatalf("%+v leaves %+v with fewer working voters", m, g)
	}
	w.moves = append(w.moves, m)
}

// settle returns the moves that it took.
func (w *world) settle() []Move {
	w.moves = nil
	for steps := 0; w.step(); steps++ {
		if steps > 1000 {
			w.Fatalf("it never settles: %+v", w.Cluster)
		}
	}
	return w.moves
}

// spread returns the widest gap between the counts of two eligible nodes.
func (w *world) spread(counts map[string]int) int {
	var all []int
	for _, n := range w.Nodes {
		if n.eligible() {
			all = append(all, counts[n.ID])
		}
	}
	return slices.Max(all) - slices.Min(all)
}

// wantSound checks what must hold of any settled cluster with enough nodes.
func (w *world) wantSound() {
	d, zones := newDraft(w.Cluster), map[string]bool{}
	for _, n := range w.Nodes {
		if n.eligible() {
			zones[d.byID[n.ID].Zone] = true
		} else if d.held[n.ID] > 0 {
			w.Errorf("%+v still holds %d", n, d.held[n.ID])
		}
	}
	for _, g := range w.Shards {
		used := map[string]bool{}
		for _, id := range g.Voters {
			used[d.byID[id].Zone] = true
		}
		if len(g.Voters) != w.Voters || len(used) != min(w.Voters, len(zones)) {
			w.Errorf("%+v is in %d of %d zones, and should have %d voters", g, len(used), len(zones), w.Voters)
		}
	}
}

func TestGrowthEvensOutAndMovesOnlyWhatItMust(t *testing.T) {
	forSeeds(t, func(w *world) {
		w.found(w.plain(w.Voters, 7)...)
		old := len(w.Nodes)
		w.add(w.plain(1, 4)...)
		moves, gained := w.settle(), 0
		w.wantSound()
		d := newDraft(w.Cluster)
		for _, n := range w.Nodes[old:] {
			gained += d.held[n.ID]
		}
		if w.spread(d.held) > 1 || w.spread(d.led) > 2*idle || len(moves) != gained {
			w.Errorf("%d moves for %d replicas; nodes hold %v and lead %v", len(moves), gained, d.held, d.led)
		}
	})
}

func TestEqualZonesGetEqualShares(t *testing.T) {
	forSeeds(t, func(w *world) {
		w.found("a", "b", "c")
		w.add("A", "B", "C")
		w.settle()
		w.wantSound()
		if d := newDraft(w.Cluster); w.spread(d.held) > 1 || w.spread(d.led) > 2*idle {
			w.Errorf("nodes hold %v and lead %v", d.held, d.led)
		}
	})
}

func TestNothingMovesForANodeUntilItIsLost(t *testing.T) {
	forSeeds(t, func(w *world) {
		w.found(w.plain(w.Voters+1, 9)...)
		dead := &w.Nodes[w.rng.IntN(len(w.Nodes))]
		held := newDraft(w.Cluster).held[dead.ID]
		if dead.Health = Down; len(w.settle()) > 0 {
			w.Errorf("during the grace period: %v", w.moves)
		}
		dead.Health = Lost
		healed := slices.DeleteFunc(w.settle(), func(m Move) bool { return m.Reason != Heal })
		if w.wantSound(); len(healed) != held || w.spread(newDraft(w.Cluster).held) > 1 {
			w.Errorf("%d replicas were lost, and the moves were %v", held, w.moves)
		}
	})
}

func TestAnyHistoryIsSafeAndEndsSound(t *testing.T) {
	forSeeds(t, func(w *world) {
		zone := func() string { return string(rune('a' + w.rng.IntN(4))) }
		w.found(zone(), zone())
		for range 40 {
			switch n := &w.Nodes[w.rng.IntN(len(w.Nodes))]; w.rng.IntN(8) {
			case 0:
				w.add(zone())
			case 1:
				n.Draining, n.Removing = true, w.rng.IntN(2) == 0
			case 2:
				w.Voters = 8 - w.Voters
			case 3, 4:
				n.Health = Health(w.rng.IntN(int(Steady)))
			default:
				n.Health = Steady
			}
			w.step()
		}
		for i := range w.Nodes {
			w.Nodes[i].Health = Steady
		}
		w.add(zone(), zone(), zone(), zone(), zone())
		w.settle()
		w.wantSound()
	})
}
