package pools

const (
	// coldShare is what "auto" aims at in a whole fleet. It is under one in a hundred, as no rate
	// is known exactly.
	coldShare = 0.0085
	// worstColdShare is the most that one region's players bear, so that a busier one's need not.
	worstColdShare = 0.02
	// surgeColdShare is what it aims at in a surge, whose rate is known least well of all.
	surgeColdShare = 0.001
)

// A forecast is how a pool of some size does, when `load` matches come, at random, in the time
// that a server takes to start: `cold` of them find nothing idle.
//
// A claim is replaced at once, and a match that finds nothing idle starts a server of its own. So
// each place in the pool is a line of a telephone exchange, engaged for one start-up by every
// call that gets it, and the share of calls that are lost is Erlang's B formula.
type forecast struct {
	size       int32
	load, cold float64
}

// grown returns the forecast for one more server.
func (f forecast) grown() forecast {
	return forecast{f.size + 1, f.load, f.load * f.cold / (float64(f.size+1) + f.cold)}
}

// smallest returns the smallest pool that leaves at most some share of matches cold.
func smallest(load, share float64) forecast {
	f := forecast{0, load, load}.grown()
	for f.cold > share*load {
		f = f.grown()
	}
	return f
}

// sizesFor returns the pools that leave at most coldShare of all their matches cold. Each server
// goes where it saves the most matches, so a cold one has the same price everywhere, and the
// fleet needs fewer servers than if each region had the same chance.
func sizesFor(loads []float64) []int32 {
	pools, excess := make([]forecast, len(loads)), 0.0
	for i, load := range loads {
		pools[i] = smallest(load, worstColdShare)
		excess += pools[i].cold - coldShare*load
	}
	for excess > 0 {
		best, saved := 0, 0.0
		for i, p := range pools {
			if saves := p.cold - p.grown().cold; saves > saved {
				best, saved = i, saves
			}
		}
		pools[best], excess = pools[best].grown(), excess-saved
	}
	sizes := make([]int32, len(pools))
	for i, p := range pools {
		sizes[i] = p.size
	}
	return sizes
}
