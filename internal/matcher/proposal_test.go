package matcher

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/matcher/rulebook"
)

func fromText[M proto.Message](t *testing.T, m M, text string) M {
	t.Helper()
	if err := prototext.Unmarshal([]byte(text), m); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return m
}

func TestAProposalIsHeldToEveryRuleOfItsMode(t *testing.T) {
	mode := fromText(t, &pb.ModeSettings{}, `teams: 2 team_size: 1 external_matcher: true common: "maps" avoid: "blocked"
		rules: {name: "kind" require: "!has(a.rude)" reads: "rude"}`)
	mode.MaxLatency = int64(50 * time.Millisecond)
	e := &excerpt{criteria: criteria{mode: mode}, tickets: map[string]*pb.Ticket{}, requests: map[string]*pb.BackfillRequest{}}
	e.setRegions([]string{"eu", "us"})
	const pc = ` traits: {key: "platform" value: "pc"}`
	maps := func(a, b string) string {
		return fmt.Sprintf(`attributes: {name: "maps" list: {items: {text: %q} items: {text: %q}}}`, a, b)
	}
	for name, about := range map[string][2]string{
		"ana":  {`latencies: {region: "eu" millis: 20} latencies: {region: "us" millis: 90}` + pc, maps("mesa", "docks")},
		"bo":   {pc},
		"far":  {`latencies: {region: "us" millis: 20}` + pc},
		"old":  {`version: "0.9"` + pc},
		"xbox": {`traits: {key: "platform" value: "xbox"}`},
		"away": {`away: true` + pc},
		"out":  {`barred_from: "open"` + pc},
		"foe":  {pc, `attributes: {name: "blocked" text: "ana"}`},
		"rude": {pc, `attributes: {name: "rude" flag: true}`},
		"odd":  {pc, maps("ruins", "moon")},
	} {
		ticket := fromText(t, &pb.Ticket{}, fmt.Sprintf(`room_id: %[1]q attempt: 7 player_ids: %[1]q %s profiles: {player_id: %[1]q %[3]s}`, name, about[0], about[1]))
		e.tickets[name+".7.1"] = ticket
	}
	e.requests["open"] = fromText(t, &pb.BackfillRequest{}, `free: [0, 1] region: "us" last_sent: 3`+pc)
	e.requests["soon"] = fromText(t, &pb.BackfillRequest{}, `free: [0, 1] pending: true`+pc)

	on := func(team int, id string) string {
		return fmt.Sprintf(` tickets: {ticket_id: %q team: %d}`, id+".1", team)
	}
	against := func(id string) string { return on(0, "ana.7") + on(1, id) }
	book := rulebook.New(mode)
	for _, c := range [][2]string{
		{against("bo.7"), "taken eu map[maps:mesa] map[]"},
		{against("bo.7") + ` common: {key: "maps" value: "docks"} metadata: {key: "k" value: "v"}`, "taken eu map[maps:docks] map[k:v]"},
		{on(0, "bo.7") + on(1, "foe.7") + ` region: "us"`, "taken us map[] map[]"},
		{on(1, "bo.7") + ` match_id: "open"`, "taken after 3"},

		{against("bo.6"), "stale"},
		{against("gone.7"), "stale"},
		{against("away.7"), "stale"},
		{on(1, "bo.7") + ` match_id: "over"`, "stale"},
		{on(1, "bo.7") + ` match_id: "soon"`, "stale"},
		{on(0, "bo.7") + ` match_id: "open"`, "stale"},

		{against("bo"), "invalid"},
		{against(".7"), "invalid"},
		{` tickets: {ticket_id: "bo.7.17"}`, "invalid"},
		{against("ana.7"), "invalid"},
		{on(0, "ana.7") + on(2, "bo.7"), "invalid"},
		{on(2, "bo.7") + ` match_id: "open"`, "invalid"},
		{against("bo.7") + ` region: "mars"`, "invalid"},
		{against("bo.7") + ` common: {key: "weather" value: "fog"}`, "invalid"},
		{against("bo.7") + ` metadata: {key: "platform" value: "xbox"}`, "invalid"},
		{on(1, "bo.7") + ` match_id: "open" region: "us"`, "invalid"},

		{on(0, "ana.7"), "rule min_players"},
		{on(0, "ana.7") + on(0, "bo.7"), "rule team_size"},
		{against("old.7"), "rule version"},
		{against("xbox.7"), "rule equal_attributes"},
		{against("far.7"), "rule max_latency"},
		{against("bo.7") + ` region: "us"`, "rule max_latency"},
		{against("foe.7"), "rule avoid"},
		{against("rude.7"), "rule kind"},
		{against("odd.7"), "rule common"},
		{against("bo.7") + ` common: {key: "maps" value: "moon"}`, "rule common"},
		{on(0, "ana.7") + ` tickets: {ticket_id: "bo.7.1" team: 1 roles: "tank"}`, "rule roles"},
		{on(1, "ana.7") + ` match_id: "open"`, "rule max_latency"},
		{on(1, "old.7") + ` match_id: "open"`, "rule version"},
		{on(1, "out.7") + ` match_id: "open"`, "rule removed"},
	} {
		l, refusal := e.judge(book, fromText(t, &lobbyv1.Proposal{}, c[0]))
		got := strings.TrimSpace(refusal.GetRefused() + " " + refusal.GetRule())
		if l.GetMatchId() != "" {
			got = fmt.Sprint("taken after ", l.GetLastSent())
		} else if l != nil {
			got = fmt.Sprint("taken ", l.Region, " ", pb.Map(l.Common), pb.Map(l.Metadata))
		}
		if got != c[1] {
			t.Errorf("%s: got %s (%s), want %s", c[0], got, refusal.GetMessage(), c[1])
		}
	}
}
