// Package placement moves replicas and leaders between nodes. It is part of lobbynode's
// implementation, not its public API.
//
// [Reconcile] runs on the control shard's leader. It surveys the nodes, asks package
// plan what should move, and records that in the membership. Each shard's [Leader] then
// changes Raft's configuration to match, and hands its leadership over when it is asked
// to or its node is stopping.
package placement

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/cluster/discovery"
	"github.com/lobbynode/lobbynode/cluster/load"
	"github.com/lobbynode/lobbynode/cluster/plan"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

const (
	idleRound = 500 * time.Millisecond
	busyRound = 100 * time.Millisecond
	// stepTimeout bounds one request of a round. The next round takes up the rest.
	stepTimeout = 5 * time.Second
	// handoverRest keeps a handover that fails from disturbing its shard over and over.
	handoverRest = 10 * time.Second
)

// A Membership is this node's copy of it.
type Membership interface {
	Latest() *pb.Membership
	Refresh() (leading bool)
	Read(context.Context) (*pb.Membership, error)
	Propose(context.Context, fsm.Message) error
}

// A Surveyor asks nodes how they are.
type Surveyor interface {
	Survey(ctx context.Context, nodes []string) map[string]*wire.NodeInfo
}

// A Router reaches other nodes.
type Router interface {
	Ask(ctx context.Context, node string, req *wire.Request) (*wire.Reply, error)
}

// Config is what one node needs to take part in placement.
type Config struct {
	// Node is this node's ID.
	Node       string
	Membership Membership
	Surveyor   Surveyor
	Router     Router
	// Peers lists the other nodes, and Replicas those that this one holds.
	Peers    func() []discovery.Peer
	Replicas func() map[fsm.Shard]*shard.Replica
	Metrics  *Metrics
	Log      *slog.Logger

	// HealAfter is how long a node may be down before its replicas are rebuilt elsewhere.
	HealAfter time.Duration
	// SteadyAfter is how long a node must answer before it is given work. It spares
	// one that flaps, and lets nodes that start together be planned for together.
	SteadyAfter time.Duration
	// ForgetAfter is how long a lost node stays listed once it holds nothing.
	ForgetAfter time.Duration
	// AutoSplit doubles the data shards when there are too few for the nodes.
	AutoSplit bool
}

// A reconciler lasts for one term of the control shard's leader. All that it needs
// is in the membership or in the nodes' answers, so the next simply carries on.
type reconciler struct {
	Config
	health     health
	splitting  splitting
	handedOver map[int]time.Time // by shard
}

