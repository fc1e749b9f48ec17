package page

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func FuzzCursor(f *testing.F) {
	good := (&Cursor{clusterID: "c", turn: 1, Positions: []uint64{0, 1 << 63, 7}}).String()
	for _, text := range []string{good, good[1:], good + "A", "____________________", "="} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, ok := Matches.parse(text, "c")
		if text == good && (!ok || c.Positions[1] != 1<<63) {
			t.Fatalf("parsed as %v, %v", c, ok)
		}
		if _, other := Matches.parse(text, "d"); ok && other && strings.TrimSpace(text) != "" {
			t.Fatalf("two clusters accept %q", text)
		}
	})
}

func TestSmallPagesStarveNoShard(t *testing.T) {
	text := ""
	for _, want := range []string{"busy", "quiet", "busy"} {
		c, ok := Matches.parse(text, "c")
		if !ok {
			t.Fatalf("cannot parse %q", text)
		}
		c = c.over(3)
		big := func(id string) *pb.IndexEntry { return &pb.IndexEntry{MatchId: id, Bytes: MaxBytes} }
		taken, more := c.Advance([][]*pb.IndexEntry{{big("busy"), big("busy")}, nil, {big("quiet")}}, Budget{Rows: 100, Bytes: MaxBytes})
		if len(taken) != 1 || taken[0].MatchId != want || !more {
			t.Fatalf("took %v, want %s", taken, want)
		}
		text = c.String()
	}
}

// A laggard is a node that learns how many shards there are when it reads.
type laggard struct{ known, actual int }

func (l *laggard) Shards() int       { return l.known }
func (l *laggard) ClusterID() string { return "c" }

func (l *laggard) Get(context.Context, fsm.Key) (fsm.Row, error) {
	l.known = l.actual
	return fsm.Row{}, nil
}

func TestACursorOutlastsSplits(t *testing.T) {
	for name, c := range map[string]struct {
		node       laggard
		from, want []uint64
	}{
		"no split":                     {laggard{2, 2}, []uint64{5, 9}, []uint64{6, 9}},
		"two splits since":             {laggard{8, 8}, []uint64{5, 9}, []uint64{6, 9, 5, 9, 5, 9, 5, 9}},
		"a split during the read":      {laggard{2, 4}, []uint64{5, 9}, []uint64{6, 9, 5, 9}},
		"a node that has yet to hear":  {laggard{2, 4}, []uint64{5, 9, 7, 8}, []uint64{6, 9, 7, 8}},
		"more shards than there are":   {laggard{2, 2}, []uint64{5, 9, 7, 8}, nil},
		"a count that there never was": {laggard{4, 4}, []uint64{5, 9, 7}, nil},
	} {
		var got []uint64
		err := Matches.Follow(t.Context(), &c.node, (&Cursor{clusterID: "c", Positions: c.from}).String(), func(at *Cursor) error {
			at.Positions[0]++
			got = at.Positions
			_, err := c.node.Get(t.Context(), "")
			return err
		})
		if !slices.Equal(got, c.want) || errors.Is(err, ErrBadCursor) != (c.want == nil) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, c.want)
		}
	}
}
