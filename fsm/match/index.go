package match

import (
	"cmp"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// evictable lists the matches and events that owe the webhook nothing.
const evictable fsm.Table[pb.IndexEntry, *pb.IndexEntry] = 'e'

// maxEvictions bounds one step, for when match_storage has been lowered a lot.
const maxEvictions = 256

func registerIndex(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.MatchIndex]{Tag: key.MatchIndexTag, Due: (*pb.MatchIndex).GetAbandonAt, Wake: abandonOwed, Count: countOwed})
	fsm.On(e, enterInIndex)
	fsm.On(e, leaveIndex)
	fsm.On(e.Since(2), retimeOwed)
	for _, t := range []fsm.Table[pb.IndexEntry, *pb.IndexEntry]{key.AllMatches, key.AllEvents, key.UndeliveredMatches, evictable} {
		fsm.Follow(e, t, key.Indexed)
	}
	fsm.OnSplit(e, recountIndex)
	migrateIndexFromFormat1(e)
}

// recountIndex follows a split. Entries keep their positions, and both halves the marks of
// what was added and dropped last, so a cursor into the parent is one into each.
func recountIndex(tx *fsm.Tx, index *pb.MatchIndex, _ bool) {
	index.Bytes, index.EventBytes, index.Undelivered, index.UndeliveredBytes = 0, 0, 0, 0
	for _, events := range []bool{false, true} {
		for e := range key.Listing(events).Read(tx) {
			countEntry(index, e, +1)
		}
	}
	timeOwed(tx, index)
}

// countEntry counts an entry in, or with a sign of -1 out.
func countEntry(index *pb.MatchIndex, e *pb.IndexEntry, sign int32) {
	bytes := int64(sign) * e.Bytes
	if index.Bytes += bytes; e.EventId != "" {
		index.EventBytes += bytes
	}
	if e.Undelivered {
		index.Undelivered, index.UndeliveredBytes = index.Undelivered+sign, index.UndeliveredBytes+bytes
	}
}

func leaveIndex(tx *fsm.Tx, index *pb.MatchIndex, s *pb.Unindex) error {
	if e := unindex(tx, index, s.Position); e != nil && s.Expired {
		noteDropped(index, e)
	}
	return nil
}

// share returns this shard's part of match_storage.
func share(tx *fsm.Tx) int64 { return settings.Lobby(tx).MatchStorage / int64(tx.Layout().Shards) }

func owedBytes(tx *fsm.Tx) int64 {
	return fsm.Peek[pb.MatchIndex](tx, key.MatchIndex(tx.Shard())).UndeliveredBytes
}

func storageFull(tx *fsm.Tx) bool {
	owed := owedBytes(tx)
	return owed > 0 && owed >= share(tx) && !awaitingURL(tx)
}

// used returns the bytes that count against the share.
func used(tx *fsm.Tx, index *pb.MatchIndex) int64 {
	if awaitingURL(tx) {
		return index.Bytes - index.UndeliveredBytes
	}
	return index.Bytes
}

func enterInIndex(tx *fsm.Tx, index *pb.MatchIndex, e *pb.IndexEntry) error {
	unindex(tx, index, e.Position)
	addEntry(tx, index, e)
	for range maxEvictions {
		oldest := evictable.First(tx, "")
		if used(tx, index) <= share(tx) || oldest == nil || oldest.Position == index.Last {
			break
		}
		drop(tx, index, oldest)
	}
	return nil
}

func addEntry(tx *fsm.Tx, index *pb.MatchIndex, e *pb.IndexEntry) {
	name := fsm.Ordinal(e.Position)
	key.Listing(e.EventId != "").Put(tx, name, e)
	index.Last = max(index.Last, e.Position)
	countEntry(index, e, +1)
	if e.Undelivered {
		key.UndeliveredMatches.Put(tx, name, e)
	} else {
		evictable.Put(tx, name, e)
	}
	timeOwed(tx, index)
}

func drop(tx *fsm.Tx, index *pb.MatchIndex, e *pb.IndexEntry) {
	unindex(tx, index, e.Position)
	noteDropped(index, e)
	tx.Send(key.Indexed(e), &pb.Unindex{Position: e.Position})
}

func noteDropped(index *pb.MatchIndex, e *pb.IndexEntry) {
	if e.EventId != "" {
		index.DroppedEvent = max(index.DroppedEvent, e.Position)
	} else {
		index.Dropped = max(index.Dropped, e.Position)
	}
}

// unindex returns the entry that was at a position, if any.
func unindex(tx *fsm.Tx, index *pb.MatchIndex, position uint64) *pb.IndexEntry {
	name := fsm.Ordinal(position)
	e := cmp.Or(key.AllMatches.Get(tx, name), key.AllEvents.Get(tx, name))
	if e == nil {
		return nil
	}
	key.Listing(e.EventId != "").Delete(tx, name)
	countEntry(index, e, -1)
	if e.Undelivered {
		key.UndeliveredMatches.Delete(tx, name)
	} else {
		evictable.Delete(tx, name)
	}
	return e
}
