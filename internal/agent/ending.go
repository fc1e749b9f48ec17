package agent

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/lobbynode/lobbynode/api/control"
	"github.com/lobbynode/lobbynode/internal/agent/process"
)

// Why an instance ends without an order.
const (
	reasonSpawnFailed    = "spawn_failed"
	reasonExited         = "exited"
	reasonStartupTimeout = "startup_timeout"
	reasonUnresponsive   = "unresponsive"
	reasonSetMatchFailed = "set_match_failed"
	reasonLobbyLost      = "lobby_lost"
	reasonHostLost       = "host_lost"
	reasonStopped        = "stopped"
)

const (
	// hurriedGrace replaces a longer stop_grace when the games end with the agent.
	hurriedGrace = time.Second
	// drainLimit is how long a dead server's links may stay open. They close at
	// once unless a process that left the group has inherited one.
	drainLimit = 5 * time.Second

	// With an exit status, these keep a detail within the cluster's 4,096 bytes.
	maxCause, maxQuote = 1024, 2900
	quotedLines        = 20
)

// The steps of stopping a process.
const (
	untouched = iota
	asked
	terminated
	killed
)

// ending is the progress of an instance towards being gone.
type ending struct {
	step       int
	steppedAt  time.Time
	hurried    bool
	emptySince time.Time
	exit       *process.Exit // set once the main process has ended
	drainBy    time.Time     // set once the whole group has
}

func (i *instance) alive() bool { return i.group != nil && i.exit == nil }

// supervise starts the helpers that watch the process.
func (i *instance) supervise() {
	probing, stopProbing := context.WithCancel(i.ctx)
	port, interval, started := i.rec.HealthPort, time.Duration(i.rec.Launch.ProbeInterval), i.rec.Started
	i.helpers.Go(func() { i.keepProbing(probing, port, interval, started) })
	i.helpers.Go(func() {
		exit, err := i.group.Wait(i.ctx)
		stopProbing()
		if err == nil && i.post(func() { i.exit = &exit }) && i.group.Clear(i.ctx) == nil {
			i.post(i.cleared)
		}
	})
}

// cleared begins reading whatever the server wrote before it died, for a result
// may be on a link that has not even been accepted yet.
func (i *instance) cleared() {
	i.budget.SetLimit(rate.Inf)
	drain := func() { i.drainBy = time.Now().Add(drainLimit) }
	if m := i.rec.Match; m == nil || m.ResultSum != nil {
		drain()
		return
	}
	i.helpers.Go(func() {
		i.agent.control.catchUp(i.ctx)
		i.post(drain)
	})
}

func (i *instance) checkDrained(now time.Time) {
	if i.rec.Gone || i.drainBy.IsZero() || (len(i.links) > 0 && !i.due(now, i.drainBy)) {
		return
	}
	if i.rec.Stopping == "" {
		i.rec.Fault = reasonExited
	}
	i.rec.CleanExit = i.exit.Clean()
	i.finish(i.exit.String())
}

// vanished ends a stored instance of which no process is left.
func (i *instance) vanished() {
	if i.rec.Process.PID == 0 {
		i.fail(reasonSpawnFailed, "the agent stopped while it was starting the process")
	} else {
		i.fail(reasonExited, "the process ended while the agent was down")
	}
	i.finish("exit status unknown")
}

// finish frees what the instance held. No process of it may be left.
func (i *instance) finish(status string) {
	i.agent.control.forget(i.id)
	i.agent.ports.release(i.id)
	i.rec.Gone, i.rec.Detail = true, i.describe(status)
	i.revise()
	if err := i.agent.logs.Finish(i.id); err != nil {
		i.log.Warn("cannot trim the game's log", "event", "log_trim_failed", "error", err)
	}
	if status != "" {
		i.log.Info("the game server is gone", "event", "process_gone", "status", status)
	}
}

// stop begins ending the process. The first reason stands.
func (i *instance) stop(reason string) {
	if i.rec.Stopping == "" {
		i.rec.Stopping, i.unsaved = reason, true
	}
}

