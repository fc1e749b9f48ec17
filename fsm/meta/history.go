package meta

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
)

// The limits of the history. Its bytes keep it within one request of a restore, and have
// room for the largest file and the one before it.
const (
	MaxVersions     = 20
	MaxHistoryBytes = 3 << 20
)

// VersionOf returns the version of the settings at [key.Game], which is 0 until there are
// any. Those from before the cluster kept versions are the first.
func VersionOf(s *pb.Settings) uint64 {
	if s.Lobby == nil {
		return 0
	}
	return max(s.Version, 1)
}

// NextVersion returns the version that there will be once s is applied.
func NextVersion(old, s *pb.Settings) uint64 {
	switch {
	case old.Lobby == nil:
		return VersionOf(s) // A backup's keeps its number.
	case proto.Equal(contentOf(old), contentOf(s)):
		return VersionOf(old)
	}
	return VersionOf(old) + 1
}

func contentOf(s *pb.Settings) *pb.Settings {
	return &pb.Settings{Lobby: s.Lobby, Fleets: s.Fleets, Modes: s.Modes, Logins: s.Logins}
}

// CheckReplaces refuses to replace any but the version that the caller expects, if there is one.
func CheckReplaces(old *pb.Settings, expected *uint64) *pb.Refusal {
	if expected != nil && *expected != VersionOf(old) {
		return refuse.GameChanged.Because("game_changed", VersionOf(old), *expected)
	}
	return nil
}

// Unrecorded returns what is known of the applied version when the history lacks it.
func Unrecorded(s *pb.Settings) *pb.GameVersion {
	return &pb.GameVersion{Version: VersionOf(s), Settings: contentOf(s), Builds: pushedIn(s)}
}

func pushedIn(s *pb.Settings) (names []string) {
	for _, f := range s.Fleets {
		if f.BuildName != "" && !slices.Contains(names, f.BuildName) {
			names = append(names, f.BuildName)
		}
	}
	return names
}

// applyGame is apply with a record of it.
func applyGame(tx *fsm.Tx, old *pb.Settings, m *pb.ApplyGame) error {
	if refusal := CheckReplaces(old, m.Replaces); refusal != nil {
		return refusal
	}
	was := key.GameVersions.Get(tx, fsm.Ordinal(VersionOf(old)))
	if was == nil {
		was = Unrecorded(old)
	}
	answer, err := distribute(tx, old, m.Settings)
	if err != nil {
		return err
	}
	if v := m.Record; old.Version != was.Version {
		v.Version, v.AppliedAt, v.Builds = old.Version, tx.Wall(), pushedIn(old)
		if v.File == "" {
			v.Settings = m.Settings
		}
		keepVersions(tx, old, was, v)
	} else if v.File != "" { // Only its comments or its layout can have changed.
		was.File, was.Settings = v.File, nil
		keepVersions(tx, old, was)
	}
	answer.ReturnsTo = m.Record.ReturnsTo
	tx.ReplyOnceHeardBack(answer) // Fleets then have the news that their instances had set aside.
	return nil
}

// restoreHistory keeps any version that was applied while the restore ran.
func restoreHistory(tx *fsm.Tx, s *pb.Settings, m *pb.SavedHistory) error {
	keepVersions(tx, s, slices.DeleteFunc(m.Versions, func(v *pb.GameVersion) bool {
		return key.GameVersions.Get(tx, fsm.Ordinal(v.Version)) != nil
	})...)
	return nil
}

// keepVersions stores versions, and forgets the oldest that are over the limits.
func keepVersions(tx *fsm.Tx, s *pb.Settings, versions ...*pb.GameVersion) {
	for _, v := range versions {
		if 0 < v.Version && v.Version <= VersionOf(s) {
			key.GameVersions.Put(tx, fsm.Ordinal(v.Version), v)
		}
	}
	var all []*pb.GameVersion
	for _, v := range key.GameVersions.All(tx, "") {
		all = append(all, v)
	}
	bytes := 0
	for _, v := range slices.Backward(all) {
		if bytes += v.SizeVT(); bytes > MaxHistoryBytes || VersionOf(s)-v.Version >= MaxVersions {
			key.GameVersions.Delete(tx, fsm.Ordinal(v.Version))
		}
	}
}

// lastVersionWith returns the newest version in the history that names a pushed build, or 0.
func lastVersionWith(tx *fsm.Tx, build string) uint64 {
	newest := VersionOf(fsm.Peek[pb.Settings](tx, key.Game))
	for n := newest; n > 0 && newest-n < MaxVersions; n-- {
		if slices.Contains(fsm.Peek[pb.GameVersion](tx, key.GameVersions.Key(key.Game, fsm.Ordinal(n))).Builds, build) {
			return n
		}
	}
	return 0
}
