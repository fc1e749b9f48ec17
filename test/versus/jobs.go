package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

const (
	members      = 3
	callers      = 256
	setUpCallers = 512
	// maxCallers is what one socket to each node carries. More calls would go by HTTP.
	maxCallers = members * 4096
	// ourElectionTimeout is the default.
	ourElectionTimeout = 500 * time.Millisecond
)

// A job is one row of the report.
type job struct {
	name, unit string
	// title is for the chart, which leaves out a job that has none.
	title string
	// target is the least ratio for a rate, and otherwise the most. Zero is none.
	target         float64
	ours, baseline source
	// bare is bare Raft under as many callers, for a rate against etcd.
	bare source
	// against names a baseline that is a rival, and table is where the docs show the job.
	against, table string
}

func (j job) isRate() bool { return strings.HasSuffix(j.unit, "/s") }

// A source is one of the figures of a trial.
type source struct {
	*trial
	way way
}

// servers are the running processes of any side.
type servers interface {
	pids() []int
	// terms rises with each election.
	terms(ctx context.Context) (uint64, error)
	close() error
}

// A system is a cluster of lobbynode or etcd. Each method that returns work
// first puts in place what that work needs.
type system interface {
	servers
	// rooms returns rooms that have one owner each, and players who are in none.
	rooms(ctx context.Context, rooms, players int) (places, error)
	// seats returns empty instances, once for each design that the side has.
	seats(ctx context.Context, players int) (map[string]places, error)
	pool(ctx context.Context, instances int) (pool, error)
	populate(ctx context.Context, players int) (residents, error)
	// aim waits until the cluster is whole, and finds a shard's leader.
	aim(ctx context.Context) (target, error)
	// agreed fails unless the replicas come to hold the same state.
	agreed(ctx context.Context) error
}

type check func(context.Context) error

// A pair is the same trial of both sides.
type pair struct{ ours, etcd *trial }

// The tables of docs/performance.md.
const (
	againstEtcd  = "etcd"
	againstPeers = "peers"
	whenSlow     = "slow"
)

// These are the baselines that are not ours.
const (
	byEtcd     = "etcd"
	byColyseus = "Colyseus"
	byNakama   = "Nakama"
	byRelease  = "the last release"
)

func jobs() []job { return slices.Concat(etcdJobs(), socketJobs(), slowJobs()) }

func onBoth(name string, prefix []string, w work) pair {
	return pair{newTrial(name+" on lobbynode", startLobby(prefix, 0, overSocket), steady(w)), newTrial(name+" on etcd", startEtcd(prefix, 0), w)}
}

// of takes from a pair whichever sources a job lacks.
func of(p pair, w way, j job) job {
	j.ours, j.baseline = cmp.Or(j.ours, source{p.ours, w}), cmp.Or(j.baseline, source{p.etcd, w})
	j.against = byEtcd
	return j
}

func inTable(table string, jobs []job) []job {
	for i := range jobs {
		jobs[i].table = table
	}
	return jobs
}

func etcdJobs() []job {
	idling := []work{as(atRest, steady(idleCPU)), as(alone, brief(steady(idleLatency))), as(killed, failovers)}
	var (
		joined    = onBoth("joins", nil, joinsByCrowd)
		seats     = onBoth("seats", nil, hotSeats)
		populated = onBoth("memory and heartbeats", nil, memoryAndHeartbeats)
		allocate  = onBoth("claims", nil, allocations)
		idle      = pair{
			newTrial("idling and failover on lobbynode", startLobby(nil, 0, overSocket), idling...),
			newTrial("idling and failover on etcd", startEtcd(nil, 0), idling...),
		}

		sharded  = newTrial("joins on 16 shards", startLobby(nil, 16, overSocket), steady(joins(saturating)))
		plain    = newTrial("joins over HTTP", startLobby(nil, 0, overHTTP), steady(joins(exactly(callers))))
		whole    = newTrial("whole claims on etcd", startWholeEtcd, allocations)
		hastened = newTrial("failover on etcd with our timeout", startEtcd(nil, ourElectionTimeout), failovers)

		raft              = &trial{"bare Raft", measureBareRaft}
		bareFew, bareMany = source{raft, few}, source{raft, usual}
	)
	return inTable(againstEtcd, []job{
		of(joined, usual, job{name: "join", title: "Join and leave", unit: "calls/s", target: 4, bare: bareMany}),
		of(joined, few, job{name: "join_256", title: "With 256 callers", unit: "calls/s", target: 2, bare: bareFew}),
		of(seats, usual, job{name: "hot_seats", title: "Contended seats", unit: "calls/s", target: 2, bare: bareFew}),
		of(allocate, usual, job{name: "allocate", unit: "claims/s", target: 0.5, bare: bareFew}),
		of(allocate, usual, job{name: "allocate_whole", title: "Claim a warm server", unit: "claims/s", target: 2, baseline: source{whole, usual}, bare: bareFew}),
		of(populated, usual, job{name: "heartbeat", title: "Heartbeats", unit: "renewals/s", target: 3, bare: bareMany}),
		of(joined, few, job{name: "join_http", unit: "calls/s", target: 1, ours: source{plain, usual}, bare: bareFew}),
		{name: "shards", unit: "calls/s", target: 0.8, ours: source{sharded, usual}, baseline: source{joined.ours, usual}, bare: bareMany},
		of(idle, alone, job{name: "idle_latency", title: "One caller's join", unit: "ms", target: 1.75}),
		of(idle, atRest, job{name: "idle_cpu", unit: "% of a core", target: 1}),
		of(populated, resident, job{name: "memory", title: "A node's memory", unit: "MB", target: 0.5}),
		of(idle, killed, job{name: "failover", title: "Failover", unit: "ms", target: 0.5}),

		of(populated, usual, job{name: "heartbeat_batched", unit: "renewals/s", ours: source{populated.ours, batched}, bare: bareMany}),
		of(populated, usual, job{name: "heartbeat_at_leader", unit: "renewals/s", baseline: source{populated.etcd, atLeader}, bare: bareMany}),
		of(idle, killed, job{name: "failover_equal", unit: "ms", baseline: source{hastened, usual}}),
	})
}

