package meta

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

// RegisterRestore adds the rules that restore a backup. It must follow [Register].
//
// Builds and settings come first, because matches are filed by them. Keys come last, so
// that no backend or agent can use a cluster that is half restored.
func RegisterRestore(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.Restore]{Tag: key.RestoreTag})
	fsm.On(e, beginRestore)
	fsm.On(e, advanceRestore)
	fsm.On(e, finishRestore)
	fsm.On(fsm.Extend[pb.Keyring](rules, key.KeyringTag), restoreKeys)
}

func beginRestore(tx *fsm.Tx, r *pb.Restore, m *pb.BeginRestore) error {
	switch inUse := checkUnused(tx); {
	case r.BackupId == m.BackupId && r.Finished:
	case r.BackupId == m.BackupId:
		// The first attempt's settings may still be on their way to some shard.
		tx.Pass(key.Game, fsm.Peek[pb.Settings](tx, key.Game))
	case r.BackupId != "":
		return refuse.WrongState.Because("restore_over_backup")
	case inUse != nil:
		return inUse
	case m.Format > tx.Format():
		return refuse.WrongState.Because("backup_too_new", m.Format, tx.Format())
	default:
		if err := checkSavedBuilds(tx, m.Builds); err != nil {
			return err
		}
		if m.Builds != nil {
			tx.Send(key.Catalog, m.Builds)
		}
		r.BackupId, r.Matches = m.BackupId, m.Matches
		tx.Pass(key.Game, cmp.Or(m.Settings, new(pb.Settings)))
	}
	return nil
}

// checkUnused refuses a cluster that has anything that a new one would not. A match needs
// settings, so the control shard can speak for those too.
func checkUnused(tx *fsm.Tx) error {
	switch {
	case fsm.Peek[pb.Settings](tx, key.Game).Lobby != nil:
		return refuse.WrongState.Because("restore_over_game_file")
	case len(fsm.Peek[pb.Keyring](tx, key.Keyring).Keys) > 0:
		return refuse.WrongState.Because("restore_over_keys")
	case hasRoomsInFormat1(tx):
		return refuse.WrongState.Because("restore_over_rooms")
	}
	for range fsm.Each[pb.Host](tx, key.HostTag) {
		return refuse.WrongState.Because("restore_over_hosts")
	}
	return nil
}

// CheckRestore refuses a step of any restore but the one that has begun.
func CheckRestore(r *pb.Restore, backupID string) error {
	if r.BackupId != backupID {
		return refuse.WrongState.Because("restore_not_begun", backupID)
	}
	return nil
}

func advanceRestore(_ *fsm.Tx, r *pb.Restore, m *pb.AdvanceRestore) error {
	r.Restored = max(r.Restored, m.Restored)
	return CheckRestore(r, m.BackupId)
}

func finishRestore(tx *fsm.Tx, r *pb.Restore, m *pb.FinishRestore) error {
	switch err := CheckRestore(r, m.BackupId); {
	case err != nil:
		return err
	case r.Finished: // A repeat must not bring back a key that was revoked since.
	case r.Restored < r.Matches:
		return refuse.WrongState.Because("restore_incomplete", r.Restored, r.Matches)
	default:
		if m.History != nil {
			tx.Send(key.Game, m.History)
		}
		r.Finished, m.History = true, nil
		tx.Pass(key.Keyring, m)
	}
	return nil
}

// restoreKeys keeps any API key that was made while the restore ran.
func restoreKeys(tx *fsm.Tx, ring *pb.Keyring, m *pb.FinishRestore) error {
	own := ring.Keys
	ring.Reset()
	proto.Merge(ring, m.Keyring)
	ring.Keys = append(ring.Keys, own...)
	Restored(tx, ring)
	return nil
}
