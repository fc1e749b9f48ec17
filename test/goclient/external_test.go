package goclient

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/rig"
)

const ownMatcher = patientLobby + `
[fleet.arena]
command             = ["$STUNT"]
transport           = "tcp"
reservation_timeout = "10m"
empty_reap          = false

[mode.picked]
fleets         = ["arena"]
teams          = 1
team_size      = 3
matcher        = "external"
roles          = { tank = 1, damage = 2 }
avoid          = "blocked"
min_players    = 1
backfill       = true
accept_timeout = "5m"
queue_timeout  = "10m"

[mode.crowded]
fleets        = ["arena"]
team_size     = 1
matcher       = "external"
queue_timeout = "10m"

[mode.usual]
fleets        = ["arena"]
team_size     = 5
queue_timeout = "10m"
`

// A follower reads a queue's states one at a time.
type follower struct {
	t    *testing.T
	next func() (*client.Queue, error, bool)
}

func followQueue(t *testing.T, c *client.Client, mode string, matcher bool) follower {
	next, stop := iter.Pull2(c.FollowQueue(rig.Context(t), &lobbyv1.WatchQueueRequest{Mode: mode, Matcher: matcher}))
	t.Cleanup(stop)
	return follower{t, next}
}

func (f follower) until(wanted func(*client.Queue) bool) *client.Queue {
	f.t.Helper()
	for {
		if q, err, _ := f.next(); wanted(must(q, err)(f.t)) {
			return q
		}
	}
}

// tickets waits until just these players are in the queue, and returns their tickets.
func (f follower) tickets(players ...string) map[string]*lobbyv1.QueueTicket {
	f.t.Helper()
	found := map[string]*lobbyv1.QueueTicket{}
	f.until(func(q *client.Queue) bool {
		clear(found)
		for _, ticket := range q.Tickets {
			found[ticket.Players[0].PlayerId] = ticket
		}
		return len(q.Tickets) == len(players) && !slices.ContainsFunc(players, func(p string) bool { return found[p] == nil })
	})
	return found
}

func (f follower) failure() error {
	for {
		if _, err, _ := f.next(); err != nil {
			return err
		}
	}
}

func queueFor(ctx context.Context, c *rig.Cluster, mode, name string, attributes map[string]any) (*client.Client, error) {
	player, err := c.Admin.Login(ctx, &lobbyv1.LoginRequest{PlayerId: name, Attributes: client.Attributes(attributes)})
	if err == nil {
		_, err = player.Rooms().QuickPlay(ctx, &lobbyv1.QuickPlayRequest{Mode: mode})
	}
	return player, err
}

func awaitQueue(t *testing.T, s *client.Socket, wanted func(*lobbyv1.QueueStatus) bool) *lobbyv1.Room {
	t.Helper()
	for now, err := range s.States(rig.Context(t)) {
		if room := must(now, err)(t).Room; room.GetQueue() != nil && wanted(room.Queue) {
			return room
		}
	}
	t.Fatal(s.Err())
	return nil
}

func TestExternalMatcher(t *testing.T) {
	t.Parallel()
	c := start(t, 3, 1, ownMatcher)
	t.Run("from proposal to backfill", func(t *testing.T) { proposalToBackfill(t, c) })
	t.Run("refusals", func(t *testing.T) { refusedStreams(t, c) })
	t.Run("a long queue, and a dead node", func(t *testing.T) { longQueue(t, c) })
}

