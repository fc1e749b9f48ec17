package gateway

import (
	"context"
	"net/http"

	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunkhttp"
)

// A Store has the bytes of builds and of matches' files.
type Store interface {
	chunkhttp.Store
	InBuild(context.Context, chunk.Digest) (bool, error)
}

// handleChunks adds the routes of package chunkhttp. Nobody can remove or change a chunk,
// and only an admin can read one that is not a build's.
func (g *Gateway) handleChunks(mux *http.ServeMux) {
	const who = rpc.Deployers | rpc.Agents
	chunks := chunkhttp.NewServer(g.store)
	handle := func(pattern, name string, serve func(*rpc.Call, http.ResponseWriter, *http.Request) error) {
		route := &rpc.Route{Procedure: "/chunks/" + name, Who: who, Traits: rpc.Bulk}
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			c, err := g.gate.Admit(req.Context(), route, g.proxies.ClientAddress(req), bearer(req.Header), "")
			if err == nil {
				if err = serve(c, w, req); err == nil {
					return
				}
				if reason := chunkhttp.Reason(err); reason != "" {
					err = refusal.New(refuse.Reason(reason), "%v", err)
				}
				err = g.gate.Fail(req.Context(), route, err)
			}
			writeFailure(w, req, err)
		})
	}
	handle(chunkhttp.PutRoute, "Put", func(_ *rpc.Call, w http.ResponseWriter, req *http.Request) error { return chunks.Put(w, req) })
	handle(chunkhttp.LacksRoute, "Lacks", func(_ *rpc.Call, w http.ResponseWriter, req *http.Request) error { return chunks.Lacks(w, req) })
	handle(chunkhttp.GetRoute, "Get", func(c *rpc.Call, w http.ResponseWriter, req *http.Request) error {
		d, err := chunkhttp.Wanted(req)
		if err == nil {
			err = g.mayRead(req.Context(), c, d)
		}
		if err != nil {
			return err
		}
		return chunks.Get(w, req)
	})
	handle(chunkhttp.StreamRoute, "Stream", func(c *rpc.Call, w http.ResponseWriter, req *http.Request) error {
		return chunks.StreamIf(w, req, func(d chunk.Digest) bool { return g.mayRead(req.Context(), c, d) == nil })
	})
}

func (g *Gateway) mayRead(ctx context.Context, c *rpc.Call, d chunk.Digest) error {
	if c.Caller.Role&auth.Admin != 0 {
		return nil
	}
	ctx, cancel := atLatest(ctx, rpc.DefaultTimeout)
	defer cancel()
	inBuild, err := g.store.InBuild(ctx, d)
	if err == nil && !inBuild {
		return refusal.New(refuse.ChunkNotFound, "chunk %s is in no pushed build, and a key with the role %s may read no other", d, c.Caller.Role)
	}
	return err
}
