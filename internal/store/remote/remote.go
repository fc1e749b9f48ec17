// Package remote is a cluster's store as commands and agents reach it: through the API of
// whichever node answers. It is part of lobbynode's implementation, not its public API.
package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunkhttp"
)

const (
	defaultRetryFor = 30 * time.Second
	dialTimeout     = 4 * time.Second
	// patience is how long a node may be silent. It covers the node's own wait for a frozen peer.
	patience              = 12 * time.Second
	firstPause, longPause = 50 * time.Millisecond, 2 * time.Second
)

// Config says how to reach a cluster. Only Servers is required.
type Config struct {
	// Servers are URLs of nodes, such as http://127.0.0.1:7300.
	Servers []string
	// Key returns the API key, which may change.
	Key func() string
	TLS *tls.Config
	// RetryFor is how long a request is repeated after it first fails; 30 s if zero.
	RetryFor time.Duration
}

// A Store is a [chunk.Store]. A refusal from it is also a [*connect.Error].
type Store struct {
	nodes     []*chunkhttp.Client
	preferred atomic.Int64
	// failedAt is when a node last failed to stream.
	failedAt  atomic.Pointer[time.Time]
	transport *http.Transport
	retryFor  time.Duration
}

// New connects to nothing yet.
func New(c Config) (*Store, error) {
	s := &Store{retryFor: cmp.Or(c.RetryFor, defaultRetryFor)}
	s.transport = chunkhttp.NewTransport((&net.Dialer{Timeout: dialTimeout}).DialContext)
	s.transport.TLSHandshakeTimeout = dialTimeout
	if s.transport.TLSClientConfig = c.TLS.Clone(); c.TLS != nil {
		s.transport.TLSClientConfig.NextProtos = nil
	}
	s.transport.Proxy = func(r *http.Request) (*url.URL, error) {
		if r.URL.Scheme != "https" {
			return nil, nil // A proxy would see the key.
		}
		return http.ProxyFromEnvironment(r)
	}
	for i, server := range c.Servers {
		u, err := url.Parse(strings.TrimSpace(server))
		// The text is not quoted, as a URL can hold a password.
		if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("server %d of %d is not a URL of the form http://HOST:7300 or https://HOST", i+1, len(c.Servers))
		}
		s.nodes = append(s.nodes, &chunkhttp.Client{URL: strings.TrimRight(u.String(), "/"), Transport: s.transport, Key: c.Key, Patience: patience})
	}
	if len(s.nodes) == 0 {
		return nil, errors.New("no servers were given; name at least one, such as http://127.0.0.1:7300")
	}
	// Starting anywhere spreads many hosts' downloads over the nodes.
	s.preferred.Store(rand.Int64N(int64(len(s.nodes))))
	return s, nil
}

// Close drops the connections that are idle.
func (s *Store) Close() { s.transport.CloseIdleConnections() }

// Put implements [chunk.Store].
func (s *Store) Put(ctx context.Context, chunks ...chunk.Chunk) error {
	if _, err := chunk.Measure(chunks); err != nil {
		return err
	}
	for batch := range chunk.Batches(chunks) {
		if err := s.try(ctx, func(node *chunkhttp.Client) error { return node.Put(ctx, batch...) }); err != nil {
			return err
		}
	}
	return nil
}

// Get implements [chunk.Store].
func (s *Store) Get(ctx context.Context, d chunk.Digest, buf []byte) (c chunk.Chunk, _ error) {
	err := s.try(ctx, func(node *chunkhttp.Client) (err error) {
		c, err = node.Get(ctx, d, buf)
		return err
	})
	return c, err
}

// Lacks implements [chunk.Store].
func (s *Store) Lacks(ctx context.Context, digests []chunk.Digest) (lacking []chunk.Digest, _ error) {
	for some := range slices.Chunk(digests, chunkhttp.MaxDigests) {
		err := s.try(ctx, func(node *chunkhttp.Client) error {
			more, err := node.Lacks(ctx, some)
			lacking = append(lacking, more...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return lacking, nil
}

// try makes a request of one node after another, until one gives an answer that the rest
// would repeat. Every request is harmless to repeat.
func (s *Store) try(ctx context.Context, request func(*chunkhttp.Client) error) error {
	var giveUp time.Time
	count, pause := int64(len(s.nodes)), firstPause
	for at, attempts := s.preferred.Load(), int64(1); ; attempts++ {
		err := request(s.nodes[at])
		if err == nil || final(err) {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		failed := at
		at = (at + 1) % count
		s.preferred.CompareAndSwap(failed, at)
		if giveUp.IsZero() {
			giveUp = time.Now().Add(s.retryFor)
		}
		if attempts%count != 0 {
			continue
		}
		if time.Now().After(giveUp) {
			return unavailable(s.nodes[failed].URL, err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
			pause = min(2*pause, longPause)
		case <-ctx.Done():
			return fmt.Errorf("%w, after %w", context.Cause(ctx), unavailable(s.nodes[failed].URL, err))
		}
	}
}

func final(err error) bool {
	refusal, ok := errors.AsType[*chunkhttp.Error](err)
	return ok && slices.Contains([]string{"chunk_not_found", "storage_full", "too_large", "bad_credentials", "wrong_role"}, refusal.Reason)
}

// unavailable words the last of many failures as the API's other clients would.
func unavailable(node string, err error) error {
	if !errors.Is(err, chunk.ErrUnavailable) && !errors.Is(err, chunk.ErrDamaged) {
		err = fmt.Errorf("%w: %s: %w", chunk.ErrUnavailable, node, err)
	}
	if _, answered := errors.AsType[*connect.Error](err); answered {
		return err
	}
	return connect.NewError(connect.CodeUnavailable, err)
}
