package gameserver_test

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
	"github.com/lobbynode/lobbynode/api/control/controltest"
	"github.com/lobbynode/lobbynode/api/token"
	"github.com/lobbynode/lobbynode/gameserver"
)

func TestAdmissionRefusals(t *testing.T) {
	r := playing(t)
	used := r.agent.Token(token.Claims{PlayerID: "ana", MatchID: "m1", Gen: 2, Team: 1, Role: token.RoleReconnect})
	ana, err := r.srv.Admit(used)
	if err != nil || ana.ID != "ana" || ana.Team != 1 || ana.Role != token.RoleReconnect || ana.Match != r.match {
		t.Fatalf("got %+v, %v", ana, err)
	}
	r.accept(r.seat("ana", 2))
	past := time.Now().Add(-time.Hour).Unix()
	r.refused("junk", token.ReasonBadToken)
	r.refused(r.agent.Token(token.Claims{PlayerID: "bo", MatchID: "m1", InstanceID: "other"}), token.ReasonWrongInstance)
	r.refused(r.agent.Token(token.Claims{PlayerID: "bo", MatchID: "m0"}), token.ReasonWrongMatch)
	r.refused(r.agent.Token(token.Claims{PlayerID: "bo", MatchID: "m1", IssuedAt: past, ExpiresAt: past}), token.ReasonExpired)
	r.refused(r.token("ana", 1), token.ReasonStaleGeneration)
	r.refused(used, token.ReasonReplayed)

	r.join("bo", 1)
	cy := r.token("cy", 1)
	r.refused(cy, token.ReasonInstanceFull)
	r.healthy(2, "Playing")

	ana.Disconnect()
	r.accept(control.Disconnect(r.seat("ana", 2)))
	r.refused(used, token.ReasonReplayed)
	_, err = r.srv.Admit(cy) // a refusal does not use a token up
	r.check(err)
}

func TestNewerConnectionTakesTheSeatAndALateDisconnectChangesNothing(t *testing.T) {
	r := playing(t)
	r.join("bo", 1)
	older := r.admit("ana", 1)
	olderLine := r.Expect(r.seat("ana", 1))
	newer := r.admit("ana", 2) // although the match is full
	r.dropped(older, gameserver.ReasonSessionDuplicate)
	r.Reply(olderLine, control.Ack{Error: token.ReasonStaleGeneration})
	r.accept(r.seat("ana", 2))

	older.Disconnect()
	older.Leave()
	r.quiet()
	r.healthy(2, "Playing")
	newer.Leave()
	newer.Disconnect()
	r.accept(control.Leave(r.seat("ana", 2)))
	r.quiet()
	r.healthy(1, "Playing")
}

func TestKickSparesANewerConnection(t *testing.T) {
	r := playing(t)
	kick := control.Kick{PlayerID: "ana", Gen: 3, Reason: "session_replaced"}
	ana := r.join("ana", 1)
	r.check(r.Call(kick).Err())
	r.dropped(ana, "session_replaced")
	r.refused(r.token("ana", 2), token.ReasonStaleGeneration)

	ana = r.join("ana", 3)
	if r.check(r.Call(kick).Err()); ana.Reason() != "" {
		t.Fatal("a late kick hit the newer connection")
	}
	r.check(r.Call(control.Kick{PlayerID: "bo", Gen: 2}).Err())
	r.refused(r.token("bo", 1), token.ReasonStaleGeneration)
}

func TestPlayerIsDroppedWhenTheAgentRefusesTheConnect(t *testing.T) {
	r := playing(t)
	ana := r.admit("ana", 1)
	r.Reply(r.Expect(r.seat("ana", 1)), control.Ack{Error: "no_seat"})
	r.dropped(ana, "no_seat")
	r.healthy(0, "Playing")
}

func TestKeysRotate(t *testing.T) {
	r := playing(t)
	signer, err := token.NewHS256Signer("next", bytes.Repeat([]byte{7}, 32))
	r.check(err)
	now := time.Now().Unix()
	signed, err := signer.Sign(token.Claims{
		PlayerID: "ana", InstanceID: controltest.InstanceID, MatchID: "m1", ID: "t", IssuedAt: now, ExpiresAt: now + 60,
	})
	r.check(err)
	r.refused(signed, token.ReasonUnknownKey)
	r.check(r.Call(control.Keys{Keys: token.Keys{signer.Key()}}).Err())
	_, err = r.srv.Admit(signed)
	r.check(err)
	r.refused(r.token("bo", 1), token.ReasonUnknownKey)
}

func TestRacingPlayersNeverExceedCapacity(t *testing.T) {
	r := playing(t)
	var admitted atomic.Int32
	var wg sync.WaitGroup
	for i := range 100 {
		signed := r.token(fmt.Sprint("p", i), 1)
		for range 2 {
			wg.Go(func() {
				if _, err := r.srv.Admit(signed); err == nil {
					admitted.Add(1)
				}
			})
		}
	}
	if wg.Wait(); admitted.Load() != 2 {
		t.Fatalf("%d were admitted to 2 places", admitted.Load())
	}
}
