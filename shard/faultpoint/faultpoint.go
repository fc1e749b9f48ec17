// Package faultpoint marks the places where a test can make a node crash, or
// make its disk or clock misbehave. It is part of lobbynode's implementation,
// not its public API.
//
// The hooks are real only with the build tag `faults`. Otherwise they are empty,
// and the compiler leaves nothing of them.
//
// A test gives a node a directory in $FAULTPOINT_DIR, and arms a point by making
// a file of that name there. When the point takes effect, a file appears beside
// it whose name ends in [Hit].
package faultpoint

// A Point names a hook.
type Point string

const (
	// Env is the variable that names the directory.
	Env = "FAULTPOINT_DIR"
	// Hit ends the name of the file that shows that a point took effect.
	Hit = ".hit"
)

// These kill the process, once.
const (
	BeforeAppend   Point = "before-append"   // entries have arrived, and are not on disk
	AfterAppend    Point = "after-append"    // they are on disk, and nobody has been told
	AfterCommit    Point = "after-commit"    // calls have been applied, and not answered
	BeforeDelivery Point = "before-delivery" // messages for another shard are committed, and not sent
	AfterDelivery  Point = "after-delivery"  // they have been applied there, and not acknowledged here
	MidSnapshot    Point = "mid-snapshot"    // a snapshot is written, and not in place
	MidCompaction  Point = "mid-compaction"  // it is in place, and the log before it remains
	MidInstall     Point = "mid-install"     // a leader's snapshot is in place, and not loaded
)

// So do these, which are the steps of a split.
const (
	AfterDecision Point = "after-decision" // a node has heard of the decision, and has not recorded it
	BeforeFork    Point = "before-fork"    // a leader knows the new layout, and has not proposed it
	AfterFork     Point = "after-fork"     // a replica has forked, and nothing of the child is on disk
	BeforeChild   Point = "before-child"   // the child has a log, and the node has not recorded it
	MidBase       Point = "mid-base"       // the child runs, and its first snapshot is not in place
	AfterBase     Point = "after-base"     // that is in place, and the parent still keeps its log
	BeforeFinish  Point = "before-finish"  // every shard has split, and the membership does not say so
)

// These hold for as long as their files exist.
const (
	DiskFull Point = "disk-full"
	DiskHung Point = "disk-hung"
	// ClockStopped holds the log clock of each shard that the node leads, so that no lease or deadline runs out.
	ClockStopped Point = "clock-stopped"
	// Unnoticed has a replica ignore that its state differs, and so save it in snapshots.
	Unnoticed Point = "unnoticed"
)

// These replace a value with the number in their files.
const (
	WallSkew      Point = "wall-skew"      // nanoseconds added to the wall clock
	SnapshotBytes Point = "snapshot-bytes" // the log's growth between snapshots
	DiskStall     Point = "disk-stall"     // nanoseconds that a write may take
)

// Diverge is followed by a shard's number, and has that replica apply one entry wrongly.
const Diverge Point = "diverge-"
