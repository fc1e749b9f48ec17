package sweep

import (
	"bytes"
	"crypto/rand"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/populate"
)

var inspectEntries = []entry{
	{"GetCaller", hosts | catalog, always(byAdmin(&lobbyv1.GetCallerRequest{}))},
	{"LookUp, a room", members | rooms | shards, func(s *scene) call { return byAdmin(&lobbyv1.LookUpRequest{Id: s.room.ID}) }},
	{"LookUp, an instance", seats | hosts, func(s *scene) call { return byAdmin(&lobbyv1.LookUpRequest{Id: s.world.InstanceID}) }},
	{"LookUp, a match", seats | history, func(s *scene) call { return byAdmin(&lobbyv1.LookUpRequest{Id: s.world.MatchID}) }},
	{"ExplainPlayer, in a room", members | details, func(s *scene) call { return byAdmin(&lobbyv1.ExplainPlayerRequest{PlayerId: s.room.Owner().ID}) }},
	{"ExplainPlayer, in a queue", tickets, func(s *scene) call { return byAdmin(&lobbyv1.ExplainPlayerRequest{PlayerId: s.ticket.Owner().ID}) }},
	{"ExplainPlayer, in a match", seats | history, func(s *scene) call {
		return byAdmin(&lobbyv1.ExplainPlayerRequest{PlayerId: s.world.Residents[0].ID})
	}},
	{"ExplainPlayer, in a fleet's line", hosts | waits, func(s *scene) call { return byAdmin(&lobbyv1.ExplainPlayerRequest{PlayerId: s.inLine().ID}) }},
	{"SearchRooms", members | rooms, always(byAdmin(&lobbyv1.SearchRoomsRequest{}))},
	{"SearchRooms, by mode", rooms, always(byAdmin(&lobbyv1.SearchRoomsRequest{Mode: populate.Duel}))},
	{"SearchRooms, by state", rooms, always(byAdmin(&lobbyv1.SearchRoomsRequest{State: lobbyv1.RoomState_ROOM_STATE_MATCHING}))},
	{"SearchRooms, by free text", rooms, always(byAdmin(&lobbyv1.SearchRoomsRequest{Query: roomName}))},
	{"SearchInstances", seats | hosts, always(byAdmin(&lobbyv1.SearchInstancesRequest{}))},
	{"SearchInstances, by state", hosts, always(byAdmin(&lobbyv1.SearchInstancesRequest{State: lobbyv1.InstanceState_INSTANCE_STATE_READY}))},
	{"SearchInstances, by free text", hosts, always(byAdmin(&lobbyv1.SearchInstancesRequest{Query: populate.Open}))},
	{"SearchMatches", seats | history, always(byAdmin(&lobbyv1.SearchMatchesRequest{}))},
	{"SearchMatches, by state", history, always(byAdmin(&lobbyv1.SearchMatchesRequest{State: "ended"}))},
	{"SearchMatches, by player", history | hosts | shards, func(s *scene) call {
		return byAdmin(&lobbyv1.SearchMatchesRequest{PlayerId: s.finished.Seats[0].PlayerId})
	}},
	{"SearchMatches, by free text", history, func(s *scene) call { return byAdmin(&lobbyv1.SearchMatchesRequest{Query: s.finished.Id}) }},
	{"ListRecentMatches", history | shards, always(byAdmin(&lobbyv1.ListRecentMatchesRequest{}))},
}

