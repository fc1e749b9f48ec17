//go:build clients

package clients

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/rig"
	"github.com/lobbynode/lobbynode/test/rig/proxy"
)

// movesWithNoGap has each language's players on the first node when that becomes crowded: one
// who knows every node, and one who knows only a balancer. They make calls all the while.
func movesWithNoGap(t *testing.T, c *rig.Cluster) {
	players := append(everyLanguage(t, c), everyLanguage(t, c)...)
	hosts, rooms, outages := map[*player]*client.Client{}, map[*player]string{}, map[*player]int{}
	for i, p := range players {
		for _, r := range p.relays[1:] {
			r.goDown()
		}
		if i < len(players)/2 {
			p.login()
		} else {
			balancer := must(proxy.Start(proxy.Config{Nodes: p.urls(), Idle: time.Hour}))(t)
			t.Cleanup(balancer.Close)
			p.loginAt(balancer.URL)
		}
		hosts[p], rooms[p] = p.visit()
		say(t, hosts[p], rooms[p], "before")
		p.hears("before")
	}
	for _, p := range players {
		outages[p] = p.until("a connection", func(h heard) bool { return h.connected }).outages
		for _, r := range p.relays[1:] {
			r.comeUp()
		}
	}

	crowd(t, c, 12+3*len(players))
	ready := false
	rig.Eventually(t, func() error {
		ready = !ready
		var calls []command
		for _, p := range players {
			calls = append(calls, p.call("SetReady", object{"roomId": rooms[p], "ready": ready}))
		}
		for _, call := range calls {
			if room := call.ok().room; room.Members[1].Ready != ready {
				call.fatalf("the answer to ready=%t has %v", ready, room)
			}
		}
		metrics := must(rig.Scrape(rig.Context(t), c.Nodes[0].OpsURL))(t)
		if moved := metrics[`lobbynode_socket_closes_total{reason="moved"}`]; int(moved) < len(players) {
			return fmt.Errorf("%v of %d have moved", moved, len(players))
		}
		return nil
	})

	for _, p := range players {
		p.relays[0].goDown()
		say(t, hosts[p], rooms[p], "after")
		p.hears("before", "after")
		version := p.call("SetReady", object{"roomId": rooms[p], "ready": !ready}).ok().room.Version
		if h := p.until("the room", func(h heard) bool { return h.room.GetVersion() >= version }); h.outages != outages[p] {
			p.fatalf("the game saw an outage")
		}
	}
}

// crowd opens sockets to the first node that know nothing of moves, and checks that they
// hear of none and are left open.
func crowd(t *testing.T, c *rig.Cluster, sockets int) {
	ctx, stop := context.WithCancel(context.Background())
	var readers sync.WaitGroup
	t.Cleanup(func() {
		stop()
		readers.Wait()
	})
	for range sockets {
		conn, _, err := websocket.Dial(rig.Context(t), c.Nodes[0].URL+"/v1/socket", nil) //nolint:bodyclose // The socket has the body.
		must(0, err)(t)
		must(0, conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"id":1,"credential":%q}`, stranger(t, c).Key())))(t)
		readers.Go(func() {
			for {
				_, frame, err := conn.Read(ctx)
				if ctx.Err() != nil {
					_ = conn.CloseNow() // It may have closed with ctx.
					return
				}
				if text := string(frame); err != nil || text != `{"id":1}` && !strings.HasPrefix(text, `{"update":`) {
					t.Errorf("a socket that is not movable got %s, %v", text, err)
					return
				}
			}
		})
	}
}
