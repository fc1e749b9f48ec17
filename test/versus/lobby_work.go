package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/populate"
)

// batchSize is the most that BatchHeartbeat takes.
const batchSize = 1000

func refusal(err error) error {
	switch {
	case errors.Is(err, client.ErrRoomFull), client.Reason(err) == "instance_full":
		return errFull
	case errors.Is(err, client.ErrAlreadyInRoom):
		return errElsewhere
	}
	return err
}

type lobbyRooms struct {
	*lobby
	ids     []string
	players []*client.Client
}

func (l *lobby) rooms(ctx context.Context, rooms, players int) (_ places, err error) {
	r := &lobbyRooms{lobby: l, ids: make([]string, rooms)}
	if r.players, err = l.loginAll(ctx, players); err != nil {
		return nil, err
	}
	return r, populate.Each(ctx, rooms, func(ctx context.Context, room int) (err error) {
		r.ids[room], err = l.createRoom(ctx, room, ownerID(room), capacity)
		return err
	})
}

func (l *lobby) createRoom(ctx context.Context, caller int, owner string, capacity int32) (string, error) {
	player, err := l.login(ctx, caller, owner)
	if err != nil {
		return "", err
	}
	created, err := player.Rooms().CreateRoom(ctx, &lobbyv1.CreateRoomRequest{Capacity: capacity})
	return created.GetRoom().GetId(), err
}

func (r *lobbyRooms) enter(ctx context.Context, player, room int) error {
	return refusal(join(ctx, r.players[player], r.ids[room]))
}

func (r *lobbyRooms) leave(ctx context.Context, player, room int) error {
	return leave(ctx, r.players[player], r.ids[room])
}

func (r *lobbyRooms) inside(ctx context.Context, room int) (players []string, err error) {
	got, err := r.via(room).Rooms().GetRoom(ctx, &lobbyv1.GetRoomRequest{RoomId: r.ids[room]})
	for _, member := range got.GetRoom().GetMembers() {
		players = append(players, member.PlayerId)
	}
	return players, err
}

type lobbySeats struct {
	*lobby
	ids []string
}

func (l *lobby) seats(ctx context.Context, players int) (map[string]places, error) {
	if _, err := l.loginAll(ctx, players); err != nil {
		return nil, err
	}
	p, err := l.pool(ctx, hotInstances)
	if err != nil {
		return nil, err
	}
	s := &lobbySeats{l, make([]string, hotInstances)}
	return map[string]places{"callers": s}, populate.Each(ctx, hotInstances, func(ctx context.Context, n int) (err error) {
		s.ids[n], err = p.claim(ctx, n, n)
		return err
	})
}

func (s *lobbySeats) enter(ctx context.Context, player, instance int) error {
	_, err := s.via(player).Instances().ReserveSlots(ctx, &lobbyv1.ReserveSlotsRequest{InstanceId: s.ids[instance], PlayerIds: []string{playerID(player)}})
	return refusal(err)
}

func (s *lobbySeats) leave(ctx context.Context, player, instance int) error {
	_, err := s.via(player).Instances().ReleaseSlots(ctx, &lobbyv1.ReleaseSlotsRequest{InstanceId: s.ids[instance], PlayerIds: []string{playerID(player)}})
	return err
}

func (s *lobbySeats) inside(ctx context.Context, instance int) (players []string, err error) {
	got, err := s.via(instance).Instances().GetInstance(ctx, &lobbyv1.GetInstanceRequest{InstanceId: s.ids[instance]})
	for _, seat := range got.GetInstance().GetSeats() {
		players = append(players, seat.PlayerId)
	}
	return players, err
}

func (l *lobby) populate(ctx context.Context, players int) (residents, error) {
	p := &population{lobby: l, name: "player"}
	return residents{p.present, p.renewals}, p.grow(ctx, players, setUpCallers)
}

