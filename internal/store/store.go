// Package store is a node's part in keeping builds and matches' files, whose bytes never
// enter Raft. It is part of lobbynode's implementation, not its public API.
//
// A [Store] wires together the packages below this one:
//
//	chunk      digests, and what every store does
//	chunkdir   chunks in a directory
//	disk       the same, kept out of the way of the logs
//	copies     which nodes have a chunk; quorum writes; healing
//	bucket     chunks in S3
//	collect    which chunks are still needed
//	chunkhttp  a store over HTTP, for the API and between nodes
//	remote     the client of commands and agents
//
// A node writes to its bucket if it has one, and otherwise to the nodes' disks. It reads from
// wherever a chunk is: its disk, its bucket, or another node's disk or bucket. So nodes that
// disagree about --store-url lose nothing, and a cluster can move to a bucket while it runs.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/idle"
	"github.com/lobbynode/lobbynode/internal/store/bucket"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunkdir"
	"github.com/lobbynode/lobbynode/internal/store/collect"
	"github.com/lobbynode/lobbynode/internal/store/copies"
	"github.com/lobbynode/lobbynode/internal/store/disk"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

// DefaultRateMiB is the default of --store-rate. It is less than a basic cloud volume can write.
const DefaultRateMiB = 100

// Options are what an operator sets. The zero value keeps chunks on the nodes' disks.
type Options struct {
	// URL is a [bucket.URL], or "".
	URL string
	// RateMiB and KeepFreeMiB are the [disk.Limits].
	RateMiB, KeepFreeMiB int
}

// Check says what is wrong with the options, if anything.
func (o Options) Check() error {
	_, err := o.bucketURL()
	return err
}

func (o Options) bucketURL() (u bucket.URL, err error) {
	if strings.TrimSpace(o.URL) == "" {
		return u, nil
	}
	if u, err = bucket.ParseURL(o.URL); err != nil {
		return u, fmt.Errorf("--store-url: %w", err)
	}
	return u, nil
}

// A Network connects the nodes' stores, apart from everything else that they send.
type Network interface {
	net.Listener
	Dial(node string) (net.Conn, error)
}

// Config is what a store is made from. All but the options are required.
type Config struct {
	Options
	// Dir is for this node's chunks.
	Dir     string
	Network Network
	// Layout returns the cluster as it is now, with no holders.
	Layout    func() copies.Layout
	ClusterID func() string
	// Builds and Files list all that is to be kept, and Expand what each of those reaches.
	Builds, Files collect.Roots
	Expand        func(ctx context.Context, from chunk.Store, root chunk.Digest) ([]chunk.Digest, error)
	Log           *slog.Logger
	Registry      prometheus.Registerer
}

// A Store is the whole cluster's [chunk.Store], as one node reaches it.
type Store struct {
	cfg       Config
	own       *holder
	peers     *peers
	builds    *collect.Marks
	healing   *healing
	collector *collector
	metrics   *metrics
}

// Open opens the node's directory. Other nodes are not served until [Store.Run].
func Open(c Config) (*Store, error) {
	url, err := c.bucketURL()
	if err != nil {
		return nil, err
	}
	c.URL = url.String()
	d, err := disk.Open(c.Dir, disk.Limits{Rate: c.RateMiB << 20, KeepFree: int64(c.KeepFreeMiB) << 20, Pacer: idle.NewPacer()})
	if err != nil {
		return nil, fmt.Errorf("opening the store: %w", err)
	}
	s := &Store{cfg: c, own: &holder{disk: d}, peers: newPeers(c.Network, c.Log)}
	if s.own.pin, err = checkPin(c.Dir, c.URL); err != nil {
		return nil, err
	}
	if c.URL != "" {
		s.own.bucket, err = bucket.New(bucket.Config{URL: url, Cluster: c.ClusterID, Credentials: bucket.UsualCredentials()})
		if err != nil {
			return nil, fmt.Errorf("--store-url: %w", err)
		}
	}
	s.metrics = newMetrics(c.Registry, s.Report)
	s.healing = newHealing(s.own, s.layout, s.metrics, c.Log)
	s.own.healing, s.own.metrics, s.own.log = s.healing, s.metrics, c.Log
	expand := func(ctx context.Context, root chunk.Digest) ([]chunk.Digest, error) { return c.Expand(ctx, s, root) }
	s.builds = collect.NewMarks(c.Builds, expand, giveUpAfter)
	s.collector = &collector{own: s.own, layout: s.layout, marks: []*collect.Marks{s.builds, collect.NewMarks(c.Files, expand, giveUpAfter)}}
	return s, nil
}

