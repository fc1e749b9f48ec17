// Package tally is a kind of entity that only counts, for testing replication
// apart from the game's rules. It is part of lobbynode's implementation, not its
// public API.
package tally

import (
	"crypto/rand"
	"strconv"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/nodes"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Tag is the tag of tallies, which are spread over the data shards.
const Tag fsm.Tag = 't'

// Notes are attached to a tally.
const Notes fsm.Table[pb.Nothing, *pb.Nothing] = 'n'

// EventAdded is emitted by every [Add].
const EventAdded = "added"

// Total is the sum of a shard's counts.
var Total = fsm.Gauge{Name: "total"}

// Rules returns rules in which an [Add] counts step. Replicas that are given
// different steps diverge.
func Rules(step uint64) *fsm.Rules {
	rules := &fsm.Rules{Retention: func(*fsm.Tx) time.Duration { return time.Hour }}
	nodes.Register(rules) // No cluster runs without them.
	tallies := fsm.Register(rules, fsm.Kind[Tally]{
		Tag:   Tag,
		Lease: func(t *Tally) (uint64, time.Duration) { return 1, time.Duration(t.Ttl) },
		Wake:  func(_ *fsm.Tx, t *Tally) { t.Reset() },
		Count: func(t *Tally, add func(fsm.Gauge, int)) { add(Total, int(t.Count)) },
	})
	fsm.Attach(tallies, Notes)
	fsm.On(tallies, func(tx *fsm.Tx, t *Tally, m *Add) error {
		t.Count, t.Ballast, t.Ttl = t.Count+step, m.Ballast, m.Ttl
		tx.Emit(EventAdded)
		if Notes.Get(tx, m.Toggle) != nil {
			Notes.Delete(tx, m.Toggle)
		} else if m.Toggle != "" {
			Notes.Put(tx, m.Toggle, &pb.Nothing{})
		}
		if m.Later != "" {
			tx.SendUnhurried(Tag.Key(m.Later), &Add{})
		}
		switch {
		case m.Park:
			tx.Park()
		case m.Then != "":
			tx.Pass(Tag.Key(m.Then), &Add{})
		case m.Await:
			tx.ReplyOnceDelivered(&Tally{Count: t.Count})
		default:
			tx.Reply(&Tally{Count: t.Count})
		}
		return nil
	})
	// A Pair takes the tally's lock, and counts one at the tally that its value names.
	fsm.OnLocked(tallies, func(tx *fsm.Tx, _ *Tally, m *pb.Pair) error {
		tx.Pass(Tag.Key(m.Value), &Add{Later: tx.Key().ID()})
		return nil
	})
	return rules
}

// Call returns a new call that begins at the tally k.
func Call(k fsm.Key, m *Add) *pb.Envelope {
	return fsm.NewEnvelope(k, m, &pb.Call{Origin: []byte(k), Id: []byte(rand.Text())})
}

// In returns the key of a tally that lives in a data shard.
func In(layout fsm.Layout, shard fsm.Shard) fsm.Key {
	for i := 0; ; i++ {
		if k := Tag.Key(strconv.Itoa(i)); layout.ShardOf(k) == shard {
			return k
		}
	}
}

// Count returns the count in a row's data or an answer's body, or zero.
func Count(data []byte) uint64 {
	t, _ := fsm.Decode[Tally](data)
	return t.GetCount()
}
