package gateway

import (
	"github.com/lobbynode/lobbynode/fsm/rules"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/admin"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/agents"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/backups"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/builds"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/fleets"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/inspect"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/instances"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/matches"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/players"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/queues"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/regions"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/rooms"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/seats"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/sessions"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/terminal"
	"github.com/lobbynode/lobbynode/internal/gateway/login"
	"github.com/lobbynode/lobbynode/internal/gateway/page"
	"github.com/lobbynode/lobbynode/internal/gateway/push"
	"github.com/lobbynode/lobbynode/internal/matcher"
)

// handlers exists only to build the table of routes. No handler can reach another through it.
type handlers struct {
	logins    *login.Handlers
	sessions  *sessions.Handlers
	players   *players.Handlers
	watcher   *sessions.Watcher
	rooms     *rooms.Handlers
	queues    *queues.Handlers
	regions   *regions.Handlers
	seats     *seats.Handlers
	matches   *matches.Handlers
	instances *instances.Handlers
	terminal  *terminal.Handlers
	fleets    *fleets.Handlers
	builds    *builds.Handlers
	agents    *agents.Handlers
	game      *admin.Game
	keys      *admin.Keys
	nodes     *admin.Nodes
	backups   *backups.Handlers
	inspect   *inspect.Handlers
	access    *inspect.Access
}

func newHandlers(c Config, keys keyring, methodsOf func(auth.Role) []string) handlers {
	pages := page.Reader{Cluster: c.Cluster, Keys: keys, Rules: rules.New()}
	h := handlers{
		logins:    login.New(c.Logins, c.Cluster, keys, c.Log, c.Registry),
		sessions:  &sessions.Handlers{Cluster: c.Cluster, Keys: keys},
		players:   &players.Handlers{Cluster: c.Cluster},
		queues:    &queues.Handlers{Cluster: c.Cluster, Rows: c.Rows, Keys: keys, Matcher: &matcher.Explainer{Cluster: c.Cluster}, Referee: c.Referee},
		regions:   &regions.Handlers{Cluster: c.Cluster},
		seats:     &seats.Handlers{Cluster: c.Cluster, Keys: keys},
		matches:   &matches.Handlers{Cluster: c.Cluster, Keys: keys, Store: c.Store},
		instances: &instances.Handlers{Cluster: c.Cluster, Pages: pages, Monitor: c.Hosts},
		terminal:  &terminal.Handlers{Cluster: c.Cluster, Nodes: c.Nodes, Keys: keys, Followers: c.Followers},
		fleets:    &fleets.Handlers{Cluster: c.Cluster, Pages: pages, Monitor: c.Downloads},
		builds:    &builds.Handlers{Cluster: c.Cluster, Store: c.Store},
		agents:    &agents.Handlers{Cluster: c.Cluster, Rows: c.Rows, Keys: keys, Monitor: c.Hosts},
		game:      &admin.Game{Cluster: c.Cluster},
		keys:      &admin.Keys{Cluster: c.Cluster, Keyring: keys},
		nodes:     &admin.Nodes{Cluster: c.Cluster, Surveyor: c.Surveyor, Monitor: c.Monitor},
		backups:   &backups.Handlers{Cluster: c.Cluster, Store: c.Store, Keys: keys},
		access:    &inspect.Access{Open: c.Open, Methods: methodsOf},
	}
	h.inspect = &inspect.Handlers{Cluster: c.Cluster, Pages: pages, Queues: h.queues, Monitor: c.Hosts}
	h.watcher = &sessions.Watcher{
		Feeds:  push.NewFeeds(push.Parts{Cluster: c.Cluster, Rows: c.Rows, Tickets: h.seats, CutOffAfter: c.Sockets.CutOffAfter, Registry: c.Registry}),
		Census: c.Census, Keys: keys, CheckEvery: c.Sockets.LongestPingInterval,
	}
	h.rooms = &rooms.Handlers{Cluster: c.Cluster, Copies: h.watcher.Feeds, Pages: pages}
	return h
}
