package e2e

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/populate"
	"github.com/lobbynode/lobbynode/test/rig"
)

var socketCount = flag.Int("sockets", 120, "how many players TestSocketsFollowTheNodes has: at least 120, and a multiple of 4")

// A throng is players in rooms of four, each with a socket and the address of every node.
type throng struct {
	*rig.Cluster
	t       *testing.T
	sockets []*client.Socket
	rooms   []string
}

// `make bench-sockets` runs this with 10,000 players.
func TestSocketsFollowTheNodes(t *testing.T) {
	t.Parallel()
	// The players share an address. Every other limit on sockets, and the lease, is the default.
	node := rig.Spec{Flags: []string{"--max-sockets-per-address", "50000"}}
	c := rig.New(t, rig.Config{Binaries: bin, Nodes: slices.Repeat([]rig.Spec{node}, 3), Game: "[lobby]\nwait_timeout = '0s'"})
	g := &throng{Cluster: c, t: t, sockets: make([]*client.Socket, *socketCount), rooms: make([]string, *socketCount/4)}
	t.Cleanup(g.close)
	g.check(populate.Each(t.Context(), len(g.rooms), g.fillRoom))

	for _, n := range c.Nodes {
		g.check(n.Terminate())
		g.check(n.Start())
		g.check(c.WaitReady(rig.Context(t)))
	}
	g.await("a rolling restart, every player has a socket", c.Nodes, len(g.sockets))
	g.await("that, no node has over 1.2 times its share", c.Nodes, len(g.sockets)*6/5/len(c.Nodes))
	g.checkRooms()

	g.check(c.Nodes[0].Kill())
	g.await("a node's death, every player has a socket", c.Nodes[1:], len(g.sockets))
	g.checkRooms()
}

func (g *throng) check(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *throng) fillRoom(ctx context.Context, room int) error {
	for i := 4 * room; i < 4*room+4; i++ {
		session, err := g.Admin.Login(ctx, &lobbyv1.LoginRequest{PlayerId: strconv.Itoa(i)})
		if err != nil {
			return err
		}
		own, err := g.Client(client.Options{Key: session.Key()})
		if err != nil {
			return err
		}
		if g.sockets[i], err = own.Connect(ctx); err != nil {
			return err
		}
		entered, err := g.sockets[i].Rooms().JoinOrCreateRoom(ctx, &lobbyv1.JoinOrCreateRoomRequest{Name: strconv.Itoa(room), Capacity: 4})
		if err != nil {
			return err
		}
		g.rooms[room] = entered.Room.Id
	}
	return nil
}

// await returns once every player has a socket, and no node has more than most.
func (g *throng) await(what string, nodes []*rig.Node, most int) {
	g.t.Helper()
	began := time.Now()
	ctx, cancel := context.WithTimeout(g.t.Context(), 5*time.Minute)
	defer cancel()
	counts := make([]int, len(nodes))
	g.check(rig.Until(ctx, func() error {
		total := 0
		for i, n := range nodes {
			metrics, err := rig.Scrape(ctx, n.OpsURL)
			if err != nil {
				return err
			}
			counts[i] = int(metrics.Sum("lobbynode_sockets"))
			total += counts[i]
		}
		away := slices.ContainsFunc(g.sockets, func(s *client.Socket) bool { return !s.State().Connected })
		if away || total < len(g.sockets) || slices.Max(counts) > most {
			return fmt.Errorf("the nodes have %v sockets", counts)
		}
		return nil
	}))
	g.t.Logf("%.1f s after %s: %v", time.Since(began).Seconds(), what, counts)
}

func (g *throng) checkRooms() {
	g.t.Helper()
	kept := make([]int, len(g.rooms))
	g.check(populate.Each(g.t.Context(), len(g.rooms), func(ctx context.Context, i int) error {
		got, err := g.Admin.Rooms().GetRoom(ctx, &lobbyv1.GetRoomRequest{RoomId: g.rooms[i]})
		if kept[i] = len(got.GetRoom().GetMembers()); client.Reason(err) == "room_not_found" {
			return nil
		}
		return err
	}))
	lost := len(g.sockets)
	for _, n := range kept {
		lost -= n
	}
	if lost > 0 {
		g.t.Fatalf("%d of %d players have lost their rooms", lost, len(g.sockets))
	}
}

func (g *throng) close() {
	for _, s := range g.sockets {
		if s != nil {
			s.Close()
			s.Client.Close()
		}
	}
}
