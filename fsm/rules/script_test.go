package rules_test

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/player"
	"github.com/lobbynode/lobbynode/internal/gamefile"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// A script drives a world with the commands of a transcript.
type script struct {
	*world
	printer
	// quiet hides what set-up causes, except refusals.
	quiet    bool
	sessions map[string]uint64
	servers  map[string]*server
	// tables holds the game file's lines, by table.
	tables map[string]map[string]string
}

func newScript(t failer) *script { return newScriptAt(t, fsm.Format) }

func newScriptAt(t failer, format uint32) *script { return newScriptIn(newWorld(t, format)) }

func newScriptIn(w *world) *script {
	s := &script{world: w, printer: newPrinter(), sessions: map[string]uint64{}, servers: map[string]*server{}}
	s.tables = map[string]map[string]string{
		"lobby":       {},
		"fleet.arena": {"command": `["/srv/arena"]`},
		"mode.duel":   {"fleets": `["arena"]`, "team_size": "1", "entry": `["private", "backend"]`},
	}
	s.onEvent = s.event
	s.run("given set lobby")
	return s
}

// run runs one command:
//
//	given COMMAND           the same, printing only refusals
//	restart                 begin again with a new cluster
//	set TABLE KEY=VALUE…    change the game file and apply it; it starts with fleet arena and mode duel
//	unset TABLE             remove a table and apply
//	push NAME [FILES]       record a build, whose root is FILES, or else its name
//	login PLAYER…           log in; the session replaced becomes PLAYER-old
//	keep NAME…, drop NAME…  start or stop the heartbeats of players and hosts
//	advance DURATION
//	hold, release           stop and restart the messages between shards
//	stall PLAYER            stop only the messages to their shard, until release
//	hop [i1 | PLAYER]       deliver the held messages of the control shard, or of that one's, and nothing that they cause
//	gauges
//	pools                   print fleet arena's
//	advise FIELDS           advise it on one
//	startall                every instance that is spawning starts
//	events                  print the recorded events
//	penalties PLAYER…       print their bans and cooldowns, and the repeats that are remembered
//	history MATCH           print its players' visits, with times from its start
//	briefs MATCH            print what it has stored of its players, once that is checked against what its server is told
//	builds FLEET            print its builds, and how their matches have gone
//	match MODE              run the matcher once
//	lineup MODE FIELDS      propose one lineup; a pick with no attempt has its room's
//	queue MODE              print its tickets and backfill requests
//	webhook MATCH [ERROR]   report an attempt to deliver it
//	files MATCH i1 HOST [ROOT BYTES]  attach its files
//	WHO Method FIELDS       call the API as a player, as `backend`, or as `admin`; see [script.call]
//	host NAME FIELDS        register an agent, which then keeps its lease
//	claim HOST CLAIMANT     as its agent, claim the first line that waits there
//	wrote HOST [FAILURE]    and say what became of it
//	i1 VERB…                act as an instance's agent; see [script.agent]
//
// Rooms, instances and matches are named r1, i1, m1… as they appear.
func (s *script) run(line string) {
	first, rest, _ := strings.Cut(line, " ")
	args := strings.Fields(rest)
	switch {
	case first == "#" || first == "":
	case first == "given":
		s.describeChanges()
		s.quiet = true
		s.run(rest)
		s.describeChanges()
		s.quiet = false
	case first == "set":
		s.set(args[0], args[1:])
	case first == "unset":
		delete(s.tables, args[0])
		s.set("lobby", nil)
	case first == "push":
		s.push(args[0], args[len(args)-1])
	case first == "login":
		for _, name := range args {
			s.call("backend", "Login", fmt.Sprintf("player_id:%q", name))
		}
	case first == "keep" || first == "drop":
		for _, name := range args {
			s.heartbeats(name, first == "keep")
		}
	case first == "away" || first == "back":
		epoch := decode[pb.Player](s.t, s.row(key.Player(rest)).Data).Epoch
		s.begin(key.Player(rest), &pb.Presence{Away: first == "away"}, &pb.Call{Idempotent: true, Caller: rest, Epoch: epoch}, func(*pb.Answer) {})
	case first == "advance":
		d, err := time.ParseDuration(rest)
		s.must(err)
		s.advance(d)
	case first == "hold" || first == "release":
		s.holding, s.stalled = first == "hold", nil
	case first == "stall":
		s.holding, s.stalled = false, []fsm.Shard{layout.ShardOf(key.Player(rest))}
	case line == "hop":
		s.deliverFrom(fsm.Control)
	case first == "hop" && s.sessions[rest] != 0:
		s.deliverFrom(layout.ShardOf(key.Player(rest)))
	case first == "hop":
		s.deliverFrom(layout.ShardOf(key.Instance(s.ids[rest])))
	case first == "gauges":
		s.describeChanges()
		s.print("gauges %s", strings.TrimPrefix(fmt.Sprint(s.gauges()), "map"))
	case first == "pools":
		s.printPools()
	case first == "advise":
		s.advise(s.parse("lobby.state.Advice", rest).(*pb.Advice))
	case first == "startall":
		s.startAll()
	case first == "events":
		s.printEvents()
	case first == "penalties":
		s.printPenalties(args)
	case first == "history":
		s.printHistory(cmp.Or(s.ids[rest], rest))
	case first == "briefs":
		s.printBriefs(cmp.Or(s.ids[rest], rest))
	case first == "builds":
		s.printBuilds(rest)
	case first == "match":
		s.match(rest)
	case first == "propose":
		s.proposeExternally(args[0], strings.Join(args[1:], " "))
	case first == "lineup":
		s.lineup(args[0], strings.Join(args[1:], " "))
	case first == "queue":
		s.printQueue(rest)
	case first == "webhook":
		k := key.Match(args[0])
		attempt := &pb.WebhookAttempt{Position: decode[pb.Match](s.t, s.row(k).Data).Position, Error: strings.Join(args[1:], " ")}
		s.begin(k, attempt, &pb.Call{Idempotent: true}, func(*pb.Answer) {})
	case first == "claim" || first == "wrote":
		s.handleLine(first, args[0], strings.Join(args[1:], " "))
	case first == "files":
		s.attachFiles(args)
	case first == "host":
		s.register(args[0], strings.Join(args[1:], " "))
	case s.ids[first] != "":
		s.agent(s.ids[first], args)
	case args[0] == "Heartbeat":
		s.heartbeat(first)
	default:
		s.call(first, args[0], strings.Join(args[1:], " "))
	}
	s.deliver()
	s.nameNewcomers()
}

