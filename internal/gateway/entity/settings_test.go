package entity

import (
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func TestSettingsAreDecodedOnceForEachChange(t *testing.T) {
	var s Settings
	decode := func(mode string, version uint64) *pb.Settings {
		got, err := s.Decode(fsm.Row{Version: version, Data: fsm.Encode(&pb.Settings{Modes: []*pb.ModeSettings{{Name: mode}}})})
		if err != nil || got.Modes[0].Name != mode {
			t.Fatalf("got %v, %v; want the mode %s", got, err, mode)
		}
		return got
	}
	if decode("duel", 1) != decode("duel", 7) {
		t.Error("another shard's copy was decoded again")
	}
	decode("squads", 7)
}
