package mirror

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/room"
)

// A source is a room that changes at random, and feeds a mirror as a watch would.
type source struct {
	*rand.Rand
	room    *pb.Room
	orders  uint64
	touched map[string]bool
	mirror  Room
}

func newSource(seed uint64, members int) *source {
	s := &source{Rand: rand.New(rand.NewPCG(seed, 0)), touched: map[string]bool{}}
	s.room = &pb.Room{Id: "CODE-1", OwnerId: "p0", State: lobbyv1.RoomState_ROOM_STATE_WAITING, Version: 1}
	for i := range members {
		s.join(fmt.Sprint("p", i))
	}
	s.replace()
	return s
}

func (s *source) join(id string) {
	s.leave(id)
	s.orders++
	s.room.Members = append(s.room.Members, &pb.Member{PlayerId: id, Order: s.orders})
}

func (s *source) leave(id string) {
	s.touched[id] = true
	s.room.Members = slices.DeleteFunc(s.room.Members, func(m *pb.Member) bool { return m.PlayerId == id })
}

func (s *source) pairs() []*pb.Pair {
	return pb.Pairs(map[string]string{fmt.Sprint(s.IntN(3)): fmt.Sprint(s.IntN(2)), fmt.Sprint(s.IntN(3)): ""})
}

func (s *source) step() {
	r, id := s.room, fmt.Sprint("p", s.IntN(12))
	r.Version, r.ActiveAt = r.Version+1, r.ActiveAt+1e6
	m := room.Members.InHand(r, id)
	switch n := s.IntN(10); {
	case n == 0:
		r.Name, r.Locked, r.BannedIds = fmt.Sprint(s.IntN(2)), s.IntN(2) == 0, []string{id}[:s.IntN(2)]
		r.SpectatorCapacity = s.Int32N(3)
	case n == 1:
		r.Metadata = s.pairs()[:s.IntN(2)]
	case n == 2:
		r.Deadline, r.Search = s.Int64N(2)*1e9, []*pb.Search{nil, {AcceptBy: 1e9}}[s.IntN(2)]
	case n == 3 || m == nil:
		s.join(id)
	case n == 4:
		s.leave(id)
	case n == 5:
		m.Team, s.touched[id] = []*int32{nil, new(int32(0)), new(int32(1))}[s.IntN(3)], true
	case n == 6:
		m.Metadata, s.touched[id] = s.pairs(), true
	case n == 7:
		m.Spectator, m.Roles, s.touched[id] = s.IntN(2) == 0, []string{"tank"}[:s.IntN(2)], true
	default:
		m.Ready, m.Acked, m.Accepted, s.touched[id] = s.IntN(2) == 0, s.IntN(2) == 0, s.IntN(2) == 0, true
	}
}

func (s *source) replace() {
	s.mirror.Replace(proto.CloneOf(s.room))
	clear(s.touched)
}

func (s *source) amend() {
	r := proto.CloneOf(s.room)
	r.Members = slices.DeleteFunc(r.Members, func(m *pb.Member) bool { return !s.touched[m.PlayerId] })
	var left []string
	for id := range s.touched {
		if room.Members.InHand(r, id) == nil {
			left = append(left, id)
		}
	}
	s.mirror.Amend(r, left)
	clear(s.touched)
}

func whole(m *Room) *lobbyv1.Room {
	v, members := m.Whole(0)
	for _, member := range members {
		v.Members = append(v.Members, member.Member)
	}
	return v
}

func TestADeltaMakesTheRoomOfEveryStateSinceItsVersion(t *testing.T) {
	applied, refused := 0, 0
	for seed := range uint64(20) {
		s := newSource(seed, 6)
		states := []*lobbyv1.Room{whole(&s.mirror)}
		for range 100 {
			for range 1 + s.IntN(4) {
				s.step()
			}
			[]func(){s.replace, s.amend}[s.IntN(2)]()
			want := room.View(proto.CloneOf(s.room), 0)
			if got := whole(&s.mirror); !proto.Equal(got, want) {
				t.Fatalf("seed %d: the mirror has\n%v\nwant\n%v", seed, got, want)
			}
			states = append(states, want)
			first := max(0, len(states)-1-s.IntN(30))
			if !s.mirror.Reaches(states[first].Version) {
				if refused++; first >= len(states)-2 {
					t.Fatalf("seed %d: there is no delta from the state before", seed)
				}
				continue
			}
			d := s.mirror.Delta(states[first].Version, 0)
			for _, old := range states[first:] {
				before := proto.CloneOf(old)
				if got, err := client.ApplyDelta(old, d); err != nil || !proto.Equal(got, want) || !proto.Equal(old, before) {
					t.Fatalf("seed %d: the delta\n%v\nmade\n%v, %v\nof\n%v\nwant\n%v", seed, d, got, err, before, want)
				}
				applied++
			}
		}
	}
	if applied == 0 || refused == 0 {
		t.Errorf("%d deltas were applied, and %d were too old to make", applied, refused)
	}
}

func TestADeltaHasOnlyWhatChanged(t *testing.T) {
	s := newSource(0, 100)
	s.room.Version, s.room.Metadata, s.room.Members[7].Metadata = 2, pb.Pairs(map[string]string{"map": "dust"}), s.pairs()
	s.replace()
	s.room.Version, s.room.Metadata, s.room.Members[7].Ready = 3, pb.Pairs(map[string]string{"map": "dust", "round": "2"}), true
	s.replace()
	want := &lobbyv1.RoomDelta{
		Since: 2, Version: 3, Metadata: map[string]string{"round": "2"},
		Flags: []*lobbyv1.MemberFlags{{PlayerIds: []string{"p7"}, Ready: true}},
	}
	if got := s.mirror.Delta(2, 0); !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAChangeCostsTheSameInARoomOfAnySize(t *testing.T) {
	allocations := func(members int) float64 {
		s := newSource(0, members)
		version := s.room.Version
		return testing.AllocsPerRun(100, func() {
			version++
			s.mirror.Amend(&pb.Room{Id: "CODE-1", OwnerId: "p0", Version: version, Members: []*pb.Member{{PlayerId: "p7", Order: 8, Ready: version%2 == 0}}}, nil)
			s.mirror.Delta(version-1, 0)
		})
	}
	if small, large := allocations(200), allocations(2000); large > small {
		t.Errorf("%v allocations among 200 members, and %v among 2,000", small, large)
	}
}

// The mirror and the Go client name each field, so a new one needs a line in both. A room's
// member_count has none, as no pushed room has it.
func TestDeltasKnowEveryField(t *testing.T) {
	for message, known := range map[protoreflect.Message]int{new(lobbyv1.Room).ProtoReflect(): 25, new(lobbyv1.Member).ProtoReflect(): 8} {
		if d := message.Descriptor(); d.Fields().Len() != known {
			t.Errorf("%s has %d fields, and deltas carry %d; see Room.change and client.ApplyDelta", d.Name(), d.Fields().Len(), known)
		}
	}
}
