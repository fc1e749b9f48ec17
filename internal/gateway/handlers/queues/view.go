package queues

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/matcher"
	"github.com/lobbynode/lobbynode/internal/matcher/rulebook"
)

func span(nanos int64) *durationpb.Duration { return durationpb.New(time.Duration(nanos)) }

func shapeView(mode *pb.ModeSettings) *lobbyv1.MatchShape {
	v := &lobbyv1.MatchShape{Teams: mode.Teams, TeamSize: mode.TeamSize, MinPlayers: int32(rulebook.Fewest(mode)), Roles: map[string]int32{}}
	for _, role := range mode.Roles {
		v.Roles[role.Name] = role.Count
	}
	return v
}

// ticketView adds an offset to its partition's times, as does openingView.
func ticketView(t *pb.Ticket, offset int64) *lobbyv1.QueueTicket {
	v := &lobbyv1.QueueTicket{
		Id: matcher.TicketID(t), RoomId: t.RoomId, Since: span(t.GetSince() + offset), Rating: t.Rating, ClientVersion: t.Version,
		EqualAttributes: pb.Map(t.Traits), Latencies: map[string]uint32{}, Away: t.Away, BarredFrom: t.BarredFrom,
	}
	for i, id := range t.PlayerIds {
		var profile *pb.Profile
		if i < len(t.Profiles) {
			profile = t.Profiles[i]
		}
		v.Players = append(v.Players, playerView(id, profile))
	}
	for _, l := range t.Latencies {
		v.Latencies[l.Region] = l.Millis
	}
	return v
}

func playerView(id string, p *pb.Profile) *lobbyv1.QueuePlayer {
	p = cmp.Or(p, &pb.Profile{})
	return &lobbyv1.QueuePlayer{
		PlayerId: id, Roles: p.Roles, Attributes: display.Attributes(p.Attributes), Preferences: display.Attributes(p.Preferences), GameRole: p.GameRole,
	}
}

func openingView(req *pb.BackfillRequest, offset int64) *lobbyv1.Opening {
	v := &lobbyv1.Opening{
		MatchId: req.MatchId, Pending: req.Pending, Since: span(req.Since + offset), Rating: req.Rating, ClientVersion: req.Version,
		EqualAttributes: pb.Map(req.Traits), Region: req.Region, Common: pb.Map(req.Common),
	}
	for _, free := range req.Free {
		v.Teams = append(v.Teams, &lobbyv1.OpeningTeam{Free: free})
	}
	for _, o := range req.Occupants {
		if o.Team >= 0 && int(o.Team) < len(v.Teams) {
			v.Teams[o.Team].Players = append(v.Teams[o.Team].Players, playerView(o.PlayerId, o.Profile))
		}
	}
	return v
}
