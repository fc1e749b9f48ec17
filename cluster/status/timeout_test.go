package status

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

func TestTimeoutAdvice(t *testing.T) {
	const ms = time.Millisecond
	node := func(fsync, trip time.Duration) Node {
		return Node{Replicas: 1, Delays: &lobbyv1.NodeDelays{Fsync: durationpb.New(fsync), RoundTrip: durationpb.New(trip)}}
	}
	quick, silent := node(2*ms, ms), Node{Replicas: 1}
	for what, c := range map[string]struct {
		nodes         []Node
		current, want time.Duration
	}{
		"a fast cluster":                {[]Node{quick, quick}, 500 * ms, 0},
		"one slow disk":                 {[]Node{quick, node(700*ms, ms)}, 500 * ms, 1500 * ms},
		"the same, once it is followed": {[]Node{quick, node(700*ms, ms)}, 1500 * ms, 0},
		"distant nodes":                 {[]Node{node(2*ms, 150*ms), silent}, 500 * ms, time.Second},
		"a hopeless disk":               {[]Node{quick, node(time.Minute, ms)}, 500 * ms, 10 * time.Second},
		"a needlessly long timeout":     {[]Node{quick, quick}, 5 * time.Second, 500 * ms},
		"the same, with a node unknown": {[]Node{quick, silent}, 5 * time.Second, 0},
		"a lone node":                   {[]Node{node(700*ms, 0)}, 500 * ms, 0},
	} {
		cluster := Cluster{Nodes: c.nodes, ElectionTimeout: c.current}
		if got, why := cluster.TimeoutAdvice(); got != c.want || (why == "") != (got == 0) {
			t.Errorf("%s: got %v because %q, want %v", what, got, why, c.want)
		}
	}
}