func proposalToBackfill(t *testing.T, c *rig.Cluster) {
	ctx, sockets := rig.Context(t), map[string]*client.Socket{}
	enter := func(name string, attributes map[string]any) {
		sockets[name] = connect(t, must(queueFor(ctx, c, "picked", name, attributes))(t))
	}
	offer := func(name string) *lobbyv1.Room {
		return awaitQueue(t, sockets[name], func(q *lobbyv1.QueueStatus) bool { return q.Offer != nil })
	}
	accept := func(name string) {
		room := offer(name)
		must(sockets[name].Rooms().AcceptMatch(ctx, &lobbyv1.AcceptMatchRequest{RoomId: room.Id, MatchId: room.Queue.Offer.MatchId}))(t)
	}
	waitsFor := func(name, want string) {
		t.Helper()
		if e := must(c.Admin.Queues().ExplainTicket(ctx, &lobbyv1.ExplainTicketRequest{PlayerId: name}))(t); e.WaitingFor != want {
			t.Errorf("%s should wait for %s: %v", name, want, e)
		}
	}
	as := func(ticket *lobbyv1.QueueTicket, role string) *lobbyv1.ProposedTicket {
		return &lobbyv1.ProposedTicket{TicketId: ticket.Id, Roles: []string{role}}
	}
	match := func(id string, tickets ...*lobbyv1.ProposedTicket) *lobbyv1.Proposal {
		return &lobbyv1.Proposal{MatchId: id, Tickets: tickets}
	}
	propose := func(want string, proposals ...*lobbyv1.Proposal) []*lobbyv1.ProposalResult {
		t.Helper()
		results, got := must(c.Admin.Propose(ctx, "picked", proposals))(t), ""
		for _, r := range results {
			got += fmt.Sprintf("[%s]", strings.TrimSpace(r.Refused+" "+r.Rule))
		}
		if got != want {
			t.Fatalf("got %v, want %s", results, want)
		}
		return results
	}

	enter("ana", map[string]any{"style": "bold"})
	enter("bo", nil)
	awaitQueue(t, sockets["ana"], (*lobbyv1.QueueStatus).GetNoMatcher)
	followQueue(t, c.Admin, "picked", false).tickets("ana", "bo")
	waitsFor("ana", "matcher")

	f := followQueue(t, c.Admin, "picked", true)
	first := f.tickets("ana", "bo")
	awaitQueue(t, sockets["ana"], func(q *lobbyv1.QueueStatus) bool { return !q.NoMatcher })
	waitsFor("ana", "proposal")
	if got := first["ana"].Players[0].Attributes["style"].GetStringValue(); got != "bold" {
		t.Errorf("an attribute that no rule reads is %q", got)
	}
	pair := match("", as(first["ana"], "tank"), as(first["bo"], "damage"))
	propose("[rule roles][][stale]", match("", as(first["ana"], "tank"), as(first["bo"], "tank")), pair, pair)

	// Bo declines, so Ana is back in her place, with a ticket that the old proposal cannot take.
	must(sockets["bo"].Rooms().CancelStart(ctx, &lobbyv1.CancelStartRequest{RoomId: offer("bo").Id}))(t)
	again := f.until(func(q *client.Queue) bool { return len(q.Tickets) == 1 && q.Tickets[0].Id != first["ana"].Id }).Tickets[0]
	if again.RoomId != first["ana"].RoomId || again.Since.AsDuration() != first["ana"].Since.AsDuration() {
		t.Errorf("her ticket was %v, and is %v", first["ana"], again)
	}
	alone := match("", as(again, "tank"))
	alone.Metadata = map[string]string{"weather": "fog"}
	id := propose("[stale][]", match("", as(first["ana"], "tank")), alone)[1].MatchId
	awaitQueue(t, sockets["ana"], func(q *lobbyv1.QueueStatus) bool { return q.Offer.GetMatchId() == id })
	accept("ana")
	if ticket := must(sockets["ana"].WaitForTicket(ctx))(t); ticket.MatchId != id {
		t.Errorf("her join ticket is for %s, not %s", ticket.MatchId, id)
	}
	if m := must(c.Admin.Matches().GetMatch(ctx, &lobbyv1.GetMatchRequest{MatchId: id}))(t).Match; m.Metadata["weather"] != "fog" {
		t.Errorf("the match lacks its metadata: %v", m)
	}

	// Either of two enemies may join, but proposals that were each checked alone must not seat both.
	enter("cy", map[string]any{"blocked": []string{"di"}})
	enter("di", nil)
	opening := f.until(func(q *client.Queue) bool { return len(q.Openings) == 1 && !q.Openings[0].Pending }).Openings[0]
	if team := opening.Teams[0]; opening.MatchId != id || team.Free != 2 || team.Players[0].GameRole != "tank" {
		t.Errorf("the opening is %v", opening)
	}
	late := f.tickets("cy", "di")
	propose("[rule roles][][stale]", match(id, as(late["cy"], "tank")), match(id, as(late["cy"], "damage")), match(id, as(late["di"], "damage")))
	propose("[rule avoid]", match(id, as(late["di"], "damage")))
	accept("cy")
	ticket := must(sockets["cy"].WaitForTicket(ctx))(t)
	if ticket.MatchId != id {
		t.Errorf("cy went to %s, not %s", ticket.MatchId, id)
	}
	must(c.Admin.Instances().StopInstance(ctx, &lobbyv1.StopInstanceRequest{InstanceId: ticket.InstanceId}))(t)
	f.until(func(q *client.Queue) bool { return len(q.Openings) == 0 })
}

