package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/internal/matcher"
)

func subRows[T any, P fsm.Ptr[T]](s *script, table fsm.Table[T, P], queue fsm.Key) (all []P) {
	for row := range s.shards[layout.ShardOf(queue)].Freeze().Scan(table.Key(queue, ""), "") {
		all = append(all, decode[T, P](s.t, row.Data))
	}
	return all
}

// queuesOf lists a mode's partitions in the active format.
func (s *script) queuesOf(mode string) []fsm.Key {
	if s.format == 1 {
		return []fsm.Key{key.Queue(mode, key.Whole)}
	}
	return key.Queues(mode)
}

// queue reads what the matcher would of one partition.
func (s *script) queue(k fsm.Key) matcher.Queue {
	return matcher.Queue{
		Mode:    settings.Find(decode[pb.Settings](s.t, s.row(key.Game).Data).Modes, key.ModeOf(k)),
		Tickets: subRows(s, key.Tickets, k), BackfillRequests: subRows(s, key.BackfillRequests, k),
		Now: s.shards[layout.ShardOf(k)].Now(), Regions: decode[pb.HostRegions](s.t, s.row(key.HostRegions).Data).Regions,
	}
}

// tellQueues sends each of a mode's partitions a message, and adds up their answers.
func (s *script) tellQueues(mode string, message func(fsm.Key) fsm.Message, done func(*pb.Matched)) {
	queues, all := s.queuesOf(mode), &pb.Matched{}
	left := len(queues)
	for _, k := range queues {
		s.begin(k, message(k), &pb.Call{Idempotent: true}, func(a *pb.Answer) {
			proto.Merge(all, decode[pb.Matched](s.t, a.Body))
			if left--; left == 0 {
				done(all)
			}
		})
	}
}

func (s *script) propose(mode string, lineups func(fsm.Key) []*pb.Lineup) {
	s.tellQueues(mode, func(k fsm.Key) fsm.Message { return &pb.Lineups{Lineups: lineups(k)} }, func(m *pb.Matched) {
		s.print("took %d tickets", len(m.Waits))
	})
}

func (s *script) match(mode string) {
	s.propose(mode, func(k fsm.Key) []*pb.Lineup { return matcher.Pass(s.queue(k)) })
}

func (s *script) lineup(mode, text string) {
	l := s.parse("lobby.state.Lineup", text).(*pb.Lineup)
	s.addAttempts(l)
	s.propose(mode, func(fsm.Key) []*pb.Lineup { return []*pb.Lineup{l} })
}

func (s *script) proposeExternally(mode, text string) {
	m := s.parse("lobby.state.Proposals", text).(*pb.Proposals)
	for _, l := range m.Lineups {
		s.addAttempts(l)
	}
	s.tellQueues(mode, func(k fsm.Key) fsm.Message {
		if len(s.queue(k).Tickets) == 0 {
			return &pb.Proposals{}
		}
		return m
	}, func(m *pb.Matched) { s.print("matches %q", m.MatchIds) })
}

// addAttempts gives each pick that has none its room's latest.
func (s *script) addAttempts(l *pb.Lineup) {
	for _, p := range l.Picks {
		if p.Attempt == 0 {
			p.Attempt = decode[pb.Room](s.t, s.row(key.Room(p.RoomId)).Data).Attempt
		}
	}
}

func (s *script) printQueue(mode string) {
	empty := true
	for _, k := range s.queuesOf(mode) {
		q := s.queue(k)
		empty = empty && len(q.Tickets)+len(q.BackfillRequests) == 0
		s.printPartition(q)
	}
	if empty {
		s.print("queue %s is empty", mode)
	}
}

func (s *script) printPartition(q matcher.Queue) {
	for _, t := range q.Tickets {
		var about strings.Builder
		for _, trait := range t.Traits {
			fmt.Fprintf(&about, " %s=%s", trait.Key, trait.Value)
		}
		for _, p := range t.Profiles {
			about.WriteString(fields("offers", strings.Join(p.Roles, ",")))
		}
		about.WriteString(fields("away", t.Away))
		for _, l := range t.Latencies {
			fmt.Fprintf(&about, " %s=%dms", l.Region, l.Millis)
		}
		s.print("ticket %s %s waited=%v%s%s", t.RoomId, t.PlayerIds, time.Duration(q.Now-t.GetSince()), fields("rating", t.Rating), &about)
	}
	// In the order that their IDs were drawn.
	slices.SortStableFunc(q.BackfillRequests, func(a, b *pb.BackfillRequest) int { return len(a.MatchId) - len(b.MatchId) })
	for _, o := range q.BackfillRequests {
		var about strings.Builder
		about.WriteString(fields("pending", o.Pending))
		for _, p := range o.Occupants {
			fmt.Fprintf(&about, " %s:%d:%s", p.PlayerId, p.Team, p.Profile.GetGameRole())
		}
		for _, c := range o.Common {
			about.WriteString(fields(c.Key, c.Value))
		}
		s.print("backfill %s free=%v%s", o.MatchId, o.Free, &about)
	}
}

func TestVanishedPlayersLeaveNoRowsBehind(t *testing.T) {
	s := newScript(t)
	rows := func() (n int) {
		for _, m := range s.shards {
			for row := range m.Freeze().All {
				if row.Key.Tag() != '0' { // The engine's cursors, one for each pair of shards.
					n++
				}
			}
		}
		return n
	}
	s.run(`set lobby session_idle="20s" closed_retention="5s" request_retention="5s"`)
	s.run(`set mode.q fleets=["arena"] team_size=1`)
	s.run("advance 10s")
	baseline := rows()
	for i := range 200 {
		s.run(fmt.Sprint("login p", i))
		s.run(fmt.Sprintf(`p%d QuickPlay mode:"q"`, i))
		s.run(fmt.Sprintf(`p%d SendRoomMessage text:"anyone?"`, i))
	}
	if n := len(s.queue(key.Queue("q", parties.Partition("", nil))).Tickets); n != 200 {
		t.Fatalf("%d tickets are queued, want 200", n)
	}
	s.run("advance 40s")
	if n := rows(); n != baseline {
		t.Fatalf("there are %d rows, and there were %d", n, baseline)
	}
}
