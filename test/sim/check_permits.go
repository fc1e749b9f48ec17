package sim

import (
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func counted(s *pb.PermitStock) (n int) {
	for _, rooms := range s.GetOpen() {
		n += int(rooms)
	}
	return n
}

// checkPermitsAgree holds the counts to the rooms, while no message is on its way.
func (w *world) checkPermitsAgree() {
	open, openIn := 0, map[*shard]int{}
	for _, r := range w.state.rooms {
		if isOpen(r) {
			open++
			openIn[w.shardOf(key.Room(r.Id))]++
		}
	}
	if w.shards[0].machine().Format() == 1 {
		w.require(len(w.state.roomPermits) == open, checkReferences, "%d room permits are out for %d open rooms", len(w.state.roomPermits), open)
		return
	}
	spare := 0
	for _, g := range w.shards[1:] {
		stock := w.state.stocks[key.PermitStock(g.id)]
		w.require(counted(stock) == openIn[g], checkReferences, "shard %d counts %d of its %d open rooms", g.id, counted(stock), openIn[g])
		spare += int(stock.GetSpare())
	}
	if p := w.state.permitsOut[key.RoomPermits]; p.GetTerms() != nil {
		w.require(int(p.Out) == open+spare, checkReferences, "%d room permits are out for %d open rooms and %d spares", p.Out, open, spare)
	}
}
