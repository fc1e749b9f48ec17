package gameserver_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net"

	"github.com/lobbynode/lobbynode/gameserver"
)

// A whole game server, over TCP. A player sends a token as the first line, and
// the first to send another line wins.
func Example() {
	cfg, err := gameserver.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", cfg.Addr())
	if err != nil {
		log.Fatal(err)
	}
	srv, err := gameserver.Start(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer srv.Close()

	ctx := context.Background()
	match, err := srv.NextMatch(ctx)
	if err != nil {
		return // stopped while idle
	}
	match.Accept()

	winners := make(chan string, 1)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go play(srv, conn, winners)
		}
	}()
	select {
	case winner := <-winners:
		err = match.Result(ctx, map[string]string{"winner": winner})
	case <-srv.Done():
		err = match.Abort(ctx, srv.StopReason())
	}
	if err != nil {
		log.Print(err)
	}
}

func play(srv *gameserver.Server, conn net.Conn, winners chan<- string) {
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	lines.Scan()
	player, err := srv.Admit(lines.Text())
	if err != nil {
		fmt.Fprintln(conn, err)
		return
	}
	defer player.Disconnect()
	go func() {
		<-player.Done() // kicked, or connected again from elsewhere
		conn.Close()
	}()
	if lines.Scan() {
		winners <- player.ID
	}
}
