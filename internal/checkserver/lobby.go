package checkserver

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/agentv1/agentv1connect"
	"github.com/lobbynode/lobbynode/api/control"
	"github.com/lobbynode/lobbynode/internal/store/chunkhttp"
)

// lobby stands in for a cluster that has one instance.
type lobby struct {
	agentv1connect.UnimplementedAgentServiceHandler
	url, key, joinKeys string
	server             *http.Server
	serving            sync.WaitGroup

	mu      sync.Mutex
	changed chan struct{} // closed and replaced at every change
	order   *agentv1.Order
	seen    seen
}

// seen is all that has been learned of the server. A copy never changes.
type seen struct {
	*agentv1.ReportRequest
	joined  map[string]uint64 // each player's highest generation
	result  []byte
	linked  bool
	refused []*control.Error

	hasBuild   bool
	fetchError string
	peakMemory uint64
	outgrew    bool // it ran out of memory as it stopped
	files      *agentv1.AttachFilesRequest

	// Of an Agones server.
	pinged       bool
	refusedCalls []*connect.Error
}

func startLobby(order *agentv1.Order, joinKeys string, store chunkhttp.Store) (*lobby, error) {
	ln, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, err
	}
	l := &lobby{
		url: "http://" + ln.Addr().String(), key: rand.Text(), joinKeys: joinKeys,
		changed: make(chan struct{}), order: order,
		seen: seen{ReportRequest: &agentv1.ReportRequest{}, joined: map[string]uint64{}},
	}
	service, chunks := http.NewServeMux(), chunkhttp.NewServer(store)
	service.Handle(agentv1connect.NewAgentServiceHandler(l))
	for route, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		chunkhttp.GetRoute: chunks.Get, chunkhttp.PutRoute: chunks.Put, chunkhttp.LacksRoute: chunks.Lacks, chunkhttp.StreamRoute: chunks.Stream,
	} {
		service.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				chunkhttp.Fail(w, err)
			}
		})
	}
	l.server = &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The order holds the server's environment, which other users must not see.
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+l.key)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		service.ServeHTTP(w, r)
	})}
	l.server.Protocols.SetUnencryptedHTTP2(true)
	l.server.Protocols.SetHTTP1(true) // for chunks
	l.serving.Go(func() { _ = l.server.Serve(ln) })
	return l, nil
}

func (l *lobby) close() {
	_ = l.server.Close()
	l.serving.Wait()
}

func (l *lobby) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *lobby) command(change func(*agentv1.Order)) {
	l.update(func() {
		l.order = proto.CloneOf(l.order)
		change(l.order)
	})
}

func (l *lobby) state() (*agentv1.Order, seen, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.order, l.seen, l.changed
}

func (l *lobby) now() seen {
	_, s, _ := l.state()
	return s
}

// await returns once done is true of the server, or it is gone, or time is up.
func (l *lobby) await(ctx context.Context, limit time.Duration, done func(seen) bool) (seen, bool) {
	s := l.until(ctx, limit, func(s seen) bool { return done(s) || s.Gone })
	return s, done(s)
}

