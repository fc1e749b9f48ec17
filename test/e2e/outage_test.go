package e2e

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/rig"
)

// An inbox is a webhook endpoint.
type inbox struct {
	settings string
	down     atomic.Bool
	mu       sync.Mutex
	bodies   map[string]string // by Webhook-Id, which is what a receiver deduplicates on
}

func newInbox(t *testing.T) *inbox {
	box := &inbox{bodies: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if box.down.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			box.mu.Lock()
			defer box.mu.Unlock()
			box.bodies[r.Header.Get("Webhook-Id")] = string(body)
		}
	}))
	t.Cleanup(server.Close)
	box.settings = fmt.Sprintf("[lobby]\nwebhook_url = '%s'\nwebhook_secret = 'whsec_%s'", server.URL, strings.Repeat("test", 8))
	return box
}

// arrivesOnce checks that the match is the only one, and that backends hear of it once.
func (l *lobby) arrivesOnce(box *inbox, matchID string) *lobbyv1.Match {
	l.t.Helper()
	l.endsAs(matchID, "settled", "")
	l.eventually(func() error { return unless(l.match(matchID).Webhook.GetDelivered(), "the webhook is still owed") })
	l.clean()
	matches, _ := l.finished("")
	l.check(unless(len(matches) == 1 && matches[0].Id == matchID && matches[0].Revision == 1 && matches[0].Final, "stored: %v", matches))
	box.mu.Lock()
	defer box.mu.Unlock()
	bodies := slices.Collect(maps.Values(box.bodies))
	equal(l, "webhook messages", len(bodies), 1)
	l.check(lacks(bodies[0], matchID, "settled"))
	return matches[0]
}

func TestPlayGoesOnAndTheResultArrivesOnce(t *testing.T) {
	t.Parallel()
	for name, kill := range map[string]func(*lobby){
		"agent killed":          func(l *lobby) { l.check(l.Agents[0].Kill()) },
		"control leader killed": func(l *lobby) { l.killLeader(0) },
		"shard leader killed":   func(l *lobby) { l.killLeader(1) },
		"all nodes killed":      (*lobby).killNodes,
		"everything killed":     func(l *lobby) { l.killNodes(); l.check(l.Agents[0].Kill()) },
	} {
		t.Run(name, func(t *testing.T) {
			l, box := start(t, 3, 1, rig.Spec{}), newInbox(t)
			l.apply(box.settings, exampleGame)
			i := l.allocate("2v2", "ana", "bo")
			ana, bo := l.bot(i, "ana"), l.bot(i, "bo")
			before, err := bo.Move(l.ctx)
			l.check(err)

			kill(l)
			after, err := bo.Move(l.ctx)
			l.check(cmp.Or(err, unless(after.Moves == before.Moves+1, "the move did not count: %+v", after)))
			outcome, err := ana.Play(l.ctx)
			l.check(err)
			equal(l, "winner", outcome.Winner, "ana")

			if strings.Contains(name, "leader") {
				l.endsAs(i.MatchId, "settled", "") // Two nodes are enough.
			}
			l.revive()
			equal(l, "stored winner", l.arrivesOnce(box, i.MatchId).Result.Fields["winner"].GetStringValue(), "ana")
			l.closesAs(i, "finished")
		})
	}
}

func TestResultRepeatedDuringAnOutageIsStoredOnceAndAnotherIsAConflict(t *testing.T) {
	l, box := start(t, 3, 2, rig.Spec{}), newInbox(t)
	l.apply(box.settings, fleet("arena"))
	i := l.allocate("arena", "ana")
	ana := l.join(i, "ana")
	l.killNodes()
	for range 3 {
		ana.do(`result {"winner":"ana"}`)
	}
	ana.refuses(`result {"winner":"bo"}`, "result_conflict")
	l.metricReaches("lobbynode_settlement_retries_total", 1)

	// From here on, the only copy is on the agent's disk.
	ana.send("exit 0")
	l.awaitExit(i)
	l.check(l.Agents[0].Kill())
	l.revive()
	equal(l, "result", l.arrivesOnce(box, i.MatchId).ResultJson, `{"winner":"ana"}`)
}

func TestLostAllocationReplyIsRepeatedByTheNextLeaderOrElseReaped(t *testing.T) {
	l := start(t, 3, 1, rig.Spec{})
	const gated = "env = {STUNT_MATCH = 'await $DIR/ack; accept'}\nset_match_timeout = '1m'"
	l.apply(fleet("retried", gated), fleet("forgotten", gated, "reservation_timeout = '500ms'", "empty_grace = '500ms'"))
	request := allocation("retried", "ana")
	request.RequestId = "first try"

	ctx, hangUp := context.WithCancel(l.ctx)
	defer hangUp()
	var lost []func() error
	for _, r := range []*lobbyv1.AllocateInstanceRequest{request, allocation("forgotten", "bo")} {
		lost = append(lost, l.background(func(context.Context) error {
			_, err := l.Admin.Instances().AllocateInstance(ctx, r)
			return err
		}))
	}
	first, forgotten := l.awaitInstances("retried", assigning, 1)[0], l.awaitInstances("forgotten", assigning, 1)[0]
	hangUp()
	for _, wait := range lost {
		l.check(unless(client.OutcomeUnknown(wait()), "the caller heard %v", wait()))
	}
	l.release("ack")
	l.awaitState(first.Id, allocated)
	l.killLeader(1)

	again := ask(l, l.Admin.Instances().AllocateInstance, request).Instance
	equal(l, "the retry's instance", again.Id, first.Id)
	equal(l, "instances", len(l.instances("retried", 0)), 1)
	l.closesAs(forgotten, "empty_reap")
	l.settle(again)
}

