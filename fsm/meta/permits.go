package meta

import (
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

// The control shard hands out the permits of max_rooms. A room whose shard has none to spare
// comes here for one, and takes a block back with it. As the limit nears, the shards are told to
// keep none, and nobody is refused until all have answered. So the last permit can be had from
// any shard. Only the total that is out is kept here, which a split does not change.

// maxBlock is the most spare permits that a shard is given at once.
const maxBlock = 64

// waiters are in the order that they came.
const waiters fsm.Table[pb.PermitWaiter, *pb.PermitWaiter] = 'w'

func registerPermits(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.RoomPermits]{Tag: key.RoomPermitsTag, Count: func(p *pb.RoomPermits, add func(fsm.Gauge, int)) {
		add(fsm.Gauge{Name: telemetry.GaugeRoomPermits}, int(p.Taken))
	}})
	fsm.On(e, takePermit)
	fsm.On(e.Since(2), followPermit)
	fsm.On(e.Since(2), permitNews)
	registerFormat1Permits(e)
}

func takePermit(tx *fsm.Tx, p *pb.RoomPermits, m *pb.CreateRoom) error {
	if countsEveryRoomInFormat1(tx) {
		return takePermitInFormat1(tx, p, m)
	}
	arrive(tx, p, &pb.PermitWaiter{Call: tx.Park(), Create: m})
	return nil
}

// followPermit keeps a caller behind the one whom they follow into a new room.
func followPermit(tx *fsm.Tx, p *pb.RoomPermits, m *pb.QuickJoin) error {
	arrive(tx, p, &pb.PermitWaiter{Call: tx.Park(), Follow: m})
	return nil
}

func permitNews(tx *fsm.Tx, p *pb.RoomPermits, m *pb.PermitNews) error {
	if m.Count == p.Terms.GetCount() && m.Count != 0 {
		p.Out -= m.Returned
	}
	p.Awaited -= m.Answers
	p.Counting = p.Counting && p.Awaited > 0
	serveWaiters(tx, p)
	return nil
}

func arrive(tx *fsm.Tx, p *pb.RoomPermits, w *pb.PermitWaiter) {
	if !serveWaiters(tx, p) || !serve(tx, p, w) {
		waiters.Put(tx, fsm.Ordinal(tx.Next()), w)
	}
}

// serveWaiters reports whether none is left.
func serveWaiters(tx *fsm.Tx, p *pb.RoomPermits) bool {
	review(tx, p)
	for name, w := range waiters.All(tx, "") {
		if !serve(tx, p, w) {
			return false
		}
		waiters.Delete(tx, name)
	}
	return true
}

// serve sends a call on its way, unless its answer depends on shards that have yet to give theirs.
func serve(tx *fsm.Tx, p *pb.RoomPermits, w *pb.PermitWaiter) bool {
	call, m, limit := tx.Resume(w.Call), w.Create, p.Terms.GetLimit()
	switch {
	case w.Follow != nil:
		call.Pass(key.Room(w.Follow.Followed), w.Follow)
		return true
	case limit == 0:
		m.PermitTaken = true
	case p.Counting || p.Out >= limit && p.Awaited > 0:
		return false
	case p.Out < limit:
		m.PermitTaken, m.SparePermits = true, min(p.Terms.Block, limit-p.Out-1)
		p.Out += 1 + m.SparePermits
	case m.Named: // The last permit may have gone to this very room.
		m.NoPermit = errRoomLimit(limit)
	default:
		call.Refuse(errRoomLimit(limit))
		return true
	}
	call.Pass(key.Room(m.Code), m)
	review(tx, p)
	return true
}

func errRoomLimit(limit int32) *pb.Refusal { return refuse.RoomLimit.Because("too_many_rooms", limit) }

// review tells the shards of new terms, if the limit or the permits that are left call for any.
func review(tx *fsm.Tx, p *pb.RoomPermits) {
	var terms *pb.PermitTerms
	switch limit := settings.Lobby(tx).MaxRooms; {
	case limit == 0:
		p.Out, p.Counting = 0, false
	case p.Terms == nil:
		terms, p.Counting = &pb.PermitTerms{Count: tx.Next(), Limit: limit}, true
	default:
		terms = &pb.PermitTerms{Count: p.Terms.Count, Limit: limit, Block: blockFor(p, limit, int32(tx.Layout().Shards))}
	}
	if proto.Equal(terms, p.Terms) {
		return
	}
	p.Terms, p.Awaited = terms, p.Awaited+int32(tx.Layout().Finest().Shards)
	for _, g := range tx.Layout().All()[1:] {
		tx.Send(key.PermitStock(g), terms)
	}
}

// blockFor is zero once less than a block for each shard is left. A shard keeps at most two, so
// what they then give back cannot by itself bring blocks back.
func blockFor(p *pb.RoomPermits, limit, shards int32) int32 {
	block := min(limit/(8*shards), maxBlock)
	switch left := limit - p.Out; {
	case left < shards*block:
		return 0
	case p.Terms.Block == 0 && (p.Awaited > 0 || left < 4*shards*block):
		return 0
	}
	return block
}