// until returns once done is true, or time is up.
func (l *lobby) until(ctx context.Context, limit time.Duration, done func(seen) bool) seen {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		_, s, changed := l.state()
		if done(s) || ctx.Err() != nil {
			return s
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (l *lobby) Register(_ context.Context, r *connect.Request[agentv1.RegisterRequest]) (*connect.Response[agentv1.RegisterResponse], error) {
	l.update(func() { l.seen.hasBuild = l.seen.hasBuild || len(r.Msg.Builds) > 0 })
	return connect.NewResponse(&agentv1.RegisterResponse{}), nil
}

func (l *lobby) Heartbeat(_ context.Context, r *connect.Request[agentv1.HeartbeatRequest]) (*connect.Response[agentv1.HeartbeatResponse], error) {
	l.update(func() {
		for _, download := range r.Msg.Vitals.GetDownloads() {
			l.seen.fetchError = download.Error
		}
		for _, usage := range r.Msg.Vitals.GetUsages().GetInstances() {
			l.seen.peakMemory = max(l.seen.peakMemory, usage.Memory)
		}
	})
	return connect.NewResponse(&agentv1.HeartbeatResponse{}), nil
}

func (l *lobby) AttachFiles(_ context.Context, r *connect.Request[agentv1.AttachFilesRequest]) (*connect.Response[agentv1.AttachFilesResponse], error) {
	l.update(func() { l.seen.files = r.Msg })
	return connect.NewResponse(&agentv1.AttachFilesResponse{}), nil
}

func (l *lobby) WatchOrders(ctx context.Context, _ *connect.Request[agentv1.WatchOrdersRequest], stream *connect.ServerStream[agentv1.WatchOrdersResponse]) error {
	for keys := (&agentv1.JoinKeys{Jwks: l.joinKeys}); ctx.Err() == nil; keys = nil {
		order, s, changed := l.state()
		res := &agentv1.WatchOrdersResponse{JoinKeys: keys}
		// As a cluster does, it has the host fetch a build before it sends a server there.
		if launch := order.Launch; launch.BuildName != "" && !s.hasBuild {
			res.WantedBuilds = &agentv1.WantedBuilds{Builds: []*agentv1.WantedBuild{{
				Fleet: launch.Fleet, Name: launch.BuildName, Root: launch.BuildRoot,
				Program: launch.Command[0], PrivateDir: launch.PrivateDir, Writable: launch.Writable,
			}}}
		} else {
			res.Orders = []*agentv1.InstanceOrder{{InstanceId: instanceID, Order: order}}
		}
		if err := stream.Send(res); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(time.Second): // An agent leaves a silent stream.
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l *lobby) SendReports(_ context.Context, r *connect.Request[agentv1.SendReportsRequest], stream *connect.ServerStream[agentv1.SendReportsResponse]) error {
	res := new(agentv1.SendReportsResponse)
	for i, report := range r.Msg.Reports {
		l.update(func() { l.hear(report) })
		res.Results = append(res.Results, &agentv1.ReportResult{Index: uint32(i)})
	}
	return stream.Send(res)
}

func (l *lobby) hear(r *agentv1.ReportRequest) {
	l.seen.ReportRequest, l.seen.joined = r, maps.Clone(l.seen.joined)
	for _, c := range r.Match.GetConnections() {
		l.seen.joined[c.PlayerId] = c.Generation
	}
	if result := r.Match.GetResult(); result != nil {
		l.seen.result = result
	}
	l.grant(r.Hold)
}

// eavesdropper is the agent's log, which knows things that no report says.
type eavesdropper struct{ lobby *lobby }

func (e eavesdropper) Enabled(context.Context, slog.Level) bool { return true }
func (e eavesdropper) WithAttrs([]slog.Attr) slog.Handler       { return e }
func (e eavesdropper) WithGroup(string) slog.Handler            { return e }

func (e eavesdropper) Handle(_ context.Context, r slog.Record) error {
	var event string
	var err error
	for attr := range r.Attrs {
		switch attr.Key {
		case "event":
			event = attr.Value.String()
		case "error":
			err, _ = attr.Value.Any().(error)
		}
	}
	refusal, isRefusal := errors.AsType[*control.Error](err)
	refusedCall, isCall := errors.AsType[*connect.Error](err)
	switch l := e.lobby; {
	case event == "sdk_first_ping":
		l.update(func() { l.seen.pinged = true })
	case event == "sdk_refused" && isCall:
		l.update(func() { l.seen.refusedCalls = append(l.seen.refusedCalls, refusedCall) })
	case event == "stop_out_of_memory":
		l.update(func() { l.seen.outgrew = true })
	case event == "control_up":
		l.update(func() { l.seen.linked = true })
	case event == "control_refused" && isRefusal:
		l.update(func() { l.seen.refused = append(l.seen.refused, refusal) })
	}
	return nil
}
