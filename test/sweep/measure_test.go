package sweep

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lobbynode/lobbynode/test/populate"
	"github.com/lobbynode/lobbynode/test/rig"
)

// A cost is one call's.
type cost [4]float64

const (
	cpu       = iota // in microseconds
	written          // by the node, to its disk and its connections
	allocated        // by the node
	answered         // the bytes that the caller got, pushes included
)

const (
	// An entry that is slow to call or to prepare stops after so long, once it has had so many calls.
	longEnough, fewestCalls = 500 * time.Millisecond, 3
	// One that seems to outgrow its answer is given so many times as many, in case that was chance.
	chances = 4
	// The node has finished with a call once it is found asleep so many times in a row.
	looks, lookEvery = 3, 500 * time.Microsecond
)

// A figure is a cost, and how much the node's idle work varied while it was measured.
type figure struct{ cost, noise cost }

// samples are the costs of calls, and of a pause as long after each.
type samples struct{ calls, pauses []cost }

// figure takes lower quartiles, as whatever disturbs a sample only adds to it: a garbage
// collection, a snapshot, an entry that keeps a shard's clock.
func (s samples) figure() figure {
	idle := quartile(s.pauses, 1)
	return figure{quartile(s.calls, 1).less(idle), quartile(s.pauses, 3).less(idle)}
}

// compare calls the two clusters by turns, so that whatever else the machine does falls on both.
func compare(usual, large *wire, e entry, through iface, calls int) *result {
	var ofUsual, ofLarge samples
	r := &result{entry: e.name, through: through.name}
	for range chances {
		for began, n := time.Now(), 0; n < calls && (n < fewestCalls || time.Since(began) < longEnough); n++ {
			usual.sample(e, through, &ofUsual)
			large.sample(e, through, &ofLarge)
		}
		r.usual, r.large = ofUsual.figure(), ofLarge.figure()
		// Allocation hardly varies, so where it has plainly grown, more calls would tell nothing new.
		if r.excess() <= tolerance || r.growth(allocated) > 2*tolerance {
			break
		}
	}
	return r
}

func (w *wire) sample(e entry, through iface, into *samples) {
	ctx, hangUp := context.WithTimeout(w.ctx, rig.Patience)
	defer w.tidy()
	defer w.readers.Wait()
	defer hangUp()
	c := w.ready(e)
	send := through.open(w, ctx, c)
	w.awaitSleep(looks)

	var took time.Duration
	used := w.meter(func() {
		began := time.Now()
		switch err := send(); {
		case c.refusal == "":
			w.check(err)
		case !errors.Is(err, c.refusal):
			w.t.Fatalf("got %v, and not the refusal %s", err, c.refusal)
		}
		w.awaitSleep(looks)
		took = time.Since(began)
	})
	into.calls, into.pauses = append(into.calls, used), append(into.pauses, w.meter(func() { time.Sleep(took) }))
}

// idle returns what the node uses in a second with no call, which the calls' figures leave out.
func (w *wire) idle() cost { return w.meter(func() { time.Sleep(time.Second) }) }

// ready prepares an entry's call, and completes it.
func (w *wire) ready(e entry) call {
	c := e.prepare(w.scene)
	if e.isCommand() {
		c.args = append(strings.Fields(e.subject())[1:], c.args...)
		return c
	}
	if name := string(c.method().Name()); name != e.subject() {
		w.t.Fatalf("the entry calls %s", name)
	}
	if id := requestID(c.method().Input()); id != nil {
		// What follows the @ chooses the shard of a backend's answer, which is so never left to chance.
		c.request = proto.Clone(c.request)
		c.request.ProtoReflect().Set(id, protoreflect.ValueOfString(rand.Text()+"@sweep"))
	}
	w.answer = c.newResponse()
	return c
}

// meter returns what is used during some work. The node has to be asked what it has
// allocated, so the other readings are taken inside that one.
func (w *wire) meter(work func()) cost {
	node := populate.Meter(w.Nodes)
	read := func(memory uint64) cost {
		used, errCPU := node.CPU()
		bytes, errBytes := node.Written()
		w.check(errors.Join(errCPU, errBytes))
		return cost{cpu: float64((used + w.commandCPU).Microseconds()), written: float64(bytes), allocated: float64(memory), answered: float64(w.received.Load())}
	}
	memory, err := node.Allocated(w.ctx)
	w.check(err)
	w.awaitSleep(1)
	before := read(memory)
	work()
	after := read(0)
	memory, err = node.Allocated(w.ctx)
	w.check(err)
	after[allocated] = float64(memory)
	return after.less(before)
}

// awaitSleep returns once no thread of the node is running or waiting for the disk. Much
// of a call's work can follow its answer: messages to other shards, pushes, the matcher.
func (w *wire) awaitSleep(times int) {
	for began, asleep := time.Now(), 0; ; time.Sleep(lookEvery) {
		threads, err := procfs.AllThreads(w.Nodes[0].PID())
		w.check(err)
		if asleep++; slices.ContainsFunc(threads, awake) {
			asleep = 0
		}
		if asleep == times {
			return
		}
		if time.Since(began) > rig.Patience {
			w.t.Fatal("the node is never idle")
		}
	}
}

func awake(thread procfs.Proc) bool {
	stat, err := thread.Stat()
	return err == nil && stat.State != "S" // Otherwise it has just ended.
}

func (c cost) less(other cost) cost {
	for i := range c {
		c[i] -= other[i]
	}
	return c
}

func quartile(samples []cost, which int) (c cost) {
	for i := range c {
		values := make([]float64, len(samples))
		for j, sample := range samples {
			values[j] = sample[i]
		}
		slices.Sort(values)
		c[i] = values[len(values)*which/4]
	}
	return c
}
