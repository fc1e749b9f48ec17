package sim

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/internal/matcher"
)

// A matchmaker is the matcher's index of one queue, and what it has been told.
type matchmaker struct {
	*matcher.Index
	mode      *pb.ModeSettings
	tickets   map[string]*pb.Ticket
	backfills map[string]*pb.BackfillRequest
}

// matchmake runs the real algorithm on each leader's state. Its proposals cross the
// network, so unlike a real leader's they are often stale or repeated.
func (w *world) matchmake() {
	if w.matchmakers == nil {
		w.matchmakers = map[fsm.Key]*matchmaker{}
	}
	var queues []fsm.Key
	for k := range w.state.tickets {
		queues = append(queues, k.Owner())
	}
	slices.Sort(queues)
	for _, queue := range slices.Compact(queues) {
		g := w.shardOf(queue)
		if mode := settings.Find(w.state.settings[key.Settings(g.id)].GetModes(), key.ModeOf(queue)); mode != nil && g.serving() {
			w.matchPartition(queue, mode, g.clock)
		}
	}
}

func (w *world) matchPartition(queue fsm.Key, mode *pb.ModeSettings, now fsm.Time) {
	m := w.matchmakers[queue]
	if m == nil || !proto.Equal(m.mode, mode) {
		m = &matchmaker{Index: matcher.NewIndex(mode), mode: mode}
		w.matchmakers[queue] = m
	}
	m.tickets = tell(m.SetTicket, m.tickets, attachedTo(w.state.tickets, queue))
	m.backfills = tell(m.SetRequest, m.backfills, attachedTo(w.state.backfills, queue))
	m.SetRegions(w.openRegions())
	if lineups := m.Pass(now); len(lineups) > 0 && mode.ExternalMatcher {
		for range 2 { // Two copies of a studio's program race.
			w.report(queue, &pb.Proposals{Lineups: lineups}, "", nil)
		}
	} else if len(lineups) > 0 {
		w.report(queue, &pb.Lineups{Lineups: lineups}, "", nil)
	}
}

func (w *world) openRegions() (regions []string) {
	for _, h := range w.state.hosts {
		if h.Open() {
			regions = append(regions, h.Region)
		}
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}

// tell passes on the sub-rows that have changed, come or gone, and returns them all.
func tell[T any](set func(string, *T), before, now map[string]*T) map[string]*T {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(now))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if before[name] != now[name] {
			set(name, now[name])
		}
	}
	return now
}

// attachedTo returns a queue's sub-rows by name, without the backfill requests that are full.
func attachedTo[T any](subRows map[fsm.Key]T, queue fsm.Key) map[string]T {
	found := map[string]T{}
	for k, v := range subRows {
		if k.Owner() == queue && k[1] != 'f' {
			found[k.Name()] = v
		}
	}
	return found
}