// fail stops the process for a reason that the cluster does not know yet.
func (i *instance) fail(reason, cause string) {
	if i.rec.Stopping != "" {
		return
	}
	i.stop(reason)
	i.rec.Fault, i.rec.Cause = reason, clip(cause, maxCause)
	i.rec.Detail = i.describe("")
	i.revise()
	i.log.Warn("giving up on a game server", "event", "instance_failed", "reason", reason, "cause", i.rec.Cause)
}

// hurry stops the process because the agent is leaving.
func (i *instance) hurry() {
	i.hurried = true
	if i.rec.Stopping == "" && i.alive() {
		i.stop(reasonStopped)
		i.rec.Fault, i.rec.Cause = reasonStopped, "the agent was shut down"
		i.revise()
	}
}

// describe returns the cause, the exit status and, after a fault, the last output.
func (i *instance) describe(status string) string {
	detail := i.rec.Cause
	if detail != "" && status != "" {
		detail += "; "
	}
	detail += status
	output, _ := i.agent.logs.Tail(i.id, maxQuote) // there is none if the spawn failed
	if output = strings.TrimSpace(output); output == "" || i.rec.Fault == "" {
		return detail
	}
	lines := strings.Split(output, "\n")
	return detail + "\n" + strings.Join(lines[max(0, len(lines)-quotedLines):], "\n")
}

// clip returns at most n bytes of s, as valid UTF-8.
func clip(s string, n int) string { return strings.ToValidUTF8(s[:min(len(s), n)], "") }

// escalate asks, then terminates, then kills, a grace period apart.
func (i *instance) escalate(now time.Time) {
	grace := time.Duration(i.rec.Launch.StopGrace)
	if i.hurried {
		grace = min(grace, hurriedGrace)
	}
	for i.rec.Stopping != "" && i.step < killed && i.due(now, i.steppedAt.Add(grace)) {
		if i.step == untouched && i.mayRedial(now) {
			return
		}
		i.step, i.steppedAt = i.step+1, now
		if i.step == asked && len(i.links) == 0 {
			i.step = terminated
		}
		switch i.step {
		case asked:
			i.command(now, "STOP", control.Stop{Reason: i.rec.Stopping})
		case terminated:
			i.group.Signal(syscall.SIGTERM)
		case killed:
			i.group.Signal(syscall.SIGKILL)
		}
	}
}

// mayRedial reports whether a server that was just adopted deserves a moment to
// link again, so that a restart of the agent does not cost it its STOP.
func (i *instance) mayRedial(now time.Time) bool {
	wait := min(time.Duration(i.rec.Launch.StopGrace), 2*time.Second)
	return i.adopted && i.rec.Started && !i.hurried && len(i.links) == 0 && !i.due(now, i.since.Add(wait))
}

// checkAbandoned stops a server that nobody needs and the cluster cannot reap.
func (i *instance) checkAbandoned(now time.Time) {
	switch {
	case i.rec.Stopping != "":
	case i.orphaned:
		if i.occupied() {
			i.emptySince = time.Time{}
		} else if i.emptySince.IsZero() {
			i.emptySince = now
		}
		if !i.rec.Match.playing() || (!i.occupied() && i.due(now, i.emptySince.Add(time.Duration(i.rec.Launch.EmptyGrace)))) {
			i.stop(reasonHostLost)
		}
	case i.rec.Launch.LobbyLostTimeout > 0:
		// Probes give a turn often enough to notice that the cluster has gone.
		timeout, lost := time.Duration(i.rec.Launch.LobbyLostTimeout), i.agent.lostSince()
		if !lost.IsZero() && i.due(now, lost.Add(timeout)) && !i.occupied() && !i.seated() {
			i.fail(reasonLobbyLost, fmt.Sprintf("no seats, no players, and no cluster for %v", timeout))
		}
	}
}

func (i *instance) occupied() bool {
	return i.rec.Players > 0 || (i.rec.Match.playing() && i.seats.present > 0)
}

func (i *instance) seated() bool {
	return i.rec.Reserved || (i.rec.Match.playing() && i.seats.anyLive())
}
