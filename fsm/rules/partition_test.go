package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// skewClocks runs the data shards' clocks ahead of the control shard's, and of each other.
func (s *script) skewClocks() {
	for _, g := range layout.All() {
		for range 7 * int(g) {
			s.commit(g, &pb.Entry{Elapsed: int64(time.Second)})
		}
	}
}

// expect plays some lines, and requires each of the lines of want in what they print.
func (s *script) expect(lines, want string) {
	s.t.Helper()
	s.flush()
	for line := range strings.SplitSeq(lines, "; ") {
		s.run(line)
	}
	got := s.flush()
	for line := range strings.SplitSeq(want, "; ") {
		if !strings.Contains(got, line) {
			s.t.Fatalf("after %s, want %q in:\n%s", lines, line, got)
		}
	}
}

func (s *script) wholeQueueRows() (keys []string) {
	for row := range s.shards[fsm.Control].Freeze().Scan(fsm.Key(key.WholeQueueTag), "") {
		keys = append(keys, string(row.Key[:2]))
	}
	return keys
}

func TestTicketsLeaveTheControlShardWithTheirWaits(t *testing.T) {
	const crowd = 1100 // More than one step hands over.
	s := newScriptAt(t, 1)
	s.skewClocks()
	s.expect(`set lobby lease_ttl="5m"; set mode.q fleets=["arena"] team_size=1; login ana; ana QuickPlay mode:"q"; advance 4s`, "")
	for i := range crowd {
		s.run(fmt.Sprint("login p", i))
		s.run(fmt.Sprintf(`p%d QuickPlay mode:"q"`, i))
	}
	s.expect("advance 2s; queue q", "[ana] waited=6s; [p0] waited=2s")
	s.format = 2
	s.expect("advance 1s; advance 1s; advance 1s; queue q", "[ana] waited=9s; [p0] waited=5s; [p1099] waited=5s")
	if left := s.wholeQueueRows(); len(left) > 0 {
		t.Errorf("the control shard still has %q", left)
	}
	s.expect("match q", fmt.Sprintf("took %d tickets", crowd))
}

func TestMatchesOfFormat1AreBackfilledFromTheirPartitions(t *testing.T) {
	s := newScriptAt(t, 1)
	s.skewClocks()
	s.expect(`host h1; set mode.q fleets=["arena"] teams=1 team_size=2 join_in_progress=true; login ana bob cy di eve`, "")
	s.expect(`ana QuickPlay mode:"q"; bob QuickPlay mode:"q"; match q; i1 starts acks`, "took 2")
	s.expect(`cy QuickPlay mode:"q"; match q; i2 starts acks; queue q`, "backfill m2 free=[1]")

	s.format = 2
	s.expect("advance 1ms; queue q", "backfill m2 free=[1]")
	s.expect(`di QuickPlay mode:"q"; match q; queue q`, "took 1; queue q is empty; di:reserved")
	// The match that was full follows once it has a place.
	s.expect(`backend ReleaseSlots instance_id:"i1" player_ids:"bob"; queue q`, "backfill m1 free=[1]")
	s.expect(`eve QuickPlay mode:"q"; match q`, "took 1; eve:reserved")
	if left := s.wholeQueueRows(); !slices.Equal(left, []string{"Qh", "Qh"}) {
		t.Errorf("while the matches run, the control shard has %q", left)
	}
	s.expect("i1 result={} gone; i2 result={} gone; queue q", "queue q is empty")
	if left := s.wholeQueueRows(); len(left) > 0 {
		t.Errorf("the control shard still has %q", left)
	}
}

func TestTicketsFollowAChangeOfEqualAttributesWithTheirWaits(t *testing.T) {
	s := newScript(t)
	s.skewClocks()
	s.run(`set mode.q fleets=["arena"] team_size=1`)
	platforms := []string{"pc", "console", "phone", "watch"}
	for _, platform := range platforms {
		s.run(fmt.Sprintf(`backend Login player_id:%[1]q attributes{key:"platform" value{string_value:%[1]q}}`, platform))
		s.run(platform + ` QuickPlay mode:"q"`)
		s.run("advance 1s")
	}
	s.expect(`set mode.q fleets=["arena"] team_size=1 equal_attributes=["platform"]; advance 1s; queue q; match q`,
		"[pc] waited=5s platform=pc; [console] waited=4s platform=console; [watch] waited=2s platform=watch; took 0")
	shards := map[fsm.Shard]bool{}
	for _, k := range key.Queues("q") {
		if len(s.queue(k).Tickets) > 0 {
			shards[layout.ShardOf(k)] = true
		}
	}
	if len(shards) < 2 {
		t.Errorf("the tickets are all in %v, so none has changed clocks", shards)
	}
	s.expect(`set mode.q fleets=["arena"] team_size=1 equal_attributes=[]; advance 1s; queue q; match q`, "[pc] waited=6s\n; [watch] waited=3s\n; took 4")
}

func TestAPartyLeavesTheQueueIfItsMembersNowDiffer(t *testing.T) {
	for bob, want := range map[string]string{"pc": "ticket r1 [ana bob] waited=1s platform=pc", "phone": "last=attributes_differ"} {
		s := newScript(t)
		s.run(`set mode.q fleets=["arena"] team_size=2`)
		s.run(`backend Login player_id:"ana" attributes{key:"platform" value{string_value:"pc"}}`)
		s.run(fmt.Sprintf(`backend Login player_id:"bob" attributes{key:"platform" value{string_value:%q}}`, bob))
		s.expect(`ana CreateRoom; bob JoinRoom; ana StartRoom mode:"q" matchmake:true; ana AckStart; bob AckStart`, "searching")
		s.expect(`set mode.q fleets=["arena"] team_size=2 equal_attributes=["platform"]; advance 1s; queue q`, want)
	}
}

func TestRegionsAreThoseOfOpenHosts(t *testing.T) {
	s := newScript(t)
	for _, step := range [][2]string{
		{`host h1 region:"us"`, "us"}, {`host h2 region:"eu"`, "eu us"}, {`host h3 region:"eu"`, "eu us"},
		{`backend DrainHost host_id:"h2"`, "eu us"}, {`host h3 region:"asia"`, "asia us"}, {`host h1 region:"us" trouble:"disk"`, "asia"},
	} {
		s.run(step[0])
		if got := strings.Join(decode[pb.HostRegions](t, s.row(key.HostRegions).Data).Regions, " "); got != step[1] {
			t.Fatalf("after %s, the regions are %q, want %q\n%s", step[0], got, step[1], s.flush())
		}
	}
}