func (s *script) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}

func (s *script) set(table string, settings []string) {
	if s.tables[table] == nil {
		s.tables[table] = map[string]string{}
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		s.tables[table][name] = value
	}
	var file strings.Builder
	for table, lines := range s.tables {
		fmt.Fprintf(&file, "[%s]\n", table)
		for name, value := range lines {
			fmt.Fprintf(&file, "%s = %s\n", name, value)
		}
	}
	parsed, err := gamefile.Parse([]byte(file.String()))
	s.must(err)
	s.begin(key.Game, parsed, &pb.Call{}, s.printRefusal("apply"))
}

func (s *script) push(name, files string) {
	s.begin(key.Catalog, &pb.PushedBuild{Name: name, Root: []byte(files)}, &pb.Call{Idempotent: true}, s.printRefusal("push"))
}

func (s *script) printRefusal(what string) func(*pb.Answer) {
	return func(a *pb.Answer) {
		if a.Refusal != nil {
			s.lines = append(s.lines, fmt.Sprintf("%s: %s (%s)", what, a.Refusal.Reason, refusal.Word(a.Refusal)))
		}
	}
}

func playerOf(session string) fsm.Key { return key.Player(strings.TrimSuffix(session, "-old")) }

func (s *script) heartbeats(name string, on bool) {
	k, epoch := playerOf(name), s.sessions[name]
	if epoch == 0 {
		k, epoch = key.Host(name), s.row(key.Host(name)).Epoch
	}
	if !on {
		epoch = 0
	}
	s.keep(k, epoch)
}

func (s *script) heartbeat(session string) {
	k, epoch := playerOf(session), s.sessions[session]
	accepted := s.commit(layout.ShardOf(k), &pb.Entry{Renewals: []*pb.Renewal{{Key: []byte(k), Epoch: epoch}}}).Renewed[0]
	p := decode[pb.Player](s.t, s.row(k).Data)
	if !accepted {
		s.print("%s Heartbeat: %s", session, player.Check(p, epoch).(*pb.Refusal).Reason) //nolint:errorlint // Anything else should fail the test.
		return
	}
	room, left := player.Presence(p)
	s.print("%s Heartbeat: ok%s", session, fields("room", room, "left", left, "seats", strings.Join(p.Seats, ",")))
}
