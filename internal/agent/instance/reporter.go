package instance

import (
	"errors"
	"log/slog"
	"time"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/internal/agent/loop"
	"github.com/lobbynode/lobbynode/internal/agent/record"
	"github.com/lobbynode/lobbynode/internal/agent/uplink"
)

// lastReportTime is how long a leaving agent waits for the cluster to take a last report.
const lastReportTime = 2 * time.Second

// reporter keeps the cluster up to date with a record. It has one report in flight at most.
type reporter struct {
	id            string
	rec           *record.Record
	loop          *loop.Loop
	gatherer      *gatherer
	protocol      interface{ AddTo(*agentv1.ReportRequest) }
	cluster       Cluster
	table         Table
	retries       interface{ Inc() } // of reports with a result
	log, troubles *slog.Logger

	inFlight bool
	failures int
	retryAt  time.Time
	leaveAt  time.Time
}

// report sends the record if the cluster lacks it.
func (r *reporter) report(now time.Time) {
	rec := r.rec
	// A last report need not wait for a broken disk: no revision can follow it.
	if r.inFlight || rec.Reported == rec.Revision || (rec.Unsaved() && !rec.Gone) || !r.loop.Due(now, r.retryAt) || r.gatherer.reportWaits(now) {
		return
	}
	r.inFlight = true
	report, failures := rec.Report(r.id, time.Now()), r.failures
	r.protocol.AddTo(report)
	r.loop.Go(func() {
		err := r.cluster.Report(r.loop.Context(), report, failures)
		r.loop.Post(func() { r.answered(report, err) })
	})
}

// givenUp reports whether a leaving agent has tried for long enough.
func (r *reporter) givenUp(now time.Time) bool {
	if r.leaveAt.IsZero() {
		r.leaveAt = now.Add(lastReportTime)
	}
	return r.failures >= r.cluster.Nodes() || r.loop.Due(now, r.leaveAt)
}

func (r *reporter) answered(report *agentv1.ReportRequest, err error) {
	r.inFlight = false
	result := report.Match.GetResult()
	if refused, ok := errors.AsType[*uplink.Refusal](err); ok {
		r.log.Error("the cluster refused a report", "event", "report_refused", "error", refused)
		if err = r.setAside(report.Match); err == nil && (result != nil || len(report.Match.GetConnections()) > 0) {
			r.rec.Revise() // the rest may be acceptable without them
		}
	}
	if err == nil {
		r.failures = 0
		r.rec.Delivered(report)
		return
	}
	r.retryAt = time.Now().Add(uplink.Backoff(r.failures))
	if r.failures++; r.failures > r.cluster.Nodes() && r.cluster.LostSince().IsZero() {
		r.troubles.Warn("the cluster is not taking a report; still trying", "event", "report_failed", "error", err)
	}
	if result != nil {
		r.retries.Inc()
	}
}

func (r *reporter) setAside(m *agentv1.MatchProgress) error {
	if m.GetResult() == nil {
		return nil
	}
	file, err := r.table.SetAside(r.id, m.MatchId, m.Result)
	if err == nil {
		r.log.Error("kept a refused result in a file", "event", "result_set_aside", "match", m.MatchId, "file", file)
	}
	return err
}