// Reconcile makes the cluster what the membership says, and the membership what it
// should be, until ctx ends. The control shard's leader calls it for each term.
func Reconcile(ctx context.Context, cfg Config) {
	r := &reconciler{
		Config: cfg, handedOver: map[int]time.Time{},
		health: health{healAfter: cfg.HealAfter, steadyAfter: cfg.SteadyAfter},
	}
	defer r.Metrics.seen.Store(nil)
	for ctx.Err() == nil {
		var next <-chan time.Time
		if busy := r.round(ctx); busy {
			next = time.After(busyRound)
		} else {
			next = cadence.Next(idleRound)
		}
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// round looks at the cluster and takes a step. It reports whether there is more to do.
func (r *reconciler) round(ctx context.Context) (busy bool) {
	// A plan from a stale membership is refused, so this needs no read through the log.
	if !r.Membership.Refresh() {
		return true
	}
	peers := r.Peers()
	answers := r.Surveyor.Survey(ctx, append(wire.IDs(peers), r.Node))
	r.health.note(time.Now(), peers, answers)
	membership := r.Membership.Latest()
	leaders := leadersIn(answers, len(membership.Shards))
	r.Metrics.seen.Store(&observation{membership, answers, plan.SplitAdvice(r.cluster(membership, leaders)) != ""})

	next := proto.CloneOf(membership)
	r.splitting.follow(time.Now(), next, leaders, answers)
	r.reshape(ctx, next, leaders)
	register(next, answers)
	r.health.markLost(time.Now(), next)
	c := r.cluster(next, leaders)
	moves := plan.Moves(c)
	for _, m := range moves {
		begin(next.Shards[m.Shard], m)
	}
	prune(next, time.Now().Add(-r.ForgetAfter), func(node string) bool {
		if info := answers[node]; info != nil {
			return info.Store.GetUnsettledReason() != ""
		}
		// One missed answer must not cost a node that is up its last copies.
		return slices.ContainsFunc(peers, func(p discovery.Peer) bool { return p.Id == node && p.Alive })
	})
	if membership.Revision == 0 || !proto.Equal(next, membership) {
		r.amend(ctx, membership, next, moves)
		return true
	}
	if r.splitForNewNodes(ctx, membership, c) {
		return true
	}
	r.spreadLeaders(ctx, c)
	return next.Splitting || slices.ContainsFunc(next.Shards, (*pb.ReplicaSet).GetMoving)
}

// A claim is a node's word that it leads a shard.
type claim struct {
	node string
	*wire.Leadership
}

// leadersIn returns each shard's leader. A deposed one may still claim its title.
func leadersIn(answers map[string]*wire.NodeInfo, shards int) []claim {
	leaders := make([]claim, shards)
	for id, info := range answers {
		for _, led := range info.Led {
			if int(led.Shard) < shards && led.Term > leaders[led.Shard].GetTerm() {
				leaders[led.Shard] = claim{id, led}
			}
		}
	}
	return leaders
}

// reshape prods the leader of each shard that differs from the membership, and ends
// the moves that are complete.
func (r *reconciler) reshape(ctx context.Context, membership *pb.Membership, leaders []claim) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var asking sync.WaitGroup
	defer asking.Wait()
	for s, set := range membership.Shards {
		actual := shard.Membership{Voters: leaders[s].GetVoters(), Learners: leaders[s].GetLearners()}
		if leaders[s].node == "" || !set.Moving && actual.Is(set.Voters) {
			continue
		}
		asking.Go(func() {
			reply, err := r.Router.Ask(ctx, leaders[s].node, &wire.Request{Shard: uint32(s), Kind: &wire.Request_Reshape{Reshape: true}})
			if err == nil && reply.Reshaped != 0 && reply.Reshaped == membership.Revision {
				set.Moving, set.Leaving = false, nil
			}
		})
	}
}

// cluster returns the cluster as the planner sees it.
func (r *reconciler) cluster(membership *pb.Membership, leaders []claim) plan.Cluster {
	c := plan.ClusterOf(membership, func(id string) plan.Health { return r.health.of(time.Now(), id) })
	loads := load.Sum(r.health.answers)
	for s := range c.Shards {
		c.Shards[s].Load, c.Shards[s].Matching = loads[fsm.Shard(s)].Total, loads[fsm.Shard(s)].Matching
		c.Shards[s].Leader, c.Shards[s].Pinned = leaders[s].node, time.Since(r.handedOver[s]) < handoverRest
	}
	return c
}

// amend records the next membership. If that fails, the next round plans afresh.
func (r *reconciler) amend(ctx context.Context, old, next *pb.Membership, moves []plan.Move) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	next.Revision++
	if err := r.Membership.Propose(ctx, &pb.AmendMembership{Membership: next}); err != nil {
		r.Log.Debug("cannot amend the membership", "event", "amend_failed", "error", err)
		return
	}
	if old.Splitting && !next.Splitting {
		r.Log.Info("the shards have split", "event", "split_finished", "shards", nodes.Layout(next).Shards)
	}
	for _, m := range moves {
		r.Metrics.moves.WithLabelValues(m.Reason.String()).Inc()
		r.Log.Info("moving a replica", "event", "move_begun", "shard", m.Shard, "from", m.Drop, "to", m.Add, "reason", m.Reason.String())
	}
	for _, was := range old.Nodes {
		switch is := nodes.Find(next, was.Id); {
		case is == nil:
			r.Log.Info("a node has left the cluster", "event", "node_left", "node", was.Id)
		case is.LostAt != 0 && was.LostAt == 0:
			r.Log.Warn("a node is lost; its replicas will be rebuilt on any node that can take them", "event", "node_lost", "node", was.Id)
		}
	}
}

func (r *reconciler) spreadLeaders(ctx context.Context, c plan.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	handovers := plan.Handovers(c)
	// The control shard's ends this term, so it goes last.
	slices.SortFunc(handovers, func(a, b plan.Handover) int { return b.Shard - a.Shard })
	for _, h := range handovers {
		r.handedOver[h.Shard] = time.Now()
		req := &wire.Request{Shard: uint32(h.Shard), Kind: &wire.Request_HandOver{HandOver: h.To}}
		_, _ = r.Router.Ask(ctx, c.Shards[h.Shard].Leader, req) // The next survey shows what came of it.
	}
}
