package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/lobbynode/lobbynode/cluster/bootstrap"
	"github.com/lobbynode/lobbynode/cluster/load"
	"github.com/lobbynode/lobbynode/cluster/membership"
	"github.com/lobbynode/lobbynode/cluster/placement"
	"github.com/lobbynode/lobbynode/cluster/replicas"
	"github.com/lobbynode/lobbynode/cluster/status"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/shard"
)

var errUnknownRequest = errors.New("this node does not understand the request; upgrade it")

// A server passes each request to the part of the node that answers it.
type server struct {
	replicas *replicas.Set
	founder  *bootstrap.Founder
	surveyor *membership.Surveyor
	leader   *placement.Leader
	meter    *load.Meter
	// digest, explain, relay and sockets may be nil.
	digest  func() *wire.Digest
	explain func(context.Context, fsm.Shard, fsm.Key) ([]byte, error)
	relay   func(context.Context, []byte) error
	sockets func() int
	fail    func(error)
}

// handle answers another node.
func (s *server) handle(ctx context.Context, request []byte) ([]byte, error) {
	req, err := fsm.Decode[wire.Request](request)
	if err != nil {
		return nil, err
	}
	reply, err := s.serve(ctx, req)
	if err != nil {
		return nil, err
	}
	return fsm.Encode(reply), nil
}

// serve answers a request from what this node holds. It never forwards.
func (s *server) serve(ctx context.Context, req *wire.Request) (*wire.Reply, error) {
	switch kind := req.Kind.(type) {
	case *wire.Request_Bootstrap:
		reply, err := s.founder.Answer(kind.Bootstrap)
		if err != nil {
			s.fail(err)
		}
		return reply, err
	case *wire.Request_Inspect:
		return s.inspect(ctx, kind.Inspect), nil
	case *wire.Request_Survey:
		return &wire.Reply{Node: s.surveyor.Answer(kind.Survey)}, nil
	case *wire.Request_CountSockets:
		if s.sockets == nil {
			return nil, errUnknownRequest
		}
		return &wire.Reply{Sockets: uint32(s.sockets())}, nil
	case *wire.Request_Relay:
		if s.relay == nil {
			return nil, errUnknownRequest
		}
		return new(wire.Reply), s.relay(ctx, kind.Relay)
	}
	replica := s.replicas.Get(fsm.Shard(req.Shard))
	if replica == nil {
		return &wire.Reply{Outcome: wire.Outcome_NOT_LEADER}, nil
	}
	if theirs := req.GetCompare(); theirs != nil {
		return &wire.Reply{Position: replica.Compare(ctx, theirs)}, nil
	}
	switch reply, err := s.serveInLayout(ctx, replica, req); {
	case err == nil || errors.Is(err, errUnknownRequest):
		return reply, err
	case errors.Is(err, shard.ErrNotLeader):
		return &wire.Reply{Outcome: wire.Outcome_NOT_LEADER, Detail: nodes.Holder(replica.Leader())}, nil
	case errors.Is(err, shard.ErrNewerLayout):
		return &wire.Reply{Outcome: wire.Outcome_NEWER_LAYOUT}, nil
	case errors.Is(err, shard.ErrOverloaded):
		return &wire.Reply{Outcome: wire.Outcome_OVERLOADED, Detail: err.Error()}, nil
	}
	return &wire.Reply{Outcome: wire.Outcome_UNKNOWN}, nil
}

// serveInLayout answers only from the layout that the request was routed by. The shard may
// split meanwhile. The replica then refuses a write that is no longer its own, but a read
// would just find nothing, and so is checked again.
func (s *server) serveInLayout(ctx context.Context, r *shard.Replica, req *wire.Request) (*wire.Reply, error) {
	if req.Shards == 0 {
		return s.serveLeader(ctx, r, req)
	}
	if err := r.CheckLayout(int(req.Shards)); err != nil {
		return nil, err
	}
	reply, err := s.serveLeader(ctx, r, req)
	if err == nil && req.GetCall() == nil {
		err = r.CheckLayout(int(req.Shards))
	}
	return reply, err
}

func (s *server) serveLeader(ctx context.Context, r *shard.Replica, req *wire.Request) (*wire.Reply, error) {
	switch kind := req.Kind.(type) {
	case *wire.Request_Call:
		answer, err := r.Call(ctx, kind.Call)
		return &wire.Reply{Answer: answer}, err
	case *wire.Request_Renew:
		if kind.Renew.RideAlong {
			return new(wire.Reply), r.RenewInPassing(ctx, kind.Renew.Renewals)
		}
		rows, renewed, err := r.Renew(ctx, kind.Renew.Renewals)
		return &wire.Reply{Page: wire.EncodeRows(rows), Renewed: renewed}, err
	case *wire.Request_Deliver:
		received, err := r.Receive(ctx, kind.Deliver)
		return &wire.Reply{Received: received}, err
	case *wire.Request_Get:
		reading, err := r.Get(ctx, fsm.Key(kind.Get), wire.DecodeKeys(req.SubRows)...)
		if reading.Row.Version == req.HeldVersion {
			reading.Row.Data = nil
		}
		return &wire.Reply{Row: reading.Row.Proto(), Page: wire.EncodeRows(reading.SubRows), Entries: reading.Entries}, err
	case *wire.Request_Next:
		return watch.ServeNext(ctx, r, kind.Next)
	case *wire.Request_Poll:
		return watch.ServePoll(ctx, r, kind.Poll)
	case *wire.Request_Reshape:
		return s.leader.Reshape(ctx, fsm.Shard(req.Shard), r)
	case *wire.Request_HandOver:
		return s.leader.HandOver(ctx, fsm.Shard(req.Shard), r, kind.HandOver), nil
	case *wire.Request_Explain:
		if s.explain != nil {
			explanation, err := s.explain(ctx, fsm.Shard(req.Shard), fsm.Key(kind.Explain))
			return &wire.Reply{Explanation: explanation}, err
		}
	case *wire.Request_Scan:
		defer func(began time.Time) { s.meter.Add(fsm.Shard(req.Shard), load.Queries, time.Since(began)) }(time.Now())
		return serveScan(r, kind.Scan)
	}
	return nil, errUnknownRequest
}

func serveScan(r *shard.Replica, scan *wire.Scan) (*wire.Reply, error) {
	if scan.Query == nil {
		rows, more, err := r.Scan(fsm.Key(scan.Prefix), fsm.Key(scan.After), int(scan.Limit))
		return &wire.Reply{Page: wire.EncodeRows(rows), More: more}, err
	}
	hits, more, err := r.Find((*fsm.Query)(scan.Query), fsm.Place{Rank: scan.AfterRank, Key: fsm.Key(scan.After)}, int(scan.Limit))
	reply := &wire.Reply{More: more, Indexed: true}
	for _, hit := range hits {
		reply.Page, reply.Ranks = append(reply.Page, hit.Proto()), append(reply.Ranks, hit.Rank)
	}
	return reply, err
}

func (s *server) inspect(ctx context.Context, in *wire.Inspection) *wire.Reply {
	reply := &wire.Reply{Node: s.surveyor.Answer(in.GetSurvey())}
	if in.GetDigest() && s.digest != nil {
		reply.Digest = s.digest()
	}
	reply.Replicas = status.Describe(ctx, s.replicas.All(), in.GetPositions())
	return reply
}
