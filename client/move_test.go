package client

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

func pushed(session *lobbyv1.GetSessionResponse) *lobbyv1.ServerFrame {
	return &lobbyv1.ServerFrame{Update: &lobbyv1.Update{Kind: &lobbyv1.Update_Session{Session: session}}}
}

// untilMoved answers pings, and reports whether the client has said that it has moved.
func (p peer) untilMoved() bool {
	for {
		frame := &lobbyv1.ClientFrame{}
		if _, data, err := p.conn.Read(p.ctx); err != nil || frame.UnmarshalVT(data) != nil || frame.Moved {
			return frame.Moved
		}
		p.send(&lobbyv1.ServerFrame{Id: frame.Id})
	}
}

func TestAMoveLeavesACallToTheOldNodeAndHearsNothingElseFromIt(t *testing.T) {
	answer := func(p peer, call *lobbyv1.ClientFrame, text string) {
		body, _ := (&lobbyv1.GetSessionResponse{LeftReason: text}).MarshalVT()
		p.send(&lobbyv1.ServerFrame{Id: call.GetId(), Body: body})
	}
	var connections atomic.Int64
	_, c := socketNode(t, func(p peer) {
		if connections.Add(1) == 1 {
			call := p.next()
			p.send(&lobbyv1.ServerFrame{Move: &lobbyv1.Move{Below: 7, Tries: 1}})
			if p.untilMoved() {
				p.send(pushed(&lobbyv1.GetSessionResponse{PlayerId: "ana", RoomId: "stale"}))
				answer(p, call, "old")
			}
		} else {
			answer(p, p.next(), "new")
		}
		p.next()
	})
	s := open(t, c, time.Hour)
	before := s.State()
	for _, want := range []string{"old", "new"} {
		if got, err := s.Sessions().GetSession(t.Context(), &lobbyv1.GetSessionRequest{}); got.GetLeftReason() != want {
			t.Fatalf("got %v, %v; want the %s node's answer", got, err, want)
		}
	}
	if now := s.State(); now != before {
		t.Errorf("the state went from %v to %v", before, now)
	}
}

func TestASocketThatIsBehindTakesNothingOver(t *testing.T) {
	const tries = 3
	var connections atomic.Int64
	dropped := make(chan struct{}, 1+tries)
	_, c := socketNode(t, func(p peer) {
		if connections.Add(1) == 1 {
			p.send(pushed(&lobbyv1.GetSessionResponse{PlayerId: "ana", RoomId: "den"}))
			p.send(&lobbyv1.ServerFrame{Move: &lobbyv1.Move{Below: 7, Tries: tries}})
		}
		p.next()
		dropped <- struct{}{}
	})
	s := open(t, c, time.Hour)
	for range tries {
		<-dropped
	}
	if now := s.State(); !now.Connected || now.Session.RoomId != "den" {
		t.Errorf("the state is %v", now)
	}
}
