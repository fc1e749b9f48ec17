//go:build clients

package clients

import (
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/test/rig"
)

func TestOnASoundCluster(t *testing.T) {
	t.Parallel()
	valve, logins := startSteam(t)
	c := start(t, 1, 1, patientGame+logins)
	for name, scenario := range map[string]func(*player){
		"plays, and gets the seat back after a restart": playsAndGetsTheSeatBack,
		"says why there is no match":                    saysWhyThereIsNoMatch,
		"cancels at any moment":                         cancelsAtAnyMoment,
		"measures regions":                              measuresRegions,
		"hears each thing once":                         hearsEachThingOnce,
		"hears nothing twice on returning to a room":    hearsNothingTwiceOnReturning,
		"takes up an invitation":                        takesUpAnInvitation,
		"waits out a limit":                             waitsOutALimit,
		"catches up after a stall":                      catchesUpAfterAStall,
		"keeps a lobby open":                            keepsALobbyOpen,
		"ends with its session":                         endsWithItsSession,
		"takes up a session, and logs out":              takesUpASessionAndLogsOut,
		"logs in with a Steam ticket":                   logsInWithSteam(valve),
		"logs in behind a proxy that says 504":          logsInBehindAProxy(3 * time.Second),
		"logs in behind a proxy that says nothing":      logsInBehindAProxy(time.Hour),
		"repeats a write whose answer is withheld":      repeatsAWriteWhoseAnswerIsWithheld,
	} {
		inEachLanguage(t, c, name, scenario)
	}
	t.Run("the OpenAPI document describes real calls", func(t *testing.T) {
		t.Parallel()
		theOpenAPIDocumentDescribesRealCalls(t, c)
	})
	t.Run("follows a large room", func(t *testing.T) {
		t.Parallel()
		followsALargeRoom(t, c)
	})
}

func TestThroughAnOutage(t *testing.T) {
	t.Parallel()
	c := start(t, 1, 0, hastyGame)
	inEachLanguage(t, c, "keeps the lease, and outlasts its loss", keepsTheLeaseAndOutlastsAnOutage)
	inEachLanguage(t, c, "does not repeat a write whose answer is forgotten", doesNotRepeatAWriteWhoseAnswerIsForgotten)
}

func TestWhenItsNodeFails(t *testing.T) {
	t.Parallel()
	c := start(t, 3, 1, patientGame)
	t.Run("crowded", func(t *testing.T) { movesWithNoGap(t, c) })
	t.Run("frozen", func(t *testing.T) { playsThroughAFault(t, c, (*rig.Process).Stop) })
	must(0, c.Nodes[0].Cont())(t)
	must(0, c.WaitReady(rig.Context(t)))(t)
	t.Run("killed", func(t *testing.T) { playsThroughAFault(t, c, (*rig.Process).Kill) })
}

// playsThroughAFault has every player on the first node, and on their way to a match, when that fails.
func playsThroughAFault(t *testing.T, c *rig.Cluster, fault func(*rig.Process) error) {
	players := everyLanguage(t, c)
	var playing, sending []command
	for _, p := range players {
		for _, r := range p.relays[1:] {
			r.goDown()
		}
		p.login()
		playing = append(playing, p.play("careful"))
		p.call("SendRoomMessage", object{"roomId": p.untilOffered().Id, "text": "before"}).ok()
		p.hears("before")
	}
	must(0, fault(c.Nodes[0].Process))(t)
	for _, p := range players {
		for _, r := range p.relays[1:] {
			r.comeUp()
		}
		sending = append(sending, p.call("SendRoomMessage", object{"roomId": p.untilOffered().Id, "text": "during"}))
	}
	for i, p := range players {
		sending[i].ok()
		p.accept(p.untilOffered()).ok()
	}
	for i, p := range players {
		p.enter(playing[i].ok().ticket)
		p.hears("before", "during")
	}
}
