package fsm

import (
	"fmt"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// OnMany is like [On], for one-way messages that come in crowds to an entity that is dear to
// step. Those that are side by side in a delivery share a step, so it costs less the busier it is.
// They keep their order for each entity, and are applied before any other message that follows.
// An error discards them all.
func OnMany[S, M any, P Ptr[M]](e Entity[S], h func(*Tx, *S, []P) error) {
	On(e, func(tx *Tx, state *S, m P) error { return h(tx, state, []P{m}) })
	e.rules.handlers[route{e.tag, VerbOf(P(nil))}].runMany = func(tx *Tx, state Message, bodies [][]byte) error {
		all := make([]P, len(bodies))
		for i, body := range bodies {
			all[i] = new(M)
			if _, err := unmarshal(all[i], body); err != nil {
				return fmt.Errorf("decode %T: %w", all[i], err)
			}
		}
		return h(tx, any(state).(*S), all)
	}
}

// crowds are a delivery's messages that wait to share steps, in the order of their first.
type crowds struct {
	order  []crowd
	bodies map[crowd][][]byte
}

type crowd struct {
	to Key
	*handler
}

// join reports whether the message can wait for others like it.
func (c *crowds) join(m *Machine, e *pb.Envelope) bool {
	k := Key(e.To)
	if e.Call != nil || m.format == format1 || !k.isEntity() {
		return false
	}
	with := crowd{k, m.rules.handlers[route{k.Tag(), e.Verb}]}
	if with.handler == nil || with.runMany == nil || with.since > m.format {
		return false
	}
	if c.bodies == nil {
		c.bodies = map[crowd][][]byte{}
	}
	if c.bodies[with] == nil {
		c.order = append(c.order, with)
	}
	c.bodies[with] = append(c.bodies[with], e.Body)
	return true
}

// apply gives each crowd its step.
func (c *crowds) apply(m *Machine) {
	for _, one := range c.order {
		rule := func(tx *Tx, state Message) error { return one.runMany(tx, state, c.bodies[one]) }
		if _, err := m.step(m.current(one.to), nil, rule); err != nil {
			m.refuse(one.to, nil, err)
		}
		m.drain()
	}
	*c = crowds{}
}
