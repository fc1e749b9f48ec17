package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
)

// hold keeps players in parties until it is killed, or one of them loses their socket or their party.
// Their sockets only answer pings. Whole clients would take as much of the machine as the nodes do.
func hold(args []string) error {
	flags := flag.NewFlagSet("versus hold", flag.ExitOnError)
	servers := flags.String("servers", "", "the nodes' `URLs`, with commas between")
	first := flags.Int("first", 0, "the number of the first player")
	players := flags.Int("players", partySize, "how many there are")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	hour, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	ctx, fail := context.WithCancelCause(hour)
	defer fail(nil)
	h := &holder{lobby: new(lobby), urls: strings.Split(*servers, ","), fail: fail}
	for _, url := range h.urls {
		c, err := client.New([]string{url}, client.Options{Key: os.Getenv(keyEnv)})
		if err != nil {
			return err
		}
		backend, err := c.Connect(ctx)
		if err != nil {
			return err
		}
		h.clients = append(h.clients, backend.Client)
	}
	if err := each(ctx, *players/partySize, func(ctx context.Context, i int) error { return h.seat(ctx, *first+i*partySize) }); err != nil {
		fail(err)
	} else {
		log.Print(holding)
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

type holder struct {
	*lobby
	urls []string
	fail context.CancelCauseFunc
}

// seat fills one party, from the nth player on.
func (h *holder) seat(ctx context.Context, first int) error {
	var room string
	for n := first; n < first+partySize; n++ {
		player, err := h.login(ctx, n, playerID(n))
		switch {
		case err != nil:
		case n == first:
			room, err = create(ctx, player)
		default:
			err = join(ctx, player, room)
		}
		if err != nil {
			return err
		}
		conn, _, err := websocket.Dial(ctx, h.urls[n%len(h.urls)]+"/v1/socket", &websocket.DialOptions{HTTPClient: upgrader}) //nolint:bodyclose // Dial does.
		if err != nil {
			return err
		}
		go func() { h.fail(fmt.Errorf("%s: %w", playerID(n), stay(conn, player.Key(), room))) }()
	}
	return nil
}

// stay returns why a player is no longer in a room, with a socket.
func stay(conn *websocket.Conn, session, room string) error {
	data, err := (&lobbyv1.ClientFrame{Id: 1, Credential: session, Deltas: true}).MarshalVT()
	if err == nil {
		err = conn.Write(context.Background(), websocket.MessageBinary, data)
	}
	for err == nil {
		var frame lobbyv1.ServerFrame
		if _, data, err = conn.Read(context.Background()); err == nil {
			err = frame.UnmarshalVT(data)
		}
		if now := frame.Update.GetSession(); frame.Error != nil || now != nil && now.RoomId != room {
			return fmt.Errorf("they were told %v", &frame)
		}
	}
	return err
}
