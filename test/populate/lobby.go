// Package populate fills a real cluster for benchmarks, through its public API alone:
// large rooms, many rooms, waiting tickets, stand-in hosts, busy worlds and finished
// matches. It also reads what the nodes use meanwhile.
//
// The cluster must have [Game]. Whatever is made stays as it is, with no heartbeats,
// so that a measurement sees only the calls that it makes.
package populate

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/rig"
)

// The modes of [Game].
const (
	// Party is for rooms of four.
	Party = "party"
	// Duel matches two players whose attribute "rating" is close.
	Duel = "duel"
	// Open is one team of [MaxSize], which players may join at any time.
	Open = "open"
)

// MaxSize is the most members of a room, and the most seats of an instance.
const MaxSize = 2000

// Game differs from the defaults only where they would cap a population, or would end
// it before it had been measured. More fleets and modes may be appended.
const Game = `
[lobby]
lease_ttl    = "1h"
wait_timeout = "0s"

[fleet.stand-in]
command             = ["/stand-in"]
max_instances       = 100000
empty_reap          = false
reservation_timeout = "1h"

[mode.party]
fleets    = ["stand-in"]
team_size = 2
entry     = ["queue", "backend", "private"]

[mode.duel]
fleets            = ["stand-in"]
team_size         = 1
rating            = "rating"
rating_window_max = 1000
queue_timeout     = "1h"

[mode.open]
fleets           = ["stand-in"]
teams            = 1
team_size        = 2000
entry            = ["queue", "backend", "private"]
join_in_progress = true
`

// callers is how many calls [Each] keeps in flight, which is enough to fill entries.
const callers = 512

// A Lobby is a cluster, and a backend's socket to each of its nodes. It is safe for
// concurrent use.
type Lobby struct {
	*rig.Cluster
	Hosts *Hosts

	sockets                []*client.Socket
	turn, players, ratings atomic.Int64
}

// Connect waits for the cluster to settle, so that no leader moves during a
// measurement. The caller must [Lobby.Disconnect].
func Connect(ctx context.Context, c *rig.Cluster) (*Lobby, error) {
	if _, err := c.WaitSettled(ctx); err != nil {
		return nil, err
	}
	l := &Lobby{Cluster: c, Hosts: NewHosts(c)}
	for _, node := range c.Nodes {
		backend, err := c.Client(client.Options{Key: c.RootKey}, node)
		var socket *client.Socket
		if err == nil {
			socket, err = backend.Connect(ctx)
		}
		if err != nil {
			return nil, errors.Join(err, l.Disconnect())
		}
		l.sockets = append(l.sockets, socket)
	}
	return l, nil
}

// Disconnect closes the sockets and the hosts, and leaves the cluster running. It returns
// whatever went wrong for a host while nobody was waiting for it.
func (l *Lobby) Disconnect() error {
	for _, socket := range l.sockets {
		socket.Close()
		socket.Client.Close()
	}
	return l.Hosts.Close()
}

// Backend returns a client with the root key, of each node in turn.
func (l *Lobby) Backend() *client.Client {
	return l.sockets[int(l.turn.Add(1))%len(l.sockets)].Client
}

// A Player has a session. Their calls are relayed by a backend's socket, so they are
// pushed nothing.
type Player struct {
	ID string
	*client.Client
}

// NewPlayerID returns an ID that nobody has had. All are equally long, so that answers
// do not grow as the numbers do.
func (l *Lobby) NewPlayerID() string { return fmt.Sprintf("player-%08d", l.players.Add(1)) }

// Player logs a new player in.
func (l *Lobby) Player(ctx context.Context) (Player, error) {
	return l.login(ctx, &lobbyv1.LoginRequest{PlayerId: l.NewPlayerID()})
}

// Players logs n new players in.
func (l *Lobby) Players(ctx context.Context, n int) ([]Player, error) {
	return collect(ctx, n, func(ctx context.Context, _ int) (Player, error) { return l.Player(ctx) })
}

func (l *Lobby) login(ctx context.Context, request *lobbyv1.LoginRequest) (Player, error) {
	session, err := l.Backend().Login(ctx, request)
	return Player{request.PlayerId, session}, err
}

// Each does n pieces of work, many at once, and stops at the first error.
func Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	var next atomic.Int64
	all, ctx := errgroup.WithContext(ctx)
	for range min(n, callers) {
		all.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := do(ctx, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return all.Wait()
}

// collect is [Each] for work that makes something.
func collect[T any](ctx context.Context, n int, build func(ctx context.Context, i int) (T, error)) ([]T, error) {
	made := make([]T, max(n, 0))
	err := Each(ctx, n, func(ctx context.Context, i int) (err error) {
		made[i], err = build(ctx, i)
		return err
	})
	return made, err
}