// Run serves other nodes, and heals, collects and checks this one's chunks, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var work sync.WaitGroup
	work.Go(func() { s.peers.serve(ctx, s.own) })
	work.Go(func() { s.healing.run(ctx) })
	work.Go(func() { s.collector.run(ctx) })
	work.Go(func() { every(ctx, scrubEvery, func() { s.own.scrub(ctx, time.Now()) }) })
	work.Wait()
	if s.own.bucket != nil {
		s.own.bucket.Close()
	}
}

// Collect deletes what this node would at a given time, without waiting for its turn.
func (s *Store) Collect(ctx context.Context, now time.Time) error {
	return s.collector.collect(ctx, now)
}

func (s *Store) layout() copies.Layout {
	l := s.cfg.Layout()
	for i, n := range l.Nodes {
		if n.ID == l.Self {
			l.Nodes[i].Holder = s.own
		} else {
			l.Nodes[i].Holder = s.peers.holder(n.ID)
		}
	}
	return l
}

// Put implements [chunk.Store].
func (s *Store) Put(ctx context.Context, chunks ...chunk.Chunk) error {
	if s.own.bucket != nil {
		return s.own.Put(ctx, chunks...)
	}
	return s.layout().Put(ctx, chunks...)
}

// Lacks implements [chunk.Store].
func (s *Store) Lacks(ctx context.Context, digests []chunk.Digest) ([]chunk.Digest, error) {
	if s.own.bucket != nil {
		return s.own.Lacks(ctx, digests)
	}
	return s.layout().Lacks(ctx, digests)
}

// Get implements [chunk.Store]. If this node's copy is damaged, it is replaced shortly.
func (s *Store) Get(ctx context.Context, d chunk.Digest, buf []byte) (chunk.Chunk, error) {
	c, ownErr := s.own.Get(ctx, d, buf)
	if ownErr == nil || ctx.Err() != nil {
		return c, ownErr
	}
	c, err := s.layout().Fetch(ctx, d, buf)
	switch {
	case errors.Is(err, chunk.ErrNotFound) && errors.Is(ownErr, chunk.ErrDamaged):
		return c, fmt.Errorf("%w: its only copy was damaged, so push or upload it again", err)
	case errors.Is(err, chunk.ErrNotFound) && !errors.Is(ownErr, chunk.ErrNotFound):
		return c, ownErr // A bucket that did not answer may have it.
	}
	return c, err
}

// OpenCopy returns the copy of a chunk that is on this node's disk, as it is.
func (s *Store) OpenCopy(ctx context.Context, d chunk.Digest) (*chunkdir.Copy, error) {
	return s.own.OpenCopy(ctx, d)
}

// InBuild reports whether a chunk is part of a pushed build.
func (s *Store) InBuild(ctx context.Context, d chunk.Digest) (bool, error) {
	if s.builds.Reached(d) {
		return true, nil
	}
	err := s.builds.Update(ctx)
	if reached := s.builds.Reached(d); reached || err == nil {
		return reached, nil
	}
	return false, fmt.Errorf("%w: cannot tell whether chunk %s is a build's: %s", chunk.ErrUnavailable, d, err.Error())
}

// Report says how this node's part is. It is quick, and touches no chunk.
func (s *Store) Report() *lobbyv1.NodeStore {
	usage := s.own.disk.Usage()
	room, _, _ := s.own.disk.Room() // A write reports the error.
	return &lobbyv1.NodeStore{
		Url: s.cfg.URL, Chunks: usage.Chunks, Bytes: usage.Bytes, RoomBytes: room,
		UnsettledReason: s.healing.unsettled(), CollectionError: *cmp.Or(s.collector.failure.Load(), new("")),
	}
}

// every calls do after each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	for {
		select {
		case <-cadence.After(interval):
		case <-ctx.Done():
			return
		}
		do()
	}
}
