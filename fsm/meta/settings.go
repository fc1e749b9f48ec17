package meta

import (
	"bytes"
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// apply takes settings that come with no file, as a backup's do.
func apply(tx *fsm.Tx, old, s *pb.Settings) error {
	answer, err := distribute(tx, old, s)
	if err == nil {
		tx.ReplyOnceHeardBack(answer)
	}
	return err
}

// distribute hands new settings to every shard, and then to the fleets. In that
// order, an allocation that a changed fleet sends back finds them already there.
func distribute(tx *fsm.Tx, old, s *pb.Settings) (*pb.Replaced, error) {
	pushed := func(name string) *pb.PushedBuild { return fsm.Peek[pb.PushedBuild](tx, key.PushedBuild(name)) }
	if refusal := CheckBuilds(old, s, pushed); refusal != nil {
		return nil, refusal
	}
	for _, g := range tx.Layout().All() {
		tx.Send(key.Settings(g), s)
	}
	for _, f := range s.Fleets {
		configure(tx, s, f)
	}
	for _, f := range old.Fleets {
		if settings.Find(s.Fleets, f.Name) == nil {
			tx.Send(key.Fleet(f.Name), &pb.Configure{})
		}
	}
	if s.Lobby.GetHostLostTimeout() != settings.Lobby(tx).HostLostTimeout {
		for h := range fsm.Each[pb.Host](tx, key.HostTag) {
			tx.Send(key.Host(h.Id), s.Lobby)
		}
	}
	if s.Lobby.GetMaxRooms() != settings.Lobby(tx).MaxRooms && !countsEveryRoomInFormat1(tx) {
		tx.Send(key.RoomPermits, &pb.PermitNews{}) // Any step of it looks at the limit.
	}
	answer := replaced(tx, old, s)
	old.Version = NextVersion(old, s)
	answer.Version = old.Version
	return answer, replace(tx, old, s)
}

func configure(tx *fsm.Tx, s *pb.Settings, f *pb.FleetSettings) {
	tx.Send(key.Fleet(f.Name), &pb.Configure{Settings: f, JoinTokenSecret: s.Lobby.GetJoinTokenSecret()})
}

// replaced returns enough of the old settings to list what has changed.
func replaced(tx *fsm.Tx, old, s *pb.Settings) *pb.Replaced {
	r := &pb.Replaced{Lobby: old.Lobby, Fleets: old.Fleets, Modes: old.Modes, Logins: old.Logins}
	if !answersWholeInFormat1(tx) {
		r.Fleets, r.SameFleets = leaveOutSame(old.Fleets, s.Fleets)
		r.Modes, r.SameModes = leaveOutSame(old.Modes, s.Modes)
	}
	return r
}

type table interface {
	fsm.Message
	GetName() string
}

// leaveOutSame returns the old tables that have changed or gone, and the indices in now of the rest.
func leaveOutSame[T table](old, now []T) (changed []T, same []int32) {
	for _, was := range old {
		i := slices.IndexFunc(now, func(t T) bool { return t.GetName() == was.GetName() })
		if i >= 0 && bytes.Equal(fsm.Encode(was), fsm.Encode(now[i])) {
			same = append(same, int32(i))
		} else {
			changed = append(changed, was)
		}
	}
	return changed, same
}

func replace(_ *fsm.Tx, old, s *pb.Settings) error {
	old.Lobby, old.Fleets, old.Modes, old.Logins = s.Lobby, s.Fleets, s.Modes, s.Logins
	return nil
}

// replaceCopy tells the shard's match index, if it has matches that wait for a webhook_url.
func replaceCopy(tx *fsm.Tx, old, s *pb.Settings) error {
	index := key.MatchIndex(tx.Shard())
	if tx.Shard() != fsm.Control && fsm.Peek[pb.MatchIndex](tx, index).Undelivered > 0 && !leavesIndexAloneInFormat1(tx) {
		tx.Send(index, s.Lobby)
	}
	return replace(tx, old, s)
}
