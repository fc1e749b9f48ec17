package pulse

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/transport/cadence"
)

const (
	redialPause = time.Second
	// silenceLimit ends a connection to a node from which nothing comes. After a
	// partition, TCP could take minutes to try it again.
	silenceLimit = 3 * time.Second
)

// A link takes pulses to one node.
type link struct {
	*Exchange
	to    string
	beats chan []*wire.Beat
	stop  context.CancelFunc
	last  atomic.Pointer[reading]
}

// A reading is the other node's clock in a pulse, and when that came.
type reading struct {
	sent int64
	at   time.Time
}

func (l *link) run(ctx context.Context) {
	for ctx.Err() == nil {
		l.connect(ctx)
		select {
		case <-cadence.Next(redialPause):
		case <-ctx.Done():
		}
	}
}

// connect sends pulses for as long as one connection lasts.
func (l *link) connect(ctx context.Context) {
	conn, err := l.network.Dial(l.to)
	if err != nil {
		return
	}
	defer conn.Close()
	for alive := time.Now(); time.Since(alive) < silenceLimit; {
		p := &wire.Pulse{Node: l.node}
		select {
		case p.Beats = <-l.beats:
		case <-ctx.Done():
			return
		}
		p.Sent = l.clock()
		if last := l.last.Load(); last != nil {
			if p.Echo = last.sent + int64(time.Since(last.at)); last.at.After(alive) {
				alive = last.at
			}
		}
		if conn.SetWriteDeadline(time.Now().Add(silenceLimit)) != nil {
			return
		}
		if _, err := conn.Write(protowire.AppendBytes(nil, fsm.Encode(p))); err != nil {
			return
		}
	}
}

func (l *link) heard(p *wire.Pulse) {
	// After a gap, what comes has waited out a partition or a pause, or answers an earlier run.
	last := l.last.Swap(&reading{p.Sent, time.Now()})
	if last != nil && time.Since(last.at) < silenceLimit && p.Echo != 0 {
		l.roundTrips.Add(time.Duration(l.clock() - p.Echo))
	}
}
