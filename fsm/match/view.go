package match

import (
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/game"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// View returns the public form of a match.
func View(m *pb.Match) *lobbyv1.Match {
	v := &lobbyv1.Match{
		Id: m.Id, Mode: m.Mode, Version: m.Version, Origin: m.Origin,
		Outcome: m.Outcome, Cause: m.Cause, Detail: m.Detail, Final: m.Final, Revision: m.Revision,
		ResultJson: string(m.Result), InstanceId: m.InstanceId, HostId: m.HostId, Metadata: game.Map(m.Metadata),
		StartedAt: game.Timestamp(m.StartedAt), EndedAt: game.Timestamp(m.EndedAt),
	}
	// JSON that a Struct cannot hold, such as 1e999, is still in ResultJson.
	if result := new(structpb.Struct); result.UnmarshalJSON(m.Result) == nil {
		v.Result = result
	}
	for _, p := range m.Players {
		v.Players = append(v.Players, &lobbyv1.MatchPlayer{PlayerId: p.PlayerId, Team: p.Team, Status: p.Status, Role: game.Role(p.Spectator)})
	}
	if w := m.Webhook; w != nil {
		v.Webhook = &lobbyv1.WebhookDelivery{Delivered: w.Delivered, Failures: w.Failures, LastError: w.LastError}
	}
	return v
}
