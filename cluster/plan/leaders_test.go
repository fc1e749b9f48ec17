package plan

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// threeNodes returns a cluster whose shards have these loads, and are led in turn.
func threeNodes(t *testing.T, loads ...float64) *world {
	w := &world{T: t, Cluster: Cluster{Voters: 3}}
	w.add("", "", "")
	for i, load := range loads {
		w.Shards = append(w.Shards, Shard{Voters: []string{"n0", "n1", "n2"}, Leader: w.Nodes[i%3].ID, Load: load})
	}
	return w
}

func (w *world) loads() (loads []int) {
	for _, n := range w.Nodes {
		loads = append(loads, newDraft(w.Cluster).led[n.ID])
	}
	slices.Sort(loads)
	return loads
}

func TestLeadersAreSpreadByLoad(t *testing.T) {
	for name, c := range map[string]struct {
		loads []float64
		want  []int
	}{
		"a busy shard has a node to itself":    {[]float64{0.1, 0.8, 0.1, 0.1, 0.1, 0.1}, []int{200, 300, 800}},
		"a heavy shard is traded for a light":  {[]float64{0.5, 0.3, 0.4, 0.5, 0.3, 0.4}, []int{800, 800, 800}},
		"a small gain moves nothing":           {[]float64{0.42, 0.38, 0.4, 0.42, 0.38, 0.4}, []int{760, 800, 840}},
		"quiet shards count as equal":          {[]float64{0.009, 0, 0, 0.009, 0, 0}, []int{20, 20, 20}},
		"quiet shards make way for a busy one": {[]float64{0, 0.2, 0, 0, 0}, []int{20, 20, 200}},
	} {
		w := threeNodes(t, c.loads...)
		if w.settle(); !slices.Equal(w.loads(), c.want) {
			t.Errorf("%s: the nodes have %v, want %v", name, w.loads(), c.want)
		}
	}
}

func TestANodeThatReturnsGetsItsShareOfManySmallShards(t *testing.T) {
	w := threeNodes(t, slices.Repeat([]float64{0.05}, 129)...)
	w.rng, w.Nodes[0].Health = rand.New(rand.NewPCG(0, 0)), Down
	w.settle()
	w.Nodes[0].Health = Steady
	if w.settle(); w.loads()[0] < w.loads()[2]*85/100 {
		t.Errorf("the nodes have %v", w.loads())
	}
}

func TestLeadersDoNotFollowLoadsThatWander(t *testing.T) {
	forSeeds(t, func(w *world) {
		w.found(w.plain(w.Voters, 9)...)
		means := make([]float64, len(w.Shards))
		for i := range means {
			means[i] = w.rng.ExpFloat64() / 5
			w.Shards[i].Load, w.Shards[i].Matching = means[i], means[i]*math.Pow(w.rng.Float64(), 8)
		}
		before := slices.Max(w.loads())
		if w.settle(); slices.Max(w.loads()) > before+margin(before) {
			w.Errorf("the busiest node had %d, and the nodes now have %v", before, w.loads())
		}
		// What was nearly worth doing may be done, but is never undone.
		visited := map[string]bool{}
		for range 50 {
			var leaders string
			for i, mean := range means {
				w.Shards[i].Load, leaders = mean*(0.98+0.04*w.rng.Float64()), leaders+w.Shards[i].Leader
			}
			if w.step() {
				if visited[leaders] {
					w.Fatalf("the leaders have come back to %s", leaders)
				}
				visited[leaders] = true
			}
		}
	})
}

// The exception is a shard that has more than half by itself.
func TestNoNodeOfThreeMatchesOverHalfOfTwelveQueues(t *testing.T) {
	for _, each := range []struct{ shard, queue float64 }{{0, 0.0001}, {0.02, 0.0002}, {0.3, 0.001}, {0.1, 0.01}, {0.05, 0.05}} {
		for spread := range 13 * 13 * 13 {
			queues := []int{0, spread % 13, spread / 13 % 13, spread / 169, 0}
			if queues[4] = 12 - queues[1] - queues[2] - queues[3]; queues[4] < 0 {
				continue
			}
			w := threeNodes(t, 0, each.shard, each.shard, each.shard, each.shard)
			for i, n := range queues {
				w.Shards[i].Matching = float64(n) * each.queue
				w.Shards[i].Load += w.Shards[i].Matching
			}
			w.settle()
			led := map[string]int{}
			for i, g := range w.Shards {
				led[g.Leader] += queues[i]
			}
			if max(led["n0"], led["n1"], led["n2"]) > max(6, slices.Max(queues)) {
				t.Fatalf("with loads of %+v, shards that have %v queues leave the nodes with %v", each, queues, led)
			}
		}
	}
}

func TestOneQueueMovesNoLeader(t *testing.T) {
	for i := 1; i < 5; i++ {
		w := threeNodes(t, make([]float64, 5)...)
		if w.Shards[i].Load, w.Shards[i].Matching = 0.005, 0.004; len(Handovers(w.Cluster)) > 0 {
			t.Errorf("a queue in shard %d causes %v", i, Handovers(w.Cluster))
		}
	}
}

func TestWhenASplitIsAdvisable(t *testing.T) {
	grown := func(shards int, nodes ...Node) *world {
		w := threeNodes(t, make([]float64, shards+1)...)
		w.Nodes = append(w.Nodes, nodes...)
		return w
	}
	steady := Node{Health: Steady}
	for name, c := range map[string]struct {
		*world
		want string
	}{
		"quiet shards":                  {threeNodes(t, 0, 0.4, 0.4, 0.4, 0.4), ""},
		"one busy shard, and control":   {threeNodes(t, 0.9, 0.9, 0.1, 0.1, 0.1), ""},
		"half of them busy":             {threeNodes(t, 0, 0.5, 0.7, 0.4, 0.4), "2 of the 4 data shards have a load of 50% or more"},
		"too many to double":            {threeNodes(t, slices.Repeat([]float64{1}, 130)...), ""},
		"only the founders":             {grown(1), ""},
		"a shard for each node":         {grown(4, steady), ""},
		"a node with none":              {grown(4, steady, steady), "5 nodes have only 4 data shards to lead"},
		"nodes that can take no work":   {grown(4, steady, Node{Health: Steady, Draining: true}, Node{Health: Unsteady}, Node{}), ""},
		"a cluster that has not formed": {threeNodes(t), ""},
	} {
		if got := SplitAdvice(c.Cluster); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// The worst case is the most shards, and a node that is too busy but cannot be relieved.
func BenchmarkHandovers(b *testing.B) {
	w := threeNodes(nil, append([]float64{5}, make([]float64, 256)...)...)
	w.settle()
	for b.Loop() {
		Handovers(w.Cluster)
	}
}
