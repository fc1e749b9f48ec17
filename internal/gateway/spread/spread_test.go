package spread

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

// A cluster is nodes behind a balancer that picks one at random, on a simulated clock.
type cluster struct {
	spreaders []*Spreader
	tasks     sync.WaitGroup

	mu     sync.Mutex
	random *rand.Rand
	counts []int
	// reachable is how many of the nodes, from the first, the balancer knows.
	reachable            int
	busy                 bool
	asks, moves, counted int
}

// simulate gives each node its sockets, of which one in every so many is movable.
func simulate(t *testing.T, counts []int, every int, story func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{random: rand.New(rand.NewPCG(1, 2)), counts: slices.Clone(counts), reachable: len(counts)}
		ctx, stop := context.WithCancel(t.Context())
		defer c.tasks.Wait()
		defer stop()
		for node, count := range counts {
			s := New(func() int { return c.now()[node] }, func(context.Context) []int {
				c.with(func() { c.counted++ })
				return slices.Delete(c.now(), node, node+1)
			}, prometheus.NewRegistry())
			c.spreaders = append(c.spreaders, s)
			for range count / every {
				c.add(node)
			}
			c.tasks.Go(func() {
				time.Sleep(time.Duration(1+node) * time.Millisecond)
				s.Run(ctx)
			})
		}
		story(t, c)
	})
}

func (c *cluster) with(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *cluster) now() (counts []int) {
	c.with(func() { counts = slices.Clone(c.counts) })
	return counts
}

func (c *cluster) add(node int) {
	added := make(chan *Client, 1)
	added <- c.spreaders[node].Add(func(m *lobbyv1.Move) (asked bool) {
		c.with(func() { asked = !c.busy })
		if asked {
			c.tasks.Go(func() { c.move(added, node, m) })
		}
		return asked
	})
}

func (c *cluster) move(client chan *Client, from int, m *lobbyv1.Move) {
	c.with(func() { c.asks++ })
	for range m.Tries {
		time.Sleep(150 * time.Millisecond)
		var to int
		var taken bool
		c.with(func() {
			to = c.random.IntN(c.reachable)
			if taken = c.counts[to] < int(m.Below); taken {
				c.counts[to]++
				c.counts[from]--
				c.moves++
			}
		})
		if taken {
			(<-client).Remove(true)
			c.add(to)
			return
		}
	}
}

func TestSocketsEvenOutSlowlyAndThenStay(t *testing.T) {
	for name, tc := range map[string]struct {
		counts []int
		every  int
	}{
		"two nodes were restarted":     {[]int{947, 1, 9055}, 1},
		"five nodes were added to one": {[]int{10_000, 0, 0, 0, 0, 0}, 1},
		"half the clients cannot move": {[]int{5000, 5000, 0}, 2},
		"a small cluster":              {[]int{120, 0, 0}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, tc.counts, tc.every, func(t *testing.T, c *cluster) {
				total := 0
				for _, n := range tc.counts {
					total += n
				}
				share, began := total/len(tc.counts), time.Now()
				for before := c.now(); slices.Max(before)*5 > share*6; before = c.now() {
					time.Sleep(5 * time.Second)
					for node, now := range c.now() {
						if gone := before[node] - now; gone > max(before[node]/10, 60) {
							t.Fatalf("node %d shed %d of %d in 5 s", node, gone, before[node])
						}
					}
					if time.Since(began) > 5*time.Minute {
						t.Fatalf("the nodes still have %v", c.now())
					}
				}
				t.Logf("%v became %v in %v", tc.counts, c.now(), time.Since(began))

				time.Sleep(2 * time.Minute)
				var asks, needed int
				for _, n := range tc.counts {
					needed += max(0, n-share)
				}
				c.with(func() { asks = c.asks })
				time.Sleep(time.Minute)
				c.with(func() {
					if c.asks != asks || c.moves > needed {
						t.Errorf("with %v, %d more were asked, and %d have moved where %d would do", c.counts, c.asks-asks, c.moves, needed)
					}
				})
			})
		})
	}
}

func TestNodesThatAreNearlyEvenAskNobody(t *testing.T) {
	for _, counts := range [][]int{{1090, 1000, 910}, {12, 0, 0}, {5000}} {
		simulate(t, counts, 1, func(t *testing.T, c *cluster) {
			time.Sleep(time.Minute)
			c.with(func() {
				if c.asks > 0 {
					t.Errorf("with %v, %d were asked", counts, c.asks)
				}
			})
		})
	}
}

func TestANodeWithNobodyToAskCountsNothing(t *testing.T) {
	simulate(t, []int{100, 0}, 1000, func(t *testing.T, c *cluster) {
		time.Sleep(time.Minute)
		c.with(func() {
			if c.counted > 0 {
				t.Errorf("it counted the others' sockets %d times", c.counted)
			}
		})
	})
}

func TestClientsThatReachNoOtherNodeAreSeldomAskedUntilTheyCan(t *testing.T) {
	simulate(t, []int{3000, 0, 0}, 1, func(t *testing.T, c *cluster) {
		c.with(func() { c.reachable = 1 })
		time.Sleep(5 * time.Minute)
		c.with(func() {
			if c.reachable = 3; c.asks == 0 || c.asks > 100 {
				t.Errorf("%d were asked in five minutes", c.asks)
			}
		})
		if time.Sleep(5 * time.Minute); c.now()[0] > 1200 {
			t.Errorf("the nodes have %v", c.now())
		}
	})
}

func TestABusyClientIsAskedLater(t *testing.T) {
	simulate(t, []int{40, 0}, 1, func(t *testing.T, c *cluster) {
		c.with(func() { c.busy = true })
		time.Sleep(time.Minute)
		c.with(func() { c.busy = false })
		if time.Sleep(time.Minute); c.now()[0] != 20 {
			t.Errorf("the nodes have %v", c.now())
		}
	})
}
