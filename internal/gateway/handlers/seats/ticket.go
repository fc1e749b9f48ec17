package seats

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/token"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// GetJoinTicket returns a ticket for the caller's seat.
func (h *Handlers) GetJoinTicket(ctx context.Context, c *rpc.Call, _ *lobbyv1.GetJoinTicketRequest) (*lobbyv1.GetJoinTicketResponse, error) {
	ticket, _, err := h.OwnTicket(ctx, c)
	return &lobbyv1.GetJoinTicketResponse{Ticket: ticket}, err
}

// OwnTicket returns a ticket for the seat of the player who calls, and the ticket's generation.
func (h *Handlers) OwnTicket(ctx context.Context, c *rpc.Call) (_ *lobbyv1.Ticket, generation uint64, _ error) {
	return h.askTicket(ctx, c, key.Player(c.Caller.ID), &pb.ForSeat{Action: pb.ForSeat_ACTION_TICKET})
}

// CreateJoinToken returns a ticket for the player whom a backend names.
func (h *Handlers) CreateJoinToken(ctx context.Context, c *rpc.Call, req *lobbyv1.CreateJoinTokenRequest) (*lobbyv1.CreateJoinTokenResponse, error) {
	role := strings.ToLower(strings.TrimSpace(req.Role))
	if !slices.Contains([]string{"", token.RolePlayer, token.RoleSpectator, token.RoleReconnect}, role) {
		return nil, refusal.New(refuse.BadRequest, "role is %q; use player, spectator or reconnect", req.Role)
	}
	req.Role = role
	ticket, _, err := h.askTicket(ctx, c, key.Instance(req.InstanceId), req)
	return &lobbyv1.CreateJoinTokenResponse{Ticket: ticket}, err
}

// askTicket makes a call that is answered with a grant, and signs it.
func (h *Handlers) askTicket(ctx context.Context, c *rpc.Call, to fsm.Key, body fsm.Message) (_ *lobbyv1.Ticket, generation uint64, _ error) {
	g, err := entity.Ask[pb.Grant](ctx, h.Cluster, c.Envelope(to, body))
	if err != nil {
		return nil, 0, err
	}
	ticket, err := h.SignTicket(ctx, g)
	return ticket, g.Generation, err
}

// SignTicket makes a ticket of a grant.
func (h *Handlers) SignTicket(ctx context.Context, g *pb.Grant) (*lobbyv1.Ticket, error) {
	signed, err := h.Keys.JoinToken(ctx, g)
	if err != nil {
		return nil, err
	}
	scheme := g.Transport
	if scheme == "both" {
		scheme = "udp"
	}
	var ports map[string]int32
	if len(g.Ports) > 0 {
		ports = make(map[string]int32, len(g.Ports))
	}
	for _, p := range g.Ports {
		ports[p.Name] = p.Port
	}
	return &lobbyv1.Ticket{
		Addresses: display.Addresses(g.Address, g.OtherAddresses), Ports: ports,
		Address: g.Address, Port: g.Port, Url: scheme + "://" + net.JoinHostPort(g.Address, strconv.Itoa(int(g.Port))),
		Token: signed, InstanceId: g.InstanceId, MatchId: g.MatchId, Team: g.Team, Role: g.Role, GameRole: g.GameRole,
	}, nil
}
