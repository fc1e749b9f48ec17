package sim

import (
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm/instance"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// pushPromise gives a player the ticket that has just come into their row, as their socket
// would. It is checked as one that they had asked for.
func (g *shard) pushPromise(s *session, id string, was, is *pb.Player) {
	p := is.GetPromise()
	i := g.state.instances[p.GetInstanceId()]
	if i == nil || proto.Equal(p, was.GetPromise()) || p.Epoch != is.Epoch || p.Epoch != s.epoch {
		return
	}
	t := instance.Promised(i, seatOf(i, id), p)
	if t == nil {
		return
	}
	g.reach("ticket promised")
	g.checkTicket(t)
	g.checkVersion(t)
	s.tickets = append(s.tickets, t)
	g.connect(t)
}
