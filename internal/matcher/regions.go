package matcher

import (
	"context"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// FollowRegions keeps a copy of the regions that have a host until ctx ends, so that
// matching goes on while the control shard is down.
func (m *Matcher) FollowRegions(ctx context.Context, c Cluster) {
	defer m.regions.Store(nil)
	for row, err := range c.Watch(ctx, key.HostRegions) {
		if err != nil {
			return
		}
		regions, _ := decode[pb.HostRegions](row) // With no copy, its reader meets the error.
		m.regions.Store(regions)
	}
}

// regionsFor returns the regions in which a queue's matches can be played.
func (m *Matcher) regionsFor(ctx context.Context, c Cluster, queue fsm.Key) ([]string, error) {
	if queue.Tag() == key.WholeQueueTag {
		return findRegionsInFormat1(ctx, c)
	}
	return m.hostRegions(ctx, c)
}

func (m *Matcher) hostRegions(ctx context.Context, c Getter) ([]string, error) {
	if known := m.regions.Load(); known != nil {
		return known.Regions, nil
	}
	stored, _, err := get[pb.HostRegions](ctx, c, key.HostRegions)
	return stored.GetRegions(), err
}
