package sweep

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing/fstest"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/meta"
	"github.com/lobbynode/lobbynode/internal/matchfiles"
	"github.com/lobbynode/lobbynode/test/populate"
	"github.com/lobbynode/lobbynode/test/rig"
)

// each makes n calls that are not measured, many at once.
func (s *scene) each(n int, prepare func(i int) call) {
	s.t.Helper()
	s.check(populate.Each(s.ctx, n, func(ctx context.Context, i int) error {
		c := prepare(i)
		return s.Backend().As(s.credential(c)).Call(ctx, c.procedure(), c.request, c.newResponse())
	}))
}

// growDetails fills what the scene's room and its owner carry, each up to its limit.
func (s *scene) growDetails(n int) {
	owner, text := s.room.Owner(), strings.Repeat("Good game. ", 20)
	metadata, attributes := map[string]string{}, map[string]*structpb.Value{}
	for i := range min(n, 120) {
		metadata[fmt.Sprint("option-", i)] = rand.Text()
		attributes[fmt.Sprint("skill-", i/2)] = structpb.NewNumberValue(float64(i))
	}
	s.do(by(owner, &lobbyv1.UpdateRoomRequest{RoomId: s.room.ID, Metadata: metadata}))
	s.do(byAdmin(&lobbyv1.SetAttributesRequest{PlayerId: owner.ID, Attributes: attributes}))
	s.each(n, func(int) call {
		return byAdmin(&lobbyv1.KickMemberRequest{RoomId: s.room.ID, PlayerId: s.NewPlayerID(), Ban: true})
	})
	s.each(n/4, func(i int) call {
		return by(s.room.Members[i%few], &lobbyv1.SendRoomMessageRequest{RoomId: s.room.ID, Text: text})
	})
	for range min(n/8, 16) {
		s.do(byAdmin(&lobbyv1.NotifyPlayerRequest{PlayerId: owner.ID, Subject: "gift", Text: text}))
		other, err := s.Room(s.ctx, &lobbyv1.CreateRoomRequest{Mode: populate.Party, Private: true})
		s.check(err)
		s.do(by(other.Owner(), &lobbyv1.InvitePlayerRequest{RoomId: other.ID, PlayerId: owner.ID}))
	}
}

// asTank queues for a mode whose every match also needs healers.
func asTank() *lobbyv1.QuickPlayRequest {
	return &lobbyv1.QuickPlayRequest{Mode: ruled, Member: &lobbyv1.MemberOptions{Roles: []string{"tank"}}}
}

// growWaits has n of each wait: tickets for a role, running matches for players, and matches for a server.
func (s *scene) growWaits(n int) {
	s.addHosts(1, 4096, atHome)
	for _, request := range []*lobbyv1.QuickPlayRequest{asTank(), {Mode: refilled}, {Mode: starved}} {
		s.check(populate.Each(s.ctx, n, func(ctx context.Context, _ int) error {
			alone, err := s.Rivals(ctx, 1)
			if err == nil {
				_, err = alone[0].Rooms().QuickPlay(ctx, request)
			}
			return err
		}))
	}
	s.awaitFleet("full", func(f *lobbyv1.Fleet) bool { return int(f.Waiting) >= n })
	rig.Eventually(s.t, func() error {
		queues := s.do(byAdmin(&lobbyv1.ListQueuesRequest{})).(*lobbyv1.ListQueuesResponse).Queues
		if !slices.ContainsFunc(queues, func(q *lobbyv1.Queue) bool { return q.Mode == refilled && int(q.Openings) >= n }) {
			return fmt.Errorf("fewer than %d matches ask for players: %v", n, queues)
		}
		return nil
	})
}

// growRegions gives each new region a host, and so a warm pool.
func (s *scene) growRegions(n int) {
	s.addHosts(n, 16, func(i int) string { return fmt.Sprint("region-", i) })
	s.awaitPools(n + 1)
}

// awaitPools returns once so many regions have a warm server.
func (s *scene) awaitPools(n int) {
	s.awaitFleet("pushed", func(f *lobbyv1.Fleet) bool {
		return len(f.Pools) >= n && !slices.ContainsFunc(f.Pools, func(p *lobbyv1.Pool) bool { return p.Idle == 0 })
	})
}

func (s *scene) awaitFleet(name string, wanted func(*lobbyv1.Fleet) bool) {
	rig.Eventually(s.t, func() error {
		for _, f := range s.do(byAdmin(&lobbyv1.ListFleetsRequest{})).(*lobbyv1.ListFleetsResponse).Fleets {
			if f.Name == name && !wanted(f) {
				return fmt.Errorf("the fleet is not yet as wanted: %v", f)
			}
		}
		return nil
	})
}

// growTitles also fills the game file's history with versions of that size.
func (s *scene) growTitles(n int) {
	for i := range n {
		s.game += title(i)
	}
	for i := range meta.MaxVersions {
		s.do(byAdmin(s.withMode(i + 2)))
	}
	s.do(byAdmin(&lobbyv1.ApplyGameRequest{File: s.game}))
}

// growCatalog adds n builds and twice as many keys. A match then has n files, as does the next build.
func (s *scene) growCatalog(n int) {
	s.check(populate.Each(s.ctx, n, func(ctx context.Context, i int) error {
		root, err := populate.Upload(ctx, s.Cluster, files("server", 1))
		if err == nil {
			_, err = s.Backend().Builds().AddBuild(ctx, &lobbyv1.AddBuildRequest{Name: fmt.Sprint("build-", i), Digest: root.String()})
		}
		return err
	}))
	s.each(2*n, func(int) call { return createKey() })
	over, err := s.History(s.ctx, 1)
	s.check(err)
	s.leaveFiles(over[0], n)
	s.buildFiles = n
}

// files returns n programs. Only the first is new to the store each time.
func files(first string, n int) fstest.MapFS {
	all := fstest.MapFS{first: {Data: []byte("#!" + rand.Text()), Mode: 0o755}}
	for i := 1; i < n; i++ {
		all[fmt.Sprint("file-", i)] = &fstest.MapFile{Data: fmt.Append(nil, "#!", i), Mode: 0o755}
	}
	return all
}

func (s *scene) leaveFiles(of *lobbyv1.Instance, n int) {
	s.check(s.Hosts.AttachFiles(s.ctx, of, files(matchfiles.Log, n)))
	s.filed = of
}

// pushed puts a build in the store, and returns the request that names it.
func (s *scene) pushed(name string) *lobbyv1.AddBuildRequest {
	root, err := populate.Upload(s.ctx, s.Cluster, files("server", s.buildFiles))
	s.check(err)
	return &lobbyv1.AddBuildRequest{Name: name, Digest: root.String()}
}

// growShards splits the shards for as long as that makes no more than n.
func (s *scene) growShards(n int) {
	for 2*s.shards <= n {
		s.shards *= 2
		s.do(byAdmin(&lobbyv1.SplitShardsRequest{Shards: int32(s.shards)}))
		rig.Eventually(s.t, func() error {
			status := s.do(byAdmin(&lobbyv1.GetStatusRequest{})).(*lobbyv1.GetStatusResponse)
			if len(status.Shards) != s.shards || status.Split != nil || !status.Settled {
				return errors.New("the split is not over: " + status.UnsettledReason)
			}
			return nil
		})
	}
}
