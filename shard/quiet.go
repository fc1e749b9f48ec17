package shard

import (
	"math"
	"time"

	"github.com/hashicorp/raft"
)

// Raft sends each follower heartbeats, and ten times a second a request with no entries
// in case it has missed a commit. The network keeps back those that the follower's beats
// show to be needless, and answers for it. That is safe because Raft takes nothing from
// such an answer but that the follower is there. It is no proof of leadership: see [term.verify].

// heartbeat returns early if the leader resigns, which Raft learns only from its answer.
func (n *raftNetwork) heartbeat(id raft.ServerID, to raft.ServerAddress, req raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	var answer raft.AppendEntriesResponse
	var sent chan error
	for {
		o := n.peers.outlook(string(id))
		switch resigned := req.Term <= o.resigned; {
		case resigned || sent == nil && !o.roused && o.follows(string(req.ID), req.Term):
			*resp = raft.AppendEntriesResponse{Term: req.Term, Success: !resigned}
			return nil
		case sent == nil:
			sent = make(chan error, 1)
			go func() { sent <- n.send(id, to, &req, &answer) }() // It ends within rpcTimeout, or with the network.
		}
		select {
		case err := <-sent:
			*resp = answer
			return err
		case <-o.stirred:
		}
	}
}

// hold keeps back a request with no entries for as long as its follower lacks nothing.
// It reports whether an entry has come meanwhile, which will take its place.
func (n *raftNetwork) hold(id raft.ServerID, req *raft.AppendEntriesRequest) (overtaken bool) {
	for r := n.raft.Load(); r != nil; {
		o := n.peers.outlook(string(id))
		switch {
		case o.roused || req.Term <= o.resigned || !o.follows(string(req.ID), req.Term) || !n.replicates(id, req.Term):
			return false
		case o.stored > req.PrevLogEntry:
			return true
		case o.beat.Commit < max(r.CommitIndex(), req.PrevLogEntry) || n.followers.matched(string(id)) < req.PrevLogEntry:
			return false
		}
		<-o.stirred
	}
	return false
}

// send notes who answers, which is all that a leader hears from a node that sends no beats.
func (n *raftNetwork) send(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	asked := time.Now()
	err := n.NetworkTransport.AppendEntries(id, to, req, resp)
	if err == nil && resp.Term <= req.Term {
		n.peers.answered(string(id), asked)
	}
	return err
}

// urge has a follower stand at once. If that fails, it does so after its timeout.
func (n *raftNetwork) urge(follower, leader string) {
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader), Addr: []byte(n.LocalAddr())}
	_ = n.TimeoutNow(raft.ServerID(follower), raft.ServerAddress(follower), &raft.TimeoutNowRequest{RPCHeader: header}, new(raft.TimeoutNowResponse))
}

// Close also ends the leadership of a replica that can no longer reach anyone.
func (n *raftNetwork) Close() error {
	n.peers.resign(math.MaxUint64)
	return n.NetworkTransport.Close()
}
