package push

import (
	"cmp"
	"context"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/player"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
	"github.com/lobbynode/lobbynode/internal/gateway/fanout"
	"github.com/lobbynode/lobbynode/internal/gateway/fault"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
)

// A Feed works out what one connection has yet to tell its player. It queues
// nothing: it compares the newest rows with what it last sent, so a slow reader
// skips states. It has no goroutine. It calls wake, from any goroutine, when
// CatchUp may have something to do. Its methods must not overlap, unless they say so.
type Feed struct {
	feeds *Feeds
	c     *rpc.Call
	form  Form
	wake  func()
	retry *time.Timer

	player    *pb.Player
	playerRow fsm.Row
	self      *watch.Watcher
	// room and the feed's places in its lanes are those of roomID, and nil without one.
	roomID             string
	room               *followedRoom
	roomTurn, chatTurn *fanout.Follower
	instances          []*follower
	replies            heldReplies
	entering           bool

	// What has been sent.
	session          sessionState
	greeted          bool
	roomVersion      uint64
	roomSentAt       time.Time
	roomClosed       bool
	lastMessage      uint32
	tickets          ticketState
	lastNotification uint64
}

type sessionState struct {
	roomID, leftReason, instanceID string
	canReconnect                   bool
	// Numbers rise, so no two lists of invitations have the same length and the same newest.
	invitations      int
	newestInvitation uint64
}

// A Connection takes a feed's updates. It may hold them until it is flushed, to send them together.
type Connection interface {
	Add(*Update) error
	Flush() error
}

type sendFunc = func(*Update) error

// Open checks the session, with a read that has every answered write.
func (f *Feed) Open(ctx context.Context) error {
	if err := f.reread(ctx); err != nil {
		return err
	}
	f.spendPromise() // Another connection may have been sent it.
	f.self = f.follow(key.Player(f.c.Caller.ID))
	return nil
}

func (f *Feed) follow(k fsm.Key) *watch.Watcher { return f.feeds.Rows.Subscribe(k, f.wake) }

// Close stops following rows. It may be called whether or not Open succeeded.
func (f *Feed) Close() {
	if f.self != nil {
		f.self.Stop()
	}
	f.followRoom("")
	f.followInstances(nil)
	if f.retry != nil {
		f.retry.Stop()
	}
}

func (f *Feed) tryAgainSoon() {
	if f.retry == nil {
		f.retry = time.AfterFunc(retryPause, f.wake)
	} else {
		f.retry.Reset(retryPause)
	}
}

// Lease returns the length of the player's lease, or zero while it is suspended.
func (f *Feed) Lease() time.Duration { return f.playerRow.TTL }

// LeaseAge returns how much of the lease had run when the player's row was read.
func (f *Feed) LeaseAge() time.Duration {
	return time.Duration(f.playerRow.ReadAt - f.playerRow.Renewed)
}

// InRoom reports whether the player has a room, which the end of their lease would cost them.
func (f *Feed) InRoom() bool {
	roomID, _ := player.Presence(f.player)
	return roomID != ""
}

// Entering reports whether the player has a seat to which they have yet to connect. Another
// feed would send them another ticket.
func (f *Feed) Entering() bool { return f.entering }

// CheckUp refuses to keep a player waiting for news that cannot come. Unlike the
// other methods, it may be called at any time after Open.
func (f *Feed) CheckUp() error {
	if f.self.Silence() > f.feeds.CutOffAfter {
		return ErrCutOff
	}
	return nil
}

// CatchUp sends whatever is new. An error ends the feed.
func (f *Feed) CatchUp(ctx context.Context, to Connection) error {
	send := func(u *Update) error {
		f.feeds.metrics.count(u, f.form.Encoding)
		return to.Add(u)
	}
	for ahead, again := (grant{}), true; again; {
		at, known, err := f.pushRows(ctx, send)
		// A ticket takes a call, which the rest need not wait for.
		if err = cmp.Or(err, to.Flush()); err != nil {
			return err
		}
		if known {
			return f.pushTicket(ctx, at, ahead, func(u *Update) error { return cmp.Or(send(u), to.Flush()) })
		}
		ahead, again = f.askAhead(ctx, at)
	}
	return nil
}

// pushRows sends all but a ticket. It returns the player's place, if that is known.
func (f *Feed) pushRows(ctx context.Context, send sendFunc) (at place, known bool, _ error) {
	if err := f.updatePlayer(ctx); err != nil {
		return at, false, err
	}
	f.denyAbsence(ctx)
	next := f.session
	if next.roomID, next.leftReason = player.Presence(f.player); next.roomID != f.roomID {
		if f.lingers() {
			return at, false, f.pushRoomAndChat(send)
		}
		if err := f.pushLastOfRoom(ctx, send); err != nil {
			return at, false, err
		}
		f.followRoom(next.roomID)
	}
	r, err := f.currentRoom()
	if err != nil {
		return at, false, err
	}
	switch at, known, err = f.findSeat(r); {
	case err != nil:
		return at, false, err
	case known:
		next.instanceID, next.canReconnect = at.id(), at.seat.GetState() == lobbyv1.SeatState_SEAT_STATE_HELD
		f.entering = at.seat != nil && at.seat.State != lobbyv1.SeatState_SEAT_STATE_CONNECTED
	case !f.greeted:
		return at, false, nil // The first update must not deny a seat that the player has.
	}
	if err := f.pushSession(next, send); err != nil {
		return at, false, err
	}
	if err := f.pushNotifications(send); err != nil {
		return at, false, err
	}
	return at, known, f.pushRoomAndChat(send)
}

// updatePlayer takes the followed row if it is the newer, and refuses a session
// that has ended.
func (f *Feed) updatePlayer(ctx context.Context) error {
	switch s := f.self.Latest(); {
	case s == nil:
	case s.Row.Version > f.playerRow.Version:
		return f.take(s.Row)
	case !s.Row.Exists(): // With no version, it could be from before the login.
		ctx, cancel := context.WithTimeout(ctx, Patience)
		defer cancel()
		if err := f.reread(ctx); fault.IsRefusal(err) {
			return err
		} else if err != nil {
			f.tryAgainSoon()
		}
	}
	return nil
}

func (f *Feed) reread(ctx context.Context) error {
	row, err := f.feeds.Cluster.Get(ctx, key.Player(f.c.Caller.ID))
	if err != nil {
		return err
	}
	return f.take(row)
}

func (f *Feed) take(row fsm.Row) error {
	p, err := entity.Decode[pb.Player](row)
	if err != nil {
		return err
	}
	p.Attributes, row.Data = nil, nil // They can be most of a connection's memory.
	f.player, f.playerRow = p, row
	return player.Check(p, f.c.Caller.Epoch)
}

func (f *Feed) pushSession(next sessionState, send sendFunc) error {
	invitations := player.Invitations(f.player)
	if next.invitations, next.newestInvitation = len(invitations), 0; len(invitations) > 0 {
		next.newestInvitation = invitations[len(invitations)-1].Number
	}
	if f.greeted && next == f.session {
		return nil
	}
	f.session, f.greeted = next, true
	return send(&Update{Update: &lobbyv1.Update{Kind: &lobbyv1.Update_Session{Session: &lobbyv1.GetSessionResponse{
		PlayerId: f.c.Caller.ID, RoomId: next.roomID, LeftReason: next.leftReason,
		InstanceId: next.instanceID, CanReconnect: next.canReconnect, Invitations: invitations,
	}}}})
}
