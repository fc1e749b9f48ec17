package agents

import (
	"context"
	"time"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

const (
	// tickEvery is the longest that a stream says nothing, so that an agent can tell a
	// quiet one from a dead one.
	tickEvery = time.Second
	// cutOffAfter is twice the time for which a leader that has no news is silent, and
	// longer than most elections.
	cutOffAfter = 4 * time.Second
	// messageBytes is how much of orders fills a message. The rest go in the next.
	messageBytes = 1 << 20
)

// WatchOrders streams a host's duties and orders, for as long as the caller's key is good.
func (h *Handlers) WatchOrders(ctx context.Context, c *rpc.Call, req *agentv1.WatchOrdersRequest, send func(*agentv1.WatchOrdersResponse) error) error {
	s := &stream{keys: h.Keys, credential: c.Credential, send: send, began: time.Now()}
	s.host = watchHost(ctx, h.Cluster, h.Rows, c.HostID, req.InstanceIds)
	defer s.host.close()
	for ctx.Err() == nil {
		if err := s.untilKeysChange(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// A stream decides when to send what a hostWatch finds, and what to send with it.
type stream struct {
	host       *hostWatch
	keys       Keyring
	credential string
	send       func(*agentv1.WatchOrdersResponse) error
	began      time.Time
	sentJWKS   string
}

// untilKeysChange serves the keyring until it has other join keys, or lacks the caller's own.
func (s *stream) untilKeysChange(ctx context.Context) error {
	secrets, err := s.keys.Secrets(ctx)
	if err != nil {
		return err
	}
	current, cancel := secrets.WhileCurrent(ctx, s.credential)
	defer cancel()
	res := new(agentv1.WatchOrdersResponse)
	keys, _ := secrets.JoinKeys("") // Only a shared secret can be bad.
	if jwks := string(keys.JWKS()); jwks != s.sentJWKS {
		s.sentJWKS, res.JoinKeys = jwks, &agentv1.JoinKeys{Jwks: jwks, Version: secrets.Version()}
	}
	tick := time.NewTicker(tickEvery)
	defer tick.Stop()
	for due := true; current.Err() == nil; res = new(agentv1.WatchOrdersResponse) {
		if err := s.flush(ctx, secrets, res, due); err != nil {
			return err
		}
		if due, err = s.host.await(current, tick.C); err != nil {
			return err
		}
	}
	return nil
}

// flush sends what has changed, beginning in res. If a message is due, it sends one anyway.
func (s *stream) flush(ctx context.Context, secrets *auth.Secrets, res *agentv1.WatchOrdersResponse, due bool) error {
	news := s.host.take()
	if res.Duties, res.WantedBuilds = news.duties, news.wanted; !due && res.Duties == nil && res.WantedBuilds == nil && len(news.orders) == 0 {
		return nil
	}
	if _, err := s.keys.Authenticate(ctx, s.credential); err != nil {
		return err
	}
	// A new stream is given its time, or agents would race from node to node while a shard has no quorum.
	res.CutOff = due && time.Since(s.began) >= cutOffAfter && s.host.rows.Silence() >= cutOffAfter
	size := 0
	for _, o := range news.orders {
		if size >= messageBytes {
			if err := s.send(res); err != nil {
				return broken(err)
			}
			res, size = new(agentv1.WatchOrdersResponse), 0
		}
		if o.sharedSecret != "" {
			keys, err := secrets.JoinKeys(o.sharedSecret)
			if err != nil {
				return err
			}
			o.OwnJwks = string(keys.JWKS())
		}
		res.Orders, size = append(res.Orders, o.InstanceOrder), size+o.SizeVT()
	}
	if err := s.send(res); err != nil {
		return broken(err)
	}
	return nil
}
