package fleet

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

const (
	// line holds waiting allocations by region and then place, so that a region
	// with no host holds up no other.
	line fsm.Table[pb.Claim, *pb.Claim] = 'l'
	// places finds a match's allocation in the line.
	places fsm.Table[pb.Place, *pb.Place] = 'w'

	maxWaiting = 100_000
	maxRegions = 256
)

func linePrefix(region string) string  { return region + "\xff" }
func lineName(a *pb.Allocation) string { return nameIn(a.Region, a) }

func (f *fleet) lineOf(region string) int {
	return slices.IndexFunc(f.Lines, func(l *pb.Line) bool { return l.Region == region })
}

func (f *fleet) wait(c *pb.Claim) {
	a := c.Allocation
	i := f.lineOf(a.Region)
	if waiting(f.Fleet) >= maxWaiting || i < 0 && len(f.Lines) >= maxRegions {
		f.sendBack(c, pb.Unplaced_NEXT_GIVE_UP, refuse.InstanceLimit.Because("line_full", f.name(), maxWaiting, maxRegions), "")
		return
	}
	if i < 0 {
		i, f.Lines = len(f.Lines), append(f.Lines, &pb.Line{Region: a.Region})
	}
	f.Lines[i].Length++
	f.widen(a)
	line.Put(f.tx, lineName(a), c)
	place := &pb.Place{Name: []byte(lineName(a))}
	places.Put(f.tx, a.MatchId, place)
	for _, other := range f.otherFleets(a) {
		overflow.Put(f.tx, overflowPrefix(other)+lineName(a), place)
	}
	f.listElsewhere(a, place)
	f.toAsk = append(f.toAsk, f.otherFleets(a)...) // What they offered while it was on its way found nobody.
}

func (f *fleet) leaveLine(a *pb.Allocation) {
	line.Delete(f.tx, lineName(a))
	places.Delete(f.tx, a.MatchId)
	f.unlistElsewhere(a)
	for _, other := range f.otherFleets(a) {
		overflow.Delete(f.tx, overflowPrefix(other)+lineName(a))
	}
	i := f.lineOf(a.Region)
	if f.Lines[i].Length--; f.Lines[i].Length == 0 {
		f.Lines = slices.Delete(f.Lines, i, i+1)
	}
}

func (f *fleet) withdraw(m *pb.Withdraw) {
	if place := places.Get(f.tx, m.MatchId); place != nil {
		c := line.Get(f.tx, string(place.Name))
		f.leaveLine(c.Allocation)
		why := f.errLimit(obstacle(f.WaitingReason))
		late := refuse.Reason(why.Reason).Because("queue_timeout")
		late.Cause = why
		f.sendBack(c, pb.Unplaced_NEXT_GIVE_UP, late, reasons.QueueTimeout)
	}
}

// A holdup is the first allocation of a line, and why it cannot be served.
type holdup struct {
	*pb.Allocation
	why obstacle
}

// serveWaiting serves all the allocations that can be, and seeks room for the rest.
func (f *fleet) serveWaiting() {
	holdups := f.serveLine()
	if f.serveElsewhere() {
		holdups = f.serveLine()
	}
	for _, h := range holdups {
		f.seekRoom(f.Lines[f.lineOf(h.Region)], h.Allocation, h.why)
	}
	f.seekRoomElsewhere()
}

// serveLine serves allocations in their own regions, oldest first, until none can be.
func (f *fleet) serveLine() (holdups []holdup) {
	f.WaitingReason, f.FirstPlace = "", 0
	var heads []*pb.Claim
	for _, l := range f.Lines {
		heads = append(heads, line.First(f.tx, linePrefix(l.Region)))
	}
	for len(heads) > 0 {
		slices.SortStableFunc(heads, func(x, y *pb.Claim) int {
			return cmp.Compare(x.Allocation.Progress.Place, y.Allocation.Progress.Place)
		})
		c, a := heads[0], heads[0].Allocation
		heads = heads[1:]
		if why := f.serve(c); why != "" {
			f.WaitingReason, f.FirstPlace = cmp.Or(f.WaitingReason, string(why)), cmp.Or(f.FirstPlace, a.Progress.Place)
			holdups = append(holdups, holdup{a, why})
			continue
		}
		f.leaveLine(a)
		if next := line.First(f.tx, linePrefix(a.Region)); next != nil {
			heads = append(heads, next)
		}
	}
	return holdups
}

// PlaceKey returns the key of a row that exists while a match waits in a fleet's line.
func PlaceKey(fleet, matchID string) fsm.Key { return places.Key(key.Fleet(fleet), matchID) }
