package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/test/populate"
	"github.com/lobbynode/lobbynode/test/rig"
)

// serialCalls are made one at a time, so that no two share an entry.
const serialCalls = 100

const queueGame = `
[fleet.hostless]
command = ["/simulated"]

[mode.duel]
fleets           = ["hostless"]
team_size        = 1
queue_timeout    = "1h"
equal_attributes = ["league"]
`

// callCost is what one call of some kind costs the whole cluster.
type callCost struct {
	Kind string `json:"kind"`
	// Entries are those of all shards, for a call that is made alone.
	Entries        float64 `json:"entries"`
	ControlEntries float64 `json:"control_entries"`
	// The rest are for a call that is made among many. ControlRules is the time that the
	// control shard's leader spends applying entries.
	ControlRules float64 `json:"control_rules_us"`
	usage
}

func (c callCost) controlShare() float64 { return c.ControlEntries / c.Entries }

// A kind of call is made once for each number below some count.
type kind struct {
	name string
	call func(ctx context.Context, i int) error
	// finish, if set, waits for what so many calls have set going.
	finish func(ctx context.Context, calls int) error
}

func (g *growth) costCalls(ctx context.Context) error {
	g.found.Calls = nil
	var costs []callCost
	err := g.onCluster(ctx, members, defaultShards, growthGame(time.Hour)+queueGame, func(l *lobby) error {
		measure := func(count int, kinds []kind) error {
			for _, k := range kinds {
				cost, err := l.costKind(ctx, k, count)
				if err != nil {
					return fmt.Errorf("%s: %w", k.name, err)
				}
				costs = append(costs, cost)
			}
			return nil
		}
		guests, err := l.loginAll(ctx, max(g.calls, g.instances))
		if err := verify(ctx, err, l.controlAtRest); err != nil {
			return err
		}
		if err := measure(g.calls, l.playerKinds(guests)); err != nil {
			return err
		}
		// The pool comes last, since its apply keeps the control shard's clock running.
		p, err := l.pool(ctx, g.instances)
		if err != nil {
			return err
		}
		return verify(ctx, measure(g.instances, l.instanceKinds(p, g.instances)), l.agreed)
	})
	if err == nil {
		g.found.Calls = costs
	}
	return err
}

// playerKinds take rooms through their lives, so each needs those before it.
func (l *lobby) playerKinds(guests []*client.Client) []kind {
	owners, rooms := make([]*client.Client, len(guests)), make([]string, len(guests))
	return []kind{
		{name: "login", call: func(ctx context.Context, i int) (err error) {
			// Each has a league of their own, so that no two are matched.
			league := map[string]*structpb.Value{"league": structpb.NewNumberValue(float64(i))}
			owners[i], err = l.via(i).Login(ctx, &lobbyv1.LoginRequest{PlayerId: ownerID(i), Attributes: league})
			return err
		}},
		{name: "heartbeat", call: func(ctx context.Context, i int) error {
			_, err := owners[i].Sessions().Heartbeat(ctx, &lobbyv1.HeartbeatRequest{})
			return err
		}},
		{name: "create", call: func(ctx context.Context, i int) (err error) {
			rooms[i], err = create(ctx, owners[i])
			return err
		}},
		{name: "join", call: func(ctx context.Context, i int) error { return join(ctx, guests[i], rooms[i]) }},
		{name: "leave", call: func(ctx context.Context, i int) error { return leave(ctx, guests[i], rooms[i]) }},
		{name: "close", call: func(ctx context.Context, i int) error { return leave(ctx, owners[i], rooms[i]) }},
		{name: "queue", call: func(ctx context.Context, i int) error {
			queued, err := owners[i].Rooms().QuickPlay(ctx, &lobbyv1.QuickPlayRequest{Mode: "duel"})
			rooms[i] = queued.GetRoom().GetId()
			return err
		}},
		{name: "unqueue", call: func(ctx context.Context, i int) error { return leave(ctx, owners[i], rooms[i]) }},
	}
}

