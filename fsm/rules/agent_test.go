package rules_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/instance"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// A server is what an agent knows of one instance.
type server struct {
	host, match string
	reports     []*agentv1.ReportRequest
}

func (s *script) register(name, text string) {
	request := s.parse("lobby.agent.v1.RegisterRequest", text).(*agentv1.RegisterRequest)
	if request.Capacity == 0 {
		request.Capacity = 100
	}
	if !strings.Contains(text, "format:") && s.format > 1 {
		request.Format = agentv1.Format
	}
	s.begin(key.Host(name), request, &pb.Call{Idempotent: true, Caller: name}, func(a *pb.Answer) {
		s.keep(key.Host(name), decode[pb.Host](s.t, a.Body).Epoch)
	})
}

func (s *script) handleLine(verb, host, arg string) {
	var id uint64
	if waiting := decode[pb.Duties](s.t, s.row(key.Duties(host)).Data).InputRequests; len(waiting) > 0 {
		id = waiting[0].Id
	}
	call := &pb.Call{Idempotent: true, Caller: host}
	if verb == "wrote" {
		s.begin(key.Host(host), &agentv1.FinishInputRequest{Id: id, Failure: arg}, call, func(*pb.Answer) {})
		return
	}
	claimant, err := strconv.ParseUint(arg, 10, 64)
	s.must(err)
	s.begin(key.Host(host), &agentv1.ClaimInputRequest{Id: id, Claimant: claimant}, call, func(a *pb.Answer) {
		s.print("claimant %s: granted=%t", arg, decode[agentv1.ClaimInputResponse](s.t, a.Body).Granted)
	})
}

var connectionStates = map[string]agentv1.ConnectionState{
	"connect":    agentv1.ConnectionState_CONNECTION_STATE_CONNECTED,
	"disconnect": agentv1.ConnectionState_CONNECTION_STATE_DISCONNECTED,
	"leave":      agentv1.ConnectionState_CONNECTION_STATE_LEFT,
}

// agent sends one report, with everything that the words add to the last:
//
//	binds, starts, acks, collects, players=N, connect=PLAYER/GEN, disconnect=…, leave=…, ago=DURATION,
//	result=JSON, aborts, ready, closes, reopens, fails=REASON, tracks, clean, gone, from=HOST
//	reserves, allocates, unreserves, count=COUNTER/N, values=LIST/A,B, label=KEY/VALUE
//
// Instead, `replay=N` repeats the Nth report, and `order` prints the order.
func (s *script) agent(id string, words []string) {
	state, srv := whole[*pb.Instance](s.world, key.Instance(id)), s.servers[id]
	if srv == nil {
		srv = &server{host: state.HostId, reports: []*agentv1.ReportRequest{{InstanceId: id}}}
		s.servers[id] = srv
	}
	if match := state.Allocation.GetMatchId(); match != "" {
		srv.match = match
	}
	r, host := proto.CloneOf(srv.reports[len(srv.reports)-1]), srv.host
	r.Revision = uint64(len(srv.reports))
	for _, word := range words {
		verb, arg, _ := strings.Cut(word, "=")
		player, generation, _ := strings.Cut(arg, "/")
		n, _ := strconv.Atoi(cmp.Or(generation, arg))
		switch verb {
		case "order":
			s.print("%s order:%s", id, describeOrder(instance.Order(state)))
			return
		case "replay":
			r = srv.reports[n]
		case "from":
			host = arg
		case "binds", "starts":
			r.Port, r.Started = 57000, verb == "starts"
		case "acks":
			r.Match = &agentv1.MatchProgress{MatchId: srv.match}
		case "collects":
			r.Match.Collects = true
		case "closes", "reopens":
			r.Match.Closed, r.Match.ClosedRevision = verb == "closes", r.Revision
		case "players":
			r.Players = int32(n)
		case "connect", "disconnect", "leave":
			r.Match.Connections = append(r.Match.Connections, &agentv1.Connection{
				PlayerId: player, Generation: uint64(n), State: connectionStates[verb], Revision: r.Revision,
			})
		case "ago":
			age, err := time.ParseDuration(arg)
			s.must(err)
			r.Match.Connections[len(r.Match.Connections)-1].Age = int64(age)
		case "result":
			r.Match.Result = []byte(arg)
		case "aborts":
			r.Match.Aborted, r.Match.AbortReason = true, "cheating"
		case "ready":
			r.Match.Ready = true
		case "fails":
			r.StopReason, r.Detail = arg, "last words"
		case "tracks":
			r.TracksPlayers = true
		case "clean":
			r.CleanExit = true
		case "reserves", "allocates":
			r.Hold = &agentv1.Hold{Number: r.Hold.GetNumber() + 1, Reserved: verb == "reserves", Allocating: verb == "allocates"}
		case "unreserves":
			r.Hold = &agentv1.Hold{Number: r.Hold.Number}
		case "count", "values", "label":
			r.Traits = cmp.Or(r.Traits, proto.CloneOf(state.Build.Settings.Traits), new(agentv1.Traits))
			setTrait(r.Traits, verb, player, generation)
		case "gone":
			r.Gone = true
		default:
			s.t.Fatalf("an agent has no verb %q", verb)
		}
	}
	if r.Revision == uint64(len(srv.reports)) && host == srv.host {
		srv.reports = append(srv.reports, r)
	}
	s.begin(key.Instance(id), r, &pb.Call{Idempotent: true, Caller: host}, func(a *pb.Answer) {
		if a.Refusal != nil {
			s.print("%s report: %s", id, a.Refusal.Reason)
		}
	})
}

func setTrait(t *agentv1.Traits, kind, name, value string) {
	switch kind {
	case "count":
		settings.Find(t.Counters, name).Count, _ = strconv.ParseInt(value, 10, 64)
	case "values":
		settings.Find(t.Lists, name).Values = strings.Split(value, ",")
	default:
		t.Labels = []*agentv1.Label{{Name: name, Value: value}}
	}
}

func describeTraits(i *lobbyv1.Instance) (text string) {
	for _, c := range i.Counters {
		text += fmt.Sprintf(" %s=%d/%d", c.Name, c.Count, c.Capacity)
	}
	for _, l := range i.Lists {
		text += fmt.Sprintf(" %s=%s/%d", l.Name, l.Values, l.Capacity)
	}
	for _, label := range pb.Pairs(i.Labels) {
		text += " " + label.Key + "=" + label.Value
	}
	return text
}

func describeOrder(o *agentv1.Order) string {
	if o == nil {
		return " none"
	}
	var kicks []string
	for _, seat := range o.Seats {
		if seat.MinGeneration > 0 {
			kicks = append(kicks, fmt.Sprintf("%s<%d:%s", seat.PlayerId, seat.MinGeneration, seat.KickReason))
		}
	}
	l := o.Launch
	return fields("run", l.Command[0], "mode", l.Mode, "capacity", l.Capacity, "teams", l.Teams, "bots", l.Bots, "warm", l.Warm,
		"match", o.Match.GetMatchId(), "origin", o.Match.GetOrigin(), "max_duration", time.Duration(o.Match.GetMaxDuration()),
		"kick", strings.Join(kicks, ","), "stop", o.StopReason, "reservation", int32(o.Hold))
}
