package instance

import (
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// lend lasts only for this spell in the pool. After a match, those who wait in line come first.
func (i *instance) lend(m *pb.Lend) error {
	if i.Id != "" {
		i.OnLoan, i.Plenty = !m.Recall, !m.Recall
	}
	return nil
}

// tellFleet records the instance's use, and sends the step's news if there is any.
func (i *instance) tellFleet(use pb.Use) {
	was, idle := i.Use, use == pb.Use_USE_IDLE
	i.OnLoan = i.OnLoan && idle
	if use == was && i.news.SizeVT() == 0 && (!idle || !i.newTraits) && !i.misjudged {
		return
	}
	if idle {
		i.news.Traits = i.Traits
	}
	i.news.Displaced = i.Draining && i.ClosedReason == reasons.Drained && !i.refillsSlowlyInFormat1()
	i.Use, i.news.Use, i.news.InstanceId = use, use, i.Id
	switch fleet := key.Fleet(i.fleet().Name); {
	case !i.newsCanWait(was) || i.hurriesInFormat1():
		i.tx.Send(fleet, i.news)
	case use == pb.Use_USE_BUSY && !i.Plenty: // The fleet counts it as busy, and has begun its replacement.
		i.tx.SendAtLeisure(fleet, i.news)
	default:
		i.tx.SendAside(fleet, i.news)
	}
	if idle {
		i.Plenty = i.OnLoan // The fleet says again, if its pool is still large.
	}
}

// newsCanWait reports whether the news is of no fault, and frees nothing that a request may be waiting for.
func (i *instance) newsCanWait(was pb.Use) bool {
	switch n := i.news; {
	case i.misjudged || n.LaunchError != "" || n.MatchError != "" || n.Displaced || n.Region != nil:
		return false
	case n.MatchEnd == pb.MatchEnd_MATCH_END_CRASH || n.MatchEnd == pb.MatchEnd_MATCH_END_NO_RESULT || i.PausedSince != 0:
		return false
	case i.Plenty || i.claimedByFleet:
		return true
	default:
		return was == pb.Use_USE_BUSY && (n.Use == pb.Use_USE_LEAVING || n.Use == was && !n.Launched)
	}
}
