package agent

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/agentv1/agentv1connect"
	"github.com/lobbynode/lobbynode/internal/hostid"
)

const agentKey = "the-agent-key"

// cluster is a fake AgentService. Tests read and write its fields inside with.
type cluster struct {
	joinKeys string

	mu      sync.Mutex
	changed chan struct{}

	down          bool
	refuse        func(*agentv1.ReportRequest) error
	keepListed    bool // after the last report
	epoch         uint64
	registrations []*agentv1.RegisterRequest
	hostID        string
	heartbeats    int
	orders        map[string]*agentv1.Order // nil is listed, with no order
	reports       map[string][]*agentv1.ReportRequest
	logRequests   []*agentv1.LogRequest
	logs          map[uint64]*agentv1.SendLogsRequest
}

func newCluster(joinKeys string) *cluster {
	return &cluster{
		joinKeys: joinKeys, changed: make(chan struct{}), orders: map[string]*agentv1.Order{},
		reports: map[string][]*agentv1.ReportRequest{}, logs: map[uint64]*agentv1.SendLogsRequest{},
	}
}

// node returns a server that is not yet started.
func (c *cluster) node(t *testing.T) *httptest.Server {
	_, handler := agentv1connect.NewAgentServiceHandler(c)
	s := httptest.NewUnstartedServer(handler)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s
}

func (c *cluster) with(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

// peek is with for a test that changes nothing.
func (c *cluster) peek(cond func() bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cond()
}

func refused(code connect.Code, reason string) error {
	err := connect.NewError(code, errors.New(reason))
	err.Meta().Set("Lobby-Reason", reason)
	return err
}

func (c *cluster) admit(h http.Header) error {
	if c.down {
		return refused(connect.CodeUnavailable, "no_leader")
	}
	if h.Get("Authorization") != "Bearer "+agentKey || h.Get(hostid.Header) == "" {
		return refused(connect.CodeUnauthenticated, "bad_credentials")
	}
	return nil
}

func unary[Out any](c *cluster, h http.Header, do func(*Out) error) (_ *connect.Response[Out], err error) {
	out := new(Out)
	c.with(func() {
		if err = c.admit(h); err == nil {
			err = do(out)
		}
	})
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(out), nil
}

func stream[Out any, M interface {
	*Out
	proto.Message
}](ctx context.Context, c *cluster, h http.Header, s *connect.ServerStream[Out], view func() M) error {
	for last := M(nil); ctx.Err() == nil; {
		c.mu.Lock()
		err, changed, now := c.admit(h), c.changed, proto.CloneOf(view())
		c.mu.Unlock()
		if err == nil && (last == nil || !proto.Equal(last, now)) {
			last, err = now, s.Send(now)
		}
		if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (c *cluster) Register(_ context.Context, r *connect.Request[agentv1.RegisterRequest]) (*connect.Response[agentv1.RegisterResponse], error) {
	return unary(c, r.Header(), func(out *agentv1.RegisterResponse) error {
		c.epoch, c.hostID, c.registrations = c.epoch+1, hostid.Of(r.Header().Get(hostid.Header)), append(c.registrations, r.Msg)
		out.Epoch, out.HostId = c.epoch, c.hostID
		return nil
	})
}

func (c *cluster) Heartbeat(_ context.Context, r *connect.Request[agentv1.HeartbeatRequest]) (*connect.Response[agentv1.HeartbeatResponse], error) {
	return unary(c, r.Header(), func(*agentv1.HeartbeatResponse) error {
		if r.Msg.Epoch != c.epoch {
			return refused(connect.CodeUnauthenticated, "session_expired")
		}
		c.heartbeats++
		return nil
	})
}

func (c *cluster) WatchHost(ctx context.Context, r *connect.Request[agentv1.WatchHostRequest], s *connect.ServerStream[agentv1.WatchHostResponse]) error {
	return stream(ctx, c, r.Header(), s, func() *agentv1.WatchHostResponse {
		return &agentv1.WatchHostResponse{InstanceIds: slices.Sorted(maps.Keys(c.orders)), LogRequests: c.logRequests}
	})
}

func (c *cluster) WatchInstance(ctx context.Context, r *connect.Request[agentv1.WatchInstanceRequest], s *connect.ServerStream[agentv1.WatchInstanceResponse]) error {
	return stream(ctx, c, r.Header(), s, func() *agentv1.WatchInstanceResponse {
		return &agentv1.WatchInstanceResponse{Order: c.orders[r.Msg.InstanceId], JoinKeys: c.joinKeys}
	})
}

func (c *cluster) Report(_ context.Context, r *connect.Request[agentv1.ReportRequest]) (*connect.Response[agentv1.ReportResponse], error) {
	return unary(c, r.Header(), func(*agentv1.ReportResponse) error {
		if c.refuse != nil {
			if err := c.refuse(r.Msg); err != nil {
				return err
			}
		}
		id := r.Msg.InstanceId
		if past := c.reports[id]; len(past) > 0 && r.Msg.Revision <= past[len(past)-1].Revision {
			return nil
		}
		c.reports[id] = append(c.reports[id], r.Msg)
		if c.keepListed {
			return nil
		}
		if o := c.orders[id]; r.Msg.Gone {
			delete(c.orders, id)
		} else if o != nil {
			o.Reported = true
		}
		return nil
	})
}

func (c *cluster) SendLogs(_ context.Context, r *connect.Request[agentv1.SendLogsRequest]) (*connect.Response[agentv1.SendLogsResponse], error) {
	return unary(c, r.Header(), func(*agentv1.SendLogsResponse) error {
		c.logs[r.Msg.Id], c.logRequests = r.Msg, nil
		return nil
	})
}
