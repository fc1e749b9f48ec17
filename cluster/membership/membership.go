// Package membership keeps a node's copy of the membership, which lists the cluster's
// nodes and where each shard's replicas should be. It is part of lobbynode's
// implementation, not its public API.
//
// The control shard decides the membership, and every node's [Store] keeps it on disk.
// Any committed membership is safe to act on, however old, so long as a node never goes
// back to an earlier one. A [Surveyor] can therefore pass copies from any node to any
// other, even without a quorum.
package membership

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
)

// A Disk holds the node's identity.
type Disk interface {
	Identity() *wire.Identity
	Update(func(*wire.Identity)) error
}

// A Router reaches the control shard, and other nodes.
type Router interface {
	Read(context.Context, fsm.Key) (shard.Reading, error)
	Call(context.Context, *pb.Envelope) (*pb.Answer, error)
	Ask(ctx context.Context, node string, req *wire.Request) (*wire.Reply, error)
}

// Replicas are those that this node holds.
type Replicas interface {
	All() map[fsm.Shard]*shard.Replica
}

// Config is what a [Store] is made from.
type Config struct {
	Disk     Disk
	Router   Router
	Replicas Replicas
	// OnChange is given each membership in turn, once it is on disk.
	OnChange func(*pb.Membership)
	// Fail is told why the node cannot go on.
	Fail func(error)
}

// A Store is one node's copy of the membership. It is safe for concurrent use.
type Store struct {
	cfg Config
	// mu orders the changes.
	mu sync.Mutex
}

// NewStore returns the copy that is on disk.
func NewStore(cfg Config) *Store { return &Store{cfg: cfg} }

// ClusterID returns "" until the node has a cluster.
func (s *Store) ClusterID() string { return s.cfg.Disk.Identity().ClusterID() }

// Latest returns the latest that this node has seen, which must not be modified. It
// is nil until the node has a cluster.
func (s *Store) Latest() *pb.Membership { return s.cfg.Disk.Identity().LatestMembership() }

// Publish passes the first membership to OnChange, once the node has a cluster.
func (s *Store) Publish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cfg.OnChange(s.Latest())
}

// Learn takes in a committed membership, which may be nil, if it is news.
func (s *Store) Learn(m *pb.Membership) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.GetRevision() <= s.cfg.Disk.Identity().Membership.GetRevision() {
		return
	}
	if len(m.Shards) > len(s.Latest().GetShards()) {
		faultpoint.Crash(faultpoint.AfterDecision)
	}
	if err := s.cfg.Disk.Update(func(id *wire.Identity) { id.Membership = m }); err != nil {
		s.cfg.Fail(err)
		return
	}
	s.cfg.OnChange(m)
}

// Read returns the control shard's membership, linearizably.
func (s *Store) Read(ctx context.Context) (*pb.Membership, error) {
	reading, err := s.cfg.Router.Read(ctx, key.Nodes)
	if err != nil {
		return nil, err
	}
	return s.learnRow(reading.Row)
}

// Refresh learns the membership from the local replica of the control shard, and
// reports whether that leads. Unlike [Store.Read] it sends nothing, so an idle
// cluster stays idle.
func (s *Store) Refresh() bool {
	control := s.cfg.Replicas.All()[fsm.Control]
	if control == nil {
		return false
	}
	rows, _, err := control.Scan(key.Nodes, "", 1)
	for _, row := range rows {
		_, err = s.learnRow(row)
	}
	return err == nil
}

func (s *Store) learnRow(row fsm.Row) (*pb.Membership, error) {
	m, err := fsm.Decode[pb.Membership](row.Data)
	if err == nil {
		s.Learn(m)
	}
	return m, err
}

// Propose sends a change that is harmless to repeat to the membership's rules. A
// refusal is an error.
func (s *Store) Propose(ctx context.Context, change fsm.Message) error {
	call := &pb.Call{Origin: []byte(key.Nodes), Id: []byte(rand.Text()), Idempotent: true}
	answer, err := s.cfg.Router.Call(ctx, fsm.NewEnvelope(key.Nodes, change, call))
	if refusal := answer.GetRefusal(); refusal != nil {
		return refusal
	}
	return err
}
