package sweep

import (
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/matchfiles"
	"github.com/lobbynode/lobbynode/test/populate"
)

// Each host has matches, so hosts stands for instances too.
var instanceEntries = []entry{
	{"GetInstance", seats | hosts | history, func(s *scene) call { return byAdmin(&lobbyv1.GetInstanceRequest{InstanceId: s.world.InstanceID}) }},
	{"GetInstanceLogs", seats | hosts, func(s *scene) call { return byAdmin(&lobbyv1.GetInstanceLogsRequest{InstanceId: s.world.InstanceID}) }},
	{"FollowInstanceLogs", seats | hosts, func(s *scene) call {
		return byAdmin(&lobbyv1.FollowInstanceLogsRequest{InstanceId: s.world.InstanceID})
	}},
	{"SetNewcomers", seats | history, func(s *scene) call {
		return byAdmin(&lobbyv1.SetNewcomersRequest{InstanceId: s.world.InstanceID})
	}},
	{"SendInstanceInput", seats | hosts, func(s *scene) call {
		return byAdmin(&lobbyv1.SendInstanceInputRequest{InstanceId: s.world.InstanceID, Text: "status"})
	}},
	{"ListInstances", seats | hosts | history | shards, always(byAdmin(&lobbyv1.ListInstancesRequest{}))},
	{"ListInstances, by mode", hosts | history, always(byAdmin(&lobbyv1.ListInstancesRequest{Mode: populate.Open}))},
	{"ListInstances, by state", hosts, always(byAdmin(&lobbyv1.ListInstancesRequest{State: lobbyv1.InstanceState_INSTANCE_STATE_READY}))},
	{"ListInstances, by region", hosts, always(byAdmin(&lobbyv1.ListInstancesRequest{Region: "nowhere"}))},
	{"ListInstances, by host", hosts, func(s *scene) call { return byAdmin(&lobbyv1.ListInstancesRequest{HostId: s.hostID}) }},
	{"ListInstances, by match", hosts | shards, func(s *scene) call { return byAdmin(&lobbyv1.ListInstancesRequest{MatchId: s.world.MatchID}) }},

	{"SpawnInstance", hosts, func(s *scene) call {
		s.later(s.stopAnswered)
		return byAdmin(&lobbyv1.SpawnInstanceRequest{Mode: populate.Party})
	}},
	{"AssignMatch", hosts, func(s *scene) call {
		spawned := s.do(byAdmin(&lobbyv1.SpawnInstanceRequest{Mode: populate.Party})).(*lobbyv1.SpawnInstanceResponse).Instance
		s.later(s.stopAnswered)
		return byAdmin(&lobbyv1.AssignMatchRequest{InstanceId: spawned.Id, MatchId: s.newMatchID(), Players: s.entrants(4)})
	}},
	{"AllocateInstance", hosts | history | regions | titles | shards, func(s *scene) call {
		s.later(s.stopAnswered)
		return byAdmin(&lobbyv1.AllocateInstanceRequest{Mode: populate.Party, MatchId: s.newMatchID(), Players: s.entrants(4)})
	}},
	{"AllocateInstance, from a warm pool", hosts | regions | titles, func(s *scene) call {
		s.awaitPools(1)
		s.later(s.stopAnswered)
		return byAdmin(&lobbyv1.AllocateInstanceRequest{Mode: pooled, Region: home, MatchId: s.newMatchID(), Players: s.entrants(1)})
	}},
	{"AllocateInstance, with a whole roster", seats, func(s *scene) call {
		s.later(s.stopAnswered)
		return byAdmin(&lobbyv1.AllocateInstanceRequest{Mode: populate.Open, MatchId: s.newMatchID(), Players: s.entrants(len(s.world.Residents))})
	}},
	{"StopInstance", seats | hosts | history, func(s *scene) call {
		return byAdmin(&lobbyv1.StopInstanceRequest{InstanceId: s.newWorld(len(s.world.Residents)).InstanceID})
	}},

	{"GetMatch", seats | history, func(s *scene) call { return byAdmin(&lobbyv1.GetMatchRequest{MatchId: s.world.MatchID}) }},
	{"GetMatch, finished", history, func(s *scene) call { return byAdmin(&lobbyv1.GetMatchRequest{MatchId: s.finished.MatchId}) }},
	{"GetMatch, with files", catalog, func(s *scene) call { return byAdmin(&lobbyv1.GetMatchRequest{MatchId: s.filed.MatchId}) }},
	{"ListMatches", history | hosts | shards, always(byAdmin(&lobbyv1.ListMatchesRequest{}))},
	{"ListMatches, with nothing new", history | shards, func(s *scene) call {
		for cursor := ""; ; {
			page := s.do(byAdmin(&lobbyv1.ListMatchesRequest{Cursor: cursor, PageSize: 1000})).(*lobbyv1.ListMatchesResponse)
			if cursor = page.Cursor; !page.More {
				return byAdmin(&lobbyv1.ListMatchesRequest{Cursor: cursor})
			}
		}
	}},
	{"ListEvents", history | shards, always(byAdmin(&lobbyv1.ListEventsRequest{}))},
	{"ReadMatchFile", history | catalog, func(s *scene) call {
		return byAdmin(&lobbyv1.ReadMatchFileRequest{MatchId: s.filed.MatchId, Name: matchfiles.Log})
	}},

	{"ListFleets", hosts | history | regions | titles, always(byAdmin(&lobbyv1.ListFleetsRequest{}))},
	{"ListFleets, with a line", hosts | waits, func(s *scene) call {
		s.inLine()
		return byAdmin(&lobbyv1.ListFleetsRequest{})
	}},
	{"ListRegions", hosts | regions, always(byAdmin(&lobbyv1.ListRegionsRequest{}))},
	{"ListHosts", hosts, always(byAdmin(&lobbyv1.ListHostsRequest{}))},
	{"ListHosts, by region", hosts | regions, always(byAdmin(&lobbyv1.ListHostsRequest{Region: "nowhere"}))},
	{"GetHostDemand", hosts | waits | regions | titles, always(byAdmin(&lobbyv1.GetHostDemandRequest{}))},
	{"DrainHost", hosts | regions | titles, func(s *scene) call {
		s.undo(byAdmin(&lobbyv1.DrainHostRequest{HostId: s.hostID, Undo: true}))
		return byAdmin(&lobbyv1.DrainHostRequest{HostId: s.hostID})
	}},
}

func (s *scene) entrants(n int) (all []*lobbyv1.Entrant) {
	for range n {
		all = append(all, &lobbyv1.Entrant{PlayerId: s.newPlayerID()})
	}
	return all
}

// stopAnswered stops the instance that the measured call returned.
func (s *scene) stopAnswered() {
	instance := s.answer.(interface{ GetInstance() *lobbyv1.Instance }).GetInstance()
	s.do(byAdmin(&lobbyv1.StopInstanceRequest{InstanceId: instance.GetId()}))
}
