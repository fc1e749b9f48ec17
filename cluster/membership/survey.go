package membership

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/discovery"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

const (
	surveyTimeout   = 1500 * time.Millisecond
	compareInterval = 3 * time.Second
)

// A Surveyor asks other nodes how they are, and answers for this one. Whichever of
// the two has the older membership gets the newer.
type Surveyor struct {
	Store    *Store
	Router   Router
	Replicas Replicas
	// Self describes this node, and Alive lists its peers.
	Self  func() *wire.Member
	Alive func() []discovery.Peer
	// Stopping reports whether the node is about to exit.
	Stopping func() bool
	// Loads returns its part of the shards' loads.
	Loads func() []*wire.Load
	// Chunks, if set, describes its share of the store.
	Chunks func() *lobbyv1.NodeStore
	// Delays says how slow its disk and links have been.
	Delays func() *lobbyv1.NodeDelays
}

// Run compares memberships with a peer every few seconds, until ctx ends. That keeps
// routes fresh even where the reconciler cannot reach, or while there is none.
func (s *Surveyor) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if peers := s.Alive(); len(peers) > 0 && s.Store.ClusterID() != "" {
			s.Survey(ctx, []string{peers[rand.N(len(peers))].Id})
		}
		select {
		case <-cadence.After(compareInterval):
		case <-ctx.Done():
		}
	}
}

// Spread compares memberships with every peer whenever it is told that this node has heard
// of a split, until ctx ends. A shard serves only the nodes that have its layout.
func (s *Surveyor) Spread(ctx context.Context, split <-chan struct{}) {
	for {
		select {
		case <-split:
			s.Survey(ctx, wire.IDs(s.Alive()))
		case <-ctx.Done():
			return
		}
	}
}

// Survey returns the answers of those nodes that give one, by ID.
func (s *Surveyor) Survey(ctx context.Context, ids []string) map[string]*wire.NodeInfo {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	answers := map[string]*wire.NodeInfo{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, id := range ids {
		asking.Go(func() {
			if info := s.surveyOne(ctx, id); info != nil {
				mu.Lock()
				defer mu.Unlock()
				answers[id] = info
			}
		})
	}
	asking.Wait()
	return answers
}

func (s *Surveyor) surveyOne(ctx context.Context, id string) *wire.NodeInfo {
	ours := s.Store.Latest()
	survey := &wire.Survey{Cluster: s.Store.ClusterID(), Revision: ours.Revision}
	req := &wire.Request{Kind: &wire.Request_Survey{Survey: survey}}
	reply, _ := s.Router.Ask(ctx, id, req) // No answer is an answer.
	info := reply.GetNode()
	if info != nil && info.Revision < ours.Revision {
		survey.Membership = ours
		_, _ = s.Router.Ask(ctx, id, req) // The next survey tries again.
	}
	s.Store.Learn(info.GetMembership())
	return info
}

// Answer returns nil unless the survey is from this node's cluster.
func (s *Surveyor) Answer(survey *wire.Survey) *wire.NodeInfo {
	if survey.GetCluster() == "" || survey.Cluster != s.Store.ClusterID() {
		return nil
	}
	s.Store.Learn(survey.Membership)
	s.Store.Refresh()
	ours := s.Store.Latest()
	info := &wire.NodeInfo{Member: s.Self(), Revision: ours.Revision, Stopping: s.Stopping(), Loads: s.Loads(), Delays: s.Delays()}
	if ours.Revision > survey.Revision {
		info.Membership = ours
	}
	if s.Chunks != nil {
		info.Store = s.Chunks()
	}
	for id, replica := range s.Replicas.All() {
		info.Running++
		if m := replica.Membership(); m.Leading {
			info.Led = append(info.Led, &wire.Leadership{
				Shard: uint32(id), Term: m.Term, Voters: m.Voters, Learners: m.Learners, Shards: uint32(replica.Layout().Shards),
			})
		}
	}
	return info
}
