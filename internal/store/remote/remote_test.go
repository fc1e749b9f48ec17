package remote_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunk/chunktest"
	"github.com/lobbynode/lobbynode/internal/store/chunkhttp"
	"github.com/lobbynode/lobbynode/internal/store/disk"
	"github.com/lobbynode/lobbynode/internal/store/remote"
)

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func node(t *testing.T) (string, *disk.Disk) {
	d, err := disk.Open(t.TempDir(), disk.Limits{KeepFree: 1})
	if err != nil {
		t.Fatal(err)
	}
	chunks, mux := chunkhttp.NewServer(d), http.NewServeMux()
	for route, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		chunkhttp.GetRoute: chunks.Get, chunkhttp.PutRoute: chunks.Put, chunkhttp.LacksRoute: chunks.Lacks, chunkhttp.StreamRoute: chunks.Stream,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				chunkhttp.Fail(w, err)
			}
		})
	}
	return serve(t, mux), d
}

func TestAnotherNodeIsTried(t *testing.T) {
	for name, bad := range map[string]http.HandlerFunc{
		"one with no store": http.NotFound,
		"one that dies":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"a web server":      func(http.ResponseWriter, *http.Request) {},
		"a redirect":        func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
	} {
		t.Run(name, func(t *testing.T) {
			good, d := node(t)
			badURL := serve(t, bad)
			client := func(servers ...string) *remote.Store {
				s, err := remote.New(remote.Config{Servers: servers, RetryFor: time.Nanosecond})
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(s.Close)
				return s
			}
			for range 10 { // Each client starts anywhere.
				chunks := chunktest.Put(t, client(badURL, good), chunktest.Random(2, 100)...)
				chunktest.Has(t, d, chunks...)
				chunktest.Has(t, client(badURL, good), chunks...)
				if got, err := chunktest.Run(t, client(badURL, good), chunks...); err != nil || !slices.Equal(got, chunktest.Digests(chunks...)) {
					t.Fatalf("a run had %d chunks: %v", len(got), err)
				}
			}
			_, err := client(badURL).Get(t.Context(), chunk.Digest{}, nil)
			if !errors.Is(err, chunk.ErrUnavailable) || errors.Is(err, chunk.ErrNotFound) || !strings.Contains(err.Error(), badURL) {
				t.Errorf("with no other, Get = %v", err)
			}
		})
	}
}

func TestARunIsOneRequestAndStopsAtWhatIsMissing(t *testing.T) {
	address, d := node(t)
	target, _ := url.Parse(address)
	var requests atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(target)
	s, err := remote.New(remote.Config{Servers: []string{serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body, _ := io.ReadAll(r.Body) // The proxy would still be reading it as it answered.
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	chunks := chunktest.Put(t, d, append(chunktest.Random(3, 200<<10), chunk.New(nil))...)
	if got, err := chunktest.Run(t, s, chunks...); err != nil || !slices.Equal(got, chunktest.Digests(chunks...)) || requests.Load() != 1 {
		t.Errorf("%d requests gave %d chunks: %v", requests.Load(), len(got), err)
	}
	got, err := chunktest.Run(t, s, slices.Insert(chunks, 2, chunk.New([]byte("absent")))...)
	if len(got) != 2 || !errors.Is(err, chunk.ErrNotFound) {
		t.Errorf("with the third missing, a run had %d chunks: %v", len(got), err)
	}
}

func TestASilentNodeIsGivenUp(t *testing.T) {
	silent := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	c := chunkhttp.Client{URL: silent, Transport: chunkhttp.NewTransport(nil), Patience: 10 * time.Millisecond}
	_, err := c.Get(t.Context(), chunk.Digest{}, nil)
	if err == nil || errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "no answer") {
		t.Errorf("Get = %v", err)
	}
}
