package status

import (
	"context"
	"testing"

	"github.com/lobbynode/lobbynode/cluster/discovery"
	"github.com/lobbynode/lobbynode/cluster/plan"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func TestEmptyNodeThatIsBeingRemovedIsNotSaidToBeStuck(t *testing.T) {
	s := Cluster{Nodes: []Node{{ID: "a", State: Removing}}}
	if got := s.unsettled(&pb.Membership{Revision: 1}, plan.Cluster{}); got != "node a is about to leave" {
		t.Errorf("got %q", got)
	}
}

// rolledBack is a cluster whose one node has gone back to a build of format 1.
type rolledBack struct{}

func (rolledBack) ClusterID() string      { return "c" }
func (rolledBack) Latest() *pb.Membership { return &pb.Membership{Revision: 1} }
func (rolledBack) Learn(*pb.Membership)   {}

func (rolledBack) AskAll(context.Context, []string, *wire.Request) ([]*wire.Reply, []error) {
	return []*wire.Reply{{Node: &wire.NodeInfo{Member: &wire.Member{Id: "a", MaxFormat: 1}}}}, []error{nil}
}

// The format would otherwise rise, and stop that node.
func TestNodesOwnWordOnItsFormatOutranksGossip(t *testing.T) {
	in := Inspector{
		Membership: rolledBack{}, Router: rolledBack{}, Peers: func() []discovery.Peer { return nil },
		Self: func() *wire.Member { return &wire.Member{Id: "a", MaxFormat: 2} },
	}
	if n := in.Status(t.Context()).Nodes[0]; !n.Alive || n.MaxFormat != 1 {
		t.Errorf("got %+v", n)
	}
}
