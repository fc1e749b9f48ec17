package shard

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/early"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
)

const (
	// tickInterval is the most log time that a failover can lose, and the longest
	// that an acknowledgement or a renewal waits for a data shard's entry to ride on.
	tickInterval = 250 * time.Millisecond
	// While the next deadline is distant, such as the end of a match's retention, entries come
	// only as often as the clock needs: it counts at most fsm.MaxElapsed between two.
	distantDeadline  = time.Minute
	slowTickInterval = fsm.MaxElapsed * 3 / 4
	// minTickInterval lets deadlines that are close together share an entry.
	minTickInterval = 10 * time.Millisecond
)

// A term is one spell of leadership under one layout, and everything that ends with it.
// A split ends it as an election would, and the next begins at once, with the same number.
type term struct {
	r       *Replica
	number  uint64
	layout  fsm.Layout
	ctx     context.Context
	queue   *queue
	watches *watches
	leases  *delegated
	early   *early.Answers
	// heldReads wait for calls that may have been answered early.
	heldReads []*request
	// These wake the sender for each shard, which is to send at once, before long, or at leisure.
	sendNow, sendSoon, sendLater []signal
	// committed wakes the goroutine that measures.
	committed signal
	// proposed is when the last entry was, and zero before the first.
	proposed time.Time
	// gathering is the least time from the last entry's result to the next entry.
	gathering time.Duration
	gatherer  *gatherer
	// raising is set once every node is known to support this build's format.
	raising atomic.Bool
}

