package e2e

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/rig"
)

// playMatches plays n matches to their end, and returns their IDs.
func (l *lobby) playMatches(n int) (ids []string) {
	l.t.Helper()
	var pending []func() *lobbyv1.Instance
	for i := range n {
		pending = append(pending, l.allocateLater(allocation("arena", fmt.Sprint("guest", i))))
	}
	var instances []*lobbyv1.Instance
	for _, wait := range pending {
		instances, ids = append(instances, wait()), append(ids, wait().MatchId)
	}
	l.settle(instances...)
	for _, i := range instances {
		l.awaitState(i.Id, closed)
	}
	return ids
}

func matchIDs(matches []*lobbyv1.Match) (ids []string) {
	for _, m := range matches {
		ids = append(ids, m.Id)
	}
	return ids
}

// sameIDs ignores order, but not repeats.
func sameIDs(what string, got, want []string) error {
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	return unless(slices.Equal(got, want), "%s: got %v, want %v", what, got, want)
}

// roomsFrom follows ListRooms from a token to its end.
func roomsFrom(ctx context.Context, c *client.Client, token string) (ids []string, _ error) {
	for {
		page, err := c.Rooms().ListRooms(ctx, &lobbyv1.ListRoomsRequest{State: waiting, PageSize: 5, PageToken: token})
		for _, room := range page.GetRooms() {
			ids = append(ids, room.Id)
		}
		if token = page.GetNextPageToken(); token == "" {
			return ids, err
		}
	}
}

// listsAreWhole reads every list that is merged from the shards.
func listsAreWhole(ctx context.Context, c *client.Client, rooms, matches []string) error {
	listed, err := roomsFrom(ctx, c, "")
	if err := cmp.Or(err, sameIDs("rooms", listed, rooms)); err != nil {
		return err
	}
	all, err := c.Matches().ListMatches(ctx, &lobbyv1.ListMatchesRequest{})
	if err := cmp.Or(err, sameIDs("matches", matchIDs(all.GetMatches()), matches)); err != nil {
		return err
	}
	recent, err := c.Inspect().ListRecentMatches(ctx, &lobbyv1.ListRecentMatchesRequest{})
	if err := cmp.Or(err, sameIDs("recent matches", matchIDs(recent.GetMatches()), matches)); err != nil {
		return err
	}
	// It has each match and each match's start, on one page.
	backup, err := c.Backups().SaveBackup(ctx, &lobbyv1.SaveBackupRequest{})
	return cmp.Or(err, unless(len(backup.GetMatches()) == 2*len(matches), "a backup has %d records of %d matches", len(backup.GetMatches()), len(matches)))
}

