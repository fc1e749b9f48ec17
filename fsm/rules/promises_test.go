package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/instance"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A dropIn is a player whom the queue has sent to a running world. Their room has accepted,
// and the news of that is held on its way to the instance.
type dropIn struct {
	*crowd
	id     string
	ticket *pb.Grant
}

func newDropIn(t *testing.T) *dropIn {
	c := &crowd{script: newScript(t)}
	c.run(`set fleet.arena reservation_timeout="5s"`)
	c.run(`set mode.open fleets=["arena"] teams=1 team_size=8 join_in_progress=true`)
	c.run("host h1")
	c.queueUp(1)
	c.run("match open")
	c.run("i1 starts acks connect=" + resident(1) + "/1")
	c.instance = key.Instance(c.ids["i1"])
	for layout.ShardOf(key.Player(resident(c.came+1))) == layout.ShardOf(c.instance) {
		c.came++
	}
	c.queueUp(1)
	d := &dropIn{crowd: c, id: resident(c.came)}
	c.run("hold")
	c.run("match open")
	c.deliverFrom(layout.ShardOf(key.Queue("open", c.state().Allocation.FromQueue.Partition)))
	c.deliverFrom(layout.ShardOf(c.instance))
	if d.ticket = d.promised(); d.ticket == nil || d.seat().Announced || len(d.player().Seats) != 1 {
		t.Fatalf("the player is %v, with the seat %v and the ticket %v", d.player(), d.seat(), d.ticket)
	}
	return d
}

func (d *dropIn) player() *pb.Player { return decode[pb.Player](d.t, d.row(key.Player(d.id)).Data) }
func (d *dropIn) seat() *pb.Seat     { return d.state().Seats[1] }
func (d *dropIn) promised() *pb.Grant {
	return instance.Promised(d.state(), d.seat(), d.player().Promise)
}

func TestADropInCanConnectBeforeTheInstanceHearsFromTheirRoom(t *testing.T) {
	d := newDropIn(t)
	d.run(fmt.Sprintf("i1 connect=%s/%d", d.id, d.ticket.Generation))
	d.run("release")
	if s := d.seat(); s.State != lobbyv1.SeatState_SEAT_STATE_CONNECTED || s.MinGeneration != 0 || len(s.Visits) != 1 || len(d.player().Seats) != 1 || d.promised() != nil {
		t.Errorf("the player is %v, with the seat %v", d.player(), s)
	}
}

func TestAPromisedTicketIsVoidedLikeAnyOther(t *testing.T) {
	for command, keepsSeat := range map[string]bool{"login WHO": true, "WHO Logout": true, "WHO LeaveMatch": false, "advance 6s": false} {
		d := newDropIn(t)
		d.run(strings.ReplaceAll(command, "WHO", d.id))
		d.run("release")
		if p, s := d.player(), d.seat(); s.MinGeneration <= d.ticket.Generation || d.promised() != nil || (len(p.Seats) == 1) != keepsSeat {
			t.Errorf("after %q, the player is %v, with the seat %v", command, p, s)
		}
	}
}

func TestNothingThatFollowsAPromisedTicketIsHurried(t *testing.T) {
	d := newDropIn(t)
	from, to := layout.ShardOf(key.Player(d.id)), layout.ShardOf(d.instance)
	effects := d.commit(to, &pb.Entry{Deliveries: []*pb.Delivery{d.shards[from].Outbox(to, 0, 1<<30)}})
	if len(effects.Outboxes) == 0 || len(effects.Unhurried) != len(effects.Outboxes) || d.promised() == nil {
		t.Errorf("the instance wrote to %v, unhurried to %v, and has the seat %v", effects.Outboxes, effects.Unhurried, d.seat())
	}
}
