// Package e2e tests the built binary as its users run it: real nodes, agents and
// game processes, driven through the API and the command line. It is
// implementation, not public API.
//
// Each test has its own cluster. When it passes, that cluster must come to rest
// with no room, seat, permit, port or process left, and with equal hashes.
// With GOFLAGS=-race the binary is built with the race detector too.
//
// Lobbies and orchestrators are prone to the same faults. Each line below has the
// tests of one, which are in this package unless another is named.
//
// Rooms and sessions:
//
//	TestJoinsThatRaceACloseComeBeforeItOrAreRefused
//	TestAbandonedRoomClosesThoughItsLeaderDiesHalfwayThroughTheLease
//	TestTwoHundredPlayersRaceForFourPlaces
//	TestOfTwentyRacingLoginsOneWorks
//	TestRoomsOutliveAnOutageLongerThanTheLease
//	TestHundredCallsWithOneNameMakeOneRoom
//	TestGaugesEqualARecountThroughFailoversAndEndAtZero
//
// Instances and seats:
//
//	TestLostAllocationReplyIsRepeatedByTheNextLeaderOrElseReaped
//	fsm/rules: TestFiftyCallersClaimFourThousandWarmInstances
//	TestNoTicketUntilASlowServerAcknowledges, TestMatchGoesElsewhereIfItsServerIsSilentOrRefuses
//	fsm/rules: testdata/instance_assign.txt
//	TestProcessThatDiesWhileTheClusterIsDownFreesItsPlayers
//	TestFailedLaunchesSayWhy, TestLaunchesBackOffAndRecoverUnaided, TestHostThatCannotLaunchIsPassedOver
//	TestHungServerIsClosedAsUnresponsive; internal/agent/health: TestSlowStarterLivesThenMissesFourProbesThenFive
//	TestPortsOfOtherProgramsAreSkippedUntilNoneIsLeft; internal/agent/runner: TestBusyPortsAreSkippedAndAnEmptyRangeIsNamed
//	internal/agent/runner: TestReplayedReleaseLeavesThePortWithItsNewHolder
//	TestPortIsReusedOnlyOnceAForkedChildIsGone
//	TestRestartedAgentAdoptsTheLivingAndReportsTheDead; internal/agent: TestStrangerWithAStoredPIDIsLeftAlone
//	TestPoolThatShrinksUnderClaimsGivesOrRetiresEachInstance, TestHostThatDrainsUnderClaimsGivesOrRetiresEachInstance
//	TestReservationBlocksTheReaperAndAnOldTokenFailsOnTheReusedPort
//	TestRollKeepsThePoolsFloorAndHaltsOnABrokenBuild
//	TestReconnectBeforeTheDropIsNoticedKeepsTheSeat; internal/agent/native: TestLateDisconnectOfAnOldLinkChangesNothing
//	TestHeldSeatKeepsStrangersOutAndIsConsumedOnce, TestHeldSeatFreesAfterTheWindow
//	internal/agent/native: TestClockSkewIsToleratedThenNamed; api/token: TestSmallClockErrorPassesAndLargeOneNamesBothTimes
//	TestResultRepeatedDuringAnOutageIsStoredOnceAndAnotherIsAConflict
//	TestCrashMidMatchLetsThePartyStartAgain
//
// Matchmaking:
//
//	TestEachTicketIsInOneMatchThoughLeadersDie
//	TestCancelThatRacesAMatchIsInItOrNot; fsm/rules: testdata/queue_cancel.txt
//	TestTicketsKeepTheirPlaceWhenAllocationFails
//	TestVanishedPlayersLeaveTheQueueUnmatched; fsm/rules: TestVanishedPlayersLeaveNoRowsBehind
//	TestRandomPartiesAreNeverSplit
//	TestBackfillMakesSixAgain
//	TestSixHundredDropInPlayersFillTwoServers
package e2e