func TestEverythingCarriesOverASplit(t *testing.T) {
	l, box := start(t, 3, 2, rig.Spec{}), newInbox(t)
	box.down.Store(true)
	l.apply(box.settings, "events = ['match.started']\nlease_ttl = '10m'\nwait_timeout = '10m'\nrequest_retention = '5m'",
		fleet("arena", slowPlayers, "max_instances = 12"))

	// Rooms, the answers that made them, a socket, and a list that is half read.
	owners, create := l.crowd(12, numbered), &lobbyv1.CreateRoomRequest{RequestId: "once"}
	var rooms, codes []string
	for _, owner := range owners {
		room := ask(l, owner.Rooms().CreateRoom, create).Room
		rooms, codes = append(rooms, room.Id), append(codes, room.Code)
	}
	socket := l.online("watcher", "")
	ask(l, socket.Rooms().JoinRoom, &lobbyv1.JoinRoomRequest{Code: codes[0]})
	firstRooms := ask(l, l.Admin.Rooms().ListRooms, &lobbyv1.ListRoomsRequest{State: waiting, PageSize: 1})

	// Matches whose webhooks are owed, cursors that have read some, and a match that runs.
	matches := l.playMatches(8)
	firstMatches := ask(l, l.Admin.Matches().ListMatches, &lobbyv1.ListMatchesRequest{PageSize: 3})
	_, upToDate := l.finished("")
	firstEvents := ask(l, l.Admin.Events().ListEvents, &lobbyv1.ListEventsRequest{PageSize: 3})

	var splitting atomic.Bool
	splitting.Store(true)
	var readers []func() error
	for _, n := range l.Nodes {
		c := l.via(n)
		readers = append(readers, l.background(func(ctx context.Context) (err error) {
			for err == nil && splitting.Load() {
				err = listsAreWhole(ctx, c, rooms, matches)
			}
			return cmp.Or(err, listsAreWhole(ctx, c, rooms, matches))
		}))
	}
	l.check(lacks(l.run("shards", "split"), "Waiting: 0 of 4 data shards are done.", "The cluster has 4 data shards."))
	splitting.Store(false)
	for _, wait := range readers {
		l.check(wait())
	}

	running := l.allocate("arena", "ana")
	ticket := l.ticket(running, "ana")
	l.fails("use one of 8, 16, 32, 64, 128, 256", "shards", "split", "--to", "12")
	l.fails("can begin only one split", "shards", "split", "--to", "16", "--no-wait")
	refused(l, "bad_request", l.Admin.Nodes().SplitShards, &lobbyv1.SplitShardsRequest{Shards: 16})
	l.check(lacks(l.run("shards", "split", "--to", "8"), "The cluster has 8 data shards."))
	equal(l, "a repeat", l.run("shards", "split", "--to", "8"), "The cluster has 8 data shards.\n")

	l.dial(running).do("join " + ticket.Token)
	l.awaitSeat(running, "ana", connected)
	l.settle(running)
	later := append(l.playMatches(3), running.MatchId)

	for i, owner := range owners {
		equal(l, "a retry's room", ask(l, owner.Rooms().CreateRoom, create).Room.Id, rooms[i])
		ask(l, l.login(fmt.Sprint("friend", i)).Rooms().JoinRoom, &lobbyv1.JoinRoomRequest{Code: codes[i]})
	}
	l.pushed(socket, func(s client.State) bool { return len(s.Room.GetMembers()) == 3 })
	restOfRooms, err := roomsFrom(l.ctx, l.Admin, firstRooms.NextPageToken)
	l.check(cmp.Or(err, sameIDs("rooms by an old token", append(restOfRooms, firstRooms.Rooms[0].Id), rooms)))

	matches = append(matches, later...)
	rest, _ := l.finished(firstMatches.Cursor)
	l.check(sameIDs("matches by an old cursor", matchIDs(append(rest, firstMatches.Matches...)), matches))
	rest, _ = l.finished(upToDate)
	l.check(sameIDs("matches by a cursor that was up to date", matchIDs(rest), later))
	events := ask(l, l.Admin.Events().ListEvents, &lobbyv1.ListEventsRequest{Cursor: firstEvents.Cursor})
	var started []string
	for _, e := range append(events.Events, firstEvents.Events...) {
		started = append(started, e.MatchId)
	}
	l.check(cmp.Or(sameIDs("events by an old cursor", started, matches), unless(!events.Missed, "events are said to have been missed")))

	// A changed setting ends the senders' back-off.
	box.down.Store(false)
	l.apply(strings.Replace(box.settings, "whsec_test", "whsec_next", 1), fleet("arena"))
	l.eventually(func() error {
		box.mu.Lock()
		defer box.mu.Unlock()
		return unless(len(box.bodies) == 2*len(matches), "%d webhooks for %d matches and their starts", len(box.bodies), len(matches))
	})

	file := filepath.Join(l.Dir, "backup")
	l.run("backup", "save", file)
	fewer := &lobby{rig.New(t, rig.Config{Binaries: bin, Nodes: make([]rig.Spec, 1), Shards: 3}), t, l.ctx}
	fewer.run("backup", "restore", file)
	rest, _ = fewer.finished("")
	l.check(sameIDs("matches restored into fewer shards", matchIDs(rest), matches))

	for _, id := range rooms {
		l.closeRoom(id)
	}
}

func TestShardsSplitByThemselvesForNewNodes(t *testing.T) {
	t.Parallel()
	node := rig.Spec{Flags: []string{"--auto-split", "--voters", "1"}}
	l := &lobby{rig.New(t, rig.Config{Binaries: bin, Nodes: []rig.Spec{node}, Spares: []rig.Spec{node}, Shards: 1}), t, t.Context()}
	ana := l.login("ana")
	l.check(l.AddNode(l.ctx, l.Spares[0]))
	l.logged("event=auto_split", "shards=2")
	l.run("nodes", "wait")
	status := ask(l, l.Admin.Cluster().GetStatus, &lobbyv1.GetStatusRequest{})
	l.check(unless(len(status.Shards) == 2 && status.SplitAdvice == "" && status.Split == nil, "after the split: %v", status))
	for _, n := range status.Nodes {
		l.check(unless(n.Leaders > 0, "a node leads nothing: %v", n))
	}
	ask(l, ana.Rooms().CreateRoom, &lobbyv1.CreateRoomRequest{})
	l.metricReaches(`lobbynode_shard_busy_seconds_total{shard="2",work="rules"}`, 1e-9)
}
