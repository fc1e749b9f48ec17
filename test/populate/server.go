package populate

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/agent/uplink"
)

// A Server stands in for a game server. It is healthy at once, acknowledges its match at
// once, and is gone as soon as it is told to stop. It is safe for concurrent use.
type Server struct {
	link       *uplink.Uplink
	hostID     string
	instanceID string
	port       int32
	ordered    atomic.Pointer[wish]

	reporting sync.Mutex // An instance has one report in flight.
	revision  uint64
}

// HostID names the host that it is on.
func (s *Server) HostID() string { return s.hostID }

// A wish is the part of an order that a stand-in acts on.
type wish struct {
	matchID string
	stop    bool
}

// obey notes an order, and says whether it calls for a report.
func (s *Server) obey(o *agentv1.Order) bool {
	now := &wish{matchID: o.Match.GetMatchId(), stop: o.StopReason != ""}
	before := s.ordered.Swap(now)
	return before == nil || *before != *now
}

// A Connection is a player on a server.
type Connection struct {
	PlayerID   string
	Generation uint64
}

// Admit reads a ticket as a server would, but takes its signature on trust.
func Admit(ticket *lobbyv1.Ticket) (Connection, error) {
	var claims struct {
		jwt.RegisteredClaims
		Generation uint64 `json:"gen"`
	}
	_, _, err := jwt.NewParser().ParseUnverified(ticket.GetToken(), &claims)
	return Connection{claims.Subject, claims.Generation}, err
}

// Connect returns once the cluster has heard that the players are on the server.
func (s *Server) Connect(ctx context.Context, players ...Connection) error {
	return s.tell(ctx, agentv1.ConnectionState_CONNECTION_STATE_CONNECTED, players)
}

// Disconnect returns once the cluster has heard that the players have dropped.
func (s *Server) Disconnect(ctx context.Context, players ...Connection) error {
	return s.tell(ctx, agentv1.ConnectionState_CONNECTION_STATE_DISCONNECTED, players)
}

// Leave returns once the cluster has heard that the players have left for good.
func (s *Server) Leave(ctx context.Context, players ...Connection) error {
	return s.tell(ctx, agentv1.ConnectionState_CONNECTION_STATE_LEFT, players)
}

// Settle returns once the cluster has the match's result, which is a JSON object.
func (s *Server) Settle(ctx context.Context, result string) error {
	return s.report(ctx, func(m *agentv1.MatchProgress) { m.Result = []byte(result) })
}

func (s *Server) tell(ctx context.Context, state agentv1.ConnectionState, players []Connection) error {
	return s.report(ctx, func(m *agentv1.MatchProgress) {
		for _, p := range players {
			m.Connections = append(m.Connections, &agentv1.Connection{PlayerId: p.PlayerID, Generation: p.Generation, State: state, Revision: s.revision})
		}
	})
}

// report says that the latest order has been carried out, with any news of the match.
func (s *Server) report(ctx context.Context, news func(*agentv1.MatchProgress)) error {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	s.revision++
	ordered := s.ordered.Load()
	r := &agentv1.ReportRequest{InstanceId: s.instanceID, Revision: s.revision, Port: s.port, HealthPort: s.port + 1, Started: true, Gone: ordered.stop}
	if ordered.matchID != "" {
		r.Match = &agentv1.MatchProgress{MatchId: ordered.matchID}
	}
	if news != nil {
		if r.Match == nil {
			return errors.New("instance " + s.instanceID + " has no match")
		}
		news(r.Match)
	}
	for failures := 0; ; failures++ {
		err := s.link.Report(ctx, r, failures)
		if _, refused := errors.AsType[*uplink.Refusal](err); err == nil || refused {
			return err
		}
		select {
		case <-time.After(uplink.Backoff(failures)):
		case <-ctx.Done():
			return err
		}
	}
}
