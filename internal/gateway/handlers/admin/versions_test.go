package admin

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func TestAListOfVersionsReadsOnlyThoseThatAreNew(t *testing.T) {
	var rows []fsm.Row
	for n := uint64(1); n <= 5; n++ {
		v := &pb.GameVersion{Version: n, File: fmt.Sprint("[lobby]\nmax_rooms = ", n)}
		rows = append(rows, fsm.Row{Key: key.GameVersions.Key(key.Game, fsm.Ordinal(n)), Data: fsm.Encode(v)})
	}
	var l listedVersions
	check := func(rows []fsm.Row, want ...string) {
		t.Helper()
		views, err := l.views(rows)
		var got []string
		for _, v := range views {
			got = append(got, fmt.Sprint(v.Version, v.Changes))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	const first, second, third = "1 [~ lobby.max_rooms: 0 -> 1]", "2 [~ lobby.max_rooms: 1 -> 2]", "3 [~ lobby.max_rooms: 2 -> 3]"
	const fourth, fifth = "4 [~ lobby.max_rooms: 3 -> 4]", "5 [~ lobby.max_rooms: 4 -> 5]"
	check(rows[:4], first, second, third, fourth)

	// The oldest has gone, so nothing says what the second changed. To read the third would fail.
	rows[2].Data = []byte{0xff}
	check(rows[1:], "2 []", third, fourth, fifth)
}