// lead serves each term that the replica wins.
func (r *Replica) lead(ctx context.Context) {
	for ctx.Err() == nil && r.state.err() == nil {
		var retry <-chan time.Time
		if number := r.raft.CurrentTerm(); r.leads(number) {
			if errors.Is(r.serve(ctx, number), errLayoutChanged) {
				continue
			}
			retry = time.After(tickInterval) // The term may have failed with no change of role.
		}
		select {
		case <-r.roleChanged:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (r *Replica) leads(term uint64) bool {
	return r.raft.State() == raft.Leader && r.raft.CurrentTerm() == term
}

// serve returns why the term ended, or never began.
func (r *Replica) serve(ctx context.Context, number uint64) error {
	ctx, cancel := context.WithCancel(ctx)
	layout := fsm.Layout{Shards: int(r.shards.Load())}
	t := &term{
		r: r, number: number, layout: layout, ctx: ctx, committed: newSignal(),
		gatherer: newGatherer(layout.Shards, runtime.GOMAXPROCS(0), r.replicasOnNode),
		queue:    newQueue(r.cfg.Limits, layout), watches: newWatches(r.cfg.Rules), leases: newDelegated(),
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	for range layout.All() {
		t.sendNow, t.sendSoon, t.sendLater = append(t.sendNow, newSignal()), append(t.sendSoon, newSignal()), append(t.sendLater, newSignal())
	}

	// The first entry is the barrier: once it applies, so has every earlier one. If the
	// cluster has split, it is also the fork.
	if err := t.commit(); err != nil {
		return err
	}
	t.measureOutboxes(layout.All())
	t.takeOverLeases()
	r.term.Store(t)
	defer r.term.Store(nil)
	r.metrics.leader.Set(1)
	defer r.metrics.leftOffice()
	if r.won != number {
		r.won = number
		r.metrics.elections.Inc()
		r.log.Info("leading", "event", "leader_elected", "term", number)
	}

	for _, to := range layout.All() {
		if to != r.cfg.Shard {
			workers.Go(func() { t.send(to) })
		}
	}
	workers.Go(t.measure)
	workers.Go(func() { t.sweepLeases(ctx) })
	if r.cfg.Lead != nil {
		workers.Go(func() { r.cfg.Lead(ctx, r.cfg.Shard) })
	}
	err := t.run()
	if ctx.Err() == nil && !errors.Is(err, errLayoutChanged) {
		r.log.Info("no longer leading", "event", "leader_lost", "term", number, "reason", err)
	}
	return err
}

// run proposes entries until the term ends, and returns why it did.
func (t *term) run() error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for t.ctx.Err() == nil && t.r.leads(t.number) {
		if int(t.r.shards.Load()) != t.layout.Shards {
			return errLayoutChanged
		}
		wait, needed := t.nextEntry()
		if needed && wait <= 0 {
			if err := t.commit(); err != nil {
				return err
			}
			time.Sleep(t.gathering)
			continue
		}
		if reads := t.queue.takeReads(); len(reads) > 0 {
			if err := t.read(reads); err != nil {
				return err
			}
			continue
		}
		if timer.Stop(); needed {
			timer.Reset(wait)
		}
		select {
		case <-t.queue.added:
		case <-timer.C:
		case <-t.r.roleChanged:
		case <-t.ctx.Done():
		}
	}
	return raft.ErrLeadershipLost
}

// nextEntry returns how soon an entry is needed. A shard with no requests,
// deadlines or acknowledgements writes nothing.
func (t *term) nextEntry() (wait time.Duration, needed bool) {
	requests, riders := t.queue.waiting()
	if requests {
		return 0, true
	}
	if wait, waiting := t.queue.deliveriesDue(); waiting {
		return wait, true
	}
	var deadline, now fsm.Time
	t.r.state.read(func(m *fsm.Machine) { deadline, now = m.NextDeadline(), m.Now() })
	switch {
	case deadline == 0:
		return t.ridersWait() - time.Since(t.proposed), riders
	case deadline <= now: // More were due than one entry fires.
		return 0, true
	case time.Duration(deadline-now) > distantDeadline && (!riders || t.ridersWait() == slowTickInterval):
		return slowTickInterval - time.Since(t.proposed), true
	}
	return min(max(time.Duration(deadline-now), minTickInterval), tickInterval) - time.Since(t.proposed), true
}

// ridersWait is longer in the control shard, whose riders are only acknowledgements. They would
// otherwise cost it one more entry for each match in a quiet game.
func (t *term) ridersWait() time.Duration {
	if t.r.cfg.Shard == fsm.Control {
		return slowTickInterval
	}
	return tickInterval
}

// commit proposes everything that is waiting, and hands out the results.
func (t *term) commit() error {
	if t.r.state.dispute.open() {
		return errDisputed
	}
	b := t.queue.take()
	b.entry.Silences = t.leases.takeSilences()
	t.stamp(b.entry)
	// Raft answers the future when the entry applies or the leader is deposed.
	future := t.r.raft.Apply(encodeEntry(b.entry), 0)
	if err := t.r.network.spares.await(future.Error); err != nil {
		return err
	}
	result, ok := future.Response().(*applied)
	if !ok {
		return errors.New("the replica has stopped applying entries")
	}
	if result.term != t.number {
		return raft.ErrLeadershipLost // And regained, with entries between that this term never saw.
	}
	if err := t.r.CheckLayout(t.layout.Shards); err != nil {
		return err // An earlier leader knew of a split that this node has yet to hear of.
	}
	if len(result.Answers) > 0 {
		faultpoint.Crash(faultpoint.AfterCommit)
	}
	if onApplied := t.r.cfg.OnApplied; onApplied != nil {
		onApplied(t.r.cfg.Shard, result.took)
	}
	t.committed.raise()
	took := time.Since(t.proposed)
	t.r.metrics.commits.Observe(took.Seconds())
	t.gathering = t.gatherer.pause(b, t.proposed, took, t.queue.callWaits())
	t.publish(b, result.Effects)
	t.watches.notify(entryChanges{result.entries, result.Changed})
	return nil
}

// stamp adds the clock's step, the format, any new layout and the hash check.
func (t *term) stamp(e *pb.Entry) {
	now := time.Now()
	e.Term, e.Wall = t.number, now.UnixNano()+faultpoint.Value[int64](faultpoint.WallSkew, 0)
	if !t.proposed.IsZero() && !faultpoint.Holds(faultpoint.ClockStopped) {
		e.Elapsed = int64(min(now.Sub(t.proposed), fsm.MaxElapsed))
	}
	t.proposed = now
	if e.Format = t.r.cfg.Format; t.raising.Load() {
		e.Format = fsm.Format
	}
	e.Shards = uint32(t.layout.Shards)
	if t.r.state.read(func(m *fsm.Machine) { m.Stamp(e) }); e.Shards != 0 {
		faultpoint.Crash(faultpoint.BeforeFork)
	}
}

// RaiseFormat makes this build's format the shard's active one. It cannot be
// undone, and stops every replica whose build is older.
func (r *Replica) RaiseFormat(ctx context.Context) error {
	t := r.term.Load()
	if t == nil {
		return ErrNotLeader
	}
	t.raising.Store(true)
	return r.write(ctx)
}

func (t *term) publish(b batch, effects fsm.Effects) {
	outboxes := effects.Outboxes
	for _, to := range effects.Outboxes {
		switch {
		case slices.Contains(effects.Leisurely, to):
			t.sendLater[to].raise()
		case slices.Contains(effects.Unhurried, to):
			t.sendSoon[to].raise()
		default:
			t.sendNow[to].raise()
		}
	}
	for _, ack := range b.entry.Acks {
		outboxes = append(outboxes, fsm.Shard(ack.To))
	}
	t.measureOutboxes(outboxes)
	// Events go first, so that a caller finds its own call counted.
	if onEvent := t.r.cfg.OnEvent; onEvent != nil {
		for _, e := range effects.Events {
			onEvent(e)
		}
	}
	t.r.metrics.overBudget.Add(float64(effects.OverBudget))
	t.r.state.read(func(m *fsm.Machine) {
		if t.early == nil { // This entry is the barrier.
			t.early = early.Inherit(m)
		}
		t.r.metrics.answerBytes.Set(float64(m.AnswerBytes()))
		t.leases.adopt(m, b.entry.Renewals, effects.Renewed)
		t.finish(b, m, effects.Renewed)
	})
	t.r.metrics.pending.Set(float64(t.queue.answer(effects.Answers)))
}

func (t *term) measureOutboxes(shards []fsm.Shard) {
	t.r.state.read(func(m *fsm.Machine) {
		for _, to := range shards {
			t.r.metrics.outbox.Set(float64(t.queue.setBacklog(to, m.Backlog(to))))
		}
	})
}
