// Package instance takes each game server from its order to its last report.
//
// An instance is a loop over a record. In each turn it takes in its new orders,
// lets its protocol, its health monitor and its process's life do what is due, writes
// the record to the table, and only then answers the game and reports to the cluster.
package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/internal/agent/health"
	"github.com/lobbynode/lobbynode/internal/agent/loop"
	"github.com/lobbynode/lobbynode/internal/agent/protocol"
	"github.com/lobbynode/lobbynode/internal/agent/record"
	"github.com/lobbynode/lobbynode/internal/agent/uplink"
)

type instance struct {
	id       string
	rec      *record.Record
	loop     *loop.Loop
	table    Table
	troubles *slog.Logger

	protocol protocol.Protocol
	health   *health.Monitor
	life     *life
	reaper   reaper
	reporter reporter
	files    files
	roster   rosterPace
	gatherer gatherer
	unfit    error // why this agent cannot run the launch

	// These two are set from outside the loop, and followed by a nudge.
	backlog  backlog
	quitting atomic.Bool
}

// newInstance starts nothing.
func newInstance(ctx context.Context, h Host, id string, rec *record.Record) (*instance, error) {
	log := h.Log.With("instance", id)
	if rec.Bind == "" { // It is new, or from a release that did not note this.
		rec.Bind = h.Bind
	}
	troubles := slog.New(sparing{log.Handler(), &rate.Sometimes{First: 10, Interval: 10 * time.Second}})
	i := &instance{id: id, rec: rec, loop: loop.New(ctx), table: h.Table, troubles: troubles, protocol: protocol.Silent{}}
	i.life = &life{id: id, rec: rec, loop: i.loop, runner: h.Runner, meter: h.Meter, metrics: h.Metrics, log: log}
	i.health = health.NewMonitor(health.Config{
		InstanceID: id, Bind: rec.Bind, Record: rec, Loop: i.loop, Life: i.life, Counter: h.Metrics, Log: log, Troubles: troubles,
	})
	var err error
	speak := h.Protocols[rec.Launch.GetProtocol()]
	if speak != nil {
		i.protocol, err = speak(protocol.Game{ID: id, Record: rec, Loop: i.loop, Life: i.life, Health: i.health, Relay: i.life, Log: log, Troubles: troubles})
	}
	i.life.protocol, i.unfit = i.protocol, checkLaunch(rec.Launch, speak != nil)
	i.reaper = reaper{rec: rec, loop: i.loop, life: i.life, protocol: i.protocol, host: h}
	i.roster = rosterPace{rec: rec, loop: i.loop}
	i.files = files{id: id, rec: rec, loop: i.loop, collector: h.Collector}
	i.gatherer = gatherer{rec: rec, loop: i.loop}
	i.reporter = reporter{
		id: id, rec: rec, loop: i.loop, gatherer: &i.gatherer, protocol: i.protocol, cluster: h.Cluster, table: h.Table,
		retries: &h.Metrics.SettlementRetries, log: log, troubles: troubles,
	}
	return i, err
}

func checkLaunch(l *agentv1.Launch, knownProtocol bool) error {
	switch {
	case !knownProtocol || !health.Knows(l.Health):
		return fmt.Errorf("this agent cannot run protocol %q with health %q; upgrade it", l.GetProtocol(), l.GetHealth())
	case l.ProbeInterval <= 0 || l.FailureThreshold <= 0 || l.StartupTimeout <= 0 || l.SetMatchTimeout <= 0:
		return errors.New("probe_interval, failure_threshold, startup_timeout and set_match_timeout must be above zero")
	}
	return nil
}

// begin acts on a new instance's first order.
func (i *instance) begin(first uplink.Order) {
	i.obey(first, time.Now())
	switch {
	case first.Order.Reported:
		i.rec.Revision = math.MaxInt64 - math.MaxInt32 // beyond whatever was reported
		i.life.Fail(reasons.Exited, "the agent has no record of the process")
	case first.Order.StopReason != "":
	case i.unfit != nil:
		i.life.Fail(reasons.SpawnFailed, i.unfit.Error())
	default:
		err := i.life.spawn(func() error {
			i.files.starting()
			return i.table.Save(i.id, i.rec)
		})
		if err == nil {
			return
		}
		i.life.Fail(reasons.SpawnFailed, err.Error())
	}
	i.life.finish("")
}

// run returns when the instance has nothing more to say, or the agent leaves.
func (i *instance) run() {
	defer i.loop.Close()
	defer i.protocol.Release()
	i.health.Begin(time.Now())
	i.life.supervise()
	i.loop.Run(i.turn)
}

// turn does what is due, stores it, and tells those who wait. It reports whether
// the instance needs another turn.
func (i *instance) turn(now time.Time) bool {
	for _, o := range i.backlog.take() {
		i.obey(o, now)
	}
	hurried := i.quitting.Load()
	if i.life.Alive() {
		if hurried {
			i.rec.End(reasons.Stopped, "the agent was shut down")
		}
		i.health.CheckStartup(now)
		i.reaper.check(now)
		if i.roster.due(now) {
			i.protocol.Reseated()
		}
		i.protocol.Converse(now)
		i.life.escalate(now, hurried)
	}
	i.life.checkDrained(now)
	i.rec.NoteEnd(now, i.life.Alive())
	i.files.check()
	if i.gatherer.waits(now) {
		return true
	}
	if err := i.loop.Save(i.save); err != nil {
		i.troubles.Warn("cannot write to the data directory; trying again", "event", "disk_failed", "error", err)
		i.loop.Due(now, now.Add(time.Second))
	}
	switch {
	case i.files.busy():
	case i.rec.Gone && i.rec.Reported == i.rec.Revision:
		i.forget()
		return false
	case i.rec.Gone && hurried && i.reporter.givenUp(now):
		return false // The record stays for the next start.
	}
	i.reporter.report(now)
	return true
}

func (i *instance) obey(o uplink.Order, now time.Time) {
	if o.Order != nil && !i.rec.Gone {
		i.rec.TakeKeys(o.JoinKeys, o.JoinKeysVersion)
	}
	i.rec.Obey(o.Order, now)
	i.roster.stale = true
}

func (i *instance) save() error {
	if !i.rec.Unsaved() {
		return nil
	}
	return i.table.Save(i.id, i.rec)
}

func (i *instance) forget() {
	i.files.forget()
	if err := i.life.runner.RemoveDir(i.id); err != nil {
		i.troubles.Warn("cannot delete a finished instance's files", "event", "disk_failed", "error", err)
	}
	if err := i.table.Remove(i.id); err != nil {
		i.troubles.Warn("cannot delete a finished instance; the next start will", "event", "disk_failed", "error", err)
	}
}

// sparing is a log handler that lets only some records through.
type sparing struct {
	slog.Handler
	limit *rate.Sometimes
}

func (s sparing) Handle(ctx context.Context, r slog.Record) (err error) {
	s.limit.Do(func() { err = s.Handler.Handle(ctx, r) })
	return err
}
