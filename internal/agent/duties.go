package agent

import (
	"errors"
	"io/fs"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/agentv1/agentv1connect"
)

// maxLogText is the most that the cluster takes in answer to a LogRequest.
const maxLogText = 1 << 20

// watchDuties follows the cluster's list of this host's instances and log requests.
func (a *Agent) watchDuties() {
	requests := make(chan []*agentv1.LogRequest, 1)
	a.services.Go(func() { a.answerLogRequests(requests) })
	watch(a.ctx, a.uplink, agentv1connect.AgentServiceClient.WatchHost, &agentv1.WatchHostRequest{},
		func(duties *agentv1.WatchHostResponse) {
			a.list(duties.InstanceIds)
			offerLatest(requests, duties.LogRequests)
		})
}

func (a *Agent) list(ids []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	listed := make(map[string]bool, len(ids))
	for _, id := range ids {
		wanted, known := a.listed[id]
		listed[id] = wanted || !known
	}
	a.listed = listed
	for id, i := range a.instances {
		if _, ok := listed[id]; !ok {
			i.unlist()
		}
	}
	for _, id := range ids {
		a.ensure(id)
	}
}

// ensure starts an instance's goroutine if it needs one. The caller holds a.mu.
func (a *Agent) ensure(id string) {
	if a.listed[id] && a.instances[id] == nil && !a.closing {
		a.instances[id] = newInstance(a, id)
		a.run(a.instances[id])
	}
}

func (a *Agent) run(i *instance) {
	a.running.Go(func() {
		i.run()
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.instances, i.id)
		// The list lags behind the last report, and must not start the game again.
		if a.listed[i.id] && i.rec != nil {
			a.listed[i.id] = false
		}
		a.ensure(i.id)
	})
}

func (a *Agent) answerLogRequests(requests <-chan []*agentv1.LogRequest) {
	var answered map[uint64]bool
	for {
		select {
		case <-a.ctx.Done():
			return
		case open := <-requests:
			now := make(map[uint64]bool, len(open))
			for _, r := range open {
				now[r.Id] = answered[r.Id] || a.sendLog(r)
			}
			answered = now
		}
	}
}

// sendLog tries only briefly, as someone is waiting and can ask again.
func (a *Agent) sendLog(r *agentv1.LogRequest) bool {
	limit := int(r.MaxBytes)
	if limit <= 0 || limit > maxLogText {
		limit = maxLogText
	}
	text, err := a.logs.Tail(r.InstanceId, limit)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.log.Warn("cannot read a game's log", "event", "log_read_failed", "instance", r.InstanceId, "error", err)
	}
	answer := &agentv1.SendLogsRequest{Id: r.Id, Text: text, Missing: err != nil}
	for failures := range 3 {
		_, err := call(a.ctx, a.uplink.pick(failures), callTimeout, agentv1connect.AgentServiceClient.SendLogs, answer)
		if err == nil || !pause(a.ctx, backoff(failures)) {
			return true
		}
	}
	return false
}
