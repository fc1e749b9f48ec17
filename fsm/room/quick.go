package room

import (
	"cmp"
	"slices"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// A QuickJoin comes with a lead for each shard: the fullest suitable room that the gateway
// saw there. In a crowd those go stale at once. So a room that is not as it was seen looks
// in its own shard's index for a fresh lead, and passes the call to the best that is left.
// When there is none, the call goes back to the player.

const (
	// fussyLooks is how many fresh leads a call compares with those in other shards. After
	// that it takes the first, so that a crowd does not go round in circles.
	fussyLooks = 8
	// After maxMatchRefusals rooms with places have refused a caller, as when a large host
	// drains, they try only rooms that are waiting. After maxRefusals they try no more.
	maxMatchRefusals = 32
	maxRefusals      = 64
	// maxSpread is how many rooms in matches a crowd spreads over, as a power of two.
	maxSpread = 6
)

func quickJoin(tx *fsm.Tx, r *pb.Room, m *pb.QuickJoin) error {
	if waitsForOpener(tx, r, m) {
		m.BehindPermit = true
		tx.Pass(key.RoomPermits, m)
		return nil
	}
	return tryEntry(tx, r, &pb.CheckEntry{QuickJoin: m})
}

// followLead takes the caller in, or passes them on.
func followLead(tx *fsm.Tx, r *pb.Room, e *pb.CheckEntry) {
	m, askedMatch := e.QuickJoin, e.MatchId != ""
	switch {
	case hasPlaceFor(tx, r, m) && (askedMatch || Members.Len(r) >= int(m.Leads[0].Members)):
		if admit(tx, r, e, nil, m.Like.ClientVersion, m.Like.Member) == nil {
			return
		}
		m.RefusedBy = append(m.RefusedBy, r.Id)
	case askedMatch:
		m.RacesLost++
	}
	m.Leads = m.Leads[1:]
	if fresh := fullestHere(tx, m); fresh != nil {
		m.Leads = slices.Insert(m.Leads, 0, LeadTo(fresh))
		if m.Looks++; m.Looks <= fussyLooks {
			slices.SortStableFunc(m.Leads, func(a, b *pb.Lead) int { return cmp.Compare(b.Members, a.Members) })
		}
	}
	if len(m.Leads) > 0 {
		tx.Pass(key.Room(m.Leads[0].RoomId), m)
	} else {
		tx.Pass(key.Player(caller(tx)), m)
	}
}

// fullestHere returns the best room of this shard for a caller, or nil.
//
// A room in a match asks its instance before it gives a place away, so a whole crowd can
// be waiting for the same one. Those who lose pass over a few such rooms.
func fullestHere(tx *fsm.Tx, m *pb.QuickJoin) (best *pb.Room) {
	modes, passOver := settings.Of(tx).Modes, uint64(0)
	switch {
	case len(m.RefusedBy) >= maxRefusals:
		return nil
	case len(m.RefusedBy) >= maxMatchRefusals:
		modes = nil
	case m.RacesLost > 0:
		passOver = tx.Next() % (1 << min(2*m.RacesLost, maxSpread))
	}
	for r := range fsm.Find[pb.Room](tx, Suitable(m.Like, modes).Query) {
		if !hasPlaceFor(tx, r, m) {
			continue
		}
		if best = r; r.InstanceId == "" || passOver == 0 {
			break
		}
		passOver--
	}
	return best
}

func hasPlaceFor(tx *fsm.Tx, r *pb.Room, m *pb.QuickJoin) bool {
	return suits(r, m.Like) && !r.Locked && admits(r, modeOf(tx, r), false) && players(r) < int(r.Capacity) && !slices.Contains(m.RefusedBy, r.Id)
}

// suits reports whether a stranger who wants a room like this may be put in r.
func suits(r *pb.Room, like *pb.CreateRoom) bool {
	return !r.Private && len(r.PasswordHash) == 0 &&
		r.Mode == like.Mode && r.ClientVersion == like.ClientVersion && hasMetadata(r, like.Metadata)
}

// LeadTo returns a lead to a room as it is now.
func LeadTo(r *pb.Room) *pb.Lead { return &pb.Lead{RoomId: r.Id, Members: int32(Members.Len(r))} }
