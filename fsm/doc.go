// Package fsm is the replicated state machine of one shard. It is part
// of lobbynode's implementation, not its public API.
//
// The engine knows no game rule. It offers the rules five things:
//
//   - Rows. An entity is one protobuf message under a [Key], with optional
//     sub-rows in [Table]s beneath it. A [List] moves into sub-rows when it
//     grows long. An entity whose state is empty does not exist.
//   - Deadlines, derived from an entity's state after every step and measured
//     on the log clock, so there is never a timer to cancel.
//   - Leases, kept in the row's header so that a heartbeat decodes nothing.
//   - Messages, the only way for one entity to affect another. They apply
//     exactly once, and in order between any two entities.
//   - Calls: chains of messages that end in a stored answer, which is what
//     makes a retry safe. A call that finds no end has a deadline.
//
// A shard can split in two while all of that goes on: see [OnSplit].
//
// Nothing here or in the packages below reads a clock, draws a random number,
// performs I/O, starts a goroutine or takes a lock. The same entries give the
// same state on every replica, and a running hash checks that they do.
package fsm
