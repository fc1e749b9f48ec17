package sim

import (
	"container/heap"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/rules"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/internal/pools"
)

const ms = time.Millisecond

// A world is one run: a cluster, everything that talks to it, and what the
// checkers remember. Nothing that makes a choice may range over a map, or a seed
// would not replay.
type world struct {
	rng    *rand.Rand
	now    time.Duration
	agenda agenda
	serial int
	mix    mix
	// calm is set once faults and clients have stopped.
	calm bool

	rules *fsm.Rules
	// layout is the latest that has been decided, which shards take one by one.
	layout fsm.Layout
	// shards are in the order of their birth, the control shard first.
	shards []*shard
	byID   map[fsm.Shard]*shard
	calls  map[string]*call // by fsm.CallID
	// unanswered counts the calls whose callers still wait.
	unanswered int

	admin   admin
	backend backend
	players []*player
	agents  []*agent
	// matchmakers are by mode.
	matchmakers map[fsm.Key]*matchmaker
	// policies size pools, by fleet.
	policies map[string]*pools.Policy
	// processes has every game server that was ever started, by instance.
	processes map[string]*process

	state   state
	history history
	notes   []note
	reached Coverage
}

// A Result is what became of one seed.
type Result struct {
	// Violation is nil if every check passed.
	Violation *Violation
	Reached   Coverage
	// Entries is the number committed, and Hash covers every shard's last state.
	Entries int
	Hash    uint64
	notes   []note
}

// Run simulates one seed: a spell of work and faults, and then the drain.
func Run(seed uint64) (result Result) {
	w := newWorld(seed)
	defer func() {
		if p := recover(); p != nil {
			result.Violation = w.violationOf(p)
		}
		result.Reached, result.notes = w.reached, w.notes
		for _, g := range w.shards {
			result.Entries += len(g.log)
			result.Hash += g.machine().Position().Hash
		}
	}()
	w.populate()
	w.runUntil(w.mix.busyFor)
	w.drain()
	return result
}

func newWorld(seed uint64) *world {
	w := &world{
		rng: rand.New(rand.NewPCG(seed, 0)), rules: rules.New(), state: newState(), history: newHistory(),
		byID: map[fsm.Shard]*shard{}, calls: map[string]*call{}, processes: map[string]*process{}, reached: Coverage{},
	}
	w.mix = withSplits(w.withCrowd(withTheme(w.drawMix(), seed)), seed)
	defaults := settings.NewDefaults()
	defaults.ShortList = w.mix.shortList
	if w.mix.tightBudgets {
		defaults.Budgets = &pb.Budgets{Shard: pick[int64](w, 4000, 4000, 1e6), Key: 2000, Origin: tightOrigin, PastEpochs: tightPastEpochs}
	}
	w.rules.Defaults = fsm.Encode(defaults)
	w.layout = fsm.Layout{Shards: w.mix.shards}
	for _, id := range w.layout.All() {
		w.addShard(id, w.layout)
	}
	w.note("%+v", w.mix)
	return w
}

// populate applies a game file, and then lets everyone in.
func (w *world) populate() {
	w.admin.world, w.backend.world = w, w
	w.admin.apply(w.drawSettings())
	for w.admin.inForce == nil {
		w.runUntil(w.now + 50*ms)
		w.require(w.now < drainLimit, checkAnswered, "the first game file was never applied")
	}
	w.mix.busyFor += w.now
	for range w.mix.hosts {
		w.startAgent()
	}
	for range w.mix.players {
		w.startPlayer()
	}
	w.whileBusy(w.mix.backendEvery, w.backend.act)
	w.whileBusy(w.mix.adminEvery, w.admin.act)
	w.whileBusy(w.mix.faultEvery, func() { pick(w, w.shards...).suffer() })
	w.planSplits()
	w.startWebhookSender()
	w.whileBusy(150*ms, w.matchmake)
	w.whileBusy(pools.Interval, w.advisePools)
}

type event struct {
	at     time.Duration
	serial int
	run    func()
}

// An agenda is a heap of events, the earliest first.
type agenda []*event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(*event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].serial < a[j].serial
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (w *world) after(d time.Duration, run func()) {
	w.serial++
	heap.Push(&w.agenda, &event{w.now + d, w.serial, run})
}

func (w *world) runUntil(end time.Duration) {
	for len(w.agenda) > 0 && w.agenda[0].at <= end {
		e := heap.Pop(&w.agenda).(*event)
		w.now = e.at
		e.run()
	}
	w.now = end
}

// repeat runs act at uneven intervals around mean, for as long as it returns true.
func (w *world) repeat(mean time.Duration, act func() bool) {
	var again func()
	again = func() {
		if act() {
			w.after(w.between(mean/4, 7*mean/4), again)
		}
	}
	w.after(w.between(0, mean), again)
}

func (w *world) whileBusy(mean time.Duration, act func()) {
	w.repeat(mean, func() bool {
		if !w.calm {
			act()
		}
		return !w.calm
	})
}

// transmit sends something over the network, which may lose, delay or repeat it.
func (w *world) transmit(arrive func()) {
	if w.fault(w.mix.loss) {
		return
	}
	delay := w.between(0, w.mix.latency)
	if w.fault(w.mix.delay) {
		delay = w.between(0, 2*time.Second)
	}
	w.after(delay, arrive)
	if w.fault(w.mix.repeats) {
		w.after(w.between(0, 4*time.Second), arrive)
	}
}

func (w *world) chance(p float64) bool { return w.rng.Float64() < p }

// fault is chance for things that stop happening in the drain.
func (w *world) fault(p float64) bool { return !w.calm && w.chance(p) }

func (w *world) between(lo, hi time.Duration) time.Duration {
	return lo + time.Duration(w.rng.Int64N(int64(hi-lo)+1))
}

func (w *world) newID(prefix string) string {
	w.history.ids++
	return prefix + strconv.Itoa(w.history.ids)
}

// pick returns one of the choices, or the zero value if there are none.
func pick[T any](w *world, choices ...T) (choice T) {
	if len(choices) > 0 {
		choice = choices[w.rng.IntN(len(choices))]
	}
	return choice
}

// recent picks among the last few, which are the likeliest to be alive.
func recent[T any](w *world, all []T) T { return pick(w, all[max(0, len(all)-4):]...) }