func TestProcessThatDiesWhileTheClusterIsDownFreesItsPlayers(t *testing.T) {
	l := start(t, 3, 2, rig.Spec{})
	l.apply(longLeases, fleet("arena"))
	ana, i := l.login("ana"), l.allocate("arena", "ana")
	game := l.join(i, "ana")
	next := &lobbyv1.StartRoomRequest{RoomId: ask(l, ana.Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{Capacity: 2}).Room.Id}
	refused(l, "already_in_match", ana.Rooms().StartRoom, next)
	l.killNodes()
	game.send("exit 7")
	l.awaitExit(i)
	l.revive()

	l.closesAs(i, "exited", "exit status 7")
	l.endsAs(i.MatchId, "settlement_missing", "exited")
	ask(l, ana.Rooms().StartRoom, next)
	l.closeRoom(next.RoomId)
}

func TestRestartedAgentAdoptsTheLivingAndReportsTheDead(t *testing.T) {
	l := small(t, fleet("arena"))
	living, dead := l.allocate("arena", "ana", "bo"), l.allocate("arena", "cy")
	ana, forBo, before := l.join(living, "ana"), l.ticket(living, "bo"), l.pids(living)
	l.check(l.Agents[0].Kill())
	l.dial(dead).send("exit 1")
	l.awaitExit(dead)
	ana.answers("move", "1")
	bo := l.dial(living)
	bo.do("join " + forBo.Token)
	l.revive()

	l.closesAs(dead, "exited", "exit status 1")
	l.awaitSeat(living, "bo", connected)
	l.check(unless(len(before) == 1 && slices.Equal(l.pids(living), before), "processes %v became %v", before, l.pids(living)))
	ana.answers("move", "2")
	ask(l, l.Admin.Instances().ReleaseSlots, &lobbyv1.ReleaseSlotsRequest{InstanceId: living.Id, PlayerIds: []string{"bo"}})
	bo.kickedFor("seat_released")
	l.settle(living)
	l.closesAs(living, "finished")
}

func TestLostHostPlaysOnAndItsLateResultReplacesTheOutcome(t *testing.T) {
	l := small(t, fleet("arena"))
	i := l.allocate("arena", "ana")
	ana := l.join(i, "ana")
	l.check(l.Agents[0].Stop())
	l.apply("[lobby]", "host_lost_timeout = '1s'", fleet("arena"))
	l.closesAs(i, "host_lost")
	missing := l.endsAs(i.MatchId, "settlement_missing", "host_lost")
	l.check(unless(!missing.Final && missing.Revision == 1, "got %v", missing))
	l.awaitFleet("arena", func(f *lobbyv1.Fleet) bool { return f.Instances == 0 })
	listed, cursor := l.finished("")
	equal(l, "listed matches", len(listed), 1)
	ana.answers("move", "1")

	l.apply(fleet("arena"))
	l.check(l.Agents[0].Cont())
	l.eventually(func() error { return lacks(l.run("hosts"), "online") })
	ana.answers("move", "2")
	l.settle(i)
	listed, _ = l.finished(cursor)
	l.check(unless(len(listed) == 1 && listed[0].Final && listed[0].Revision == 2, "after the cursor: %v", listed))
}

func TestWithoutTheClusterOnlyUnusedServersStop(t *testing.T) {
	l := small(t, fleet("arena", "lobby_lost_timeout = '3s'", "empty_reap = false"))
	busy, unused := l.allocate("arena", "ana"), l.allocate("arena")
	ana := l.join(busy, "ana")
	l.killNodes()
	l.awaitExit(unused)
	ana.answers("move", "1")
	l.revive()
	l.closesAs(unused, "lobby_lost")
	l.settle(busy)
}

func TestServerThatLosesItsAgentShutsItselfDown(t *testing.T) {
	l := small(t, fleet("arena", "lobby_lost_timeout = '3s'"))
	i := l.allocate("arena", "ana")
	l.check(l.Agents[0].Kill())
	l.awaitExit(i)
	l.revive()
	l.closesAs(i, "exited", "stopping: lobby_lost")
}

func TestALargeMatchMissesNoChangeWhileItsAgentAndItsNodesFail(t *testing.T) {
	l := start(t, 3, 1, rig.Spec{})
	l.apply(fleet("arena", "reservation_timeout = '1h'"))
	var seated []string
	for n := range 50 {
		seated = append(seated, numbered(n))
	}
	request := allocation("arena", seated...)
	request.Capacity = 60
	i := ask(l, l.Admin.Instances().AllocateInstance, request).Instance
	witness := l.join(i, "p49")

	outages := []func(){func() {}, func() { l.check(l.Agents[0].Kill()) }}
	for _, node := range l.Nodes { // One of them has the agent's stream, and one leads the instance's shard.
		outages = append(outages, func() { l.check(node.Kill()) })
	}
	for n, outage := range outages {
		removed, leaver, newcomer := l.join(i, seated[0]), l.join(i, seated[1]), numbered(50+n)
		outage()
		leaver.do("leave")
		ask(l, l.Admin.Instances().ReleaseSlots, &lobbyv1.ReleaseSlotsRequest{InstanceId: i.Id, PlayerIds: seated[:1]})
		l.ticket(i, newcomer)
		l.revive()

		removed.kickedFor("seat_released")
		seated = append(seated[2:], newcomer)
		l.eventually(func() error {
			roster := witness.do("roster")
			return unless(roster == strings.Join(slices.Sorted(slices.Values(seated)), " "), "after outage %d, the server's roster is %q", n, roster)
		})
	}
	l.settle(i)
}
