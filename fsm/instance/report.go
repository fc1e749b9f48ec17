package instance

import (
	"cmp"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

// report catches up with the agent, in the order that things happen to a process.
func (i *instance) report(m *agentv1.ReportRequest) error {
	switch host, _ := i.tx.Caller(); {
	case i.Id != "" && host != i.HostId:
		return refuse.WrongRole.Because("instance_on_other_host", i.Id)
	case i.Id == "" || i.State == closed:
		i.forwardLateResult(m.Match)
		return nil
	case m.Revision <= i.Revision:
		return nil
	}
	since := i.Revision
	i.Revision, i.Players, i.HealthFailures = m.Revision, m.Players, m.HealthFailures
	i.JoinKeyIds = m.JoinKeyIds
	if m.Traits != nil {
		i.Traits, i.newTraits = m.Traits, true
	}
	i.trackPlayers(m.TracksPlayers)
	i.Port, i.HealthPort = cmp.Or(m.Port, i.Port), cmp.Or(m.HealthPort, i.HealthPort)
	if len(m.NamedPorts) == len(i.fleet().Ports) {
		i.NamedPorts = m.NamedPorts
	}
	if i.SpawnCall != nil && i.Port != 0 && m.StopReason != reasons.SpawnFailed {
		i.tx.Resume(i.SpawnCall).Reply(i.summary())
		i.SpawnCall, i.SpawnRequest = nil, nil
	}
	if m.Started && i.State == spawning {
		i.news.Launched, i.news.StartupTime = true, i.startupTime()
		i.becomeReady()
	}
	if i.Allocation != nil && i.Allocation.MatchId == m.Match.GetMatchId() {
		i.progress(m.Match, since, i.endedCleanly(m))
	} else {
		i.forwardLateResult(m.Match)
	}
	i.takeReservation(m.Hold)
	if m.StopReason != "" || m.Gone {
		i.ClosedDetail = cmp.Or(m.Detail, i.ClosedDetail)
		i.stop(i.exitReason(m))
	}
	if m.Gone {
		i.close()
	}
	return nil
}

func (i *instance) progress(m *agentv1.MatchProgress, since uint64, clean bool) {
	if i.State == assigning {
		i.acknowledged(m.Collects)
	}
	if clean && i.playing() {
		i.Play.ResultOptional = true
	}
	if m.EndAge > 0 && i.playing() {
		i.endPlay(m.EndAge)
	}
	if m.ClosedRevision > since && i.playing() {
		i.Play.Closed = m.Closed
	}
	for _, c := range m.Connections {
		if c.Revision > since && i.playing() {
			i.seats.Connection(c)
		}
	}
	if !i.playing() {
		i.forwardLateResult(m)
	} else if len(m.Result) > 0 || m.Aborted || m.Ready {
		i.finish(m.Result, i.causeOf(m), abortDetail(m))
		i.afterMatch()
	}
	if m.Ready && i.State == allocated {
		i.readyAgain()
	}
}

func (i *instance) causeOf(m *agentv1.MatchProgress) string {
	switch {
	case len(m.Result) > 0:
		return ""
	case i.ClosedReason == reasons.Preempted: // It gave up only because it was told to stop.
		return reasons.Preempted
	case m.Aborted:
		return reasons.Aborted
	}
	return reasons.Finished
}

func abortDetail(m *agentv1.MatchProgress) string {
	if len(m.Result) > 0 {
		return ""
	}
	return m.AbortReason
}

// forwardLateResult leaves it to the match, which outlives this record, to check
// that the result is from its own host and instance.
func (i *instance) forwardLateResult(m *agentv1.MatchProgress) {
	if host, _ := i.tx.Caller(); len(m.GetResult()) > 0 {
		i.tx.Send(key.Match(m.MatchId), &pb.LateResult{InstanceId: i.tx.Key().ID(), HostId: host, Result: m.Result})
	}
}

// exitReason tells a server that exits because it is done from one that crashes.
func (i *instance) exitReason(m *agentv1.ReportRequest) string {
	reason := cmp.Or(m.StopReason, reasons.Exited)
	if reason == reasons.Exited && (i.Play.GetFinished() || i.Play.GetResultOptional() && m.CleanExit) {
		return reasons.Finished
	}
	return reason
}
