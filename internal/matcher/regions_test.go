package matcher

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/lobbynode/lobbynode/api/agentv1"
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/rules"
)

// A controlShard counts the hosts that are read from it.
type controlShard struct {
	machine *fsm.Machine
	read    int
}

func (c *controlShard) Find(_ context.Context, q *fsm.Query, after fsm.Place, expect int) iter.Seq2[fsm.Hit, error] {
	return func(yield func(fsm.Hit, error) bool) {
		for hit := range c.machine.Find(q, after, expect) {
			if c.read++; !yield(hit, nil) {
				return
			}
		}
	}
}

func TestRegionsAreFoundFromOneHostOfEach(t *testing.T) {
	c := &controlShard{machine: fsm.New(rules.New(), fsm.Layout{Shards: 1}, fsm.Control)}
	tell := func(host string, m fsm.Message) {
		e := &pb.Entry{Format: fsm.Format, Calls: []*pb.Envelope{fsm.NewEnvelope(key.Host(host), m, &pb.Call{Origin: []byte(key.Host(host)), Idempotent: true})}}
		c.machine.Stamp(e)
		if _, err := c.machine.Apply(0, e); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 300 {
		tell(fmt.Sprint("h", i), &agentv1.RegisterRequest{Region: []string{"", "eu", "us"}[i%3], Capacity: 1})
	}
	tell("full", &agentv1.RegisterRequest{Region: "asia"})
	tell("troubled", &agentv1.RegisterRequest{Region: "moon", Capacity: 1, Trouble: "disk"})
	tell("draining", &agentv1.RegisterRequest{Region: "mars", Capacity: 1})
	tell("draining", &lobbyv1.DrainHostRequest{})

	regions, err := findRegionsInFormat1(t.Context(), c)
	if slices.Sort(regions); err != nil || !slices.Equal(regions, []string{"", "asia", "eu", "us"}) || c.read != 4 {
		t.Errorf("found %q from %d hosts: %v", regions, c.read, err)
	}
}
