package page

import (
	"context"
	"iter"
	"slices"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// someRooms is a cluster whose every query finds them all.
type someRooms struct {
	Cluster
	rooms []*pb.Room
}

func (c someRooms) Find(context.Context, *fsm.Query, fsm.Place, int) iter.Seq2[fsm.Hit, error] {
	return func(yield func(fsm.Hit, error) bool) {
		for _, r := range c.rooms {
			if !yield(fsm.Hit{Row: fsm.Row{Key: fsm.Key(r.Id), Data: fsm.Encode(r)}}, nil) {
				return
			}
		}
	}
}

func TestOnlyWhatASieveKeepsOrCannotJudgeIsDecoded(t *testing.T) {
	from := Reader{Cluster: someRooms{rooms: []*pb.Room{{Id: "other"}, {Id: "sought"}, {Id: "long", OtherMembers: &pb.Rest{Count: 40}}}}}
	var decoded []string
	for c, err := range candidates[pb.Room](t.Context(), from.Through(&Sieve{Keeps: func(row fsm.Row) bool { return row.Key == "sought" }}), nil, fsm.Place{}, 1) {
		if err != nil {
			t.Fatal(err)
		}
		decoded = append(decoded, c.state.GetId())
	}
	if want := []string{"", "sought", "long"}; !slices.Equal(decoded, want) {
		t.Errorf("decoded %q, want %q", decoded, want)
	}
}
