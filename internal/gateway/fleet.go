package gateway

import (
	"context"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/fleet"
	"github.com/lobbynode/lobbynode/fsm/host"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// listFleets needs no pages, because the game file bounds their number.
func listFleets(ctx context.Context, c *call, _ *lobbyv1.ListFleetsRequest) (*lobbyv1.ListFleetsResponse, error) {
	res := &lobbyv1.ListFleetsResponse{}
	for row, err := range c.cluster.Scan(ctx, key.FleetTag.Prefix(), "") {
		if err != nil {
			return nil, err
		}
		f, err := decodeRow[pb.Fleet](row)
		if err != nil {
			return nil, err
		}
		res.Fleets = append(res.Fleets, fleet.View(row.Key.ID(), f))
	}
	return res, nil
}

func listHosts(ctx context.Context, c *call, req *lobbyv1.ListHostsRequest) (*lobbyv1.ListHostsResponse, error) {
	res := &lobbyv1.ListHostsResponse{}
	var err error
	res.NextPageToken, err = page(ctx, c, key.HostTag, req, func(h *pb.Host, _ fsm.Row) bool {
		keep := passes(req.Region, h.Region)
		if keep {
			res.Hosts = append(res.Hosts, host.View(h))
		}
		return keep
	})
	return res, err
}

func drainHost(ctx context.Context, c *call, req *lobbyv1.DrainHostRequest) (*lobbyv1.DrainHostResponse, error) {
	h, err := ask[pb.Host](ctx, c, key.Host(req.HostId), req)
	if err != nil {
		return nil, err
	}
	return &lobbyv1.DrainHostResponse{Host: host.View(h)}, nil
}
