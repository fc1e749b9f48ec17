package agents

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/instance"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// Agents of format 1 have a stream for each instance, and make a call for each report.

// Report takes one report.
func (h *Handlers) Report(ctx context.Context, c *rpc.Call, req *agentv1.ReportRequest) (*agentv1.ReportResponse, error) {
	return &agentv1.ReportResponse{}, h.store(ctx, c, req)
}

// WatchHost streams what a host should run, and the logs that are wanted of it.
func (h *Handlers) WatchHost(ctx context.Context, c *rpc.Call, _ *agentv1.WatchHostRequest, send func(*agentv1.WatchHostResponse) error) error {
	host, duties := key.Host(c.HostID), key.Duties(c.HostID)
	return follow(ctx, h, c, []fsm.Key{host, duties}, send, func(*auth.Secrets) (*agentv1.WatchHostResponse, error) {
		row, listed, err := h.Cluster.GetWith(ctx, duties, []fsm.Key{key.HostInstances.Key(host, "")})
		if err != nil {
			return nil, err
		}
		d, err := entity.Decode[pb.Duties](row)
		if err != nil {
			return nil, err
		}
		return &agentv1.WatchHostResponse{InstanceIds: append(d.InstanceIds, names(slices.Values(listed))...), LogRequests: dutiesOf(d).LogRequests}, nil
	})
}

// WatchInstance streams one instance's whole order, with the keys that sign its join tokens.
func (h *Handlers) WatchInstance(ctx context.Context, c *rpc.Call, req *agentv1.WatchInstanceRequest, send func(*agentv1.WatchInstanceResponse) error) error {
	k := key.Instance(req.InstanceId)
	return follow(ctx, h, c, []fsm.Key{k}, send, func(secrets *auth.Secrets) (*agentv1.WatchInstanceResponse, error) {
		inst, _, err := entity.GetWhole(ctx, h.Cluster, k, seats.List)
		if err != nil || inst.HostId != c.HostID {
			return &agentv1.WatchInstanceResponse{}, err
		}
		keys, err := secrets.JoinKeys(inst.Build.GetJoinTokenSecret())
		return &agentv1.WatchInstanceResponse{Order: instance.Order(inst), JoinKeys: string(keys.JWKS()), JoinKeysVersion: secrets.Version()}, err
	})
}

// follow reads a view now, and again whenever one of some rows or the keyring changes.
// It sends each that is news, for as long as the caller's key is good.
func follow[Res proto.Message](ctx context.Context, h *Handlers, c *rpc.Call, keys []fsm.Key, send func(Res) error, read func(*auth.Secrets) (Res, error)) error {
	rows := watch.NewSet(h.Rows)
	defer rows.Close()
	for _, k := range keys {
		rows.Add(k)
	}
	var sent proto.Message
	for ctx.Err() == nil {
		secrets, err := h.Keys.Secrets(ctx)
		if err != nil {
			return err
		}
		res, err := read(secrets)
		if err != nil {
			return err
		}
		if _, err := h.Keys.Authenticate(ctx, c.Credential); err != nil {
			return err
		}
		if !proto.Equal(res, sent) {
			if err := send(res); err != nil {
				return broken(err)
			}
			sent = res
		}
		current, cancel := secrets.WhileCurrent(ctx, c.Credential)
		select {
		case <-rows.Changed():
			rows.Take()
		case <-current.Done():
		}
		cancel()
	}
	return ctx.Err()
}
