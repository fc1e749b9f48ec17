package rules_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func TestAMatchFromTheQueueSharesAShardWithOneOfItsRooms(t *testing.T) {
	const matches = 12
	s := withPool(t, fsm.Format, matches)
	for n := range matches {
		for _, line := range []string{"login a%[1]d b%[1]d", `a%d QuickPlay mode:"ranked"`, `b%d QuickPlay mode:"ranked"`} {
			s.run(fmt.Sprintf(line, n))
		}
		s.run("match ranked")
	}
	rows := s.rows(key.MatchTag)
	if len(rows) != matches {
		t.Fatalf("got %d matches, want %d", len(rows), matches)
	}
	for _, row := range rows {
		beside := func(p *pb.Party) bool { return layout.ShardOf(key.Room(p.RoomId)) == layout.ShardOf(row.Key) }
		if !slices.ContainsFunc(decode[pb.Match](t, row.Data).Parties, beside) {
			t.Errorf("%s is apart from all its rooms", row.Key)
		}
	}
}
