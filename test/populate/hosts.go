package populate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"testing/fstest"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/agent/runner/gamelog"
	"github.com/lobbynode/lobbynode/internal/agent/uplink"
	"github.com/lobbynode/lobbynode/internal/filetree"
	"github.com/lobbynode/lobbynode/internal/hostid"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/remote"
	"github.com/lobbynode/lobbynode/test/rig"
)

// Hosts are stand-ins for game hosts. Each has an agent's uplink, so it costs the cluster
// what a real one does, but it runs no process. They are safe for concurrent use.
type Hosts struct {
	cluster *rig.Cluster
	life    context.Context
	end     context.CancelFunc
	tasks   sync.WaitGroup
	level   slog.LevelVar

	mu      sync.Mutex
	count   int
	servers map[string]*Server
	links   map[string]*uplink.Uplink // by host ID
	failure error                     // the first
}

// NewHosts returns none yet. The caller must close them.
func NewHosts(c *rig.Cluster) *Hosts {
	h := &Hosts{cluster: c, servers: map[string]*Server{}, links: map[string]*uplink.Uplink{}}
	h.level.Set(slog.LevelWarn)
	h.life, h.end = context.WithCancel(context.Background())
	return h
}

// Add starts n hosts, each with room for so many instances, and returns once all are online.
func (h *Hosts) Add(ctx context.Context, n, capacity int) error {
	return h.AddAs(ctx, n, func(int) *agentv1.RegisterRequest { return &agentv1.RegisterRequest{Capacity: int32(capacity)} })
}

// AddAs is [Hosts.Add] for hosts that describe says more of. One that allows builds has
// each as soon as it is wanted.
func (h *Hosts) AddAs(ctx context.Context, n int, describe func(i int) *agentv1.RegisterRequest) error {
	key, err := h.cluster.Admin.Cluster().CreateKey(ctx, &lobbyv1.CreateKeyRequest{Name: "stand-in", Role: "agent"})
	if err != nil {
		return err
	}
	return Each(ctx, n, func(ctx context.Context, i int) error {
		link := h.start(key.Secret, describe(i))
		return rig.Until(ctx, func() error {
			if !link.Connected() {
				return errors.New("a stand-in host is not online")
			}
			return nil
		})
	})
}

func (h *Hosts) start(key string, as *agentv1.RegisterRequest) *uplink.Uplink {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.count++
	secret := rand.Text()
	as.Address, as.Format = "127.0.0.1", agentv1.Format
	var link *uplink.Uplink
	link = uplink.New(h.life, uplink.Config{
		Servers: []string{h.cluster.Nodes[h.count%len(h.cluster.Nodes)].URL}, Key: func() string { return key }, Secret: secret,
		Host: as,
		Want: func(wanted *agentv1.WantedBuilds) {
			if as.AllowsBuilds {
				link.OfferBuilds(rootsOf(wanted), nil)
			}
		},
		Vitals:    func() *agentv1.Vitals { return nil },
		Output:    func(string, int) (string, error) { return "A stand-in has nothing to say.\n", nil },
		ReadLog:   func(string, int64, int) (gamelog.Piece, error) { return gamelog.Piece{Last: true}, nil },
		WriteLine: func(context.Context, string, string) error { return nil },
		Log:       slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: &h.level})),
	})
	h.links[hostid.Of(secret)] = link
	h.spawn(func() error {
		return link.Run(&host{Hosts: h, id: hostid.Of(secret), link: link, own: map[string]*Server{}})
	})
	return link
}

func rootsOf(wanted *agentv1.WantedBuilds) (roots []string) {
	for _, b := range wanted.GetBuilds() {
		roots = append(roots, b.Root)
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}

// Len is how many hosts have been added.
func (h *Hosts) Len() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.count
}

// Server returns the stand-in for an instance that has started, and has not closed.
func (h *Hosts) Server(instanceID string) (*Server, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.servers[instanceID]; s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("no stand-in host has instance %q", instanceID)
}

// Upload puts files in the cluster's store, and returns their root.
func Upload(ctx context.Context, c *rig.Cluster, files fstest.MapFS) (chunk.Digest, error) {
	store, err := remote.New(remote.Config{Servers: c.URLs(), Key: func() string { return c.RootKey }})
	if err != nil {
		return chunk.Digest{}, err
	}
	defer store.Close()
	root, _, err := filetree.UploadFiles(ctx, store, files, slices.Sorted(maps.Keys(files)))
	return root, err
}

// AttachFiles gives an instance's match its files, as its host would.
func (h *Hosts) AttachFiles(ctx context.Context, i *lobbyv1.Instance, files fstest.MapFS) error {
	root, err := Upload(ctx, h.cluster, files)
	if err != nil {
		return err
	}
	h.mu.Lock()
	link := h.links[i.HostId]
	h.mu.Unlock()
	return link.AttachFiles(ctx, &agentv1.AttachFilesRequest{MatchId: i.MatchId, InstanceId: i.Id, Root: root[:]}, 0)
}

// Close ends the hosts, and returns the first thing that went wrong for one.
func (h *Hosts) Close() error {
	h.level.Set(slog.LevelError) // Among thousands, some would see their connections close before they heard why.
	h.end()
	h.tasks.Wait()
	return h.failure
}

// spawn runs a task that nobody but Close waits for.
func (h *Hosts) spawn(task func() error) {
	h.tasks.Go(func() {
		if err := task(); err != nil && h.life.Err() == nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			if h.failure == nil {
				h.failure = fmt.Errorf("a stand-in host: %w", err)
			}
		}
	})
}

// A host carries out one uplink's orders.
type host struct {
	*Hosts
	id    string
	link  *uplink.Uplink
	own   map[string]*Server
	ports int32 // pairs given out so far
}

func (h *host) Instances() []string { return slices.Collect(maps.Keys(h.own)) }

func (h *host) Obey(o uplink.Order) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if o.Order == nil {
		delete(h.own, o.InstanceID)
		delete(h.servers, o.InstanceID)
		return nil
	}
	s := h.own[o.InstanceID]
	if s == nil {
		const firstPort, pairs = 1024, 32_000
		h.ports++
		s = &Server{link: h.link, hostID: h.id, instanceID: o.InstanceID, port: firstPort + 2*(h.ports%pairs)}
		h.own[o.InstanceID], h.servers[o.InstanceID] = s, s
	}
	if s.obey(o.Order) {
		h.spawn(func() error { return s.report(h.life, nil) })
	}
	return nil
}
