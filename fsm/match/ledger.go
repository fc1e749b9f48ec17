package match

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/game"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// evictable lists the matches that owe the webhook nothing.
const evictable fsm.Table[pb.LedgerEntry, *pb.LedgerEntry] = 'e'

// maxEvictions bounds one step, for when match_storage has been lowered a lot.
const maxEvictions = 256

func registerLedger(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.Ledger]{Tag: key.LedgerTag, Count: func(l *pb.Ledger, add func(fsm.Gauge, int)) {
		add(fsm.Gauge{Name: game.GaugeUndelivered}, int(l.Undelivered))
	}})
	fsm.On(e, enterInLedger)
	fsm.On(e, func(tx *fsm.Tx, l *pb.Ledger, s *pb.Strike) error {
		strike(tx, l, s.Position)
		return nil
	})
}

// share returns this group's part of match_storage.
func share(tx *fsm.Tx) int64 { return game.Lobby(tx).MatchStorage / int64(tx.Layout().Shards) }

func storageFull(tx *fsm.Tx) bool {
	owed := fsm.Peek[pb.Ledger](tx, key.Ledger(tx.Group())).UndeliveredBytes
	return owed > 0 && owed >= share(tx)
}

func enterInLedger(tx *fsm.Tx, l *pb.Ledger, e *pb.LedgerEntry) error {
	strike(tx, l, e.Position)
	name := fsm.Ordinal(e.Position)
	key.LedgerAll.Put(tx, name, e)
	l.Bytes, l.Last = l.Bytes+e.Bytes, max(l.Last, e.Position)
	if e.Undelivered {
		key.LedgerUndelivered.Put(tx, name, e)
		l.Undelivered, l.UndeliveredBytes = l.Undelivered+1, l.UndeliveredBytes+e.Bytes
	} else {
		evictable.Put(tx, name, e)
	}

	for range maxEvictions {
		oldest := evictable.First(tx, "")
		if l.Bytes <= share(tx) || oldest == nil || oldest.Position == l.Last {
			break
		}
		strike(tx, l, oldest.Position)
		tx.Send(key.Match(oldest.MatchId), &pb.Strike{Position: oldest.Position})
	}
	return nil
}

func strike(tx *fsm.Tx, l *pb.Ledger, position uint64) {
	name := fsm.Ordinal(position)
	e := key.LedgerAll.Get(tx, name)
	if e == nil {
		return
	}
	key.LedgerAll.Delete(tx, name)
	l.Bytes -= e.Bytes
	if e.Undelivered {
		key.LedgerUndelivered.Delete(tx, name)
		l.Undelivered, l.UndeliveredBytes = l.Undelivered-1, l.UndeliveredBytes-e.Bytes
	} else {
		evictable.Delete(tx, name)
	}
}
