package push

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
)

// fewFollowers are cheaper to wake than to choose among.
const fewFollowers = 8

// instanceWatches has one watch of each instance for all of a node's feeds, so that a
// change to a seat wakes only the feeds that it concerns. The zero value has none.
type instanceWatches struct {
	mu   sync.Mutex
	byID map[string]*instanceWatch
}

type instanceWatch struct {
	id      string
	watcher atomic.Pointer[watch.Watcher]

	// mu is taken under the subscriber's lock, so nothing may use the subscriber under it.
	mu       sync.Mutex
	byPlayer map[string][]*follower
	// waiting are those who would take a free seat.
	waiting map[*follower]bool
	// told is the state of which every follower has heard what concerns them.
	told *watch.State
}

// A follower is one feed's interest in an instance.
type follower struct {
	*instanceWatch
	player string
	wake   func()
	waits  bool
}

func (all *instanceWatches) follow(rows Rows, id, player string, wake func()) *follower {
	all.mu.Lock()
	defer all.mu.Unlock()
	w := all.byID[id]
	if w == nil {
		if all.byID == nil {
			all.byID = map[string]*instanceWatch{}
		}
		w = &instanceWatch{id: id, byPlayer: map[string][]*follower{}, waiting: map[*follower]bool{}}
		w.watcher.Store(rows.Subscribe(key.Instance(id), w.changed))
		all.byID[id] = w
	}
	f := &follower{instanceWatch: w, player: player, wake: wake}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byPlayer[player] = append(w.byPlayer[player], f)
	return f
}

func (all *instanceWatches) unfollow(f *follower) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if last := f.remove(f); last {
		f.watcher.Load().Stop()
		delete(all.byID, f.id)
	}
}

func (w *instanceWatch) remove(f *follower) (last bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.waiting, f)
	w.byPlayer[f.player] = slices.DeleteFunc(w.byPlayer[f.player], func(other *follower) bool { return other == f })
	if len(w.byPlayer[f.player]) == 0 {
		delete(w.byPlayer, f.player)
	}
	return len(w.byPlayer) == 0
}

// waitForSeat says whether the follower is to be woken when anyone's seat is free.
func (f *follower) waitForSeat(waits bool) {
	if waits == f.waits {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waits = waits; waits {
		f.waiting[f] = true
		f.wake() // One may have come free since it looked.
	} else {
		delete(f.waiting, f)
	}
}

func (w *instanceWatch) changed() {
	watcher := w.watcher.Load()
	if watcher == nil {
		return // Nobody has looked yet.
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.told
	w.told = watcher.Latest()
	if len(w.byPlayer) > fewFollowers && w.wakeConcerned(before, w.told) {
		return
	}
	for player := range w.byPlayer {
		w.wakePlayer(player)
	}
}

// wakeConcerned reports false, and wakes nobody, if a change may concern everyone.
func (w *instanceWatch) wakeConcerned(before, now *watch.State) bool {
	if before == nil {
		return false
	}
	was, is := shareInstance(before), shareInstance(now)
	changed, known := now.ChangedSince(before.Mark())
	if !known || !was.long || !is.long || was.admission != is.admission {
		return false
	}
	for _, k := range changed {
		w.wakePlayer(k.Name())
	}
	if is.freeSeats > 0 || is.freeToWatch > 0 {
		for f := range w.waiting {
			f.wake()
		}
	}
	return true
}

func (w *instanceWatch) wakePlayer(player string) {
	for _, f := range w.byPlayer[player] {
		f.wake()
	}
}

// look returns the instance and the follower's record on it, which may be nil. Both are
// nil until the instance's row has arrived.
func (f *follower) look() (*sharedInstance, *pb.Seat, error) {
	s := f.watcher.Load().Latest()
	if s == nil {
		return nil, nil, nil
	}
	inst := shareInstance(s)
	if !inst.long {
		return inst, inst.seats[f.player], inst.err
	}
	row := s.SubRow(seats.List.Table.Key(s.Row.Key, f.player))
	if !row.Exists() {
		return inst, nil, nil
	}
	seat, err := entity.Decode[pb.Seat](row)
	return inst, seat, err
}

// A sharedInstance is what players need to know of one state of an instance.
type sharedInstance struct {
	admission
	row     *pb.Instance
	version uint64
	// The seats that are free for a player, and for a spectator.
	freeSeats, freeToWatch int32
	// long says that each seat has a sub-row. Otherwise seats has them, the gone ones too.
	long  bool
	seats map[string]*pb.Seat
	err   error
}

// admission is what concerns all of an instance's players.
type admission struct {
	id, matchID string
	address     string // all of them, joined
	// admitting says that it gives tickets.
	admitting bool
}

func shareInstance(s *watch.State) *sharedInstance {
	return s.Derive(func() any {
		i, err := entity.Decode[pb.Instance](s.Row)
		if err != nil {
			return &sharedInstance{err: err}
		}
		shared := &sharedInstance{
			admission: admission{
				id: i.Id, matchID: i.Allocation.GetMatchId(), address: strings.Join(display.Addresses(i.Address, i.OtherAddresses), ","),
				admitting: i.Play.GetConfirmed() && !i.Play.GetFinished(),
			},
			row: i, version: s.Row.Version, freeSeats: seats.Free(i, false), freeToWatch: seats.Free(i, true),
			long: seats.List.IsLong(i), seats: make(map[string]*pb.Seat, len(i.Seats)),
		}
		for _, seat := range i.Seats {
			shared.seats[seat.PlayerId] = seat
		}
		return shared
	}).(*sharedInstance)
}

func isLive(s *pb.Seat) bool { return s.GetState() != lobbyv1.SeatState_SEAT_STATE_UNSPECIFIED }