// socketJobs have a socket for each player. Each kind of work is three jobs: one node
// against Colyseus, one against Nakama, and three nodes against one.
func socketJobs() (all []job) {
	type side struct{ busy, queueing, many *trial }
	on := func(name string, open opener) side {
		return side{
			onVenue("busy players on "+name, open, inTurn(act{alone, loneJoins}, act{inParties, partyChanges}, act{loggingIn, logins})),
			onVenue("queueing players on "+name, open, inTurn(act{matching, matches})),
			onVenue("many players on "+name, open, manyPlayers),
		}
	}
	one, three := on("one node", openPlayersLobby(1)), on("three nodes", openPlayersLobby(members))
	colyseus, nakama := on(byColyseus, openColyseus), on(byNakama, openNakama)
	for _, kind := range []struct {
		name, unit       string
		way              way
		colyseus, nakama float64
	}{
		{"party", "changes/s", inParties, 8, 1},
		{"login", "logins/s", loggingIn, 4, 2},
		{"chat", "messages/s", chatting, 1, 2},
		{"idle_players", "% of a core", atRest, 2, 1},
		{"matched", "ms of CPU", matching, 0, 0},
		{"lone_join", "ms", alone, 0, 0},
	} {
		from := func(s side) source {
			switch kind.way {
			case chatting, atRest:
				return source{s.many, kind.way}
			case matching:
				return source{s.queueing, kind.way}
			default:
				return source{s.busy, kind.way}
			}
		}
		all = append(all,
			job{name: kind.name, unit: kind.unit, against: byColyseus, target: kind.colyseus, ours: from(one), baseline: from(colyseus)},
			job{name: kind.name + "_nakama", unit: kind.unit, against: byNakama, target: kind.nakama, ours: from(one), baseline: from(nakama)},
			job{name: kind.name + "_three", unit: kind.unit, ours: from(three), baseline: from(one)})
	}
	now := journeyOn("journeys", func(s *settings) string { return s.lobbynode })
	before := journeyOn("journeys on the last release", func(s *settings) string { return s.release })
	return inTable(againstPeers, append(all,
		job{name: "chat_nakama_unstored", unit: "messages/s", against: byNakama, ours: source{one.many, chatting}, baseline: source{nakama.many, unstored}},
		job{name: "journey", unit: "ms of CPU", against: byRelease, target: 0.25, ours: source{now, usual}, baseline: source{before, usual}}))
}

// slowJobs run only when they are named.
func slowJobs() []job {
	joined, far := onBoth("joins with slow fsync", slowDisk, joinsByCrowd), &trial{"nodes far apart", farApart}
	return inTable(whenSlow, []job{
		of(joined, usual, job{name: "join_slow_disk", unit: "calls/s", target: 1}),
		of(joined, few, job{name: "join_256_slow_disk", unit: "calls/s", target: 1}),
		{name: "join_far", unit: "ms", target: 3.5, ours: source{far, joining}, baseline: source{far, roundTrip}},
		{name: "ticket_far", unit: "ms", target: 10, ours: source{far, queueing}, baseline: source{far, roundTrip}},
	})
}

func names(jobs []job) (all []string) {
	for _, j := range jobs {
		all = append(all, j.name)
	}
	return all
}

func saturating(s *settings) []int { return s.crowds }

func exactly(n int) func(*settings) []int { return func(*settings) []int { return []int{n} } }
