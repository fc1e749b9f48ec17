package sim

import (
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// answerEarly gives out the answers that are final in a delivery which has only just arrived.
func (g *shard) answerEarly(d *pb.Delivery) {
	answers, _ := g.early.Take(g.machine(), d)
	for _, a := range answers {
		g.reach("answer", "early")
		if c := g.calls[fsm.CallID(a.Call)]; c != nil && c.released == nil {
			g.history.early = append(g.history.early, c)
		}
		g.checkReleased(a)
	}
	g.checkReads()
	g.answer(answers)
}

// checkReads holds a leader to every answer that it or an earlier one gave early. What a
// call tells its origin comes before its answer, so the row is current once that is stored.
func (g *shard) checkReads() {
	g.history.early = slices.DeleteFunc(g.history.early, func(c *call) bool { return c.answer != nil })
	for _, c := range g.history.early {
		if g.electing || !g.machine().Holds(c.origin()) {
			continue
		}
		g.require(g.early.Behind(c.origin()), checkReads, "%s could be read without %s, which has been answered", c.origin(), c)
		if g.proposedAt == 0 {
			g.reach("answer", "early_then_elected")
		}
	}
}
