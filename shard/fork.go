package shard

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/shard/storage"
)

// birthDial is how often a child that has just been forked tries a peer that has yet to fork.
const birthDial = 10 * time.Millisecond

var (
	// ErrNewerLayout means that nothing was proposed, because the shard has split since the
	// request was routed.
	ErrNewerLayout = errors.New("the shard has a newer layout")
	// ErrNoBase means that a replica stopped before it had saved the state that it was forked
	// with. [Lineage.Refork] finds that again.
	ErrNoBase = errors.New("the replica has yet to save its first state")

	errLayoutChanged = errors.New("the layout has changed")
)

// A Fork is a new shard, as one entry of its parent's log made it.
//
// Until it is released, the parent takes no snapshot past that entry, and accepts none. A
// crash can then always replay the parent and fork again.
type Fork struct {
	// Index is that entry's.
	Index uint64
	// Led reports that the parent was the leader here.
	Led bool
	// Release may be called more than once.
	Release func()

	machine *fsm.Machine
}

// Shard returns the child's number.
func (f *Fork) Shard() fsm.Shard { return f.machine.Shard() }

// forked is called by the entry that made the child. If the parent's leader is already
// sending a snapshot past it, the fork could not be made again, and so is not used at all.
func (r *Replica) forked(child *fsm.Machine, index uint64) {
	faultpoint.Crash(faultpoint.AfterFork)
	if release := r.snapshots.pin(index); release != nil {
		running := r.network.raft.Load()
		r.cfg.OnFork(&Fork{Index: index, Led: running != nil && running.State() == raft.Leader, Release: release, machine: child})
	}
}

// firstState returns the machine that the replica starts with. Raft fills an empty one.
func (r *Replica) firstState() (*fsm.Machine, error) {
	switch parentIndex, err := r.disk.Unbased(); {
	case err != nil:
		return nil, err
	case parentIndex == 0:
		return fsm.New(r.cfg.Rules, r.cfg.Layout, r.cfg.Shard), nil
	case r.cfg.Fork == nil:
		return nil, ErrNoBase
	}
	r.base = r.cfg.Fork.machine.Freeze()
	return r.cfg.Fork.machine, r.snapshots.promiseBase(r.disk)
}

// SaveBase writes the state that the replica was forked with, while the replica runs. It
// must be called once if the replica was opened from a [Fork].
func (r *Replica) SaveBase() error {
	base := snapshot{r.base, r.state.growth, faultpoint.MidBase}
	r.base = nil
	if err := r.snapshots.saveBase(base, r.network); err != nil {
		return fmt.Errorf("shard %d: cannot write to %s: %w; free some space or repair the disk, then start the node again", r.cfg.Shard, r.cfg.Dir, err)
	}
	faultpoint.Crash(faultpoint.AfterBase)
	return nil
}

// Based reports whether the replica could restart without its parent.
func (r *Replica) Based() bool { return r.snapshots.isBased() }

// Established reports that the shard has committed an entry of its own. A majority of its
// voters then have its base, or a parent that is kept for it.
func (r *Replica) Established() bool { return r.raft.CommitIndex() > storage.BaseIndex }

// Layout returns the one that the replica's state has reached.
func (r *Replica) Layout() (layout fsm.Layout) {
	r.state.read(func(m *fsm.Machine) { layout = m.Layout() })
	return layout
}

// SetLayout tells the replica of the cluster's layout, which only grows. A shard that
// it leads then splits. It leads no shard whose layout it has yet to be told of.
func (r *Replica) SetLayout(layout fsm.Layout) {
	for {
		known := r.shards.Load()
		if int(known) >= layout.Shards {
			return
		}
		if r.shards.CompareAndSwap(known, int64(layout.Shards)) {
			r.roleChanged.raise()
			return
		}
	}
}

// CheckLayout returns an error unless the replica's state has so many data shards.
func (r *Replica) CheckLayout(shards int) error {
	switch own := r.Layout(); {
	case shards < own.Shards:
		return ErrNewerLayout
	case shards > own.Shards:
		return ErrNotLeader // If it leads, it is about to split.
	}
	return nil
}

// owns refuses a write that was routed by another layout than the term's.
func (t *term) owns(req *request) error {
	elsewhere := func(k []byte) bool { return t.layout.ShardOf(fsm.Key(k)) != t.r.cfg.Shard }
	if req.call != nil && elsewhere(req.call.Call.GetOrigin()) {
		return ErrNewerLayout
	}
	if slices.ContainsFunc(req.renewals, func(r *pb.Renewal) bool { return elsewhere(r.Key) }) {
		return ErrNewerLayout
	}
	if int(req.delivery.GetShards()) > t.layout.Shards {
		return ErrNotLeader // It would split the shard in the middle of the term.
	}
	return nil
}

// A newborn is the network of a child that has just been forked. Its peers fork a moment
// later, and a vote that found none of them would cost a whole election timeout.
type newborn struct {
	Network
	until time.Time
}

func (n newborn) Dial(node string) (net.Conn, error) {
	for {
		conn, err := n.Network.Dial(node)
		if err == nil || time.Now().After(n.until) {
			return conn, err
		}
		time.Sleep(birthDial)
	}
}
