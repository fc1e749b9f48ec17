package shard

import (
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
)

const (
	rpcTimeout = 3 * time.Second
	rpcRetry   = 100 * time.Millisecond
	// maxAppendEntries is low since entries are large, and a heartbeat can wait behind one request's worth.
	maxAppendEntries = 16

	// Followers last heard their leader at about the same time, and so miss it together.
	secondPreVote  = monitorInterval + 10*time.Millisecond
	yieldedPreVote = 3 * monitorInterval
)

// raftNetwork is Raft's own transport, with its sharp edges taken off.
type raftNetwork struct {
	*raft.NetworkTransport
	raft      atomic.Pointer[raft.Raft]
	installs  prometheus.Counter
	followers followers
	peers     peers
	spares    *spares
	// waitSynced waits until this node's own disk has the log up to an index.
	waitSynced func(uint64) error
}

// Raft turns these features off, silently, if a wrapper hides them.
var (
	_ raft.WithPreVote = (*raftNetwork)(nil)
	_ raft.WithClose   = (*raftNetwork)(nil)
)

func newRaftNetwork(n Network, logger hclog.Logger, installs prometheus.Counter, waitSynced func(uint64) error) *raftNetwork {
	return &raftNetwork{spares: newSpares(), installs: installs, waitSynced: waitSynced, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streamLayer{n}, Logger: logger, Timeout: rpcTimeout, MaxPool: 2, MsgpackUseNewTimeFormat: true,
		// A pipeline would bypass AppendEntries, and so commit before the leader's own sync.
		// It can also wedge a follower whose heartbeats look fine.
		MaxRPCsInFlight: 1,
	})}
}

// SetHeartbeatHandler declines the heartbeat fast path. It changes the term
// outside Raft's main loop, which can make replicas diverge.
func (*raftNetwork) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries keeps trying a follower that is down. Told of the failures, Raft
// would back off for up to ten seconds, and a follower that had just returned
// would be no help if another went.
func (n *raftNetwork) AppendEntries(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	if len(req.Entries) == 0 {
		if req.PrevLogEntry == 0 {
			return n.heartbeat(id, to, *req, resp)
		}
		if n.hold(id, req) {
			*resp = raft.AppendEntriesResponse{Term: req.Term, Success: true}
			return nil
		}
	}
	last := req.PrevLogEntry + uint64(len(req.Entries))
	// Raft's follower commits up to the end of its own log, though what lies past the
	// end of this request may be a deposed leader's.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, last)
	for {
		if n.IsShutdown() { // Raft steps down at a later term, and stores nothing of it.
			*resp = raft.AppendEntriesResponse{Term: req.Term + 1}
			return nil
		}
		sent := time.Now()
		err := n.send(id, to, req, resp)
		if err == nil && resp.Success {
			// The leader's own write may still be under way.
			if err := n.peers.ahead(string(id), func() error { return n.waitSynced(last) }); err != nil {
				return err
			}
			n.followers.record(string(id), match{last, sent})
			if n.isSpare(req, last) {
				n.spares.rest()
			}
		}
		if err == nil || !n.replicates(id, req.Term) {
			return err
		}
		time.Sleep(rpcRetry)
	}
}

// isSpare reports whether the entries that a follower has just taken were committed without
// it. One that was sent a full request may have more to catch up on.
func (n *raftNetwork) isSpare(req *raft.AppendEntriesRequest, last uint64) bool {
	r := n.raft.Load()
	return r != nil && len(req.Entries) > 0 && len(req.Entries) < maxAppendEntries && r.CommitIndex() >= last
}

// mayOverlap reports whether these are a leader's commands, which it cannot commit alone.
func (n *raftNetwork) mayOverlap(logs []*raft.Log) bool {
	r := n.raft.Load()
	if r == nil || r.State() != raft.Leader || slices.ContainsFunc(logs, func(l *raft.Log) bool { return l.Type != raft.LogCommand }) {
		return false
	}
	return slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool {
		return s.Suffrage == raft.Voter && s.Address != n.LocalAddr()
	})
}

// replicates reports whether this node still leads the term, with id as a follower.
func (n *raftNetwork) replicates(id raft.ServerID, term uint64) bool {
	r := n.raft.Load()
	return r != nil && !n.IsShutdown() && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.ID == id })
}

// RequestPreVote has two followers that miss the leader take turns, because a
// split vote costs a whole election timeout. The one with the lower ID goes
// first, and asks twice in case the other had not yet missed the leader.
func (n *raftNetwork) RequestPreVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	if n.LocalAddr() < to {
		if err := n.NetworkTransport.RequestPreVote(id, to, req, resp); err == nil && resp.Granted {
			return nil
		}
		time.Sleep(secondPreVote)
	} else {
		time.Sleep(yieldedPreVote)
	}
	return n.NetworkTransport.RequestPreVote(id, to, req, resp)
}

// InstallSnapshot counts, because installs that repeat are how a follower that
// cannot catch up shows.
func (n *raftNetwork) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	n.installs.Inc()
	return n.NetworkTransport.InstallSnapshot(id, to, req, resp, data)
}

type streamLayer struct{ Network }

func (s streamLayer) Dial(node raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.Network.Dial(string(node))
}
