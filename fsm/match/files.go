package match

import (
	"cmp"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
	"github.com/lobbynode/lobbynode/fsm/telemetry"
)

// attachFiles takes the first word of the match's own host, even of one that was given up
// for lost. It can overtake the outcome, and it is no revision, so no webhook follows.
func attachFiles(tx *fsm.Tx, m *pb.Match, a *pb.AttachFiles) error {
	switch host, _ := tx.Caller(); {
	case m.Phase == pending:
		return refuse.WrongState.Because("files_before_match", m.Id)
	case m.Id == "" || m.InstanceId != a.InstanceId || m.HostId != host:
		return refuse.MatchNotFound.Because("files_of_no_match", tx.Key().ID(), a.InstanceId)
	case m.Files != nil && m.Files.State != pb.MatchFiles_STATE_WAITING && m.Files.State != pb.MatchFiles_STATE_NOT_BACKED_UP:
		return nil
	}
	if m.Files = (&pb.MatchFiles{State: pb.MatchFiles_STATE_STORED}); len(a.Root) == 0 {
		return nil
	}
	m.Files.Root, m.Files.Position = a.Root, tx.Next()
	if retention := settings.Lobby(tx).FileRetention; retention > 0 {
		m.Files.Deadline = tx.In(retention)
	}
	tx.Send(key.FileIndex(tx.Shard()), &pb.FileEntry{Position: m.Files.Position, MatchId: m.Id, Root: a.Root, Bytes: a.Bytes})
	return nil
}

// dropFiles lets the store's collector have whatever the match has there.
func dropFiles(tx *fsm.Tx, m *pb.Match, why pb.MatchFiles_State) {
	if position := m.Files.GetPosition(); position != 0 {
		tx.Send(key.FileIndex(tx.Shard()), &pb.DropFiles{Position: position})
		m.Files = &pb.MatchFiles{State: why}
	}
}

// forget deletes a finished match.
func forget(tx *fsm.Tx, m *pb.Match) {
	dropFiles(tx, m, pb.MatchFiles_STATE_EXPIRED)
	m.Reset()
}

func filesEvicted(tx *fsm.Tx, m *pb.Match, d *pb.DropFiles) error {
	if m.Files.GetPosition() == d.Position {
		m.Files = &pb.MatchFiles{State: pb.MatchFiles_STATE_EVICTED}
		tx.Emit(telemetry.EventFilesEvicted, "match", m.Id, "mode", m.Mode)
	}
	return nil
}

func registerFileIndex(rules *fsm.Rules) {
	e := fsm.Register(rules, fsm.Kind[pb.FileIndex]{Tag: key.FileIndexTag, Due: (*pb.FileIndex).GetEvictAt, Wake: evictFiles, Count: countFiles})
	fsm.On(e.Since(2), indexFiles)
	fsm.On(e.Since(2), unindexFiles)
	fsm.Follow(e, key.StoredFiles, func(e *pb.FileEntry) fsm.Key { return key.Match(e.MatchId) })
	fsm.OnSplit(e, recountFiles)
}

func recountFiles(tx *fsm.Tx, index *pb.FileIndex, _ bool) {
	index.Bytes = 0
	for e := range key.StoredFiles.Read(tx) {
		index.Bytes += e.Bytes
	}
}

func indexFiles(tx *fsm.Tx, index *pb.FileIndex, e *pb.FileEntry) error {
	key.StoredFiles.Put(tx, fsm.Ordinal(e.Position), e)
	index.Bytes, index.Last = index.Bytes+e.Bytes, e.Position
	evictFiles(tx, index)
	return nil
}

func unindexFiles(tx *fsm.Tx, index *pb.FileIndex, d *pb.DropFiles) error {
	if e := key.StoredFiles.Get(tx, fsm.Ordinal(d.Position)); e != nil {
		removeFileEntry(tx, index, e)
	}
	return nil
}

func removeFileEntry(tx *fsm.Tx, index *pb.FileIndex, e *pb.FileEntry) {
	key.StoredFiles.Delete(tx, fsm.Ordinal(e.Position))
	index.Bytes -= e.Bytes
}

// evictFiles drops the oldest files until the shard is within its share of file_storage. It
// spares the newest, or a match with more than the share would never be seen to have any.
func evictFiles(tx *fsm.Tx, index *pb.FileIndex) {
	share := cmp.Or(settings.Lobby(tx).FileStorage, settings.Defaults(tx).FileStorage) / int64(tx.Layout().Shards)
	index.EvictAt = 0
	for evicted := 0; index.Bytes > share; evicted++ {
		oldest := key.StoredFiles.First(tx, "")
		if oldest.Position == index.Last {
			return
		}
		if evicted == maxEvictions { // One large replay can displace thousands of logs.
			index.EvictAt = tx.In(int64(10 * time.Millisecond))
			return
		}
		removeFileEntry(tx, index, oldest)
		tx.Send(key.Match(oldest.MatchId), &pb.DropFiles{Position: oldest.Position})
	}
}

func countFiles(index *pb.FileIndex, add func(fsm.Gauge, int)) {
	add(fsm.Gauge{Name: telemetry.GaugeFileBytes}, int(index.Bytes))
}
