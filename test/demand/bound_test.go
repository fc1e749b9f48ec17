package demand

import (
	"math"
	"testing"
	"time"
)

// bound returns the least idle time that can be expected of pools that leave so many matches cold,
// if they are told the true rate and can have any size at any moment, even none. It holds where
// the rate changes little in one start-up time, so for a day and not for a surge.
//
// Put any price on a cold match. No sizes cost less, in idle time and cold matches together, than
// those that are cheapest at each moment in each region. So their cost, less the price of the
// cold matches allowed, is a bound, and the search is for the price that makes it highest.
func (t *trial) bound(cold int) (idle time.Duration, price float64) {
	for low, high := 1e-3, 1e9; high > 1.001*low; {
		price = math.Sqrt(low * high)
		hasIdle, hasCold := t.expectedAt(price)
		idle = max(idle, seconds(hasIdle+price*t.startup.Seconds()*(hasCold-float64(cold))))
		if hasCold > float64(cold) {
			low = price
		} else {
			high = price
		}
	}
	return idle, price
}

// expectedAt returns the idle seconds and the cold matches of the pools that are cheapest at a price.
func (t *trial) expectedAt(price float64) (idle, cold float64) {
	for r := range t.regions {
		for now := leadIn; now < t.length; now += time.Minute {
			_, i, c := cheapest(t.load(r, now), price)
			idle, cold = idle+i*60, cold+c*60/t.startup.Seconds()
		}
	}
	return idle, cold
}

// load returns a region's matches in one start-up time, in the minute that begins now.
func (t *trial) load(region int, now time.Duration) float64 {
	return t.rate(region, now+time.Minute/2) * t.startup.Seconds()
}

// cheapest returns the size that costs least when a cold match is worth `price` start-up times of
// idling, with its idle servers and its cold matches in each start-up time. Erlang's B formula
// gives those exactly, however start-up times vary, and is convex, so the first minimum is the least.
func cheapest(load, price float64) (size int32, idle, cold float64) {
	for cold = load; ; size++ {
		next := load * cold / (float64(size+1) + cold)
		if (1+price)*(cold-next) <= 1 {
			return size, float64(size) - (load - cold), cold
		}
		cold = next
	}
}

func TestPoolsThatAreToldTheRateReachTheBound(t *testing.T) {
	for _, startup := range []time.Duration{5 * time.Second, time.Minute} {
		trial := newTrial(days()[1], 3, startup, 101)
		_, price := trial.bound(len(trial.regions[0]) / 100)
		at := func(price float64) (sum score) {
			for r := range trial.regions {
				p := trial.pool(r)
				for now := time.Duration(0); now < trial.length; now += time.Minute {
					size, _, _ := cheapest(trial.load(r, now), price)
					p.advance(now)
					p.resize(now, size)
				}
				sum = sum.plus(p.finish(trial.length))
			}
			return sum
		}
		for _, price := range []float64{price / 3, price, price * 3} {
			played := at(price)
			bound, _ := trial.bound(played.cold)
			if ratio := played.idle.Hours() / bound.Hours(); math.Abs(ratio-1) > 0.03 {
				t.Errorf("with %v to start and %.2f%% warm, idle time is %.3f of the bound", startup, played.warm(), ratio)
			} else {
				t.Logf("with %v to start and %.2f%% warm: %.3f of the bound", startup, played.warm(), ratio)
			}
		}
	}
}
