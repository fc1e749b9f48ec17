package gateway

import (
	agent "github.com/lobbynode/lobbynode/api/agentv1/agentv1connect"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	lobby "github.com/lobbynode/lobbynode/api/lobbyv1/lobbyv1connect"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/instances"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/rooms"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// routes lists every method, who may call it, its handler, and any traits.
func (h handlers) routes() []*rpc.Route {
	return []*rpc.Route{
		rpc.Unary(lobby.SessionServiceLoginProcedure, rpc.Backends, h.logins.Login, rpc.LogsIn),
		rpc.Unary(lobby.SessionServiceLoginAsGuestProcedure, rpc.Anyone, h.logins.LoginAsGuest, rpc.LogsIn, rpc.MakesGuests),
		rpc.Unary(lobby.SessionServiceLoginWithTokenProcedure, rpc.Anyone, h.logins.LoginWithToken, rpc.LogsIn),
		rpc.Unary(lobby.SessionServiceHeartbeatProcedure, rpc.Players, h.sessions.Heartbeat, rpc.KeepsLease),
		rpc.Unary(lobby.SessionServiceLogoutProcedure, rpc.Players, h.sessions.Logout, rpc.Finishes),
		rpc.Unary(lobby.SessionServiceRevokeSessionProcedure, rpc.Backends, h.sessions.RevokeSession, rpc.Finishes, rpc.Audited),
		rpc.Unary(lobby.SessionServiceGetPlayerProcedure, rpc.Readers, h.players.GetPlayer),
		rpc.Unary(lobby.SessionServiceSetAttributesProcedure, rpc.Backends, h.players.SetAttributes),
		rpc.Unary(lobby.SessionServiceBanPlayerProcedure, rpc.Backends, h.players.BanPlayer, rpc.Finishes, rpc.Audited),
		rpc.Unary(lobby.SessionServicePardonPlayerProcedure, rpc.Backends, h.players.PardonPlayer, rpc.Audited),
		rpc.Unary(lobby.SessionServiceNotifyPlayerProcedure, rpc.Backends, h.players.NotifyPlayer),
		rpc.Unary(lobby.SessionServiceGetSessionProcedure, rpc.Players, h.sessions.GetSession, rpc.Finishes),
		rpc.Stream(lobby.SessionServiceWatchSessionProcedure, rpc.Players, h.watcher.WatchSession, rpc.Finishes),
		rpc.Unary(lobby.SessionServiceBatchHeartbeatProcedure, rpc.Backends, h.sessions.BatchHeartbeat, rpc.KeepsLease),

		rpc.Unary(lobby.RoomServiceCreateRoomProcedure, rpc.Players, h.rooms.CreateRoom),
		rpc.Unary(lobby.RoomServiceJoinRoomProcedure, rpc.Players, h.rooms.JoinRoom, rpc.TakesGuesses),
		rpc.Unary(lobby.RoomServiceJoinOrCreateRoomProcedure, rpc.Players, h.rooms.JoinOrCreateRoom, rpc.TakesGuesses),
		rpc.Unary(lobby.RoomServiceQuickJoinProcedure, rpc.Players, h.rooms.QuickJoin),
		rpc.Unary(lobby.RoomServiceQuickPlayProcedure, rpc.Players, h.rooms.QuickPlay),
		rpc.Unary(lobby.RoomServiceLeaveRoomProcedure, rpc.Players, h.rooms.LeaveRoom, rpc.Finishes),
		rpc.Unary(lobby.RoomServiceStartRoomProcedure, rpc.Players, h.rooms.StartRoom),
		rpc.Unary(lobby.RoomServiceAckStartProcedure, rpc.Players, rooms.Verb[*lobbyv1.AckStartRequest, lobbyv1.AckStartResponse](h.rooms), rpc.Finishes),
		rpc.Unary(lobby.RoomServiceAcceptMatchProcedure, rpc.Players, rooms.Verb[*lobbyv1.AcceptMatchRequest, lobbyv1.AcceptMatchResponse](h.rooms), rpc.Finishes),
		rpc.Unary(lobby.RoomServiceCancelStartProcedure, rpc.Players|rpc.Backends, h.rooms.CancelStart, rpc.Finishes, rpc.Audited),
		rpc.Unary(lobby.RoomServiceTouchRoomProcedure, rpc.Players, rooms.Verb[*lobbyv1.TouchRoomRequest, lobbyv1.TouchRoomResponse](h.rooms), rpc.Finishes),
		rpc.Unary(lobby.RoomServiceSetReadyProcedure, rpc.Players, rooms.Verb[*lobbyv1.SetReadyRequest, lobbyv1.SetReadyResponse](h.rooms)),
		rpc.Unary(lobby.RoomServiceSetTeamProcedure, rpc.Players, h.rooms.SetTeam),
		rpc.Unary(lobby.RoomServiceSwapMembersProcedure, rpc.Players, h.rooms.SwapMembers),
		rpc.Unary(lobby.RoomServiceShuffleTeamsProcedure, rpc.Players, h.rooms.ShuffleTeams),
		rpc.Unary(lobby.RoomServiceBalanceTeamsProcedure, rpc.Players, h.rooms.BalanceTeams),
		rpc.Unary(lobby.RoomServiceInvitePlayerProcedure, rpc.Players, h.rooms.InvitePlayer),
		rpc.Unary(lobby.RoomServiceAcceptInvitationProcedure, rpc.Players, h.rooms.AcceptInvitation),
		rpc.Unary(lobby.RoomServiceDeclineInvitationProcedure, rpc.Players, h.rooms.DeclineInvitation),
		rpc.Unary(lobby.RoomServiceUpdateMemberProcedure, rpc.Players, h.rooms.UpdateMember),
		rpc.Unary(lobby.RoomServiceUpdateRoomProcedure, rpc.Players, h.rooms.UpdateRoom),
		rpc.Unary(lobby.RoomServiceKickMemberProcedure, rpc.Players|rpc.Backends, rooms.Verb[*lobbyv1.KickMemberRequest, lobbyv1.KickMemberResponse](h.rooms), rpc.Finishes, rpc.Audited),
		rpc.Unary(lobby.RoomServiceUnbanPlayerProcedure, rpc.Players|rpc.Backends, rooms.Verb[*lobbyv1.UnbanPlayerRequest, lobbyv1.UnbanPlayerResponse](h.rooms), rpc.Audited),
		rpc.Unary(lobby.RoomServiceLockRoomProcedure, rpc.Players, rooms.Verb[*lobbyv1.LockRoomRequest, lobbyv1.LockRoomResponse](h.rooms)),
		rpc.Unary(lobby.RoomServiceTransferOwnerProcedure, rpc.Players, rooms.Verb[*lobbyv1.TransferOwnerRequest, lobbyv1.TransferOwnerResponse](h.rooms)),
		rpc.Unary(lobby.RoomServiceSendRoomMessageProcedure, rpc.Players, h.rooms.SendRoomMessage),
		rpc.Unary(lobby.RoomServiceCloseRoomProcedure, rpc.Players|rpc.Admins, rooms.Verb[*lobbyv1.CloseRoomRequest, lobbyv1.CloseRoomResponse](h.rooms), rpc.Finishes),
		rpc.Unary(lobby.RoomServiceGetRoomProcedure, rpc.Players|rpc.Readers, h.rooms.GetRoom),
		rpc.Unary(lobby.RoomServiceListRoomsProcedure, rpc.Players|rpc.Readers, h.rooms.ListRooms),

		rpc.Unary(lobby.RegionServiceListRegionsProcedure, rpc.Players|rpc.Readers, h.regions.ListRegions),

		rpc.Unary(lobby.QueueServiceListQueuesProcedure, rpc.Readers, h.queues.ListQueues),
		rpc.Unary(lobby.QueueServiceExplainTicketProcedure, rpc.Readers, h.queues.ExplainTicket, rpc.AsksMatcher),
		rpc.Stream(lobby.QueueServiceWatchQueueProcedure, rpc.Readers, h.queues.WatchQueue, rpc.Finishes),
		rpc.Unary(lobby.QueueServiceProposeMatchesProcedure, rpc.Backends, h.queues.ProposeMatches, rpc.Finishes, rpc.AsksMatcher),

		rpc.Unary(lobby.MatchServiceGetJoinTicketProcedure, rpc.Players, h.seats.GetJoinTicket, rpc.Finishes),
		rpc.Unary(lobby.MatchServicePeekReconnectProcedure, rpc.Players|rpc.Readers, h.seats.PeekReconnect, rpc.Finishes),
		rpc.Unary(lobby.MatchServiceConsumeReconnectProcedure, rpc.Players|rpc.Backends, h.seats.ConsumeReconnect, rpc.Finishes),
		rpc.Unary(lobby.MatchServiceClearReconnectProcedure, rpc.Players|rpc.Backends, h.seats.ClearReconnect, rpc.Finishes),
		rpc.Unary(lobby.MatchServiceRegisterReconnectProcedure, rpc.Backends, h.seats.RegisterReconnect, rpc.Finishes),
		rpc.Unary(lobby.MatchServiceLeaveMatchProcedure, rpc.Players, h.seats.LeaveMatch, rpc.Finishes),
		rpc.Unary(lobby.MatchServiceGetMatchProcedure, rpc.Players|rpc.Readers, h.matches.GetMatch, rpc.Finishes),
		rpc.Unary(lobby.MatchServiceListMatchesProcedure, rpc.Readers, h.matches.ListMatches),
		rpc.Unary(lobby.MatchServiceReadMatchFileProcedure, rpc.Readers, h.matches.ReadMatchFile),
		rpc.Unary(lobby.EventServiceListEventsProcedure, rpc.Readers, h.matches.ListEvents),

		rpc.Waiting(lobby.InstanceServiceSpawnInstanceProcedure, rpc.Backends, h.instances.SpawnInstance),
		rpc.Waiting(lobby.InstanceServiceAssignMatchProcedure, rpc.Backends, h.instances.AssignMatch, rpc.Finishes),
		rpc.Waiting(lobby.InstanceServiceAllocateInstanceProcedure, rpc.Backends, h.instances.AllocateInstance),
		rpc.Unary(lobby.InstanceServiceReserveSlotsProcedure, rpc.Backends, instances.Verb[*lobbyv1.ReserveSlotsRequest, lobbyv1.ReserveSlotsResponse](h.instances)),
		rpc.Unary(lobby.InstanceServiceReleaseSlotsProcedure, rpc.Backends, instances.Verb[*lobbyv1.ReleaseSlotsRequest, lobbyv1.ReleaseSlotsResponse](h.instances), rpc.Finishes),
		rpc.Unary(lobby.InstanceServiceSetNewcomersProcedure, rpc.Backends, h.instances.SetNewcomers, rpc.Finishes),
		rpc.Unary(lobby.InstanceServiceStopInstanceProcedure, rpc.Backends, instances.Verb[*lobbyv1.StopInstanceRequest, lobbyv1.StopInstanceResponse](h.instances), rpc.Finishes, rpc.Audited),
		rpc.Unary(lobby.InstanceServiceCreateJoinTokenProcedure, rpc.Backends, h.seats.CreateJoinToken, rpc.Finishes),
		rpc.Unary(lobby.InstanceServiceGetInstanceProcedure, rpc.Readers, h.instances.GetInstance),
		rpc.Unary(lobby.InstanceServiceListInstancesProcedure, rpc.Readers, h.instances.ListInstances),
		rpc.Unary(lobby.InstanceServiceGetInstanceLogsProcedure, rpc.Readers, h.terminal.GetInstanceLogs),
		rpc.Stream(lobby.InstanceServiceFollowInstanceLogsProcedure, rpc.Readers, h.terminal.FollowInstanceLogs),
		rpc.Unary(lobby.InstanceServiceSendInstanceInputProcedure, rpc.Admins, h.terminal.SendInstanceInput),

		rpc.Unary(lobby.FleetServiceListFleetsProcedure, rpc.Readers|rpc.Deployers, h.fleets.ListFleets),
		rpc.Unary(lobby.FleetServiceRollBackFleetProcedure, rpc.Deployers, h.fleets.RollBackFleet),
		rpc.Unary(lobby.FleetServiceListHostsProcedure, rpc.Readers|rpc.Deployers, h.fleets.ListHosts),
		rpc.Unary(lobby.FleetServiceDrainHostProcedure, rpc.Admins, h.fleets.DrainHost),
		rpc.Unary(lobby.FleetServiceGetHostDemandProcedure, rpc.Readers|rpc.Deployers, h.fleets.GetHostDemand),

		rpc.Waiting(lobby.BuildServiceAddBuildProcedure, rpc.Deployers, h.builds.AddBuild),
		rpc.Unary(lobby.BuildServiceListBuildsProcedure, rpc.Readers|rpc.Deployers, h.builds.ListBuilds),
		rpc.Unary(lobby.BuildServiceRemoveBuildProcedure, rpc.Admins, h.builds.RemoveBuild),

		rpc.Unary(lobby.ClusterServiceGetStatusProcedure, rpc.Operators, h.nodes.GetStatus),
		rpc.Unary(lobby.ClusterServiceGetSummaryProcedure, rpc.Operators, h.nodes.GetSummary),
		rpc.Unary(lobby.ClusterServiceApplyGameProcedure, rpc.Deployers, h.game.ApplyGame),
		rpc.Unary(lobby.ClusterServiceGetGameProcedure, rpc.Deployers, h.game.GetGame),
		rpc.Unary(lobby.ClusterServiceListGameVersionsProcedure, rpc.Deployers, h.game.ListGameVersions),
		rpc.Unary(lobby.ClusterServiceRollBackGameProcedure, rpc.Deployers, h.game.RollBackGame),
		rpc.Unary(lobby.ClusterServiceCreateKeyProcedure, rpc.Admins, h.keys.CreateKey),
		rpc.Unary(lobby.ClusterServiceListKeysProcedure, rpc.Operators, h.keys.ListKeys),
		rpc.Unary(lobby.ClusterServiceRevokeKeyProcedure, rpc.Admins, h.keys.RevokeKey),

		rpc.Unary(lobby.InspectServiceGetCallerProcedure, rpc.Operators, h.access.GetCaller),
		rpc.Unary(lobby.InspectServiceLookUpProcedure, rpc.Operators, h.inspect.LookUp),
		rpc.Unary(lobby.InspectServiceExplainPlayerProcedure, rpc.Operators, h.inspect.ExplainPlayer, rpc.AsksMatcher),
		rpc.Unary(lobby.InspectServiceSearchRoomsProcedure, rpc.Operators, h.inspect.SearchRooms),
		rpc.Unary(lobby.InspectServiceSearchInstancesProcedure, rpc.Operators, h.inspect.SearchInstances),
		rpc.Unary(lobby.InspectServiceSearchMatchesProcedure, rpc.Operators, h.inspect.SearchMatches),
		rpc.Unary(lobby.InspectServiceListRecentMatchesProcedure, rpc.Operators, h.matches.ListRecentMatches),

		rpc.Unary(lobby.NodeServiceSetElectionTimeoutProcedure, rpc.Admins, h.nodes.SetElectionTimeout),
		rpc.Unary(lobby.NodeServiceDrainNodeProcedure, rpc.Admins, h.nodes.DrainNode),
		rpc.Unary(lobby.NodeServiceRemoveNodeProcedure, rpc.Admins, h.nodes.RemoveNode),
		rpc.Unary(lobby.NodeServiceSetVotersProcedure, rpc.Admins, h.nodes.SetVoters),
		rpc.Unary(lobby.NodeServiceSplitShardsProcedure, rpc.Admins, h.nodes.SplitShards),

		rpc.Unary(lobby.SigningServiceListSigningKeysProcedure, rpc.Operators, h.keys.ListSigningKeys),
		rpc.Unary(lobby.SigningServiceRotateSigningKeysProcedure, rpc.Admins, h.keys.RotateSigningKeys),
		rpc.Unary(lobby.SigningServiceRetireSigningKeysProcedure, rpc.Admins, h.keys.RetireSigningKeys),

		rpc.Unary(lobby.BackupServiceSaveBackupProcedure, rpc.Admins, h.backups.SaveBackup),
		rpc.Unary(lobby.BackupServiceBeginRestoreProcedure, rpc.Admins, h.backups.BeginRestore),
		rpc.Unary(lobby.BackupServiceRestoreMatchesProcedure, rpc.Admins, h.backups.RestoreMatches),
		rpc.Unary(lobby.BackupServiceFinishRestoreProcedure, rpc.Admins, h.backups.FinishRestore),

		rpc.Unary(agent.AgentServiceRegisterProcedure, rpc.Agents, h.agents.Register),
		rpc.Unary(agent.AgentServiceHeartbeatProcedure, rpc.Agents, h.agents.Heartbeat),
		rpc.Stream(agent.AgentServiceWatchOrdersProcedure, rpc.Agents, h.agents.WatchOrders),
		rpc.Stream(agent.AgentServiceSendReportsProcedure, rpc.Agents, h.agents.SendReports, rpc.Batch),
		rpc.Stream(agent.AgentServiceWatchHostProcedure, rpc.Agents, h.agents.WatchHost),
		rpc.Stream(agent.AgentServiceWatchInstanceProcedure, rpc.Agents, h.agents.WatchInstance),
		rpc.Unary(agent.AgentServiceReportProcedure, rpc.Agents, h.agents.Report),
		rpc.Unary(agent.AgentServiceSendLogsProcedure, rpc.Agents, h.agents.SendLogs),
		rpc.Unary(agent.AgentServiceRelayLogProcedure, rpc.Agents, h.terminal.RelayLog),
		rpc.Unary(agent.AgentServiceClaimInputProcedure, rpc.Agents, h.terminal.ClaimInput),
		rpc.Unary(agent.AgentServiceFinishInputProcedure, rpc.Agents, h.terminal.FinishInput),
		rpc.Unary(agent.AgentServiceGiveNoticeProcedure, rpc.Agents, h.fleets.GiveNotice),
		rpc.Unary(agent.AgentServiceAttachFilesProcedure, rpc.Agents, h.matches.AttachFiles),
	}
}
