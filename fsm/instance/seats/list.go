package seats

import (
	"strconv"
	"strings"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// List is an instance's seats, live and gone, named by player.
var List = &fsm.List[pb.Instance, pb.Seat, *pb.Seat]{
	Table: 's',
	Items: func(i *pb.Instance) *[]*pb.Seat { return &i.Seats },
	Rest:  func(i *pb.Instance) **pb.Rest { return &i.OtherSeats },
	Name:  (*pb.Seat).GetPlayerId,
	Order: func(s *pb.Seat) *uint64 { return &s.Order },
	Group: group,
	Due:   due,
	Tally: addUp,
}

// The groups of [List]. They keep gone seats out of the way of live ones.
const (
	// LiveGroup begins the groups of live seats, of which each party has one.
	LiveGroup    = "l"
	goneGroup    = "g"
	removedGroup = "r"
)

func group(s *pb.Seat) string {
	switch {
	case s.State != gone && s.Attempt != 0:
		return partyGroup(s)
	case s.State != gone:
		return LiveGroup
	case s.Removed:
		return removedGroup
	}
	return goneGroup
}

func partyGroup(a parties.Attempt) string { return LiveGroup + "/" + parties.Name(a) }

func due(s *pb.Seat) fsm.Time {
	if s.Timed {
		return s.Deadline
	}
	return 0
}

// The sums of [List].
const (
	visitsSum   = "visits"
	watchingSum = "watching"
	teamSum     = "team "
	passedSum   = "passed"
)

var stateSums = [...]string{reserved: "reserved", connected: "connected", held: "held"}

func addUp(s *pb.Seat, add func(name string, n int)) {
	add(passedSum, passedBytes(s))
	if add(visitsSum, len(s.Visits)); s.State == gone {
		return
	}
	if add(stateSums[s.State], 1); s.Spectator {
		add(watchingSum, 1)
	} else {
		add(teamSum+strconv.Itoa(int(s.Team)), 1)
	}
}

// teamOf returns the team that a sum counts, if it counts one.
func teamOf(sum *pb.Sum) (team int32, ok bool) {
	if !strings.HasPrefix(sum.Name, teamSum) {
		return 0, false
	}
	n, err := strconv.Atoi(sum.Name[len(teamSum):])
	return int32(n), err == nil
}

// InState counts an instance's seats in one live state, in hand or not.
func InState(i *pb.Instance, state lobbyv1.SeatState) int {
	n := i.OtherSeats.Sum(stateSums[state])
	for _, s := range i.Seats {
		if s.State == state {
			n++
		}
	}
	return n
}

// Free returns how many more players, or spectators, an instance has seats for. It counts
// the live seats whether they are in hand or not.
func Free(i *pb.Instance, forSpectators bool) int32 {
	watching := i.OtherSeats.Sum(watchingSum)
	for _, s := range i.Seats {
		if s.State != gone && s.Spectator {
			watching++
		}
	}
	if forSpectators && seatsSpectatorsApart(i) {
		return i.Shape.Spectators - int32(watching)
	}
	return i.Shape.GetCapacity() - againstCapacity(i, Taken(i), watching)
}

// Taken counts the live seats, in hand or not.
func Taken(i *pb.Instance) int {
	return InState(i, reserved) + InState(i, connected) + InState(i, held)
}
