package queue

import (
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// MatcherLease is how long an external matcher counts as connected after a sign of it.
const MatcherLease = 10 * time.Second

// takeProposals is lineUp for an external matcher. Any number may race, as the first lineup
// to name a ticket takes it.
func takeProposals(tx *fsm.Tx, q *pb.Queue, m *pb.Proposals) {
	matched := &pb.Matched{MatchIds: make([]string, len(m.Lineups))}
	if mode, err := settings.Enter(tx, key.ModeOf(tx.Key()), settings.EntryQueue); err == nil && mode.ExternalMatcher {
		for i, l := range m.Lineups {
			matched.MatchIds[i] = take(tx, q, mode, l, matched)
		}
		q.MatcherUntil = fsm.After(tx.Now(), MatcherLease)
		if noteMatcher(tx, q, mode); q.Deadline == 0 {
			schedule(tx, q)
		}
	}
	tx.Reply(matched)
}

// LacksMatcher reports whether a queue needs an external matcher, and has none connected.
func LacksMatcher(mode *pb.ModeSettings, q *pb.Queue, now fsm.Time) bool {
	return mode.GetExternalMatcher() && now >= q.GetMatcherUntil()
}

// noteMatcher has every room told again once the matcher has come or gone.
func noteMatcher(tx *fsm.Tx, q *pb.Queue, mode *pb.ModeSettings) {
	if lacks := LacksMatcher(mode, q, tx.Now()); lacks != q.NoMatcher {
		q.NoMatcher, q.ToldUpTo = lacks, new("")
	}
}
