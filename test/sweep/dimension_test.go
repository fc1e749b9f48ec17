package sweep

import (
	"context"
	"fmt"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster"
	"github.com/lobbynode/lobbynode/test/populate"
)

// A dimension is something that a cluster can have more of. An entry joins several with |.
type dimension uint

const (
	members dimension = 1 << iota
	seats
	rooms
	hosts
	tickets
	history
	details
	waits
	regions
	titles
	catalog
	shards

	everything = shards<<1 - 1
)

// matchesOnAHost is the mean. It leaves half of all places free.
const matchesOnAHost = 8

// An axis says how to grow a scene in one dimension.
type axis struct {
	dimension
	name  string
	usual int
	grow  func(s *scene, n int)
}

var axes = []axis{
	{members, "members", 100, func(s *scene, n int) { s.fillRoom(s.room, n) }},
	{seats, "seats", 100, func(s *scene, n int) { s.check(s.world.Grow(s.ctx, n)) }},
	{rooms, "rooms", 1000, func(s *scene, n int) {
		// They are like the scene's own room in all but the one thing that a search asks for.
		s.check(s.Rooms(s.ctx, n, func(i int) *lobbyv1.CreateRoomRequest {
			metadata := map[string]string{"map": fmt.Sprint("map-", i%10), "level": fmt.Sprint(i % 50)}
			return &lobbyv1.CreateRoomRequest{Mode: careful, Capacity: 4, Private: i%4 == 0, Metadata: metadata}
		}))
	}},
	{hosts, "hosts", 30, func(s *scene, n int) {
		s.addHosts(n, 2*matchesOnAHost, atHome)
		_, err := s.Matches(s.ctx, n*matchesOnAHost)
		s.check(err)
	}},
	{tickets, "tickets", 1000, func(s *scene, n int) {
		_, err := s.Tickets(s.ctx, n)
		s.check(err)
	}},
	{history, "history", 300, func(s *scene, n int) {
		_, err := s.History(s.ctx, n)
		s.check(err)
		s.check(s.world.Churn(s.ctx, n))
		s.each(n, func(int) call { return byAdmin(ban(s.NewPlayerID())) })
	}},
	{details, "details", 12, (*scene).growDetails},
	{waits, "waits", 100, (*scene).growWaits},
	{regions, "regions", 13, (*scene).growRegions},
	{titles, "titles", 13, (*scene).growTitles},
	{catalog, "catalog", 50, (*scene).growCatalog},
	{shards, "shards", cluster.DefaultShards, (*scene).growShards},
}

// fillRoom has all but the owner ready, so that the owner's word is enough to queue.
func (s *scene) fillRoom(room *populate.Room, size int) {
	before := len(room.Members)
	s.check(room.Grow(s.ctx, size))
	s.check(populate.Each(s.ctx, len(room.Members)-before, func(ctx context.Context, i int) error {
		_, err := room.Members[before+i].Rooms().SetReady(ctx, &lobbyv1.SetReadyRequest{RoomId: room.ID, Ready: true})
		return err
	}))
}