func (p *population) present(ctx context.Context) error {
	rooms := &lobbyRooms{lobby: p.lobby}
	for _, party := range p.all() {
		rooms.ids = append(rooms.ids, party.room)
	}
	if err := p.counts(ctx, partySize*len(rooms.ids), len(rooms.ids)); err != nil {
		return err
	}
	return populate.Each(ctx, len(rooms.ids), func(ctx context.Context, room int) error {
		got, err := rooms.inside(ctx, room)
		if err == nil && len(got) != partySize {
			return fmt.Errorf("room %s holds %q", rooms.ids[room], got)
		}
		return err
	})
}

func (p *population) renewals(context.Context, int) (map[way]step, error) {
	var players []*client.Client
	for _, party := range p.all() {
		for _, token := range party.tokens {
			players = append(players, p.via(len(players)).As(token))
		}
	}
	turn := &rotation{size: len(players)}
	one := func(ctx context.Context, _ int) (int, bool, error) {
		_, err := players[turn.next()].Sessions().Heartbeat(ctx, &lobbyv1.HeartbeatRequest{})
		return 1, true, err
	}
	batches := slices.Collect(slices.Chunk(p.all(), batchSize/partySize))
	batchTurn := &rotation{size: len(batches)}
	many := func(ctx context.Context, caller int) (int, bool, error) {
		batch := batches[batchTurn.next()]
		return partySize * len(batch), true, p.heartbeat(ctx, caller, batch, inRoom)
	}
	return map[way]step{usual: one, batched: many}, nil
}

// fleetGame has a pool as large as its fleet, so a claim starts no refill.
const fleetGame = lobbyGame + `
[fleet.simulated]
command             = ["/simulated"]
max_instances       = %[1]d
warm_pool           = %[1]d
warm_cooldown       = "0s"
empty_reap          = false
reservation_timeout = "1h"

[mode.simulated]
fleets    = ["simulated"]
teams     = 1
team_size = %[2]d
`

type lobbyPool struct{ *lobby }

func (l *lobby) pool(ctx context.Context, instances int) (pool, error) {
	if _, err := l.simulateHosts(ctx, (instances+hostCapacity-1)/hostCapacity); err != nil {
		return nil, err
	}
	return lobbyPool{l}, l.warmUp(ctx, fmt.Sprintf(fleetGame, instances, capacity), instances)
}

func (l *lobby) simulateHosts(ctx context.Context, n int) (*populate.Hosts, error) {
	hosts := populate.NewHosts(l.Cluster)
	l.closers = append(l.closers, func() {
		if err := hosts.Close(); err != nil {
			log.Print("  ", err)
		}
	})
	return hosts, hosts.Add(ctx, n, hostCapacity)
}

// warmUp applies a game, and waits until so many of its instances are idle.
func (l *lobby) warmUp(ctx context.Context, game string, instances int) error {
	if err := l.Apply(ctx, game); err != nil {
		return err
	}
	return l.awaitIdle(ctx, instances)
}

func (l *lobby) awaitIdle(ctx context.Context, instances int) error {
	return await(ctx, func(ctx context.Context) error {
		got, err := l.Admin.Fleets().ListFleets(ctx, &lobbyv1.ListFleetsRequest{})
		if err == nil && (len(got.Fleets) == 0 || int(got.Fleets[0].Idle) < instances) {
			return fmt.Errorf("the pool is not full: %v", got)
		}
		return err
	})
}

func (p lobbyPool) claim(ctx context.Context, caller, n int) (string, error) {
	got, err := p.via(caller).Instances().AllocateInstance(ctx, &lobbyv1.AllocateInstanceRequest{Mode: "simulated", MatchId: matchID(n)})
	return got.GetInstance().GetId(), err
}

func (p lobbyPool) claimed(ctx context.Context) (map[string]string, error) {
	matches := map[string]string{}
	request := &lobbyv1.ListInstancesRequest{State: lobbyv1.InstanceState_INSTANCE_STATE_ALLOCATED, PageSize: 1000}
	for {
		page, err := p.Admin.Instances().ListInstances(ctx, request)
		for _, instance := range page.GetInstances() {
			matches[instance.Id] = instance.MatchId
		}
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			return matches, err
		}
	}
}
