package rooms

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/room"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// QuickJoin joins the fullest room that suits the caller. It finds the best of each shard,
// and the rules go on from there.
func (h *Handlers) QuickJoin(ctx context.Context, c *rpc.Call, req *lobbyv1.QuickJoinRequest) (*lobbyv1.QuickJoinResponse, error) {
	member, err := h.memberOf(ctx, req.Member)
	if err != nil {
		return nil, err
	}
	s, err := h.readSeeker(ctx, c)
	if err != nil {
		return nil, err
	}
	join := &pb.QuickJoin{OrCreate: req.OrCreate, Like: &pb.CreateRoom{
		Seed: newSeed(), Mode: req.Mode, Metadata: pb.Pairs(req.Metadata), Member: member, ClientVersion: s.player.Version,
	}}
	if suitable := room.Suitable(join.Like, s.settings.Modes); fsm.FormatIn(s.format) == 1 {
		join.RoomIds, err = h.listInFormat1(ctx, suitable, key.Room(key.NamedCode(join.Like)))
	} else {
		join.Leads, err = h.leads(ctx, suitable)
	}
	if err != nil {
		return nil, err
	}
	return askRoom[lobbyv1.QuickJoinResponse](ctx, h, c, key.Player(c.Caller.ID), join)
}

// A seeker is what decides which rooms suit a player.
type seeker struct {
	player   *pb.Player
	settings *pb.Settings
	format   fsm.Row
}

// readSeeker reads from one shard all at once, so that the reads share a log entry.
func (h *Handlers) readSeeker(ctx context.Context, c *rpc.Call) (*seeker, error) {
	s, shard := new(seeker), h.shardOf(c)
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		s.player, _, err = entity.Get[pb.Player](ctx, h.Cluster, key.Player(c.Caller.ID))
		return err
	})
	reads.Go(func() (err error) {
		s.settings, err = h.settings.Get(ctx, h.Cluster, key.Settings(shard))
		return err
	})
	reads.Go(func() (err error) {
		s.format, err = h.Cluster.Get(ctx, fsm.FormatKey(shard))
		return err
	})
	return s, reads.Wait()
}

func (h *Handlers) leads(ctx context.Context, suitable room.Query) ([]*pb.Lead, error) {
	hits, err := h.Cluster.FindFirst(ctx, suitable.Query)
	if err != nil {
		return nil, err
	}
	leads := make([]*pb.Lead, len(hits))
	for i, hit := range hits {
		r, err := entity.Decode[pb.Room](hit.Row)
		if err != nil {
			return nil, err
		}
		leads[i] = room.LeadTo(r)
	}
	return leads, nil
}
