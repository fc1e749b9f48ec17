package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/test/populate"
	"github.com/lobbynode/lobbynode/test/rig"
)

// lobbyGame keeps anything from timing out in a trial.
const lobbyGame = `
[lobby]
lease_ttl    = "1h"
wait_timeout = "0s"
`

// A carrier is how calls reach a node.
type carrier int

const (
	overSocket carrier = iota
	overHTTP
)

// lobby is lobbynode servers, and a backend's client of each.
type lobby struct {
	*rig.Cluster
	layout  fsm.Layout
	clients []*client.Client
	// mayElect lets leaders change under a load, whose rate is then no figure.
	mayElect bool
	// closers end the clients and the simulated hosts.
	closers []func()
	// These are as in common.
	profiles, doing string
}

// startLobby runs each node under a prefix, if given one.
func startLobby(prefix []string, shards int, by carrier) starter {
	return func(ctx context.Context, s *settings, dir string) (system, error) {
		return s.openLobby(ctx, rig.Config{Dir: dir, Nodes: slices.Repeat([]rig.Spec{{Prefix: prefix}}, members), Shards: shards, Game: lobbyGame}, by)
	}
}

func (c *common) openLobby(ctx context.Context, config rig.Config, by carrier) (*lobby, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	program, err := filepath.Abs(c.lobbynode) // as a fleet's command must be
	if err != nil {
		return nil, err
	}
	config.Binaries.Lobbynode = program
	cluster, err := rig.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	l := &lobby{Cluster: cluster, profiles: c.profiles, doing: c.doing}
	if err := l.connect(ctx, by); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *lobby) connect(ctx context.Context, by carrier) error {
	status, err := l.WaitSettled(ctx)
	if err != nil {
		return err
	}
	l.layout = fsm.Layout{Shards: len(status.Shards)}
	for _, node := range l.Nodes {
		c, err := l.Client(client.Options{Key: l.RootKey}, node)
		if err != nil {
			return err
		}
		l.closers = append(l.closers, c.Close)
		if by == overSocket {
			socket, err := c.Connect(ctx)
			if err != nil {
				return err
			}
			c, l.closers = socket.Client, append(l.closers, socket.Close)
		}
		l.clients = append(l.clients, c)
	}
	return nil
}

// via spreads callers over the nodes, with no regard to where their shards are led.
func (l *lobby) via(caller int) *client.Client { return l.clients[caller%len(l.clients)] }

func (l *lobby) login(ctx context.Context, caller int, id string) (*client.Client, error) {
	return l.via(caller).Login(ctx, &lobbyv1.LoginRequest{PlayerId: id})
}

func (l *lobby) loginAll(ctx context.Context, n int) ([]*client.Client, error) {
	players := make([]*client.Client, n)
	return players, populate.Each(ctx, n, func(ctx context.Context, i int) (err error) {
		players[i], err = l.login(ctx, i, playerID(i))
		return err
	})
}

// counts waits for the cluster's counts, which may be stale.
func (l *lobby) counts(ctx context.Context, sessions, rooms int) error {
	return await(ctx, func(ctx context.Context) error {
		status, err := l.Status(ctx)
		if n := status.GetCounts(); err == nil && (int(n.Sessions) != sessions || int(n.Rooms["waiting"]) != rooms) {
			return fmt.Errorf("the cluster counts %v, and should have %d sessions and %d rooms", n, sessions, rooms)
		}
		return err
	})
}

func (l *lobby) terms(ctx context.Context) (sum uint64, err error) {
	if l.mayElect {
		return 0, nil
	}
	err = await(ctx, func(ctx context.Context) (err error) {
		sum, err = l.Elections(ctx)
		return err
	})
	return sum, err
}

func (l *lobby) pids() (all []int) {
	for _, node := range l.Nodes {
		all = append(all, node.PID())
	}
	return all
}

func (l *lobby) agreed(ctx context.Context) error { return l.WaitAgreed(ctx) }

// aim writes by logging in new players of the first shard.
func (l *lobby) aim(ctx context.Context) (target, error) {
	const group = 1
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := l.WaitSettled(ctx); err != nil {
		return target{}, err
	}
	leader, err := l.Leader(ctx, group)
	if err != nil {
		return target{}, err
	}
	other := slices.Index(l.Nodes, leader) + 1
	return target{leader: leader.Process, write: func(ctx context.Context) (check, error) {
		id := rand.Text()
		for l.layout.ShardOf(key.Player(id)) != group {
			id = rand.Text()
		}
		player, err := l.login(ctx, other, id)
		return func(ctx context.Context) error {
			_, err := player.Sessions().GetSession(ctx, &lobbyv1.GetSessionRequest{})
			return err
		}, err
	}}, nil
}

func (l *lobby) close() error {
	for _, end := range slices.Backward(l.closers) {
		end()
	}
	return l.Close()
}
