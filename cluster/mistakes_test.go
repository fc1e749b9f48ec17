package cluster

import (
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/cluster/plan"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// wipe empties a node's directory, and starts it again on the same ports.
func (f *fixture) wipe(old *Node, cfg Config) (n *Node) {
	f.Helper()
	cfg.PeerPort, cfg.GossipPort = old.transport.Port(), int(netip.MustParseAddrPort(old.GossipAddress()).Port())
	f.kill(old)
	f.must(os.RemoveAll(cfg.DataDir))
	f.eventually("its ports to be free", func() bool { // Any connection may have borrowed one.
		n, _ = Start(cfg)
		return n != nil
	})
	f.Cleanup(func() { f.must(n.Close()) })
	f.nodes = append(f.nodes, n)
	return n
}

func TestWipedLoneFounderFoundsNoSecondCluster(t *testing.T) {
	f := newFixture(t)
	founder := f.found(1)[0]
	f.join()
	f.join()
	f.calm()
	cfg := founder.cfg // It has no --join, and still has --bootstrap-expect 1.
	cfg.FoundAfter = 5 * time.Second
	n := f.wipe(founder, cfg)
	f.must(n.Ready(f.ctx))
	if n.ClusterID() != founder.ClusterID() {
		t.Errorf("it is in cluster %s, and the others are in %s", n.ClusterID(), founder.ClusterID())
	}
}

func TestRemovingADeadReplacementKeepsTheVoterThatItWasToReplace(t *testing.T) {
	f := newFixture(t)
	drained := f.found(3)[0]
	spare := f.join()
	f.calm()
	f.tell(&pb.RetireNode{Node: spare.ID()})
	f.calm()
	f.kill(spare)

	// The spare dies just as the drain begins to move a replica to it.
	f.eventually("a move to begin", func() bool {
		next, err := drained.membership.Read(f.ctx)
		f.must(err)
		next = proto.CloneOf(next)
		next.Revision++
		nodes.Find(next, spare.ID()).Draining, nodes.Find(next, drained.ID()).Draining = false, true
		set := next.Shards[1]
		set.Generation++
		leaving := nodes.On(set.Voters, drained.ID())
		set.Voters = plan.Move{Add: nodes.Name(spare.ID(), set.Generation), Drop: leaving}.After(set.Voters)
		set.Leaving, set.Moving = append(set.Leaving, leaving), true
		return drained.membership.Propose(f.ctx, &pb.AmendMembership{Membership: next}) == nil
	})
	f.tell(&pb.RetireNode{Node: spare.ID(), Remove: true, Down: []string{spare.ID()}})
	f.eventually("the spare to be removed", func() bool { return nodes.Removed(drained.membership.Latest(), spare.ID()) })
	if voters := nodes.Holders(drained.membership.Latest().Shards[1].Voters); len(voters) != 3 || !slices.Contains(voters, drained.ID()) {
		t.Errorf("the shard had three working voters, and is left with %v", voters)
	}
}

func TestRotationWithTheWrongFileCanBeCorrected(t *testing.T) {
	f := newFixture(t)
	n := f.found(1)[0]
	cfg := n.cfg
	old, next, wrong := cfg.Secret, []byte(NewSecret()), []byte(NewSecret())
	run := func(secret []byte, others ...[]byte) {
		t.Helper()
		f.kill(n)
		cfg.Secret, cfg.OtherSecrets = secret, others
		n = f.start(cfg)
	}
	run(old, next)
	run(wrong, old)
	run(next, old)
	run(old) // The rotation is called off,
	run(old, next)
	run(next) // or the node was down for its second round.
	f.kill(n)
	cfg.Secret = old
	f.refused(cfg, "secret is not the one")
}

func TestANodeWithNoClusterStepsDown(t *testing.T) {
	f := newFixture(t)
	n := f.start(f.config(3))
	n.StepDown()
	select {
	case <-n.steppedDown:
	case <-f.ctx.Done():
		t.Errorf("it never stepped down: %v", n.Err())
	}
}
