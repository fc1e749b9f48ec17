package client

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	api "github.com/lobbynode/lobbynode/api/lobbyv1/lobbyv1connect"
)

func TestKeepAliveLastsAsLongAsTheSession(t *testing.T) {
	n := newNode(t)
	handle(n, api.SessionServiceLoginProcedure, func(_ context.Context, r *connect.Request[lobbyv1.LoginRequest]) (*lobbyv1.LoginResponse, error) {
		return &lobbyv1.LoginResponse{SessionToken: "token-" + r.Msg.PlayerId}, nil
	})
	var beats atomic.Int32
	handle(n, api.SessionServiceHeartbeatProcedure, func(_ context.Context, r *connect.Request[lobbyv1.HeartbeatRequest]) (*lobbyv1.HeartbeatResponse, error) {
		if got := r.Header().Get("Authorization"); got != "Bearer token-ana" {
			t.Errorf("a heartbeat came with %q", got)
		}
		answers := []error{nil, overloaded(), unavailable(), nil, refusal(connect.CodeUnauthenticated, "session_replaced")}
		return &lobbyv1.HeartbeatResponse{}, answers[beats.Add(1)-1]
	})
	ana, err := dial(t, Options{Key: "backend"}, n.URL).Login(t.Context(), &lobbyv1.LoginRequest{PlayerId: "ana"})
	if err != nil {
		t.Fatal(err)
	}
	if err := ana.KeepAlive(t.Context(), time.Millisecond); Reason(err) != "session_replaced" || beats.Load() != 5 {
		t.Errorf("got %v after %d heartbeats", err, beats.Load())
	}
}

func TestOnlyTheOwnerOfAPeerHostedGameTouchesIt(t *testing.T) {
	const inGame = lobbyv1.RoomState_ROOM_STATE_IN_GAME
	rooms := []*lobbyv1.Room{
		{Id: "waiting", OwnerId: "ana", State: lobbyv1.RoomState_ROOM_STATE_WAITING},
		{Id: "bo's", OwnerId: "bo", State: inGame},
		{Id: "dedicated", OwnerId: "ana", State: inGame, Mode: "2v2"},
		{Id: "hosted", OwnerId: "ana", State: inGame},
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	n := newNode(t)
	handle(n, api.SessionServiceHeartbeatProcedure, func(context.Context, *connect.Request[lobbyv1.HeartbeatRequest]) (*lobbyv1.HeartbeatResponse, error) {
		return &lobbyv1.HeartbeatResponse{}, nil
	})
	handle(n, api.SessionServiceGetSessionProcedure, func(context.Context, *connect.Request[lobbyv1.GetSessionRequest]) (*lobbyv1.GetSessionResponse, error) {
		return &lobbyv1.GetSessionResponse{PlayerId: "ana", RoomId: "any"}, nil
	})
	var looks atomic.Int32
	handle(n, api.RoomServiceGetRoomProcedure, func(context.Context, *connect.Request[lobbyv1.GetRoomRequest]) (*lobbyv1.GetRoomResponse, error) {
		return &lobbyv1.GetRoomResponse{Room: rooms[min(int(looks.Add(1)), len(rooms))-1]}, nil
	})
	var touched atomic.Value
	handle(n, api.RoomServiceTouchRoomProcedure, func(_ context.Context, r *connect.Request[lobbyv1.TouchRoomRequest]) (*lobbyv1.TouchRoomResponse, error) {
		touched.CompareAndSwap(nil, r.Msg.RoomId)
		stop()
		return &lobbyv1.TouchRoomResponse{}, nil
	})
	if err := dial(t, Options{}, n.URL).keepAlive(ctx, time.Hour, time.Millisecond); err != nil || touched.Load() != "hosted" {
		t.Errorf("got %v, having touched %v first", err, touched.Load())
	}
}
