package fsm_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func TestMessagesSideBySideShareAStepAndKeepTheirOrder(t *testing.T) {
	from, a, b := in(1, 0), in(2, 0), in(2, 1)
	heard := func(id string, size, count int) string {
		return fmt.Sprint("id ", id, " size ", size, " count ", count)
	}
	for format, want := range map[uint32][]string{
		1:          {heard(a, 1, 0), heard(b, 1, 0), heard(a, 1, 0), heard(a, 1, 1)},
		fsm.Format: {heard(a, 2, 0), heard(b, 1, 0), heard(a, 1, 1)},
	} {
		c := newCluster(t)
		const crowd = "send to a crowd"
		for i, m := range []*pb.Pair{{Key: crowd, Value: a}, {Key: crowd, Value: b}, {Key: crowd, Value: a}, {Key: "send", Value: a}, {Key: crowd, Value: a}} {
			c.apply(1, &pb.Entry{Format: format, Calls: []*pb.Envelope{envelope(fmt.Sprint(i), from, m)}})
		}
		var got []string
		for _, e := range c.apply(2, &pb.Entry{Format: format, Deliveries: []*pb.Delivery{c.shards[1].Outbox(2, 0, 1<<20)}}).Events {
			got = append(got, fmt.Sprint("id ", e.Attr("id"), " size ", e.Attr("size"), " count ", e.Attr("count")))
		}
		if !slices.Equal(got, want) {
			t.Errorf("format %d: got %q, want %q", format, got, want)
		}
	}
}