func refusedStreams(t *testing.T, c *rig.Cluster) {
	ctx := rig.Context(t)
	key := must(c.Admin.Cluster().CreateKey(ctx, &lobbyv1.CreateKeyRequest{Name: "recorder", Role: "viewer"}))(t)
	viewer := c.Admin.As(key.Secret)
	_, builtin := c.Admin.Queues().ProposeMatches(ctx, &lobbyv1.ProposeMatchesRequest{Mode: "usual"})
	full := &lobbyv1.Proposal{Tickets: slices.Repeat([]*lobbyv1.ProposedTicket{{TicketId: "gone.1.1"}}, 256)}
	tooMany := slices.Repeat([]*lobbyv1.Proposal{full}, 5)
	_, large := c.Admin.Queues().ProposeMatches(ctx, &lobbyv1.ProposeMatchesRequest{Mode: "crowded", Proposals: tooMany})
	if results := must(c.Admin.Propose(ctx, "crowded", tooMany))(t); len(results) != 5 || results[4].Refused != "stale" {
		t.Errorf("Propose should divide what is too much for one call: %v", results)
	}

	must(queueFor(ctx, c, "usual", "eve", nil))(t)
	recorder := followQueue(t, viewer, "usual", false)
	recorder.tickets("eve")
	asMatcher := followQueue(t, viewer, "picked", true).failure()
	must(c.Admin.Cluster().RevokeKey(ctx, &lobbyv1.RevokeKeyRequest{KeyId: key.Key.Id}))(t)
	for i, pair := range [][2]error{
		{builtin, client.ErrWrongState},
		{large, client.ErrTooLarge},
		{asMatcher, client.ErrWrongRole},
		{followQueue(t, c.Admin, "usual", true).failure(), client.ErrWrongState},
		{followQueue(t, c.Admin, "absent", false).failure(), client.ErrModeNotFound},
		{recorder.failure(), client.ErrBadCredentials},
	} {
		if !errors.Is(pair[0], pair[1]) {
			t.Errorf("case %d: got %v, want %v", i, pair[0], pair[1])
		}
	}
}

func longQueue(t *testing.T, c *rig.Cluster) {
	const players = 150 // Their attributes fill several messages.
	each(t, players, func(ctx context.Context, i int) error {
		_, err := queueFor(ctx, c, "crowded", fmt.Sprint("p", i), map[string]any{"story": strings.Repeat("x", 4000)})
		return err
	})
	followQueue(t, c.Admin, "crowded", false).until(func(q *client.Queue) bool { return len(q.Tickets) == players })

	// Whichever node a client begins with, one of these loses its own.
	var followers []follower
	for range 12 {
		backend := must(c.Client(client.Options{Key: c.RootKey}, c.Nodes...))(t)
		t.Cleanup(backend.Close)
		f := followQueue(t, backend, "crowded", false)
		f.until(func(q *client.Queue) bool { return len(q.Tickets) == players })
		followers = append(followers, f)
	}
	if err := c.Nodes[0].Kill(); err != nil {
		t.Fatal(err)
	}
	must(c.Admin.Sessions().RevokeSession(rig.Context(t), &lobbyv1.RevokeSessionRequest{PlayerId: "p0"}))(t)
	for _, f := range followers {
		f.until(func(q *client.Queue) bool {
			if len(q.Tickets) < players-1 {
				t.Fatalf("a state has only %d tickets", len(q.Tickets))
			}
			return len(q.Tickets) == players-1
		})
	}
}
