// Package parties holds what rooms, queues, matches and instances agree on about a
// party: a room on its way through a queue. It is part of lobbynode's
// implementation, not its public API.
package parties

import (
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// The steps of a room that is matching by way of the queue.
const (
	StepSearching = "searching"
	StepAccepting = "accepting"
	StepPlacing   = "placing"
)

// MaxRating keeps sums of ratings finite. A number further from zero is not a rating.
const MaxRating = 1e15

const shortWait = 250 * time.Millisecond

// Queueable returns the settings of a mode whose queue takes a party of this
// size and game version.
func Queueable(tx *fsm.Tx, name, version string, players int) (*pb.ModeSettings, *pb.Refusal) {
	mode, err := settings.Enter(tx, name, settings.EntryQueue)
	if err != nil {
		return nil, err
	}
	if players > int(mode.TeamSize) {
		return nil, refuse.BadRequest.Because("party_too_large", players, mode.TeamSize)
	}
	_, err = settings.FleetsFor(tx, mode, version)
	return mode, err
}

// Tell sends news to the room of a party.
func Tell(tx *fsm.Tx, p *pb.Party, news *pb.MatchNews) {
	news.RoomId, news.Attempt, news.Since = p.RoomId, p.Attempt, p.Since
	switch {
	case news.Kind == pb.MatchNews_KIND_QUEUED && soonMatched(news):
		tx.SendAtLeisure(key.Room(p.RoomId), news)
	case news.Kind == pb.MatchNews_KIND_QUEUED, news.Kind == pb.MatchNews_KIND_LEFT: // An estimate, and what its players know already.
		tx.SendUnhurried(key.Room(p.RoomId), news)
	default:
		tx.Send(key.Room(p.RoomId), news)
	}
}

// soonMatched reports whether an outlook says only that the wait is too short to show. Most rooms
// that are sent one have left the queue before it could arrive.
func soonMatched(outlook *pb.MatchNews) bool {
	return !outlook.NoEstimate && outlook.Duration < int64(shortWait) && outlook.Roles == nil && !outlook.NoMatcher
}

// Remind repeats, from a match, the offer that its queue has made. A room that gave up at
// once may have said so before the match existed, and now says it again.
func Remind(tx *fsm.Tx, p *pb.Party, matchID string) {
	tx.SendAtLeisure(key.Room(p.RoomId), &pb.MatchNews{Kind: pb.MatchNews_KIND_OFFERED, MatchId: matchID, RoomId: p.RoomId, Attempt: p.Attempt})
}

// An Attempt is anything that belongs to one time that a room was in a queue.
type Attempt interface {
	GetRoomId() string
	GetAttempt() uint64
}

// Same reports whether two things belong to the same attempt.
func Same(a, b Attempt) bool {
	return a.GetAttempt() == b.GetAttempt() && a.GetRoomId() == b.GetRoomId()
}

// Name names an attempt, in a list of parties. It begins with its room's [Group].
func Name(a Attempt) string { return Group(a.GetRoomId()) + fsm.Ordinal(a.GetAttempt()) }

// Group is shared by a room's parties. A room can have several in one match, if some
// of its players stayed when it queued again.
func Group(roomID string) string { return roomID + "/" }
