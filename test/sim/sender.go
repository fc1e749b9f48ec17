package sim

import (
	"errors"
	"math"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A sender carries one shard's outbox to another. It is more careless than the
// real one: it sends batches without waiting for earlier ones, so they overtake
// each other.
type sender struct {
	from *shard
	to   fsm.Shard
	// sent is the last batch sent in this term.
	sent     uint64
	watching bool
	// sealed and received tell the checkers whether messages is in flight.
	sealed, received uint64
}

func (c *sender) countSealed() {
	if d := c.from.machine().Outbox(c.to, c.sealed, math.MaxInt); d != nil {
		c.sealed = d.Batches[len(d.Batches)-1].Seq
	}
}

func (c *sender) restart() {
	c.sent = 0
	c.carry()
}

func (c *sender) carry() {
	g := c.from
	for {
		d := g.machine().Outbox(c.to, c.sent, pick(g.world, 1, 1<<20))
		if d == nil {
			break
		}
		c.sent = d.Batches[len(d.Batches)-1].Seq
		c.deliver(d)
	}
	if c.watching || g.machine().Backlog(c.to) == 0 {
		return
	}
	// Go back to the last acknowledged batch if these do not arrive.
	c.watching = true
	sent := c.sent
	g.after(400*ms, func() {
		if c.watching = false; g.electing {
			return
		}
		if c.received < sent || g.machine().Backlog(c.to) > 0 && len(g.waiting.entry.Acks) == 0 {
			c.sent = 0
		}
		c.carry()
	})
}

func (c *sender) deliver(d *pb.Delivery) {
	g, term := c.from, c.from.term
	to := g.byID[c.to]
	if to == nil {
		g.reach("delivery to_unborn")
		return
	}
	to.submit(func(p *proposal) {
		to.answerEarly(d)
		p.entry.Deliveries = append(p.entry.Deliveries, d)
		p.awaited = append(p.awaited, func() {
			received, err := to.machine().Receipt(d)
			if err != nil {
				c.refused(err, to.machine().Layout())
				return
			}
			ack := &pb.Ack{To: uint32(c.to), Seq: received}
			g.transmit(func() {
				if g.term == term && !g.electing {
					c.acknowledge(ack)
				}
			})
		})
	})
}

// refused follows a delivery that a split has kept from being applied.
func (c *sender) refused(err error, receivers fsm.Layout) {
	if g := c.from; errors.Is(err, fsm.ErrOldLayout) {
		g.reach("delivery old_layout")
		g.transmit(func() { g.learn(receivers) })
	} else {
		g.reach("delivery early")
	}
}

// acknowledge tells the callers who waited only for this receipt, before it is in the log.
func (c *sender) acknowledge(ack *pb.Ack) {
	g := c.from
	answers, urgent := g.machine().Released(c.to, 0, ack.Seq)
	g.waiting.entry.Acks = append(g.waiting.entry.Acks, ack)
	if g.waiting.urgent = g.waiting.urgent || urgent; urgent {
		g.wakeIn(0)
	} else {
		g.wakeIn(g.mix.tick)
	}
	for _, a := range answers {
		g.reach("answer", "released")
		g.checkReleased(a)
	}
	g.answer(answers)
}

// quiet reports whether every message between shards has been applied.
func (w *world) quiet() bool {
	for _, g := range w.shards {
		for _, c := range g.senders {
			if c.busy() {
				return false
			}
		}
	}
	return true
}

// awaitsReceipts reports whether the shard, or one that it came from, has sent messages whose
// receipts are not yet in its log.
func (g *shard) awaitsReceipts() bool {
	for to := range g.senders {
		if g.machine().Backlog(fsm.Shard(to)) > 0 {
			return true
		}
	}
	return g.parent != nil && g.parent.awaitsReceipts()
}
