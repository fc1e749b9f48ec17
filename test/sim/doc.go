// Package sim is the deterministic simulator. It is part of lobbynode's
// implementation, not its public API.
//
// From one seed, in one goroutine, it runs the real engine and the real rules for
// a control shard and one to four data shards, each with two or three replicas.
// Around them it simulates players, a backend, an admin, a webhook sender, agents
// and game servers, and runs the real matching algorithm.
// The seed also picks the game file and the mix of faults:
//
//   - Calls, answers, heartbeats, deliveries and acknowledgements are lost,
//     delayed, repeated and reordered. Callers retry with the same ID.
//   - Leaders change, and the entry in flight is lost, commits, or slips into the
//     next term. Shards stall, commits are slow, and wall clocks jump by hours.
//   - Replicas lag, install snapshots, and restart from old ones.
//   - Agents restart, stop, move, reboot, have trouble, are cut off, are lost and return, or die.
//   - Game servers start slowly or never, crash, hang, refuse or ignore a match,
//     abort, and send results late or not at all.
//   - The game file changes: limits, builds (some broken), versions, fleets, modes
//     and the webhook. Hosts are drained.
//   - The cluster begins at format 1, and rises in the middle of it all.
//   - The shards split once or twice, each when it hears of it, with messages in flight.
//
// After 8 to 20 simulated seconds, faults and clients stop and the cluster must
// drain.
//
//	go test ./test/sim                           the fixed seeds
//	go test ./test/sim -seeds 10000              the long run
//	go test ./test/sim -v -seed N -whole-trace   replay one seed
//
// With -v it prints how many seeds reached each state, transition, reason and
// fault. A run fails if it misses one that coverage_test.go lists.
//
// # Checkers
//
// They see every shard's rows at once, the history of answers, and what really
// happened on the game servers. They run after every entry, except that those
// marked * run whenever no message between shards is in flight.
//
//	G1/caps        Members, seats, open rooms, a fleet's instances and a host's
//	               are recounted against their limits. A permit returns only once
//	               the process is gone or its host lost. *Nobody plays with no seat.
//	G2/sessions    In the order of a player's answers, no call or heartbeat of an
//	               ended session is accepted, and epochs only rise.
//	G2/one-room    No player is a member of two rooms at any instant.
//	G2/kicks       *The tickets that an ended session asked for hold no seat.
//	G3/deadlines   Each row that needs a deadline or a lease has one, it fires, and
//	               each ending has a reason.
//	G3/references  *Players, rooms, matches, instances, permits and hosts agree, so
//	               a row with no deadline hangs on one that has. No allocation waits
//	               while its fleet and a host have room.
//	G3/drain       In the end only settings, cursors, empty match indexes, live hosts and
//	               fleets are left, with warm pools of the right size and build.
//	G4/clock       Log time is the sum of what entries measured in their own term.
//	G4/leases      A player's or host's lease lasts its TTL from the last accepted
//	               heartbeat, is over at the first entry past its TTL from anything
//	               that may have renewed it, and never revives.
//	G5/reads       No leader lets a player be read while a call of theirs has been
//	               answered and its news has yet to reach them.
//	G5/retries     Up to the end of request_retention, a retry gets the same outcome
//	               and makes no second room, and a reused ID is a conflict. A later
//	               one that has an age is refused and not run, even if the retention
//	               has changed. No other is refused as too old.
//	G5/budgets     No stored answer holds a view. A player's never exceed their budget
//	               by more than one, and no call is refused for a budget that has room.
//	G5/answered    Every call is answered in the end.
//	G6/one-match   No server is given a match before it is done with the last, and
//	               no match is on two instances.
//	G6/tickets     No ticket or allocation precedes the server's acknowledgement.
//	G7/survival    A running match ends only by its server, a request to stop, its
//	               host being lost, or a limit that it really reached. Seats do not
//	               time out while their host is unreachable.
//	G8/outcomes    Each match that began gets an outcome, revised at most once and
//	               never when final, with the result that its server sent. None is
//	               forgotten before the webhook has it, unless there has been no
//	               webhook for match_retention. *A result that an agent was told is
//	               stored settles its match, and the match indexes list them all.
//	G9/replicas    Every replica has the same hash after every entry, whether it
//	               got there by the log or by a snapshot.
//	queues         A ticket is in one match at most, and keeps its waiting time when
//	               it comes back. *Tickets are exactly the rooms that search, no
//	               match goes ahead unaccepted, and backfill requests equal a recount.
//	entries        However a seat was granted: its team is within its size, its party
//	               is whole, its player accepted the match and has its version, and
//	               was not removed from it. No visit is lost or rewritten. *Whoever
//	               connected has played, unless they were turned away.
//	hosts          *No request waits for a host that is out of service, and instances
//	               are where their host now is.
//	regions        *Past next_region_after, no match waits while a region that all its players
//	               may use could serve it, and none from a queue is offered one that is too far.
//	pools          *A fleet counts each region's instances rightly, and keeps none idle with a
//	               permit that a request waits for. In the end each region has its pool.
//	pushes         Whatever changes a room for its members raises its version, on
//	               which a socket's pushes depend.
//	gauges         The gauges equal a recount of the rows, on every replica.
//	indexes        The index finds the rooms that can be joined, and each player's matches.
//	lists          A long list's count and sums equal a recount of its items, and each
//	               item has one place, in its group.
//	watches        The engine announces every change to a row.
//	splits         A fork leaves every row as it was, in the half that holds its key, and
//	               in that half's index. A call is sent on only if its origin has moved.
//	no-fault       No rule fails or panics, and no call is refused as internal.
//
// # What it cannot show
//
// Raft, disks, the network and the packages above fsm are not in it: it trusts
// one log for each shard, and its leaders, senders, gateway and agents are
// models. So it says nothing about durability (the first half of G5), reads,
// sockets, real ports and processes, or whether a real server plays on through an
// outage (most of G7). Those are for test/jepsen-lite and test/e2e. Its runs are
// small, so they do not reach the limits on size, and it makes no calls about keys.
//
// A run in which a roll has halted with its fleet full passes: the pool keeps its
// floor on the last good build, and the new one is not tried until there is room.
// So does one that has halted on a build that took no match, which waits for an apply.
package sim
