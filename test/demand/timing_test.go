package demand

import (
	"math"
	"testing"
)

// The bound is for pools that have a size. A rule could also look at which servers are starting,
// and put off a start or stop a server. This finds the best of all such rules, at the loads of the
// days on which the bound is over a half, and at the prices that leave about 1% cold.
func TestTimingEachStartGainsLittleOnTheBound(t *testing.T) {
	if !*judge {
		t.Skip("needs -judge")
	}
	for _, d := range []decisions{
		{load: 0.25, price: 350, steps: 8, mostStarts: 2, mostIdle: 5},
		{load: 1, price: 70, steps: 8, mostStarts: 2, mostIdle: 7},
		{load: 3, price: 70, steps: 7, mostStarts: 4, mostIdle: 12},
		{load: 7, price: 22, steps: 6, mostStarts: 6, mostIdle: 18},
		{load: 15, price: 22, steps: 5, mostStarts: 10, mostIdle: 30},
	} {
		size, idle, _ := cheapest(d.load, d.price)
		sized := d.cost(int(size))
		for larger := int(size) + 1; ; larger++ { // Steps delay a start, so the best size is no smaller.
			cost := d.cost(larger)
			if cost >= sized {
				break
			}
			sized = cost
		}
		saved := (sized - d.cost(anyRule)) / idle
		t.Logf("with %v matches in a start-up time, it saves %.1f%% of idle time", d.load, 100*saved)
		if saved < -0.002 || saved > 0.05 {
			t.Fail()
		}
	}
}

// decisions is one pool under steady demand, with a start-up time cut into steps. Its state is how
// many servers are idle, and how many began to start in each of the last steps.
type decisions struct {
	load, price                 float64
	steps, mostStarts, mostIdle int
}

const anyRule = -1

// cost returns the mean of idle servers + price × cold matches in a start-up time, for a pool of
// some size or for the best rule, by value iteration.
//
// A server that is stopped unused costs its start-up time. If that were free, the best rule would
// start servers without end and stop all but the newest, which is no saving to any host.
func (d decisions) cost(size int) float64 {
	// The state's starts are the digits of a number, with the oldest lowest.
	base, width, steps := d.mostStarts+1, d.mostIdle+1, float64(d.steps)
	histories := int(math.Pow(float64(base), steps-1))
	left, stepCost := d.step()
	value, next := make([]float64, histories*width), make([]float64, histories*width)
	for {
		low, high := math.Inf(1), math.Inf(-1)
		for history := range histories {
			ready, starting := history%base, 0
			for h := history; h > 0; h /= base {
				starting += h % base
			}
			for idle := range width {
				fewest, most := 0, d.mostStarts
				if size != anyRule {
					fewest = min(max(size-idle-starting, 0), most)
					most = fewest
				}
				state, best := history*width+idle, math.Inf(1)
				for starts := fewest; starts <= most; starts++ {
					then, cost := value[(history+starts*histories)/base*width:], stepCost[idle]
					for n, chance := range left[idle] {
						kept := min(n+ready, d.mostIdle)
						cost += chance * (then[kept] + steps*float64(n+ready-kept))
					}
					best = min(best, cost)
				}
				if size == anyRule && idle > 0 {
					best = min(best, next[state-1]+steps)
				}
				next[state], low, high = best, min(low, best-value[state]), max(high, best-value[state])
			}
		}
		if high-low < 0.001*low { // The true mean is between them.
			return (low + high) / 2
		}
		for i := range value {
			value[i] += 0.8 * (next[i] - value[i]) // A whole move can cycle.
		}
	}
}

// step returns, for each number of idle servers, the chance of each number that a step's matches
// leave, and what the step costs.
func (d decisions) step() (left [][]float64, cost []float64) {
	mean := d.load / float64(d.steps)
	for idle := range d.mostIdle + 1 {
		chances, chance, kept := make([]float64, idle+1), math.Exp(-mean), 0.0
		chances[0] = 1
		for matches := range idle {
			chances[idle-matches], chances[0] = chance, chances[0]-chance
			kept += chance * float64(idle-matches)
			chance *= mean / float64(matches+1)
		}
		cold := mean - (float64(idle) - kept)
		left, cost = append(left, chances), append(cost, (float64(idle)+kept)/2+d.price*float64(d.steps)*cold)
	}
	return left, cost
}
