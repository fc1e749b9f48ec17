package gameserver_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/lobbynode/lobbynode/api/control"
	"github.com/lobbynode/lobbynode/gameserver"
)

func TestPlayersComeAndGoWhileTheAgentIsAway(t *testing.T) {
	r := playing(t)
	r.join("ana", 1)
	r.quiet()
	r.Conn.Close()
	r.admit("bo", 1).Disconnect()
	r.admit("bo", 2)

	r.Link = r.agent.Accept()
	r.accept(r.seat("bo", 1))
	r.accept(control.Disconnect(r.seat("bo", 1)))
	r.accept(r.seat("bo", 2))
	r.accept(r.seat("ana", 1))
	r.quiet()
}

func TestUnavailableMeansSendItAgain(t *testing.T) {
	r := playing(t)
	ana := r.admit("ana", 1)
	first := r.Expect(r.seat("ana", 1))
	r.Reply(first, control.Ack{Error: control.ReasonUnavailable})
	r.Forget(first)
	if again := r.Expect(r.seat("ana", 1)); again.Seq != first.Seq || ana.Reason() != "" {
		t.Fatalf("line %d came again as %d, and ana's reason is %q", first.Seq, again.Seq, ana.Reason())
	}
}

func TestConnectIsNotResentAfterItsLeaveWasAccepted(t *testing.T) {
	r := playing(t)
	r.admit("ana", 1).Leave()
	r.Expect(r.seat("ana", 1))
	r.accept(control.Leave(r.seat("ana", 1)))
	r.quiet()
	r.redial()
	r.quiet()
}

func TestMatchAcceptedWhileTheLinkIsDownIsAcknowledgedOnTheNext(t *testing.T) {
	r := start(t)
	r.offer(control.SetMatch{MatchID: "m1"})
	r.redial()
	r.match.Accept()
	r.check(r.Call(control.SetMatch{MatchID: "m1"}).Err())
}

func TestRefusedHelloIsTriedAgain(t *testing.T) {
	r := playing(t)
	r.Conn.Close()
	r.agent.Answer(control.Ack{Error: control.ReasonBadCredentials})
	r.Link = r.agent.Accept()
	r.join("ana", 1)
}

func TestStrangeLinesAreRefusedAndTheLinkGoesOn(t *testing.T) {
	r := playing(t)
	fmt.Fprint(r.Conn, "garbage\r\nCMD_ACK {\"seq\":999}\nDANCE {\"seq\":7}\nKICK {\"seq\":8}\nREADY {\"seq\":9,\"matchId\":\"m1\"}\n")
	for i, want := range []string{control.ReasonUnknownVerb, control.ReasonBadRequest, control.ReasonUnknownVerb} {
		line := r.Next()
		if a, _ := line.Message.(control.Ack); a.Error != want || line.Seq != uint64(7+i) {
			t.Fatalf("got %+v, want %s", line, want)
		}
	}
	r.join("ana", 1)
}

func TestRefusalWithNoSeqIsLogged(t *testing.T) {
	var out bytes.Buffer
	r := playing(t, func(c *gameserver.Config) { c.Logger = slog.New(slog.NewTextHandler(&out, nil)) })
	fmt.Fprintln(r.Conn, `CMD_ACK {"error":"rate_limited"}`)
	r.quiet()
	if r.srv.Close(); !strings.Contains(out.String(), "rate_limited") {
		t.Fatal(out.String())
	}
}

func TestCloseSendsTheLastLines(t *testing.T) {
	r := playing(t)
	r.join("ana", 1).Leave()
	r.srv.Close()
	r.Expect(control.Leave(r.seat("ana", 1)))
	if h, err := r.agent.Probe(); err == nil {
		t.Fatalf("a closed server says %v", h)
	}
}