// Every host follows the keys, so those entries are in hosts.
var clusterEntries = []entry{
	{"GetStatus", everything, always(byAdmin(&lobbyv1.GetStatusRequest{}))},
	{"GetSummary", rooms | hosts | regions | titles | shards, always(byAdmin(&lobbyv1.GetSummaryRequest{}))},
	{"ApplyGame", rooms | hosts | tickets | history | regions | titles | catalog | shards, func(s *scene) call {
		s.undo(byAdmin(&lobbyv1.ApplyGameRequest{File: s.game}))
		return byAdmin(s.withMode(1))
	}},
	{"GetGame", hosts | titles, always(byAdmin(&lobbyv1.GetGameRequest{}))},
	{"ListGameVersions", hosts | titles, always(byAdmin(&lobbyv1.ListGameVersionsRequest{}))},
	{"RollBackGame", rooms | hosts | titles, func(s *scene) call {
		s.do(byAdmin(s.withMode(1)))
		return byAdmin(&lobbyv1.RollBackGameRequest{})
	}},
	{"RollBackFleet, refused", hosts | titles, always(byAdmin(&lobbyv1.RollBackFleetRequest{Name: "stand-in"}).refusedWith(client.ErrWrongState))},

	{"AddBuild", hosts | catalog, func(s *scene) call {
		add := s.pushed(rand.Text())
		s.undo(byAdmin(&lobbyv1.RemoveBuildRequest{Name: add.Name}))
		return byAdmin(add)
	}},
	{"ListBuilds", hosts | titles | catalog, always(byAdmin(&lobbyv1.ListBuildsRequest{}))},
	{"RemoveBuild", hosts | titles | catalog, func(s *scene) call {
		add := s.pushed(rand.Text())
		s.do(byAdmin(add))
		return byAdmin(&lobbyv1.RemoveBuildRequest{Name: add.Name})
	}},

	{"ListKeys", hosts | catalog, always(byAdmin(&lobbyv1.ListKeysRequest{}))},
	{"CreateKey", hosts | catalog, func(s *scene) call {
		s.later(func() { s.do(revoke(s.answer.(*lobbyv1.CreateKeyResponse))) })
		return createKey()
	}},
	{"RevokeKey", hosts | catalog, func(s *scene) call { return revoke(s.do(createKey()).(*lobbyv1.CreateKeyResponse)) }},
	{"ListSigningKeys", hosts | catalog, always(byAdmin(&lobbyv1.ListSigningKeysRequest{}))},
	// The new key never signs, so none is old, and retiring voids none of the scene's sessions.
	{"RotateSigningKeys", hosts | catalog, always(byAdmin(&lobbyv1.RotateSigningKeysRequest{Delay: durationpb.New(time.Hour)}))},
	{"RetireSigningKeys", hosts, always(byAdmin(&lobbyv1.RetireSigningKeysRequest{}))},

	{"SetElectionTimeout", rooms, always(byAdmin(&lobbyv1.SetElectionTimeoutRequest{Timeout: durationpb.New(500 * time.Millisecond)}))},
	{"SetVoters", rooms, always(byAdmin(&lobbyv1.SetVotersRequest{Voters: 3}))},
	{"SplitShards, repeated", rooms | shards, func(s *scene) call { return byAdmin(&lobbyv1.SplitShardsRequest{Shards: int32(s.shards)}) }},
	{"DrainNode, undone", rooms, func(s *scene) call { return byAdmin(&lobbyv1.DrainNodeRequest{NodeId: s.Nodes[0].ID(), Undo: true}) }},
	{"RemoveNode, refused", rooms, func(s *scene) call {
		return byAdmin(&lobbyv1.RemoveNodeRequest{NodeId: s.Nodes[0].ID()}).refusedWith("would_lose_quorum")
	}},

	{"SaveBackup", history | rooms | titles | catalog | shards, always(byAdmin(&lobbyv1.SaveBackupRequest{}))},
	{"BeginRestore, resumed", history, always(byAdmin(beginRestore()))},
	{"RestoreMatches", history, func(s *scene) call {
		// The record is opaque, but an ID as long as its own makes it another match.
		id := s.finished.MatchId
		record := bytes.ReplaceAll(s.backup.Matches[0], []byte(id), []byte((rand.Text() + id)[:len(id)]))
		restored := s.do(byAdmin(beginRestore())).(*lobbyv1.BeginRestoreResponse).Restored
		return byAdmin(&lobbyv1.RestoreMatchesRequest{BackupId: backupID, Offset: restored, Matches: [][]byte{record}})
	}},
	{"FinishRestore, refused", history, func(s *scene) call {
		return byAdmin(&lobbyv1.FinishRestoreRequest{BackupId: backupID, Keys: s.backup.Keys}).refusedWith(client.ErrWrongState)
	}},
}

func createKey() call { return byAdmin(&lobbyv1.CreateKeyRequest{Name: "sweep", Role: "viewer"}) }

func revoke(created *lobbyv1.CreateKeyResponse) call {
	return byAdmin(&lobbyv1.RevokeKeyRequest{KeyId: created.Key.GetId()})
}

// A command's call has only the arguments that follow its name.
var commandEntries = []entry{
	{"lobbynode status", rooms | hosts | titles | shards, always(with())},
	{"lobbynode nodes", rooms, always(with())},
	{"lobbynode nodes list", rooms, always(with())},
	{"lobbynode shards", rooms | shards, always(with())},
	{"lobbynode shards list", rooms, always(with())},
	{"lobbynode keys", hosts | catalog, always(with())},
	{"lobbynode keys list", hosts, always(with())},
	{"lobbynode keys signing", hosts, always(with())},
	{"lobbynode keys signing list", hosts, always(with())},
	{"lobbynode rooms", members | rooms, always(with())},
	{"lobbynode rooms, by mode", rooms, always(with("--mode", populate.Duel))},
	{"lobbynode players, in a room", members, func(s *scene) call { return with(s.room.Owner().ID) }},
	{"lobbynode players, in a match", seats, func(s *scene) call { return with(s.world.Residents[0].ID) }},
	{"lobbynode regions", hosts | regions, always(with())},
	{"lobbynode queues", tickets | waits | titles, always(with())},
	{"lobbynode queues explain", tickets, func(s *scene) call { return with(s.ticket.ID) }},
	{"lobbynode instances", seats | hosts, always(with())},
	{"lobbynode instances, by match", hosts, func(s *scene) call { return with("--match", s.world.MatchID) }},
	{"lobbynode instances logs", hosts, func(s *scene) call { return with(s.world.InstanceID) }},
	{"lobbynode hosts", hosts | regions, always(with())},
	{"lobbynode builds", hosts | catalog, always(with())},
	{"lobbynode fleets", hosts | regions | titles, always(with())},
	{"lobbynode game show", hosts, always(with())},
	{"lobbynode game history", hosts | titles, always(with())},
	{"lobbynode events", history, always(with())},
	{"lobbynode matches", history, always(with())},
	{"lobbynode matches, one", seats | history, func(s *scene) call { return with(s.world.MatchID) }},
	{"lobbynode matches files", history | catalog, func(s *scene) call { return with(s.filed.MatchId) }},
	{"lobbynode backup save", history, func(s *scene) call {
		file := filepath.Join(s.Dir, "backup")
		return call{args: []string{file}, file: file}
	}},
}

func with(args ...string) call { return call{args: args} }