func (l *lobby) instanceKinds(p pool, count int) []kind {
	seats := &lobbySeats{l, make([]string, count)}
	return []kind{
		{name: "allocate", call: func(ctx context.Context, i int) (err error) {
			seats.ids[i], err = p.claim(ctx, i, i)
			return err
		}},
		{name: "reserve", call: func(ctx context.Context, i int) error { return seats.enter(ctx, i, i) }},
		{name: "release", call: func(ctx context.Context, i int) error { return seats.leave(ctx, i, i) }},
		{name: "replace", finish: l.awaitIdle, call: func(ctx context.Context, i int) error {
			_, err := l.via(i).Instances().StopInstance(ctx, &lobbyv1.StopInstanceRequest{InstanceId: seats.ids[i]})
			return err
		}},
	}
}

func (l *lobby) costKind(ctx context.Context, k kind, count int) (callCost, error) {
	cost := callCost{Kind: k.name}
	allBefore, controlBefore, err := l.entries(ctx)
	for i := 0; err == nil && i < serialCalls; i++ {
		err = k.call(ctx, i)
	}
	if err == nil && k.finish != nil {
		err = k.finish(ctx, serialCalls)
	}
	if err != nil {
		return cost, err
	}
	all, control, errEntries := l.entries(ctx)
	cost.Entries, cost.ControlEntries = (all-allBefore)/serialCalls, (control-controlBefore)/serialCalls

	rulesBefore, errRulesBefore := l.controlRules(ctx)
	before, errBefore := used(l.pids()...)
	errCalls := populate.Each(ctx, count-serialCalls, func(ctx context.Context, i int) error { return k.call(ctx, serialCalls+i) })
	if errCalls == nil && k.finish != nil {
		errCalls = k.finish(ctx, count)
	}
	_, _, errDelivered := l.entries(ctx)
	after, errAfter := used(l.pids()...)
	rules, errRules := l.controlRules(ctx)
	cost.ControlRules = (rules - rulesBefore) * 1e6 / float64(count-serialCalls)
	cost.usage = after.since(before).times(1 / float64(count-serialCalls))
	log.Printf("  %s: %.2f entries, %.2f of them the control shard's", k.name, cost.Entries, cost.ControlEntries)
	return cost, cmp.Or(errEntries, errBefore, errCalls, errDelivered, errAfter, errRulesBefore, errRules)
}

func (l *lobby) scrape(ctx context.Context) (rig.Metrics, error) {
	var urls []string
	for _, node := range l.Nodes {
		urls = append(urls, node.OpsURL)
	}
	return rig.Scrape(ctx, urls...)
}

// controlRules returns the seconds that the control shard's leaders have spent applying entries.
func (l *lobby) controlRules(ctx context.Context) (float64, error) {
	metrics, err := l.scrape(ctx)
	seconds := metrics[`lobbynode_shard_busy_seconds_total{shard="0",work="rules"}`]
	if err == nil && seconds == 0 {
		err = errors.New("the control shard counts no time in its rules")
	}
	return seconds, err
}

// entries counts those committed so far, once the shards have delivered all their mail.
func (l *lobby) entries(ctx context.Context) (all, control float64, err error) {
	const commits = "lobbynode_raft_commit_seconds_count"
	err = await(ctx, func(ctx context.Context) error {
		metrics, err := l.scrape(ctx)
		all, control = metrics.Sum(commits), metrics[commits+`{shard="0"}`]
		if err == nil && (control == 0 || metrics.Sum("lobbynode_raft_outbox_batches") > 0) {
			return errors.New("the groups have mail to deliver, or count no commits")
		}
		return err
	})
	return all, control, err
}

// controlAtRest waits out the entries that keep the control shard's clock after a game is applied.
func (l *lobby) controlAtRest(ctx context.Context) error {
	return await(ctx, func(ctx context.Context) error {
		_, before, errBefore := l.entries(ctx)
		pause(ctx, 500*time.Millisecond)
		_, after, errAfter := l.entries(ctx)
		if after != before {
			return errors.New("the control shard writes with no call made")
		}
		return cmp.Or(errBefore, errAfter)
	})
}
